"""A case's earlier results. Runs are taken newest first, and only as far as they are needed."""

from collections.abc import Iterable, Iterator
from itertools import islice

from assistant_test.data.case import Case
from assistant_test.data.result import CaseResult
from assistant_test.data.run import Run
from assistant_test.data.status import Status

Past = tuple[Run, CaseResult]
_LOOK_BACK = 10


def results_of(case_id: int, runs: Iterable[Run]) -> Iterator[Past]:
    for run in runs:
        if case_id in run.by_id:
            yield run, run.by_id[case_id]
        elif run.ids_with_history is not None and case_id not in run.ids_with_history:
            return


def standing_result(case_id: int, runs: Iterable[Run]) -> Past | None:
    """The result that says most about a case today.

    A skip says nothing, and a pass that only routed does not make up for failed content.
    """
    fallback = None
    for run, result in islice(results_of(case_id, runs), _LOOK_BACK):
        if fallback and is_edited(result, fallback[1]):
            break
        fallback = fallback or (run, result)
        partial = run.mode == "routing" and bool(result.expect_contains or result.checks_text)
        if fallback[1].status is Status.PASS and result.routing_pass is False:
            break  # the routing has been mended since
        if result.status is not Status.SKIPPED and not (partial and result.status is Status.PASS):
            return run, result
    return fallback


def unedited_results_of(case: Case, runs: Iterable[Run]) -> Iterator[Past]:
    """The results since the case's text last changed."""
    for run, result in results_of(case.id, runs):
        if is_edited(result, case):
            return
        yield run, result


def is_edited(before: Case, after: Case) -> bool:
    """Fields that an older file left out cannot differ."""
    stated = before.model_fields_set & after.model_fields_set
    fields = {"input", "expect_skill", "expect_contains", "before", "checks_text"} & stated
    return any(getattr(before, name) != getattr(after, name) for name in fields)
