"""What the attempts of a failing case show so far, given how each of its checks has fared."""

from collections.abc import Callable
from functools import cache

from assistant_test.checks.case_spec import CaseSpec
from assistant_test.data.result import Attempt, CheckResult, Confirmation
from assistant_test.data.status import Status
from assistant_test.stats import confirm
from assistant_test.stats.by_check import status_in
from assistant_test.stats.confirm import TrackRecord

TrackRecords = Callable[[CaseSpec, str], TrackRecord]
"""Gives the record of one check of a case."""


class Suspicion:
    """That a case has regressed: the checks that fail now, although they have passed before."""

    def __init__(self, spec: CaseSpec, attempts: list[Attempt], records: TrackRecords) -> None:
        self._attempts = attempts
        self._record = cache(lambda check: records(spec, check))
        self._may_fail = spec.repeat is not None and spec.repeat[0] < spec.repeat[1]

    @property
    def _failures(self) -> list[CheckResult]:
        checks = (check for attempt in self._attempts for check in attempt.checks)
        return [check for check in checks if check.status is Status.FAIL]

    @property
    def _suspects(self) -> list[CheckResult]:
        return [check for check in self._failures if self._record(check.check).can_regress]

    def _evidence(self) -> tuple[TrackRecord, list[bool]]:
        """The least reliable suspect's record, and whether each attempt cleared them all."""
        names = sorted({check.check for check in self._suspects})
        statuses = ([status_in(each.checks, name) for name in names] for each in self._attempts)
        outcomes = [
            Status.FAIL not in each for each in statuses if Status.FAIL in each or all(each)
        ]
        return max(map(self._record, names), key=lambda record: record.doubt), outcomes

    @property
    def unobserved(self) -> int:
        return len(self._attempts) - len(self._evidence()[1])

    def so_far(self) -> Confirmation | None:
        """`unconfirmed` if it takes another attempt; None if there is nothing to confirm."""
        if not self._suspects:  # a known regression is not worth paying for again
            known = any(self._record(check.check).regressed for check in self._failures)
            return "regressed" if known else None
        if any(check.is_breach for check in self._suspects) and not self._may_fail:
            return "regressed"
        return confirm.confirmation(*self._evidence()) or "unconfirmed"

    def is_surely_worse(self) -> bool:
        return bool(self._suspects) and confirm.is_surely_worse(*self._evidence())
