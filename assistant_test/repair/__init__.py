"""From a failing case to a passing one: `fix` undoes an edit, and `accept` rewrites the row."""
