"""Remembers which change the owner was shown, so that their yes applies that one and no other."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from pathlib import Path
from typing import Literal

from assistant_test.data.base import Record
from assistant_test.disk import files
from assistant_test.errors import AssistantTestError
from assistant_test.text.strings import digest

Repair = Literal["fix", "accept"]
_LASTS = timedelta(days=2)


class _Showing(Record):
    at: datetime
    digest: str
    """Of the change, which may hold private text and is worked out again when it is applied."""


def shown_at(tests: Path, command: Repair, ids: Iterable[int]) -> datetime | None:
    """When the change that waits for a yes was first shown. None if none waits."""
    showing = _read(tests, command, ids)
    return showing.at if showing else None


def remember(tests: Path, command: Repair, ids: list[int], change: str) -> None:
    showing = _read(tests, command, ids)
    if showing is None or showing.digest != digest(change):
        showing = _Showing(at=datetime.now().astimezone(), digest=digest(change))
        files.write_atomically(_place(tests, command, ids), showing.model_dump_json())


def require_as_shown(tests: Path, command: Repair, ids: list[int], change: str) -> None:
    """A yes that was given before anything was shown holds for any change."""
    showing = _read(tests, command, ids)
    if showing and showing.digest != digest(change):
        again = " ".join(["assistant-test", command, *map(str, ids)])
        raise AssistantTestError(
            "Nothing was written, because something has changed since this was shown. "
            f"Run `{again}` to see it afresh."
        )


def forget(tests: Path, command: Repair, ids: list[int]) -> None:
    _place(tests, command, ids).unlink(missing_ok=True)


def _read(tests: Path, command: Repair, ids: Iterable[int]) -> _Showing | None:
    showing = files.read_state(_place(tests, command, ids), _Showing)
    return showing if showing and datetime.now().astimezone() - showing.at < _LASTS else None


def _place(tests: Path, command: Repair, ids: Iterable[int]) -> Path:
    return files.cache_entry("shown", f"{tests}\n{command} {sorted(set(ids))}")
