"""What is kept of a case's attempts, so that they can be replayed."""

from dataclasses import dataclass, field
from typing import Any

from assistant_test.replay.moments import Span
from assistant_test.replay.shown import Part


@dataclass(frozen=True)
class Exchange:
    """One request to the model, and its reply."""

    shown: list[Part]
    reply: dict[str, Any]
    uses_the_web: bool = False


@dataclass
class Take:
    """One attempt, the judge's part included."""

    exchanges: list[Exchange] = field(default_factory=list)
    outside: dict[str, list[tuple[str, int]]] = field(default_factory=dict)
    """What the tools that really ran returned, by call and in order: a text and an exit code."""
    servers: str = "{}"
    """What the MCP servers offered, as JSON."""
    spans: list[Span] = field(default_factory=list)
    model: str | None = None
    seconds: float = 0.0
    statuses: dict[str, str] = field(default_factory=dict)
    """How each check came out."""


@dataclass
class Recording:
    """The attempts that stand for one result."""

    id: str
    takes: list[Take]
    run: str = ""
    """The run that made them."""
