"""What becomes of the tools and programs that the assistant calls."""
