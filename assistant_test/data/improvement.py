from assistant_test.data.base import Record
from assistant_test.data.spending import Spending


class HeldOut(Record):
    """Cases that went where they should, among those that played no part in the choice."""

    before: int = 0
    after: int = 0
    total: int = 0
    """0 if no proposal got so far."""


class Improvement(Spending):
    """What `improve` returns."""

    skill: str
    file: str
    description: str
    summary: str
    proposed: str | None = None
    """Only one that is proved."""
    rejected: str | None = None
    """The one that was chosen, if it then did not hold up."""
    held_out: HeldOut = HeldOut()
    p: float | None = None
    diff: str | None = None
    applied: bool = False
    cases_needed: int = 0
    """How many more it takes, if there are too few to begin."""
