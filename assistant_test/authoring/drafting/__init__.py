"""Turns what the assistant really did into cases, and tries them."""
