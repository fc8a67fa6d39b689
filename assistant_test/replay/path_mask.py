"""Texts as they would be on any machine: with no path of this one, and no secret."""

import os
import re
import tempfile
from functools import lru_cache
from pathlib import Path

from assistant_test.assistant.assistant import Assistant
from assistant_test.assistant.redaction import Redactor
from assistant_test.data.base import encodable
from assistant_test.disk.paths import PlaceNames
from assistant_test.replay.ignored import struck

COPY = "⟦copy⟧"
"""What comes before each real path where the dry run's files are elsewhere."""


class PathMask:
    """Takes one run's own paths out of texts, and puts them back."""

    def __init__(self, assistant: Assistant, redactor: Redactor) -> None:
        self.redactor = redactor
        self._places = PlaceNames(
            memory=assistant.config.memory_folder,
            vault=assistant.vault,
            project=assistant.project,
            home=Path.home().resolve(),
        )
        scratch = os.path.realpath(tempfile.gettempdir())
        self._copy = re.compile(re.escape(scratch) + r"/assistant-home-\w{8}/\d+/fs\b")
        # Every request of a run repeats the same prompt.
        self.shown = lru_cache(maxsize=2_000)(self._shown)

    def said(self, text: str) -> str:
        """Something that the model wrote."""
        return self._places.masked(self._copy.sub(COPY, text))

    def restored(self, text: str, copy: str) -> str:
        return self._places.restored(text).replace(COPY, copy)

    def _shown(self, text: str) -> str:
        """Something that the model was shown, less what makes no difference."""
        text = self.said(struck(text)).replace(COPY, "")
        return str(encodable(self.redactor.text(text))).strip()
