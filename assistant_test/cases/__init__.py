"""cases.md: reading its tables, editing them in place, and telling which cases are the same."""
