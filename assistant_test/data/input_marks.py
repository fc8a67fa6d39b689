"""Words with a special meaning among a run's inputs."""

MISSING = "missing"
"""In place of the hash of a file that is not there."""
MOVED = "moved:"
"""Before the old path of a note. The value is its new path."""
NOT_OFFERED = "(not offered)"
"""Ends the description of a skill that the model is not told of."""
