"""Where every case stands after a run, whether or not that run tried it."""

from itertools import chain, dropwhile, islice

from assistant_test.backends.registry import capabilities_of
from assistant_test.cases.sameness import is_edited
from assistant_test.checks.in_words import symptom
from assistant_test.data.comparison import BrokenCase
from assistant_test.data.run import Run
from assistant_test.data.status import Status
from assistant_test.results.store import History
from assistant_test.runner.selection import RunOptions, Selection
from assistant_test.stats.breakage import Breakage, breakage_of
from assistant_test.stats.case_history import Past, current_result
from assistant_test.stats.input_changes import TextOf
from assistant_test.text.strings import excerpt
from assistant_test.workspace.workspace import Workspace


def standing(run: Run, workspace: Workspace) -> tuple[list[Past], list[int]]:
    """The result that stands for each case, and the cases that have not been run as they are."""
    runs = _up_to(run, workspace)
    unwanted = Selection(workspace, RunOptions()).unwanted_tags
    current, unproved = [], []
    for case in workspace.cases:
        if unwanted & set(case.tags) and case.id not in run.by_id:
            continue
        past = current_result(case.id, runs)
        if past and not is_edited(past[1], case):
            current.append(past)
        else:
            unproved.append(case.id)
    return current, unproved


def edited_since(run: Run, workspace: Workspace) -> list[int]:
    """The cases whose row has changed since their result. They have to run again."""
    runs = _up_to(run, workspace)
    unwanted = Selection(workspace, RunOptions()).unwanted_tags
    wanted = (case for case in workspace.cases if unwanted.isdisjoint(case.tags))
    pasts = ((case, current_result(case.id, runs)) for case in wanted)
    return [case.id for case, past in pasts if past and is_edited(past[1], case)]


def broken_now(run: Run, workspace: Workspace, text_of: TextOf) -> list[BrokenCase]:
    """The cases that fail or end in an error, and those that could be checked and now cannot."""
    runs, backend, found = _up_to(run, workspace), capabilities_of(run.backend), []
    baseline = workspace.store.history_of(run, before=True).baseline
    current = {past[1].id: past for past in standing(run, workspace)[0]}
    rows = {case.id: case for case in workspace.cases}
    for result in run.results:
        if not is_edited(result, rows.get(result.id, result)):  # or it speaks of another row
            current.setdefault(result.id, (run, result))
    for own, result in current.values():
        if result.status.good or result.was_not_tried or not result.checks:
            continue
        breakage = breakage_of((own, result), _before(own, runs), backend, text_of)
        if baseline and not breakage.last_pass:  # it outlives a clean-up of old results
            breakage = breakage_of((own, result), [baseline], backend, text_of)
        if breakage.last_pass or result.status is not Status.UNVERIFIED:
            found.append(workspace.redactor.record(_as_record(breakage, run)))
    return found


def _up_to(run: Run, workspace: Workspace) -> History:
    """The run itself may not be saved yet."""
    earlier = workspace.store.history_of(run, before=True).unpinned
    return History(lambda: chain([run], earlier))


def _before(run: Run, runs: History) -> History:
    return History(lambda: islice(dropwhile(lambda each: each is not run, runs), 1, None))


def _as_record(breakage: Breakage, run: Run) -> BrokenCase:
    result, first = breakage.result, breakage.cause
    causes = sorted(breakage.causes, key=lambda each: each is not first)
    # Where no cause can be told, none of them is a likely one.
    plain = {"diff": None} if first else {"diff": None, "is_unlikely": True}
    what = symptom(result)
    if first and first.change == "moved" and result.status is not Status.FAIL:
        what = f"the test still names {first.name}"
    elif first and first.change == "removed" and not result.attempts:
        what = f"the test cannot run without {first.name}"
    return BrokenCase(
        id=result.id,
        input=excerpt(result.input, 60),
        status=result.status,
        symptom=what,
        heading=breakage.heading,
        causes=[each.model_copy(update=plain) for each in causes],
        diff=breakage.diff,
        last_pass=breakage.last_pass[0].name if breakage.last_pass else None,
        # What broke on another model or revision calls for no change to today's files.
        command=f"explain {result.id}" if run.one_off else breakage.command,
    )
