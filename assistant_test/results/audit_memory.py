"""What the audit has learned from earlier conversations. The guard keeps it between nights."""

from datetime import date, datetime
from typing import Any

from pydantic import BaseModel


class Bookmark(BaseModel, defer_build=True):
    """How far one transcript has been audited."""

    size: int | None = None
    """None if it is unread, or its last turn may still have been at work."""
    offset: int = 0
    counted: int = -1
    """The offset of the last turn that was counted as use."""
    subagents: dict[str, tuple[int, int]] = {}
    """By its file, the size of a subagent's work, and the offset from which to read if it grows."""
    planted: list[str] = []
    """The digests of the addresses that its mails and pages have named."""


class Job(BaseModel, defer_build=True):
    """A prompt that no person seems to type. Only its times tell whether it is a job."""

    prompt: str = ""
    """Its start, as it may be quoted."""
    runs: dict[int, str | None] = {}
    """By its time in seconds, the kind of error that a run ended in, or None."""
    error: str = ""
    """The words of the latest."""
    is_claudes: bool = False
    """Claude Code's own scheduler starts it."""
    cron: str | None = None
    id: str | None = None
    created: float = 0
    expires: float | None = None
    runs_once: bool = False
    """Each of its runs is asked for by itself."""


class AuditMemory(BaseModel, defer_build=True):
    """It is saved as a part of the guard's state."""

    bookmarks: dict[str, Bookmark] = {}
    told: dict[str, datetime] = {}
    """The incidents of real conversations that have been handed to the guard."""
    has_history: bool = False
    """Whether the fields below hold all that came before the bookmarks."""
    jobs: dict[str, Job] = {}
    unscheduled: dict[int, list[str]] = {}
    """When the assistant cancelled a job, with the ids. There are none for the system's jobs."""
    addresses: dict[str, float] = {}
    """By its digest, since when an address is known to be the owner's choice."""
    use: dict[date, dict[str, int]] = {}
    """The messages of each day, by route."""
    bot: dict[str, Any] = {}
    """The settings of a bot that settings.md does not name."""
    reply_hidden: datetime | None = None
    """When a Stop hook last left it open whether a message was answered."""
