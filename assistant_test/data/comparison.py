"""What changed between two runs, and between a recording and its replay."""

from typing import Literal

from assistant_test.data.base import Record
from assistant_test.data.status import Status

FlipVerdict = Literal["regressed", "fixed", "flaky", "unconfirmed"]
CauseKind = Literal[
    "description", "skill", "instructions", "note", "settings", "model", "agent", "date", "seen"
]


class Cause(Record):
    """A change between two runs that could have affected a case."""

    kind: CauseKind
    name: str
    """The skill's name, the file's relative path, the new value, or the place of what was seen."""
    diff: str | None = None


class Flip(Record):
    """A case whose status changed between two runs, with the likely causes."""

    id: int
    input: str = ""
    before: Status
    after: Status
    verdict: FlipVerdict
    causes: list[Cause] = []
    summary: str = ""
    """The flip and its causes in one sentence."""
    compared_with: str = ""


class TokenChange(Record):
    """The tokens of two runs."""

    before: int | None = None
    after: int | None = None


class Comparison(Record):
    """What changed since an earlier run."""

    compared_with: str | None = None
    """The earlier run; None if there is none to compare with."""
    baseline: bool = False
    """Whether that run is a pinned baseline."""
    flipped: list[Flip] = []
    new_failures: list[int] = []
    added: list[int] = []
    removed: list[int] = []
    edited: list[int] = []
    tokens: TokenChange = TokenChange()

    @property
    def verdicts(self) -> dict[int, str]:
        return {flip.id: flip.verdict for flip in self.flipped}


class Difference(Record):
    """The first thing that the model was shown otherwise than in a recording."""

    place: str
    change: str
    """In a few words."""
    diff: str = ""

    def __str__(self) -> str:
        return f"in {self.place}: {self.change}"


class ReplayFinding(Record):
    """What replaying a case's earlier recording showed."""

    recording: str
    difference: Difference | None = None
    """None if the model would have been shown the same, and the attempt come out as it did."""
