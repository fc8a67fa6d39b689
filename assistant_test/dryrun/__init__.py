"""The containment of an attempt: it sees the real files, changes none, and sends nothing."""
