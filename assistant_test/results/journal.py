"""What a run was asked for, and the recordings that it has made, so that it can be resumed."""

import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from assistant_test.data.base import Record
from assistant_test.errors import AssistantTestError
from assistant_test.results.run_file import MAX_BYTES
from assistant_test.results.text_versions import FOLDER

_PATTERN = "unfinished-*.jsonl"


class RunRequest(Record):
    """What was asked for."""

    options: dict[str, Any]
    overrides: dict[str, Any]
    profile: str | None
    ids: list[int]


class Journal:
    """Writes each recording's id as it comes, in case the run dies."""

    def __init__(self, tests: Path, request: RunRequest) -> None:
        self.path = tests / FOLDER / _PATTERN.replace("*", uuid.uuid4().hex[:8])
        self._unwritten = [request.model_dump_json()]

    def add(self, recording: str | None) -> None:
        """With none, it only makes sure that there is something to resume."""
        lines, self._unwritten = [*self._unwritten, *filter(None, [recording])], []
        with suppress(OSError):  # a full disk is reported when the run is saved
            if lines:
                self.path.parent.mkdir(mode=0o700, exist_ok=True)
                with self.path.open("a", encoding="utf-8") as file:
                    file.writelines(f"{line}\n" for line in lines)


def discard(paths: list[Path]) -> None:
    for path in paths:
        with suppress(OSError):
            path.unlink()


def unfinished(tests: Path) -> list[Path]:
    """Newest last."""
    return sorted((tests / FOLDER).glob(_PATTERN), key=lambda path: path.stat().st_mtime_ns)


def read_unfinished(tests: Path) -> tuple[RunRequest, list[str]]:
    for path in reversed(unfinished(tests)):
        # A kill can cut the last line short, even in the middle of a character.
        lines = path.read_bytes().split(b"\n") if path.stat().st_size <= MAX_BYTES else [b""]
        with suppress(ValidationError):
            recordings = [line.decode(errors="replace") for line in lines[1:-1]]
            return RunRequest.model_validate_json(lines[0]), recordings
    raise AssistantTestError("There is no unfinished run to resume. Start one without --resume.")
