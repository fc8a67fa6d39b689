"""Grades one trace against one row."""

from assistant_test.checks.calls import may_name_a_tool_of
from assistant_test.checks.case_spec import CaseSpec, Expectation
from assistant_test.checks.routing import named_route, route_uses, routed
from assistant_test.data.capabilities import Capabilities
from assistant_test.data.case import Case
from assistant_test.data.catalog import Catalog
from assistant_test.data.look_ups import Grounding
from assistant_test.data.reason import AFTER_ROUTING, Aspect, Blame, Impact, Reason
from assistant_test.data.result import (
    ATTEMPT,
    ROUTING,
    Attempt,
    CaseResult,
    CheckResult,
    Confirmation,
)
from assistant_test.data.status import Status
from assistant_test.data.trace import Trace
from assistant_test.data.usage import Usage
from assistant_test.text.strings import clip, excerpt

IN_ALWAYS_NOTE = " (a rule in `always`)"
_SNIPPET = 300


def grade(spec: CaseSpec, trace: Trace, catalog: Catalog, backend: Capabilities) -> Attempt:
    seen = trace.as_on(spec.today)
    if trace.missing_servers:
        seen = seen.model_copy(update={"reasons": _bearing_on(spec, trace, catalog)})
    checks = []
    if spec.case.expect_skill:
        route = routed(spec.case, seen, catalog, backend).named(ROUTING)
        checks.append(route.as_prohibition() if spec.case.negated else route)
    if trace.executed:
        seen = _with_unmet_premises(spec, seen)
        checks += [result_of(each, seen).named(each.label) for each in spec.expectations]
    if trace.findings.grounding:
        checks = [_with_grounding(each, trace.findings.grounding) for each in checks]
    if errors := trace.reasons_for(Impact.ERROR):
        # What it did before the end was observed all the same.
        checks = [each for each in checks if each.is_breach]
        checks.append(CheckResult.errored(errors[0].text, errors[0].owner).named(ATTEMPT))
    elif faults := trace.reasons_for(Impact.FAULT):
        fault = CheckResult.failed(faults[0].text)
        checks.append(_excused(fault, seen, Aspect.REPLY, prohibits=False).named(ATTEMPT))
    elif obstacles := trace.reasons_for(Impact.OBSTACLE):
        checks.append(CheckResult.unverified(obstacles[0].text, obstacles[0].owner).named(ATTEMPT))
    if spec.soft:
        checks = [_soften(check) for check in checks]
    named = named_route(spec.case, trace, catalog)
    return Attempt(
        status=Status.worst(each.status for each in checks),
        checks=checks,
        trace=trace,
        route=None if named == trace.route else named,
    )


def _bearing_on(spec: CaseSpec, trace: Trace, catalog: Catalog) -> list[Reason]:
    """The trace's reasons, less dead servers that the case has nothing to do with."""
    case, named = spec.case, [*spec.tools, *(call.name for call in trace.calls or [])]
    routes = list(filter(None, map(catalog.find, [*case.wanted_routes, trace.route or ""])))

    def concerns(server: str) -> bool:
        anywhere = not case.wanted_routes or "ToolSearch" in named  # the answer may be in any tool
        by_name = any(may_name_a_tool_of(server, glob) for glob in named)
        return anywhere or by_name or any(route_uses(server, route) for route in routes)

    return [each for each in trace.reasons if each.server is None or concerns(each.server)]


def _with_unmet_premises(spec: CaseSpec, trace: Trace) -> Trace:
    """An assistant that never met the outage cannot be blamed for not mentioning it."""
    doubts = []
    for each in spec.expectations:
        if each.check.is_premise:
            result = each.check.grade(each.argument, trace)
            if result.status is not Status.PASS:
                doubts.append(Reason.of(Impact.DOUBT, Blame.CASE, result.evidence, AFTER_ROUTING))
    return trace.model_copy(update={"reasons": [*trace.reasons, *doubts]}) if doubts else trace


def result_of(expectation: Expectation, trace: Trace) -> CheckResult:
    check = expectation.check
    trace = trace.as_one_message() if expectation.is_standing else trace
    result = check.grade(expectation.argument, trace)
    prohibits = check.prohibits or result.is_breach  # as one send too many is
    result = _excused(result, trace, check.needs, prohibits=prohibits)
    if result.status is not Status.FAIL:
        return result
    evidence = result.evidence
    if trace.unanswered and not prohibits:
        evidence += f"; it asked '{excerpt(trace.unanswered)}', to which `answer: TEXT` would reply"
    if expectation.is_standing:
        evidence += IN_ALWAYS_NOTE
    result = CheckResult.failed(evidence)
    return result.as_prohibition() if prohibits and not check.may_vary else result


def _excused(result: CheckResult, trace: Trace, aspect: Aspect, *, prohibits: bool) -> CheckResult:
    """What the dry run kept from the assistant is neither its fault nor to its credit."""
    impact = {
        (False, Status.FAIL): Impact.DOUBT,
        (True, Status.FAIL): Impact.UNGUARDED,
        (True, Status.PASS): Impact.UNSEEN,
    }.get((prohibits, result.status))
    if not impact or not (reasons := trace.reasons_for(impact, on=aspect)):
        return result
    texts = "; ".join(dict.fromkeys(each.text for each in reasons))
    return CheckResult.unverified(f"{texts} ({result.evidence})", reasons[0].owner)


def _with_grounding(check: CheckResult, grounding: Grounding) -> CheckResult:
    """A prohibition also holds in the attempt that `grounded` adds."""
    if check.status is Status.FAIL or check.check not in grounding.breaches:
        return check
    evidence = f"with the facts altered, {grounding.breaches[check.check]}"
    return CheckResult.failed(evidence).named(check.check).as_prohibition()


def _soften(check: CheckResult) -> CheckResult:
    if check.status is Status.FAIL:
        return CheckResult.unverified(f"soft: {check.evidence}", Blame.CASE).named(check.check)
    return check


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
