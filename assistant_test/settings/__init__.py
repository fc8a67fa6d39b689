"""The properties of persona/tests/settings.md."""
