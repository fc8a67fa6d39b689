"""The vocabulary: Case + Catalog -> Trace -> CheckResult -> Run -> Comparison."""
