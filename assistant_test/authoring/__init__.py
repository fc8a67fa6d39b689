"""Writing cases and setting a vault up: add, generate, import, init."""
