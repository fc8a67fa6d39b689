"""What became of a check, an attempt and a case."""

from datetime import datetime
from typing import Literal, Self

from pydantic import computed_field

from assistant_test.data.base import Record
from assistant_test.data.case import Case
from assistant_test.data.comparison import ReplayFinding
from assistant_test.data.reason import Blame, Impact
from assistant_test.data.status import Status
from assistant_test.data.trace import Trace
from assistant_test.data.usage import Usage

ROUTING = "routing"
ATTEMPT = "attempt"
"""The row that says why an attempt as a whole broke down or cannot count."""
CONTAINS = "contains: "
ALL_WORDING = f"{CONTAINS}all"
"""The prompt-only skill's files have one verdict for all of `Expect Contains`."""
Confirmation = Literal["regressed", "flaky", "unconfirmed"]


class CheckResult(Record):
    """What became of one check in one attempt, and the evidence."""

    check: str = ""
    status: Status
    evidence: str
    owner: Blame | None = None
    """What would have to be fixed for it to be observed. None if it passed or failed."""
    is_breach: bool = False
    """It is a prohibition, and was broken."""

    @classmethod
    def passed(cls, evidence: str) -> Self:
        return cls(status=Status.PASS, evidence=evidence)

    @classmethod
    def failed(cls, evidence: str) -> Self:
        return cls(status=Status.FAIL, evidence=evidence)

    @classmethod
    def unverified(cls, evidence: str, owner: Blame = Blame.SET_UP) -> Self:
        return cls(status=Status.UNVERIFIED, evidence=evidence, owner=owner)

    @classmethod
    def errored(cls, evidence: str, owner: Blame) -> Self:
        return cls(status=Status.ERROR, evidence=evidence, owner=owner)

    @classmethod
    def unobserved(cls, trace: Trace, otherwise: str) -> Self:
        """Unverified, for the reason that the trace gives if it gives one."""
        gaps = (cls.unverified(gap.text, gap.owner) for gap in trace.reasons_for(Impact.GAP))
        return next(gaps, cls.unverified(otherwise))

    def as_prohibition(self) -> Self:
        return self.model_copy(update={"is_breach": self.status is Status.FAIL})

    def named(self, check: str) -> Self:
        return self.model_copy(update={"check": check})


class Attempt(Record):
    """One try of a case: what was observed, and how it was graded."""

    status: Status
    checks: list[CheckResult]
    trace: Trace
    route: str | None = None
    """The route that the case names, if the attempt took it beside the trace's `route`."""

    @property
    def has_breach(self) -> bool:
        return any(check.is_breach for check in self.checks)


class CaseResult(Case):
    """A case as it was when it ran, and what became of it."""

    status: Status
    actual_skill: str | None = None
    routing_pass: bool | None = None
    quality_pass: bool | None = None
    """Whether all checks but routing held; null when they were not observed."""
    response_snippet: str | None = None
    est_input_tokens: int = 0
    est_output_tokens: int = 0
    checks: list[CheckResult] = []
    """Those of the attempt that best explains the status."""
    attempts: list[Attempt] = []
    confirmation: Confirmation | None = None
    """What reruns made of a failure on a model backend."""
    reused_from: str | None = None
    """The run that really made these attempts."""
    replayed: bool = False
    """Its recording was played to today's assistant."""
    recording: str | None = None
    """The id of the recording of these attempts."""
    recorded_at: datetime | None = None
    """When the recording was made, if it was replayed."""
    seen: ReplayFinding | None = None
    usual_effects: list[str] | None = None
    """The kinds of thing that the case is known to do, such as `writes in kb/`."""
    new_effects: list[str] = []
    """Those that it did besides, although it passed."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def pass_rate(self) -> float | None:
        """Passes over the attempts that passed or failed."""
        return sum(self.outcomes) / len(self.outcomes) if self.outcomes else None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def mean_seconds(self) -> float | None:
        seconds = [attempt.trace.seconds for attempt in self.attempts]
        return round(sum(seconds) / len(seconds), 3) if seconds else None

    @property
    def missed(self) -> list[CheckResult]:
        """The checks that did not pass."""
        return [check for check in self.checks if check.status is not Status.PASS]

    @property
    def was_cut_short(self) -> bool:
        """Skipped because the run stopped, and not for something in its own row."""
        own = any(check.owner is Blame.CASE for check in self.checks)
        return self.status is Status.SKIPPED and not own

    @property
    def was_not_tried(self) -> bool:
        """Skipped, or without a recording that `--offline` could use."""
        is_unreplayed = self.status is Status.UNVERIFIED and not self.attempts
        return self.status is Status.SKIPPED or (is_unreplayed and bool(self.checks))

    @property
    def outcomes(self) -> list[bool]:
        return [each.status is Status.PASS for each in self.attempts if each.status.observed]

    @property
    def got_worse(self) -> bool:
        """It has regressed, but still passes now and then."""
        is_plain = not any(each.has_breach for each in self.attempts)
        return self.confirmation == "regressed" and is_plain and sum(self.outcomes) > 1

    @property
    def executed(self) -> bool:
        """Whether more than the route was tried."""
        trace = self.trace
        if trace:
            return trace.executed
        return any(each.check != ROUTING for each in self.checks)

    @property
    def trace(self) -> Trace | None:
        """The trace behind `checks`."""
        for attempt in self.attempts:
            if attempt.checks == self.checks:
                return attempt.trace
        return None

    @property
    def usage(self) -> Usage:
        """What this run spent on the case, the judge apart."""
        return sum((each.trace.whole_usage for each in self._paid_attempts), Usage())

    @property
    def judge_usage(self) -> Usage:
        return sum((each.trace.findings.judge_usage for each in self._paid_attempts), Usage())

    @property
    def saving(self) -> Usage:
        """What it would have cost to make its attempts again."""
        traces = (each.trace for each in self.attempts if self.reused_from)
        return sum((each.spent for each in traces), Usage())

    @property
    def _paid_attempts(self) -> list[Attempt]:
        return [] if self.reused_from else self.attempts

    @property
    def skill(self) -> str:
        """The name under which the case counts in per-skill tables."""
        wanted = self.wanted_routes
        taken = None if len(wanted) == 1 else self.actual_skill
        return taken or next(iter(wanted), "none")
