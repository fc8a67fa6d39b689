"""Reads a text into values, such as dates and amounts, and compares them."""
