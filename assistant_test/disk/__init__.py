"""The owner's files: reading and writing them, the vault's notes, and stand-ins for them."""
