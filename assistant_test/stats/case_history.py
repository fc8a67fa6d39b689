"""A case's earlier results, whole and check by check, since a case flips check by check.

Runs are taken newest first, and only as far as they are needed.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import islice, takewhile

from assistant_test.cases.sameness import differ, has_same_messages, is_edited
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

Past = tuple[Run, CaseResult]
LOOK_BACK = 10
_ANSWER = re.compile(r"answer\s*[:：]\s*(.*)", re.IGNORECASE | re.DOTALL)


def results_of(case_id: int, runs: Iterable[Run]) -> Iterator[Past]:
    """Whatever stood under this number."""
    for run in runs:
        if case_id in run.by_id:
            yield run, run.by_id[case_id]
        elif run.ids_with_history is not None and case_id not in run.ids_with_history:
            return


def current_result(case_id: int, runs: Iterable[Run]) -> Past | None:
    """The result that says most about a case today.

    A case that was not tried says nothing. A pass that only routed does not make up for
    failed content.
    """
    fallback = None
    for run, result in islice(results_of(case_id, runs), LOOK_BACK):
        if fallback and is_edited(result, fallback[1]):
            break
        fallback = fallback or (run, result)
        partial = run.mode == "routing" and bool(result.expect_contains or result.checks_text)
        if fallback[1].status is Status.PASS and result.routing_pass is False:
            break  # the routing has been fixed since
        if not result.was_not_tried and not (partial and result.status is Status.PASS):
            return run, result
    return fallback


def results_for_messages(case: Case, runs: Iterable[Run]) -> Iterator[Past]:
    """The results for the case's messages, whatever its number and its checks were then."""
    number, patience = case.id, LOOK_BACK
    for run in runs:
        if number not in run.by_id and number in (run.ids_with_history or ()):
            continue  # it was not selected
        if found := _counterpart(case, number, run):
            number = found.id
            yield run, found
        unknown = run.ids_with_history is not None or number in run.by_id
        patience -= is_edited(found, case) if found else unknown
        if not patience:
            return


def _counterpart(case: Case, number: int, run: Run) -> CaseResult | None:
    own = run.by_id.get(number)
    if own and not is_edited(own, case):
        return own
    alike = [*([own] if own else []), *run.by_input.get(case.input, [])]
    alike = [each for each in alike if has_same_messages(each, case)]
    return min(alike, key=lambda each: is_edited(each, case), default=None)


def unedited_results_of(case: Case, runs: Iterable[Run]) -> Iterator[Past]:
    """The results since the case's text last changed."""
    return takewhile(lambda past: not is_edited(past[1], case), results_for_messages(case, runs))


def knowing(case: Case, runs: Iterable[Run], one_offs: Iterable[Run]) -> Iterable[Run]:
    """The runs, unless it is only one-off runs that have tried the case."""
    for each in (runs, one_offs):
        if next(results_for_messages(case, each), None):
            return each
    return runs


def status_in(checks: list[CheckResult], name: str) -> Status | None:
    """None if the check was not observed. An attempt that showed anything has not broken down."""
    observed = {each.check: each.status for each in checks if each.status.observed}
    if name == ATTEMPT and observed and all(each.check != ATTEMPT for each in checks):
        return Status.PASS
    if name.startswith(CONTAINS):
        return observed.get(name) or observed.get(ALL_WORDING)
    if name in observed:
        return observed[name]
    passed = (label for label, status in observed.items() if status is Status.PASS)
    return Status.PASS if any(_implies(label, name) for label in passed) else None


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
