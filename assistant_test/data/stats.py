from assistant_test.data.base import Record
from assistant_test.data.comparison import Comparison
from assistant_test.data.problem import Problem
from assistant_test.data.run import RunVerdict, TokenSummary
from assistant_test.data.status import Status


class SkillStats(Record):
    """How well one skill was routed to and answered."""

    name: str
    cases: int
    passed: int
    precision: float | None
    """Of the messages that went to it, the share that should have."""
    recall: float | None
    """Of the messages meant for it, the share that went to it."""
    avg_tokens: int | None
    avg_tokens_before: int | None


class Confusion(Record):
    """Cases that were meant for one route and went to another."""

    expected: str
    actual: str
    ids: list[int]


class FlakyCase(Record):
    """A case that both passes and fails, with how often."""

    id: int
    flaky_runs: int
    passes: int
    attempts: int


class SuiteStats(Record):
    """A suite's recent scores against its threshold."""

    name: str
    threshold: float | None
    verdict: RunVerdict
    scores: list[float]
    """Oldest first."""
    rolling_pass_rate: float


class Agreement(Record):
    """Between the routes of `local` and those of a model backend."""

    backend: str
    cases: int
    rate: float


class Stats(Comparison):
    """What `stats` returns: a comparison, with totals and trends."""

    run: str | None = None
    """None if nothing has been run yet."""
    backend: str | None = None
    verdict: RunVerdict | None = None
    statuses: dict[Status, int] = {}
    """How many of the run's cases have each."""
    total: int = 0
    passed: int = 0
    failed: int = 0
    token_summary: TokenSummary = TokenSummary()
    skills: list[SkillStats] = []
    confusions: list[Confusion] = []
    flakiest: list[FlakyCase] = []
    suites: list[SuiteStats] = []
    agreement: list[Agreement] = []
    problems: list[Problem] = []
    to_rerun: list[int] = []
    """The cases that have not run since their row was edited. They do not count as broken."""
    guard: str | None = None
    """When the guard last ran, and what else it has open."""
    guard_warns: bool = False
    """It cannot run, cannot alert, or has more open than `broken` and `new_effects`."""
    new_effects: dict[str, list[int]] = {}
    """For each thing that passing cases did not do before, those cases."""
