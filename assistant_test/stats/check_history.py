"""The past of one check of a case. A case flips, and is reliable or not, check by check."""

import re
from collections.abc import Iterable, Iterator

from assistant_test.cases.sameness import differ
from assistant_test.data.capabilities import Capabilities
from assistant_test.data.case import Case
from assistant_test.data.result import (
    ALL_WORDING,
    ATTEMPT,
    CONTAINS,
    ROUTING,
    CaseResult,
    CheckResult,
)
from assistant_test.data.run import Run
from assistant_test.data.status import Status
from assistant_test.stats.case_history import Past, results_for_messages

_ANSWER = re.compile(r"answer\s*[:：]\s*(.*)", re.IGNORECASE | re.DOTALL)


def status_in(checks: list[CheckResult], name: str) -> Status | None:
    """None if the check was not observed. An attempt that showed anything has not broken down."""
    observed = {each.check: each.status for each in checks if each.status.observed}
    if name == ATTEMPT and observed and all(each.check != ATTEMPT for each in checks):
        return Status.PASS
    if name.startswith(CONTAINS):
        return observed.get(name) or observed.get(ALL_WORDING)
    passed = (label for label, status in observed.items() if status is Status.PASS)
    if any(_implies(label, name) for label in passed):
        implied = Status.PASS
    else:
        implied = None
    return observed.get(name) or implied


def _implies(passed: str, other: str) -> bool:
    """Whether the other check must have held too, as `never: A` does if `never: A, B` held."""
    (name, _, items), (other_name, _, other_items) = passed.partition(": "), other.partition(": ")
    held, wanted = set(items.split(", ")), set(other_items.split(", "))
    if name != other_name:
        return False
    return held <= wanted if name == "reads-only" else name in ("never", "calls") and wanted <= held


def results_with(
    name: str, case: Case, runs: Iterable[Run], backend: Capabilities, *, executed: bool
) -> Iterator[Past]:
    """The earlier results in which this check asked the same question, and was observed."""
    for run, old in results_for_messages(case, runs):
        if status_in(old.checks, name) is None or not _answers_alike(old, case):
            continue
        if name == ROUTING:
            # A route that was asked for does not compare with one that showed in acting.
            asked_apart = backend.routes_by_asking and old.trace and old.executed != executed
            alike = not asked_apart and _expects_alike(old, case)
        elif name == ATTEMPT:
            alike = old.executed == executed
        else:
            named = any(each.check == name for each in old.checks) or not name.startswith(CONTAINS)
            alike = named or not (run.format or differ(old, case, "expect_contains"))
        if alike:
            yield run, old


def _expects_alike(old: CaseResult, new: Case) -> bool:
    """After an edit to the Skill cell, a pass still counts if the new cell would allow it."""
    if not differ(old, new, "expect_skill"):
        return True
    if not (old.routing_pass and old.trace) or old.negated != new.negated:
        return False
    if new.negated:
        return set(new.routes).isdisjoint(map(str.casefold, old.trace.routes))
    return (old.actual_skill or "").casefold() in new.routes


def _answers_alike(old: Case, new: Case) -> bool:
    """One more `answer` is only an option. Another one makes it another conversation."""
    then = _answers_of(old)
    return _answers_of(new)[: len(then)] == then


def _answers_of(case: Case) -> list[str]:
    return [found[1] for found in map(_ANSWER.match, case.checks_text) if found]
