"""The system's sandboxes, and what runs inside them beside a command."""
