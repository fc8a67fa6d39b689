"""Learns from real conversations how the owner's bot starts Claude Code, and talks to it."""
