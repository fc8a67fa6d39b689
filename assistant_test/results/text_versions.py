"""Earlier versions of descriptions, skills and instructions, each kept once under its hash."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path

from assistant_test.assistant.redaction import Redactor
from assistant_test.disk import files
from assistant_test.errors import AssistantTestError
from assistant_test.text.masking import redacted
from assistant_test.text.strings import digest

FOLDER = ".history"
"""A dot folder, which Obsidian neither shows nor syncs."""
KEPT_BYTES = 64 * files.KB
_KEPT_NOTES = 200


class Archive:
    """The texts behind saved hashes, from which a cause gets its diff."""

    def __init__(self, tests: Path, unsaved: Mapping[str, str] | None = None) -> None:
        self._folder = tests / FOLDER
        self._unsaved = unsaved or {}
        self._texts: dict[str, str | None] = {}

    def text_of(self, hashed: str) -> str | None:
        """With its secrets masked. Many cases ask for the same few texts."""
        if self._texts.get(hashed) is None:
            self._texts[hashed] = self._read(hashed)
        return self._texts[hashed]

    def _read(self, hashed: str) -> str | None:
        if hashed in self._unsaved:
            return redacted(self._unsaved[hashed])
        if re.fullmatch(r"[0-9a-f]+", hashed):
            with suppress(AssistantTestError):
                return redacted(files.read_text(self._folder / f"{hashed}.txt"))
            with suppress(AssistantTestError):
                return redacted(files.read_text(_notes_folder() / hashed))
        return None

    def content_of(self, hashed: str) -> bytes | None:
        """The very bytes. None also if a secret was taken out of them."""
        for path in (self._folder / f"{hashed}.txt", _notes_folder() / hashed):
            with suppress(OSError, ValueError):
                if digest(content := path.read_bytes()) == hashed:
                    return content
        return None

    def save(self, redactor: Redactor) -> None:
        if self._folder.is_dir() and self._folder.stat().st_mode & 0o077:
            self._make_private()
        self._folder.mkdir(mode=0o700, exist_ok=True)
        for hashed, text in self._unsaved.items():
            safe = redacted(text)
            if not (path := self._folder / f"{hashed}.txt").exists():
                files.write_atomically(path, safe)
            if safe != text:  # an edit to it can be undone only from the whole text
                with suppress(OSError):
                    _keep_whole(hashed, text, redactor)

    def _make_private(self) -> None:
        """Release 0.1 left the folder open to all, and could copy a skill's keys into it."""
        for path in self._folder.glob("*.txt"):
            with suppress(AssistantTestError):
                text = files.read_text(path, exact=True)
                if redacted(text) != text:
                    files.write_atomically(path, redacted(text))
        with suppress(OSError):  # some file systems have no modes
            self._folder.chmod(0o700)


def keep_notes(notes: Mapping[str, Path], redactor: Redactor) -> None:
    """Notes that cases read, by hash. They are private, so they stay out of the synced vault."""
    with suppress(OSError, AssistantTestError):  # without them, only git can undo an edit
        for hashed, path in islice(notes.items(), _KEPT_NOTES):
            if (kept := _notes_folder() / hashed).exists():
                os.utime(kept)
            elif (text := files.text_or_none(path, KEPT_BYTES, exact=True)) is not None:
                _keep_whole(hashed, text, redactor)
        files.forget_unused(_notes_folder())


def _keep_whole(hashed: str, text: str, redactor: Redactor) -> None:
    """Unless it holds a key."""
    if digest(text) == hashed and redactor.text(text) == text:
        kept = _notes_folder() / hashed
        kept.parent.parent.mkdir(mode=0o700, exist_ok=True)
        kept.parent.mkdir(mode=0o700, exist_ok=True)
        kept.touch(0o600)
        kept.write_bytes(text.encode())


def _notes_folder() -> Path:
    """Among the recordings, which no assistant is shown."""
    return files.cache_folder() / "recordings/notes"
