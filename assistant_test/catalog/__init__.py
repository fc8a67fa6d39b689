"""Everything a message can be routed to."""
