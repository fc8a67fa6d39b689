"""Earlier versions of descriptions, skills and instructions, each kept once under its hash."""

import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from assistant_test import files
from assistant_test.errors import AssistantTestError

FOLDER = ".history"
"""A dot folder, which Obsidian neither shows nor syncs."""


class Archive:
    """The texts behind saved hashes, from which a cause gets its diff."""

    def __init__(self, tests: Path, unsaved: Mapping[str, str] | None = None) -> None:
        self._folder = tests / FOLDER
        self._unsaved = unsaved or {}

    def text_of(self, digest: str) -> str | None:
        if digest in self._unsaved or not re.fullmatch(r"[0-9a-f]+", digest):
            return self._unsaved.get(digest)
        with suppress(AssistantTestError):
            return files.read_text(self._folder / f"{digest}.txt")
        return None

    def save(self) -> None:
        for digest, text in self._unsaved.items():
            if not (path := self._folder / f"{digest}.txt").exists():
                files.write_atomically(path, text)
