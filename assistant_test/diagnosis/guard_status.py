"""How the guard is doing, given what has happened since its last check, and whether it is heard."""

import sys
from collections.abc import Collection
from datetime import datetime
from itertools import chain

from assistant_test.assistant.assistant import Assistant
from assistant_test.cases.sameness import is_edited, lasting_names
from assistant_test.data.run import Run
from assistant_test.data.status import Status
from assistant_test.results.guard_state import GuardState, OpenProblem, subject_of
from assistant_test.stats.case_history import current_result
from assistant_test.workspace.workspace import Workspace


def guard_status(
    workspace: Workspace, run: Run | None = None, broken: Collection[int] = ()
) -> tuple[str, bool] | None:
    """A sentence or two, and whether it is a warning. None if there is no guard here.

    The report of a `run` tells its `broken` cases and new effects itself, so they are left out.
    The guard's state is not changed: the next night still tells the owner what is fixed.
    """
    state = GuardState.load(workspace.assistant.tests)
    latest = run or next(iter(workspace.history().unpinned), None)
    if latest is None or latest.one_off:
        return state.how_it_goes()
    earlier = workspace.store.history_of(latest, before=True).unpinned
    names = lasting_names(workspace.cases)
    cases = {subject_of(latest.backend, names[each.id]): each for each in workspace.cases}

    def is_news(problem: OpenProblem, checked: datetime) -> bool:
        case = cases.get(problem.subject)
        if not (case and (past := current_result(case.id, chain([latest], earlier)))):
            return True
        own, result = past
        if problem.aspect == "effect":
            if problem.kind in result.new_effects:
                return run is None
            if problem.kind in (result.usual_effects or []):  # it has been accepted
                return False
        elif case.id in broken or is_edited(result, case):
            return False
        return not (result.status is Status.PASS and own.timestamp > checked)

    return state.how_it_goes(is_news)


def why_it_may_go_unheard(assistant: Assistant) -> str | None:
    """`osascript` succeeds whether or not it showed anything."""
    if assistant.settings.alert or sys.platform != "darwin":
        return None
    return (
        "`alert` is not set, so you may never hear from the guard: macOS does not tell whether it "
        "showed a notification. `assistant-test init --protect` looks for a way to your phone."
    )
