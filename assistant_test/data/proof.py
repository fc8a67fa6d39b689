from typing import Literal

from assistant_test.data.base import Record
from assistant_test.data.comparison import CauseKind
from assistant_test.data.spending import Spending

Finding = Literal["culprit", "drift", "passes now", "flaky", "cannot tell", "nothing to prove"]


class Culprit(Record):
    """A change that an experiment has shown to break a case."""

    kind: CauseKind
    name: str
    file: str | None = None
    diff: str | None = None
    """From today's text to the one that would mend the case."""


class Proof(Spending):
    """What undoing the changes since a case last passed has shown."""

    finding: Finding
    summary: str
    culprits: list[Culprit] = []
    tried: list[str] = []
    """The changes that could be undone."""
    not_undone: list[str] = []
