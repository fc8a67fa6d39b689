"""Records what the model was shown and what it replied, and plays that to the real agent again."""
