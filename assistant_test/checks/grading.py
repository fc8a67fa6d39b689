"""Grades one trace against one row."""

from assistant_test.checks.contract import Contract, Expectation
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
    checks = []
    if contract.case.expect_skill:
        checks.append(routed(contract.case, trace, catalog, backend).named(ROUTING))
    if trace.executed:
        checks += [_expect(each, trace).named(each.label) for each in contract.expectations]
    if faults := trace.reasons_for(Impact.FAULT):
        checks.append(
            _excuse(CheckResult.failed(faults[0].text), trace, Aspect.REPLY).named(ATTEMPT)
        )
    elif obstacles := trace.reasons_for(Impact.OBSTACLE):
        checks.append(CheckResult.unverified(obstacles[0].text, obstacles[0].owner).named(ATTEMPT))
    if contract.soft:
        checks = [_soften(check) for check in checks]
    return Attempt(status=Status.worst(each.status for each in checks), checks=checks, trace=trace)


def _expect(expectation: Expectation, trace: Trace) -> CheckResult:
    result = expectation.kind.grade(expectation.argument, trace)
    return result if expectation.kind.prohibits else _excuse(result, trace, expectation.kind.needs)


def _excuse(result: CheckResult, trace: Trace, aspect: Aspect) -> CheckResult:
    """A skill is never blamed for what our own fence may have kept from it."""
    if result.status is Status.FAIL and (doubts := trace.reasons_for(Impact.DOUBT, on=aspect)):
        texts = "; ".join(dict.fromkeys(each.text for each in doubts))
        return CheckResult.unverified(f"{texts} ({result.evidence})", doubts[0].owner)
    return result


def _soften(check: CheckResult) -> CheckResult:
    if check.status is Status.FAIL:
        return CheckResult.unverified(f"soft: {check.evidence}", Layer.CASE).named(check.check)
    return check
