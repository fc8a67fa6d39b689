"""What answers a message: message -> Trace."""
