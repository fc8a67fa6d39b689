"""Trace -> CheckResult. Every check is a pure function that shows its evidence."""
