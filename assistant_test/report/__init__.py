"""Showing results: in a terminal or chat, as a note in the vault, and as JUnit XML."""
