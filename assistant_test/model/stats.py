from assistant_test.model.base import Record
from assistant_test.model.comparison import Comparison
from assistant_test.model.problem import Problem
from assistant_test.model.run import TokenSummary, Verdict


class SkillStats(Record):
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
    expected: str
    actual: str
    ids: list[int]


class FlakyCase(Record):
    id: int
    flaky_runs: int
    passes: int
    attempts: int


class SuiteStats(Record):
    name: str
    threshold: float | None
    verdict: Verdict
    scores: list[float]
    """Oldest first."""
    rolling_pass_rate: float


class Agreement(Record):
    """Between the routes of `local` and those of a model backend."""

    backend: str
    cases: int
    rate: float


class Stats(Comparison):
    run: str | None = None
    """None if nothing has been run yet."""
    backend: str | None = None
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
