"""An attempt's files: what it sees, where its writes go, and what they amount to."""
