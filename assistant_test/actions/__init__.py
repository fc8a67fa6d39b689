"""What a tool call or a command line does. Everything else asks here, and keeps no list."""
