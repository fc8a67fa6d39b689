"""Sums a case's attempts up into its result."""

from assistant_test.data.case import Case
from assistant_test.data.reason import Blame
from assistant_test.data.result import ROUTING, Attempt, CaseResult, CheckResult, Confirmation
from assistant_test.data.status import Status
from assistant_test.data.usage import Usage
from assistant_test.text.strings import clip

_SNIPPET = 300


def status_of(attempts: list[Attempt], repeat: tuple[int, int] | None) -> Status:
    statuses = [attempt.status for attempt in attempts]
    passes, failures = statuses.count(Status.PASS), statuses.count(Status.FAIL)
    if repeat is None and any(attempt.has_breach for attempt in attempts):
        return Status.FAIL
    if repeat is None:
        if passes and failures:
            return Status.FLAKY
        return Status.worst(statuses)
    needed, total = repeat
    if passes >= needed:
        return Status.PASS
    if failures > total - needed:
        return Status.FAIL
    # The attempts that could have made up the number were not observed.
    return Status.worst([Status.SKIPPED, *(each for each in statuses if not each.observed)])


def summarise(
    case: Case, attempts: list[Attempt], status: Status, confirmation: Confirmation | None = None
) -> CaseResult:
    wanted = Status.FAIL if status is Status.FLAKY else status
    fitting = [each for each in attempts if each.status is wanted] or attempts
    deciding = next((each for each in fitting if each.has_breach), fitting[0])
    usage = sum((attempt.trace.whole_usage for attempt in attempts), Usage())
    reply = deciding.trace.reply
    return CaseResult(
        **dict(case),
        status=status,
        actual_skill=deciding.route or deciding.trace.route,
        routing_pass=_held([check for check in deciding.checks if check.check == ROUTING]),
        quality_pass=_held([check for check in deciding.checks if check.check != ROUTING]),
        response_snippet=None if reply is None else clip(reply, _SNIPPET),
        est_input_tokens=usage.input,
        est_output_tokens=usage.output,
        checks=deciding.checks,
        attempts=attempts,
        confirmation=confirmation,
    )


def not_run(case: Case, status: Status, reason: str, owner: Blame) -> CaseResult:
    check = CheckResult(check="case", status=status, evidence=reason, owner=owner)
    return CaseResult(**dict(case), status=status, checks=[check])


def _held(checks: list[CheckResult]) -> bool | None:
    worst = Status.worst(check.status for check in checks)
    return worst is Status.PASS if worst.observed else None
