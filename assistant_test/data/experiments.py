"""What `compare`, `--prove`, `improve` and `coverage` report."""

from typing import Literal

from assistant_test.data.base import Record
from assistant_test.data.comparison import CauseKind
from assistant_test.data.problem import Problem
from assistant_test.data.status import ExitCode
from assistant_test.data.usage import Usage


class ExperimentReport(Record):
    """What an experiment took, and whether it came to its end."""

    tested: str = ""
    """The backend, the model and the isolation of today's assistant."""
    attempts: int = 0
    replays: int = 0
    """Recordings that matched. They cost nothing."""
    spent: Usage = Usage()
    stopped_because: str | None = None
    interrupted: bool = False
    problems: list[Problem] = []

    @property
    def exit_code(self) -> ExitCode:
        if self.interrupted:
            return ExitCode.INTERRUPTED
        return ExitCode.INCOMPLETE if self.stopped_because else ExitCode.OK


VariantVerdict = Literal["better", "worse", "cannot tell"]


class SideResult(Record):
    """How one side did on one case."""

    passes: int
    attempts: int
    route: str | None
    reply: str | None
    missed: str | None
    """The evidence of a check that failed."""


class DifferingCase(Record):
    """A case that came out otherwise on the variant."""

    id: int
    input: str
    today: SideResult
    variant: SideResult


class Totals(Record):
    """How one side did on the cases that both were observed on."""

    passed: int
    tokens: int
    """Replayed attempts included and the judge apart, so that sides compare."""
    cost_usd: float | None


class VariantResult(Totals):
    """One variant against today's assistant."""

    name: str
    agent: str | None = None
    """Its version of Claude Code, if that is not today's."""
    verdict: VariantVerdict
    p: float
    better: list[int]
    worse: list[int]
    """The cases on which the variant did so."""
    cases: int
    lead_needed: int
    detectable: float | None
    """The smallest difference in the share of passes that these cases could have shown."""
    today: Totals
    differing: list[DifferingCase]
    no_evidence: dict[str, list[int]]
    """The cases that do not count, by why."""
    summary: str = ""


class VariantComparison(ExperimentReport):
    """What `compare` returns."""

    backend: str
    variants: list[VariantResult]


Finding = Literal["culprit", "drift", "passes now", "flaky", "cannot tell", "nothing to prove"]


class Culprit(Record):
    """A change that an experiment has shown to break a case."""

    kind: CauseKind
    name: str
    file: str | None = None
    diff: str | None = None
    """From today's text to the one that would fix the case."""


class Proof(ExperimentReport):
    """What undoing the changes since a case last passed has shown."""

    finding: Finding
    summary: str
    culprits: list[Culprit] = []
    tried: list[str] = []
    """The changes that could be undone."""
    not_undone: list[str] = []


class HeldOut(Record):
    """Cases that went where they should, among those that played no part in the choice."""

    before: int = 0
    after: int = 0
    total: int = 0
    """0 if no proposal got so far."""


class Improvement(ExperimentReport):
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


PartKind = Literal["section", "skill", "subagent", "script", "hook", "tool"]


class CoveredPart(Record):
    """One part of the assistant: what it weighs, and what tests it."""

    kind: PartKind
    name: str
    file: str | None = None
    note: str | None = None
    """The same, as Obsidian knows it, if it is a note of the vault."""
    heading: str | None = None
    tokens: int
    tokens_every_message: int
    """Those of them that are loaded with every message."""
    tokens_are: Literal["estimated", "not counted"]
    cases: list[int]
    """Those that reached it."""
    protected: bool | None = None
    """Whether some case fails without it. Null until it is tried."""
    missed_by: int | None = None
    """That case."""
    uses: int | None = None
    """The real messages that reached it. Null where no transcript shows that."""
    cost_usd: float | None = None
    cost_is: Literal["measured", "estimated"] | None = None
    """Measured is all that a skill's messages cost; estimated is a text's share of the whole."""


class Coverage(ExperimentReport):
    """What `coverage` returns. The parts that are used most and tested least come first."""

    backend: str
    cases: int
    """Those that have a result."""
    days: int
    """Of real use: a month, or as far back as the transcripts go. 0 with none."""
    parts: list[CoveredPart]
