"""The assistant together with its cases and results: what every command starts from."""
