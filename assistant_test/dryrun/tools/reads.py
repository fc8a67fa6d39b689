"""Which notes an attempt read, and which folders it searched."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from assistant_test import shell
from assistant_test.dryrun.dry_run import DryRun


class ReadTracker:
    """A file counts as read once the call that names it has succeeded."""

    def __init__(self, dry_run: DryRun) -> None:
        self.read: list[str] = []
        self.searched: list[str] = []
        self._dry_run = dry_run
        self._pending: dict[str, list[str]] = {}

    def called(self, call_id: str, name: str, arguments: Mapping[str, Any]) -> None:
        dry_run = self._dry_run
        paths = [dry_run.path_of(arguments)] if name in ("Read", "Grep") else []
        if name == "Bash":
            paths += map(dry_run.resolve_word, shell.named_reads(str(arguments.get("command", ""))))
        named = [dry_run.note_name(path) for path in paths if path and dry_run.view.file(path)]
        self._pending[call_id] = named

    def looked_at(self, name: str, path: Path) -> None:
        if name != "Read" and not self._dry_run.view.file(path):
            self.searched.append(self._dry_run.note_name(path))
        elif not self._dry_run.view.locate(path):  # it may appear later
            self.searched.append(self._dry_run.note_name(path.parent))

    def succeeded(self, call_id: str) -> None:
        self.read += self._pending.pop(call_id, [])
