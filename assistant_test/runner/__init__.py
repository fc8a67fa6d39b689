"""A run in three steps: select the cases, evaluate them, and save the results."""
