"""Tells a regression from noise, in as few reruns as the case's own history allows.

It weighs two stories: the case is as reliable as it has been, or it now almost never passes.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice

from assistant_test.data.case import Case
from assistant_test.data.result import CaseResult, Confirmation
from assistant_test.data.run import Run
from assistant_test.data.status import Status
from assistant_test.stats.past import is_edited, unedited_results_of

WINDOW = 20
"""Earlier results that count as a case's history."""
BROKEN_RATE = 0.05
ODDS_NEEDED = 150
MIN_FAILURES = 3
"""Attempts are not quite independent, so however clean the history, two failures prove little."""
MAX_FAILURES = 7
PASSES_TO_CLEAR = 2


@dataclass(frozen=True)
class TrackRecord:
    """How a case has fared since it was last broken."""

    passes: int = 0
    failures: int = 0
    passed_last: bool = False
    regressed: bool = False
    """Its latest result is a confirmed regression."""

    @property
    def usually_passes(self) -> bool:
        return self.passed_last or self.passes > self.failures


def track_record(
    case: Case, earlier: Iterable[Run], baseline: Run | None, *, executes: bool
) -> TrackRecord:
    """Only results that checked as much as is checked now say how reliable a case is."""
    results = (
        result
        for _, result in unedited_results_of(case, earlier)
        if result.trace is None or result.trace.executed or not executes
    )
    record = _record_of(results, routing_only=not executes)
    pinned = baseline and baseline.by_id.get(case.id)
    promised = pinned and pinned.status is Status.PASS and not is_edited(pinned, case)
    if promised and not (record.usually_passes or record.regressed):
        return TrackRecord(passes=1, passed_last=True)
    return record


def _record_of(results: Iterable[CaseResult], *, routing_only: bool) -> TrackRecord:
    """From a case's results, newest first."""
    outcomes: list[bool] = []
    regressed = False
    for result in islice((each for each in results if each.status.observed), WINDOW):
        if routing_only and result.routing_pass:
            outcomes.append(True)  # whatever became of its other checks
        elif result.confirmation == "regressed":
            regressed = not any(outcomes)
            break
        elif result.confirmation != "unconfirmed" and not (result.reused_from and outcomes):
            outcomes += result.outcomes[::-1] or [result.status is Status.PASS]
    return TrackRecord(sum(outcomes), outcomes.count(False), any(outcomes[:1]), regressed)


def confirmation(record: TrackRecord, outcomes: list[bool]) -> Confirmation | None:
    """What this run's attempts show, or None if it takes another."""
    failures = outcomes.count(False)
    if sum(outcomes) >= PASSES_TO_CLEAR:
        return "flaky"
    if failures >= MAX_FAILURES or (
        failures >= MIN_FAILURES and _odds(record, outcomes) >= ODDS_NEEDED
    ):
        return "regressed"
    return None


def _odds(record: TrackRecord, outcomes: list[bool]) -> float:
    """How much likelier these outcomes are if the case is broken (a Bayes factor)."""
    seen = {True: record.passes + 1, False: record.failures + 1}
    odds = 1.0
    for passed in outcomes:
        as_before = seen[passed] / (seen[True] + seen[False])
        odds *= (BROKEN_RATE if passed else 1 - BROKEN_RATE) / as_before
        seen[passed] += 1
    return odds
