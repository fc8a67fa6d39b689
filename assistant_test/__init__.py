"""Regression tests for a Claude Code assistant. The public API is `assistant_test.api`."""
