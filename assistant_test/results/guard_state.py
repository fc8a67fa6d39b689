"""What the guard remembers from one night to the next. It is this machine's alone."""

from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path
from typing import Literal, Self

from filelock import FileLock
from pydantic import BaseModel
from pydantic_core import to_json

from assistant_test.data.base import Record, encodable
from assistant_test.disk import files
from assistant_test.errors import AssistantTestError
from assistant_test.results.audit_memory import AuditMemory
from assistant_test.text.strings import clip, digest, plural

_OVERDUE = timedelta(days=2)
_NAMED = 3
Aspect = Literal["status", "effect", "check", "turn"]
"""A case can fail, do something new, be impossible to check, or get no turn under the cap."""


class Way(Record):
    """How an alert reaches the owner. It needs nothing from the vault."""

    argv: tuple[str, ...] = ()
    channel: str | None = None
    folder: str
    """Where the program starts, or where the channel keeps its token."""


class OpenProblem(Record):
    """Something that is broken, or that could not be checked."""

    subject: str
    """What it is about, such as a case. It is open until a night finds the subject well."""
    aspect: Aspect = "status"
    kind: str = ""
    """Tells apart the problems of one aspect."""
    heading: str
    """Problems with the same heading are told together."""
    line: str = ""
    case_id: int | None = None
    next_step: str | None = None
    when_gone: str | None = None
    """What the owner is told when it has gone, if they were told of it."""
    is_incident: bool = False
    """It happened once, so it is open until it has been told."""
    patience: int = 1
    """It is told when this many checks have found it, since some things mend by themselves."""
    nights: int = 1

    @property
    def key(self) -> str:
        return f"{self.subject} {self.aspect} {self.kind}"

    @property
    def is_due(self) -> bool:
        return self.nights >= self.patience


class Watch(BaseModel, defer_build=True):
    """What the guard knows of one backend and profile."""

    last_run: datetime | None = None
    open: dict[str, OpenProblem] = {}
    delivered: dict[str, OpenProblem] = {}
    """The problems that the owner has been told of, and so takes to be open."""
    have_passed: set[str] = set()
    """Cases. The saved runs show that too, but they can be lost."""
    rows: int = 0
    """How many cases there were at the last check."""
    flukes: dict[str, str | None] = {}
    """By case and new effects, the recording of an odd attempt that reruns did not repeat."""

    @property
    def due(self) -> list[OpenProblem]:
        return [each for each in self.open.values() if each.is_due]


class GuardState(AuditMemory):
    """It is kept outside the vault, so that it is there when the vault cannot be read."""

    last_run: datetime | None = None
    last_audit: datetime | None = None
    installed: datetime | None = None
    was_uninstalled: bool = False
    had_settings: bool = False
    way: Way | None = None
    ping: str | None = None
    """These two are the settings, as they last could be read."""
    proven_way: Way | None = None
    """The last one that reached the owner."""
    on_the_desktop: str | None = None
    """A hash of the last alert that only the desktop got."""
    failure: str | None = None
    """Why the last check could not deliver its alert."""
    watches: dict[str, Watch] = {}
    quiet_since: datetime | None = None
    messages: int = 0
    """Those that the audit has read since then."""
    memory_lines: dict[str, int] = {}
    """How many each memory file had at the last check."""
    offer: str = ""
    offered: list[str] = []
    """The ids of the cases that the weekly line has drafted."""
    runs: list[str] = []
    """The names of the guard's own runs, oldest first."""

    @classmethod
    def load(cls, tests: Path) -> Self:
        with suppress(AssistantTestError):  # there may be no cache folder
            return files.read_state(path_of_state(tests), cls) or cls()
        return cls()

    def save(self, tests: Path) -> None:
        """It quotes transcripts, which may hold half an emoji."""
        files.write_atomically(path_of_state(tests), to_json(encodable(self.model_dump())))

    @classmethod
    def amend(cls, tests: Path, **news: object) -> None:
        """Saves only these fields. It does not wait for a check, which may take an hour."""
        with FileLock(files.lock_file(path_of_state(tests).with_suffix(".saving"))):
            cls.load(tests).model_copy(update=news).save(tests)

    def how_it_goes(
        self, is_news: Callable[[OpenProblem, datetime], bool] = lambda *_: True
    ) -> tuple[str, bool] | None:
        """`is_news` picks the problems to name. It also gets the time of their last check."""
        latest = max(filter(None, [self.last_run, self.installed]), default=None)
        if latest is None:
            return None
        ran = "has not run yet"
        if self.last_run:
            ran = f"last ran on {self.last_run:%Y-%m-%d at %H:%M}"
        # A backend that was checked once, by hand, is not being watched.
        watched = (w for w in self.watches.values() if latest - (w.last_run or latest) < _OVERDUE)
        still = in_short([p for w in watched for p in w.due if is_news(p, w.last_run or latest)])
        silence = datetime.now().astimezone() - latest
        if silence > _OVERDUE and not self.was_uninstalled:
            stopped = f"The guard has stopped for {plural(silence.days, 'day')}: it {ran}."
            return f"{stopped} Run `assistant-test guard --install` again.{still}", True
        if self.failure:
            lost = "its alert could not be delivered. Check `alert` in settings.md"
            return f"The guard {ran}, but {lost}.{still}", True
        return f"The guard {ran}.{still}", bool(still)


def in_short(problems: list[OpenProblem]) -> str:
    """A sentence to append to another, or nothing."""
    groups: dict[str, list[int]] = {}
    for each in problems:
        groups.setdefault(each.heading, []).extend([] if each.case_id is None else [each.case_id])
    named = []
    for heading, ids in list(groups.items())[:_NAMED]:
        cases = f" (#{ids[0]})" if len(ids) == 1 else f" ({len(ids)} cases)" if ids else ""
        named.append(clip(heading.rstrip(".:"), 100) + cases)
    if len(groups) > _NAMED:
        named.append(f"and {len(groups) - _NAMED} more")
    return f" Open: {'; '.join(named)}." if named else ""


def subject_of(backend: str | None, lasting_name: str) -> str:
    """How a problem names its case. Another backend's results say nothing of it."""
    return digest(f"{backend} {lasting_name}")


def path_of_state(tests: Path) -> Path:
    """Among the recordings, which no assistant is shown."""
    return files.cache_folder() / "recordings/guard" / f"{digest(str(tests.resolve()))}.json"
