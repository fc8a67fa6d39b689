"""Tells a regression from noise, in as few reruns as the check's own history allows.

It weighs three stories: the check is as reliable as it has been, it now almost never passes, or it
used always to pass and now does half the time. It stops as soon as a verdict is expected to cost
less than going on would, which is worked out backwards from the last attempt that it may make.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import islice, takewhile
from typing import Self

from assistant_test.data.result import CaseResult, Confirmation
from assistant_test.data.status import Status
from assistant_test.stats.case_history import status_in

_RELIABILITY = {0.995: 0.85} | {0.5 + 0.05 * step: 0.015 for step in range(10)}
"""Pass rates, and the share of checks that is taken to have each."""
_BROKEN_RATE, _BROKEN_CHANCE = 0.05, 0.03
_HALVED_RATE, _HALVED_CHANCE = 0.5, 0.003
_ALWAYS = 5
"""Passes, with no failure before them, after which a check counts as having always passed."""
_UNNOTICED = 0.1
"""The share of halvings that is taken to slip through the run in which they first show."""
MIN_FAILURES = 3
"""Attempts are not quite independent, so however clean the history, two failures prove little."""
MAX_ATTEMPTS = 13
_ALERT_WEIGHT = 24
"""A false alert on the owner's phone is as bad as this many false alarms in a report."""


@dataclass(frozen=True)
class TrackRecord:
    """How a check has done since it was last broken."""

    passes: int = 0
    failures: int = 0
    clean_start: int = 0
    """The passes before its first failure."""
    regressed: bool = False
    """Its latest result is a confirmed regression."""
    alerts: bool = False
    """A regression would send an alert."""

    @classmethod
    def of(cls, oldest_first: Sequence[bool], *, regressed: bool = False) -> Self:
        clean_start = len(list(takewhile(bool, oldest_first)))
        return cls(sum(oldest_first), oldest_first.count(False), clean_start, regressed)

    @property
    def can_regress(self) -> bool:
        return self.passes > 0 and not self.regressed

    @property
    def doubt(self) -> float:
        return (self.failures + 1) / (self.passes + 1)


def confirmation(record: TrackRecord, outcomes: list[bool]) -> Confirmation | None:
    """What this run's attempts show, or None if it takes another."""
    return _best(record, sum(outcomes), outcomes.count(False))[1]


def is_surely_worse(record: TrackRecord, outcomes: list[bool]) -> bool:
    """For attempts that were asked for, and get no more."""
    costs = _costs(record, sum(outcomes), outcomes.count(False))
    return min(costs, key=costs.__getitem__, default=None) == "regressed"


@cache
def _best(record: TrackRecord, passes: int, failures: int) -> tuple[float, Confirmation | None]:
    """The cheapest next step and its expected cost, in missed regressions."""
    steps: list[tuple[float, Confirmation | None]] = [
        (cost, verdict) for verdict, cost in _costs(record, passes, failures).items()
    ]
    if passes + failures < MAX_ATTEMPTS:
        later = _best(record, passes + 1, failures)[0] + _best(record, passes, failures + 1)[0]
        steps.append((_prices(record)[1] * sum(_chances(record, passes, failures)) + later, None))
    return min(steps, key=lambda step: step[0])


def _costs(record: TrackRecord, passes: int, failures: int) -> dict[Confirmation, float]:
    """Of each verdict that these attempts allow."""
    as_before, worse = _chances(record, passes, failures)
    costs: dict[Confirmation, float] = {}
    if failures >= MIN_FAILURES:
        costs["regressed"] = _prices(record)[0] * as_before
    if passes >= (1 if record.failures else 2):
        costs["flaky"] = worse
    return costs


def _prices(record: TrackRecord) -> tuple[float, float]:
    """Of a false alarm and of an attempt, where a missed regression costs 1.

    In a young suite more failures are in doubt, so each gets fewer reruns.
    """
    false_alarm, attempt = (1, 0.008) if record.passes + record.failures <= 3 else (1.5, 0.006)
    return false_alarm * (_ALERT_WEIGHT if record.alerts else 1), attempt


def _chances(record: TrackRecord, passes: int, failures: int) -> tuple[float, float]:
    """That these attempts come of a check that is as it was, and of one that is worse."""
    history = _likelihood(record.passes, record.failures)
    as_before = _likelihood(record.passes + passes, record.failures + failures) / history
    worse = _BROKEN_CHANCE * _BROKEN_RATE**passes * (1 - _BROKEN_RATE) ** failures
    if record.clean_start >= _ALWAYS:
        since = record.passes + record.failures - record.clean_start + passes + failures
        halved = _likelihood(record.clean_start, 0) * _HALVED_RATE**since / history
        worse += _HALVED_CHANCE * (_UNNOTICED if record.failures else 1) * halved
    return as_before, worse


def _likelihood(passes: int, failures: int) -> float:
    return sum(
        share * rate**passes * (1 - rate) ** failures for rate, share in _RELIABILITY.items()
    )


WINDOW = 20
"""Earlier results that count as a check's history."""


def track_record(
    name: str, results: Iterable[CaseResult], pinned: CaseResult | None
) -> TrackRecord:
    """From the results that observed the check, newest first, and the baseline's."""
    outcomes: list[bool] = []
    regressed = has_passed = False
    for result in islice(results, WINDOW):
        failed = status_in(result.checks, name) is Status.FAIL
        if failed and result.confirmation == "regressed":
            regressed = regressed or not (any(outcomes) or has_passed)
            if not result.got_worse:
                break
        if failed and result.confirmation == "unconfirmed":
            continue
        if result.reused_from:  # no new evidence, though the run that made it may be gone
            has_passed |= not failed
        else:
            attempts = [each.checks for each in reversed(result.attempts)] or [result.checks]
            statuses = filter(None, (status_in(checks, name) for checks in attempts))
            outcomes += [status is Status.PASS for status in statuses]
    promised = pinned is not None and status_in(pinned.checks, name) is Status.PASS
    if (promised or has_passed) and not any(outcomes) and not regressed:
        return TrackRecord.of([True])
    return TrackRecord.of(outcomes[::-1], regressed=regressed)
