"""`init --protect`: from nothing to a nightly guard that has reached the owner."""
