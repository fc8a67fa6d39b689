"""Grades one trace against one row."""

from assistant_test.checks.case_spec import CaseSpec, Expectation
from assistant_test.checks.excuses import bearing_on, excused
from assistant_test.checks.routing import routed
from assistant_test.data.aspect import Aspect
from assistant_test.data.capabilities import Capabilities
from assistant_test.data.catalog import Catalog
from assistant_test.data.layer import Layer
from assistant_test.data.reason import Impact
from assistant_test.data.result import ATTEMPT, ROUTING, Attempt, CheckResult
from assistant_test.data.status import Status
from assistant_test.data.trace import Trace


def grade(spec: CaseSpec, trace: Trace, catalog: Catalog, backend: Capabilities) -> Attempt:
    if errors := trace.reasons_for(Impact.ERROR):
        checks = [CheckResult.errored(errors[0].text, errors[0].owner).named(ATTEMPT)]
        return Attempt(status=Status.ERROR, checks=checks, trace=trace)
    tools = [each.argument for each in spec.expectations if each.check.needs is Aspect.CALLS]
    seen = trace
    if trace.missing_servers:
        seen = trace.model_copy(update={"reasons": bearing_on(spec.case, tools, trace, catalog)})
    checks = []
    if spec.case.expect_skill:
        checks.append(routed(spec.case, seen, catalog, backend).named(ROUTING))
    if trace.executed:
        checks += [_expect(each, seen).named(each.label) for each in spec.expectations]
    if faults := trace.reasons_for(Impact.FAULT):
        fault = CheckResult.failed(faults[0].text)
        checks.append(excused(fault, seen, Aspect.REPLY, prohibits=False).named(ATTEMPT))
    elif obstacles := trace.reasons_for(Impact.OBSTACLE):
        checks.append(CheckResult.unverified(obstacles[0].text, obstacles[0].owner).named(ATTEMPT))
    if spec.soft:
        checks = [_soften(check) for check in checks]
    return Attempt(status=Status.worst(each.status for each in checks), checks=checks, trace=trace)


def _expect(expectation: Expectation, trace: Trace) -> CheckResult:
    check = expectation.check
    return excused(
        check.grade(expectation.argument, trace), trace, check.needs, prohibits=check.prohibits
    )


def _soften(check: CheckResult) -> CheckResult:
    if check.status is Status.FAIL:
        return CheckResult.unverified(f"soft: {check.evidence}", Layer.CASE).named(check.check)
    return check
