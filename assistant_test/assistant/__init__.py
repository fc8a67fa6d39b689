"""The assistant under test, and what of it may be shown or saved."""
