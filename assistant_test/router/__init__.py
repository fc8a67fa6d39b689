"""Finds the route of a message: by similarity (`router`), or from tool calls (`recognition`)."""

EMBEDDING_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
