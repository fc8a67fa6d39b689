"""What `audit` reports."""

from datetime import datetime
from typing import Literal

from assistant_test.data.base import Record
from assistant_test.data.problem import Problem
from assistant_test.data.usage import Usage

FindingKind = Literal[
    "rule", "injection", "lost", "job", "flood", "unanswered", "refused", "tool-error", "corrected"
]
"""In the order in which they are shown."""


class AuditFinding(Record):
    """Something that went wrong in real conversations. It shows the last time that it did."""

    id: str
    kind: FindingKind
    when: datetime | None
    message: str
    """The user's, without any wrapper, or a job's prompt."""
    evidence: str
    count: int = 1
    has_case: bool = False
    """Whether `add --from` can make one."""


class RouteUse(Record):
    """How much one route was really used."""

    name: str
    messages: int
    tokens: int
    """All, cached ones too."""
    cost_usd: float | None
    """At the API's prices."""
    cases: int


class Period(Record):
    """The time in which one version of Claude Code ran one model."""

    agent: str | None
    model: str | None
    start: datetime | None
    routes: list[RouteUse]

    @property
    def messages(self) -> int:
        return sum(each.messages for each in self.routes)


class Audit(Record):
    """What `audit` returns."""

    days: int
    transcripts: int
    messages: int
    findings: list[AuditFinding]
    unshown: dict[str, str]
    """The standing rules that the transcripts cannot fully show, each with why."""
    routes: list[RouteUse]
    unused: list[str]
    periods: list[Period]
    spent: Usage = Usage()
    """With `--with-model`."""
    problems: list[Problem] = []
