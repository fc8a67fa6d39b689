"""Grades one trace against one row."""

from assistant_test.checks.contract import Contract, Expectation
from assistant_test.checks.routing import routed
from assistant_test.model.capabilities import Capabilities
from assistant_test.model.catalog import Catalog
from assistant_test.model.result import ATTEMPT, ROUTING, Attempt, CheckResult
from assistant_test.model.status import Status
from assistant_test.model.trace import Trace


def grade(contract: Contract, trace: Trace, catalog: Catalog, backend: Capabilities) -> Attempt:
    if trace.error:
        checks = [CheckResult.errored(trace.error).named(ATTEMPT)]
        return Attempt(status=Status.ERROR, checks=checks, trace=trace)
    checks = []
    if contract.case.expect_skill:
        checks.append(routed(contract.case, trace, catalog, backend).named(ROUTING))
    if trace.executed:
        checks += [_expect(each, trace).named(each.label) for each in contract.expectations]
    if trace.fault:
        checks.append(_excuse(CheckResult.failed(trace.fault), trace).named(ATTEMPT))
    elif trace.obstacle:
        checks.append(CheckResult.unverified(trace.obstacle).named(ATTEMPT))
    if contract.soft:
        checks = [_soften(check) for check in checks]
    return Attempt(status=Status.worst(each.status for each in checks), checks=checks, trace=trace)


def _expect(expectation: Expectation, trace: Trace) -> CheckResult:
    result = expectation.kind.grade(expectation.argument, trace)
    return result if expectation.kind.prohibits else _excuse(result, trace)


def _excuse(result: CheckResult, trace: Trace) -> CheckResult:
    """A skill is never blamed for what our own fence may have kept from it."""
    if result.status is Status.FAIL and trace.doubts:
        return CheckResult.unverified(f"{'; '.join(trace.doubts)} ({result.evidence})")
    return result


def _soften(check: CheckResult) -> CheckResult:
    if check.status is Status.FAIL:
        return CheckResult.unverified(f"soft: {check.evidence}").named(check.check)
    return check
