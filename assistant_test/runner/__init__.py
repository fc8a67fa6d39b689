"""Orchestration: select cases, attempt them, and save the run."""
