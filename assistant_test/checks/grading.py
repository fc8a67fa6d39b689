"""Grades one trace against one row."""

from assistant_test.checks.contract import Contract, Expectation
from assistant_test.checks.excuses import bearing_on, excused
from assistant_test.checks.routing import routed
from assistant_test.model.aspect import Aspect
from assistant_test.model.capabilities import Capabilities
from assistant_test.model.catalog import Catalog
from assistant_test.model.layer import Layer
from assistant_test.model.reason import Impact
from assistant_test.model.result import ATTEMPT, ROUTING, Attempt, CheckResult
from assistant_test.model.status import Status
from assistant_test.model.trace import Trace


def grade(contract: Contract, trace: Trace, catalog: Catalog, backend: Capabilities) -> Attempt:
    if errors := trace.reasons_for(Impact.ERROR):
        checks = [CheckResult.errored(errors[0].text, errors[0].owner).named(ATTEMPT)]
        return Attempt(status=Status.ERROR, checks=checks, trace=trace)
    tools = [each.argument for each in contract.expectations if each.kind.needs is Aspect.CALLS]
    seen = trace
    if trace.missing_servers:
        seen = trace.model_copy(
            update={"reasons": bearing_on(contract.case, tools, trace, catalog)}
        )
    checks = []
    if contract.case.expect_skill:
        checks.append(routed(contract.case, seen, catalog, backend).named(ROUTING))
    if trace.executed:
        checks += [_expect(each, seen).named(each.label) for each in contract.expectations]
    if faults := trace.reasons_for(Impact.FAULT):
        fault = CheckResult.failed(faults[0].text)
        checks.append(excused(fault, seen, Aspect.REPLY, prohibits=False).named(ATTEMPT))
    elif obstacles := trace.reasons_for(Impact.OBSTACLE):
        checks.append(CheckResult.unverified(obstacles[0].text, obstacles[0].owner).named(ATTEMPT))
    if contract.soft:
        checks = [_soften(check) for check in checks]
    return Attempt(status=Status.worst(each.status for each in checks), checks=checks, trace=trace)


def _expect(expectation: Expectation, trace: Trace) -> CheckResult:
    kind = expectation.kind
    return excused(
        kind.grade(expectation.argument, trace), trace, kind.needs, prohibits=kind.prohibits
    )


def _soften(check: CheckResult) -> CheckResult:
    if check.status is Status.FAIL:
        return CheckResult.unverified(f"soft: {check.evidence}", Layer.CASE).named(check.check)
    return check
