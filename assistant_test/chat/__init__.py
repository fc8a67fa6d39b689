"""What a model may do with the tests in a live conversation, and how it reports back."""
