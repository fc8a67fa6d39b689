from datetime import datetime
from functools import cached_property
from typing import Literal

from assistant_test.data.base import Record, grouped
from assistant_test.data.comparison import Comparison
from assistant_test.data.problem import Problem
from assistant_test.data.result import CaseResult
from assistant_test.data.status import ExitCode
from assistant_test.data.usage import SUBSCRIPTION

FORMAT = 1
ALL_NOTES, NOTE_STAMPS = "folder:.", "stamps:notes"
"""Among a run's inputs, the whole vault: by its contents, or by its sizes and times."""
FILE = "file:"
"""Among a run's inputs, each of the assistant's own files."""
Mode = Literal["all", "routing", "quality"]
RunVerdict = Literal["pass", "fail", "incomplete", "interrupted"]


class SkillTokens(Record):
    """What the cases of one skill used."""

    tests: int = 0
    avg_input: int = 0
    avg_output: int = 0


class TokenSummary(Record):
    """What a run used."""

    total_input: int = 0
    total_output: int = 0
    by_skill: dict[str, SkillTokens] = {}
    """Averages per attempt, by the skill that the cases expect."""
    estimated: bool = True
    judge_input: int = 0
    judge_output: int = 0
    cost_usd: float | None = None
    cache_read: int = 0
    cache_written: int = 0
    """Those of `total_input` that were read from the prompt cache, and written to it."""
    saved_tokens: int = 0
    saved_usd: float | None = None
    """What the replayed and reused results took when they were made."""

    @property
    def total(self) -> int:
        return self.total_input + self.total_output


class RunSummary(Record):
    """The fields that open a result file, so that history is sorted and charted from file heads."""

    format: int = FORMAT
    """0 stands for a file of the prompt-only skill, read into this shape."""
    timestamp: datetime
    ordered_at: datetime | None = None
    """The run's place in history, set only when the clock was behind an earlier run."""
    name: str = ""
    """The file's name without `.json`; empty if the run was not saved."""
    backend: str | None = None
    profile: str | None = None
    one_off: str | None = None
    """How it departed from the settings: `at`, `model:NAME`, or both. Other runs look past it."""
    suite: str | None = None
    mode: Mode = "all"
    verdict: RunVerdict = "incomplete"
    score: float = 0.0
    """Passed over selected."""
    threshold: float | None = None
    total: int = 0
    passed: int = 0
    """Flaky cases included, unless the run was strict."""
    failed: int = 0
    token_summary: TokenSummary = TokenSummary()


class Run(RunSummary):
    """One saved run."""

    model: str | None = None
    router: Literal["lexical", "semantic"] | None = None
    agent: str | None = None
    """Claude Code's version."""
    isolation: str | None = None
    revision: str | None = None
    """The git commit that was tested with `--at`."""
    duration_seconds: float = 0.0
    left_out: int = 0
    """Cases kept out by the `excluded` tag or the `leave-out` setting."""
    results: list[CaseResult] = []
    problems: list[Problem] = []
    comparison: Comparison | None = None
    case_ids: list[int] | None = None
    """Every case that cases.md held, selected or not."""
    never_run: list[int] = []
    """Those with no result in this run or an earlier one, so that nobody searches for one."""
    inputs: dict[str, str] = {}
    """What the results depend on, as `kind:name` to content hash or value."""
    changed_during_run: bool = False

    @cached_property
    def ids_with_history(self) -> set[int] | None:
        return None if self.case_ids is None else set(self.case_ids) - set(self.never_run)

    @cached_property
    def by_id(self) -> dict[int, CaseResult]:
        return {result.id: result for result in self.results}

    @cached_property
    def by_input(self) -> dict[str, list[CaseResult]]:
        return grouped(self.results, lambda result: result.input)

    @property
    def one_off_model(self) -> str | None:
        return (self.one_off or "").partition("model:")[2] or None

    @property
    def waits_for_a_reset(self) -> bool:
        return any(problem.file == SUBSCRIPTION for problem in self.problems)

    @property
    def exit_code(self) -> ExitCode:
        return {
            "pass": ExitCode.OK,
            "fail": ExitCode.FAILED,
            "incomplete": ExitCode.INCOMPLETE,
            "interrupted": ExitCode.INTERRUPTED,
        }[self.verdict]
