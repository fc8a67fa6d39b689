"""What a run amounts to."""

from assistant_test.data.result import CaseResult
from assistant_test.data.run import Verdict
from assistant_test.data.status import Status


def count_passed(results: list[CaseResult], *, strict: bool) -> int:
    return sum(each.status is Status.PASS if strict else each.status.good for each in results)


def verdict_of(
    results: list[CaseResult], threshold: float | None, *, strict: bool, tainted: bool
) -> Verdict:
    """`tainted` means that a file is damaged, so that there may be cases we do not know of."""
    if results and count_passed(results, strict=strict) / len(results) >= (threshold or 1):
        return "incomplete" if tainted else "pass"
    bad = (Status.FAIL, Status.FLAKY) if strict else (Status.FAIL,)
    return "fail" if any(result.status in bad for result in results) else "incomplete"
