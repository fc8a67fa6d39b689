"""Similarity of meaning, from a multilingual embedding model."""

import math
import re
import sqlite3
import sys
from array import array
from collections.abc import Sequence
from contextlib import closing
from functools import cache
from operator import mul
from typing import Any

from assistant_test.disk import files
from assistant_test.errors import AssistantTestError, describe
from assistant_test.router import EMBEDDING_MODEL
from assistant_test.text.strings import digest, excerpt

_CLAUSE_END = re.compile(r"[,;:，；：、。]|\.\s")
Vector = Sequence[float]


def _embed(texts: list[str]) -> list[Vector]:
    """Embeddings are kept on disk, so the model loads only when some text is new."""
    keys = [digest(f"{EMBEDDING_MODEL}\n{text}") for text in texts]
    with closing(sqlite3.connect(files.cache_folder() / "embeddings.db", timeout=60)) as db:
        db.execute("CREATE TABLE IF NOT EXISTS vectors (key TEXT PRIMARY KEY, vector BLOB)")
        select = "SELECT key, vector FROM vectors WHERE key = ?"
        known = dict(row for key in keys for row in db.execute(select, [key]))
        if new := {key: text for key, text in zip(keys, texts, strict=True) if key not in known}:
            vectors = _model().encode(list(new.values()), normalize_embeddings=True)
            with db:
                for key, vector in zip(new, vectors, strict=True):
                    known[key] = array("f", vector).tobytes()
                    db.execute("INSERT OR REPLACE INTO vectors VALUES (?, ?)", [key, known[key]])
    return [array("f", known[key]) for key in keys]


@cache
def _model() -> Any:
    print(f"Loading {EMBEDDING_MODEL} (a 480 MB download the first time)", file=sys.stderr)
    from sentence_transformers import SentenceTransformer  # takes seconds

    try:
        return SentenceTransformer(EMBEDDING_MODEL, device="cpu")
    except Exception as error:
        raise AssistantTestError(
            f"The semantic router's model did not load: {excerpt(describe(error), 160)} "
            "Try again online, or set `router: lexical` in settings.md."
        ) from None


class SemanticIndex:
    """Scores a message against descriptions by meaning, across languages."""

    def __init__(self, descriptions: list[str]) -> None:
        self._vectors = [_embed([text, *_clauses(text)]) for text in descriptions]

    def scores(self, message: str) -> list[float]:
        """The mean of two cosines: with the whole description, and with its best clause."""
        [query] = _embed([message])
        scores = []
        for vectors in self._vectors:
            whole, *clauses = (math.fsum(map(mul, query, each)) for each in vectors)
            scores.append((whole + max(clauses, default=whole)) / 2)
        return scores


def _clauses(text: str) -> list[str]:
    return [clause.strip() for clause in _CLAUSE_END.split(text) if clause.strip()]
