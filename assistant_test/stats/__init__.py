"""Runs -> Comparison, and the other conclusions that can be drawn from saved runs."""
