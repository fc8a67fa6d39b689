"""What is kept of a case's attempts, so that they can be replayed."""

import time
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from assistant_test.assistant.redaction import Redactor, map_text
from assistant_test.data.base import MASK
from assistant_test.replay.request_texts import ShownText
from assistant_test.replay.timeline import Span, Timeline


@dataclass(frozen=True)
class Exchange:
    """One request to the model, and its reply."""

    shown: list[ShownText]
    reply: dict[str, Any]
    uses_the_web: bool = False
    is_aside: bool = False
    """It is not the assistant's turn but, say, the judge's. A replay need not repeat it."""


@dataclass
class RecordedAttempt:
    """One attempt, the judge's part included."""

    timeline: Timeline
    exchanges: list[Exchange] = field(default_factory=list)
    outside: dict[str, list[tuple[Any, int]]] = field(default_factory=dict)
    """What the tools that really ran returned, by call and in order: an answer and an exit code.

    An answer is a text, or the whole result of an MCP tool.
    """
    servers: str = "{}"
    """What the MCP servers offered, as JSON."""
    settings: str | None = None
    """Those that shape Claude Code's own prompt. None if they are not known."""
    git_status: str | None = None
    """What Claude Code said of the repository, if the model made use of it."""
    spans: list[Span] = field(default_factory=list)
    model: str | None = None
    seconds: float = 0.0
    statuses: dict[str, str] = field(default_factory=dict)
    """How each check came out."""


@dataclass
class Recording:
    """The attempts that stand for one result."""

    id: str
    attempts: list[RecordedAttempt]
    run: str = ""
    """The run that made them."""
    agent: str | None = None
    """The version of Claude Code that they were made with."""

    @property
    def made(self) -> datetime:
        return self.attempts[0].timeline.started

    @property
    def days_old(self) -> float:
        return (time.time() - self.made.timestamp()) / 86_400


def without_secrets(answer: Any, redactor: Redactor) -> Any:
    """In structured content, a secret may be known only by its name, such as `refresh_token`."""

    def masked(name: Any, text: str) -> str:
        clean, named = redactor.text(text), f'"{name}": "{text}"'
        return MASK if name and clean == text and redactor.text(named) != named else clean

    return map_text(answer, masked)
