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


class Preview:
    """What one command has shown for some cases, while it waits for a yes."""

    def __init__(self, tests: Path, command: Repair, ids: Iterable[int]) -> None:
        ids = sorted(set(ids))
        self._command = " ".join(["assistant-test", command, *map(str, ids)])
        self._path = files.cache_entry("shown", f"{tests}\n{command} {ids}")

    @property
    def shown_at(self) -> datetime | None:
        """When the change was first shown. None if none waits."""
        showing = self._read()
        return showing.at if showing else None

    def remember(self, change: str) -> None:
        showing = self._read()
        if showing is None or showing.digest != digest(change):
            showing = _Showing(at=datetime.now().astimezone(), digest=digest(change))
            files.write_atomically(self._path, showing.model_dump_json())

    def require_as_shown(self, change: str) -> None:
        """A yes that was given before anything was shown holds for any change."""
        showing = self._read()
        if showing and showing.digest != digest(change):
            raise AssistantTestError(
                "Nothing was written, because something has changed since this was shown. "
                f"Run `{self._command}` to see it afresh."
            )

    def forget(self) -> None:
        self._path.unlink(missing_ok=True)

    def _read(self) -> _Showing | None:
        showing = files.read_state(self._path, _Showing)
        return showing if showing and datetime.now().astimezone() - showing.at < _LASTS else None
