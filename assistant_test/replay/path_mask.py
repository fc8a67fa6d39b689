"""Texts as they would be on any machine: with no path of this one, and no secret."""

import os
import re
import tempfile
from functools import lru_cache
from pathlib import Path

from assistant_test.assistant.assistant import Assistant
from assistant_test.assistant.redaction import Redactor
from assistant_test.data.base import encodable
from assistant_test.replay import ignored

COPY = "⟦copy⟧"
"""What comes before each real path where the dry run's files are elsewhere."""


class PathMask:
    """Takes one run's own paths out of texts, and puts them back."""

    def __init__(self, assistant: Assistant, redactor: Redactor) -> None:
        self.redactor = redactor
        self._paths = {
            "⟦memory⟧": str(assistant.config.memory_folder),
            "⟦vault⟧": str(assistant.vault),
            "⟦project⟧": str(assistant.project),
            "⟦home⟧": str(Path.home().resolve()),
        }
        self._names = {path: name for name, path in reversed(self._paths.items()) if len(path) > 1}
        longest_first = "|".join(map(re.escape, sorted(self._names, key=len, reverse=True)))
        self._path = re.compile(rf"(?<![\w/])(?:{longest_first})(?![\w-])", re.ASCII)
        scratch = os.path.realpath(tempfile.gettempdir())
        self._copy = re.compile(re.escape(scratch) + r"/assistant-home-\w{8}/\d+/fs\b")
        # Every request of a run repeats the same prompt.
        self.shown = lru_cache(maxsize=2_000)(self._shown)

    def said(self, text: str) -> str:
        """Something that the model wrote."""
        return self._path.sub(lambda found: self._names[found[0]], self._copy.sub(COPY, text))

    def restored(self, text: str, copy: str) -> str:
        if "⟦" in text:
            for name, path in self._paths.items():
                text = text.replace(name, path)
        return text.replace(COPY, copy)

    def _shown(self, text: str) -> str:
        """Something that the model was shown, less what makes no difference."""
        for each in ignored.ALWAYS:
            text = each.strike(text)
        return str(encodable(self.redactor.text(self.said(text).replace(COPY, "")))).strip()
