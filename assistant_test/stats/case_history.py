"""A case's earlier results. Runs are taken newest first, and only as far as they are needed."""

from collections.abc import Iterable, Iterator
from itertools import islice, takewhile

from assistant_test.cases.sameness import has_same_messages, is_edited
from assistant_test.data.case import Case
from assistant_test.data.result import CaseResult
from assistant_test.data.run import Run
from assistant_test.data.status import Status

Past = tuple[Run, CaseResult]
LOOK_BACK = 10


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
