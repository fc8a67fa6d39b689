"""What is saved under persona/tests: runs, baselines, earlier skill text, unfinished runs."""
