"""How reliable a check has been, from the saved runs."""

from collections.abc import Iterable
from itertools import islice

from assistant_test.data.result import CaseResult
from assistant_test.data.status import Status
from assistant_test.stats.by_check import status_in
from assistant_test.stats.confirm import TrackRecord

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
