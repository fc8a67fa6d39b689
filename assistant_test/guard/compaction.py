"""Keeps the guard's own runs small, so that a year of them does not fill a synced vault."""

from collections import Counter

from assistant_test.cases.sameness import messages_of
from assistant_test.data.result import CaseResult
from assistant_test.data.run import Run
from assistant_test.data.trace import Trace
from assistant_test.results.store import Store
from assistant_test.stats.confirm import WINDOW


def thin(store: Store, names: list[str]) -> list[str]:
    """Returns the names of those that are left.

    A run stays whole while it has some case's latest result, its last pass or its open
    regression, since causes are found from those. After that, only the outcomes of its live
    attempts count, for telling a regression from noise.
    """
    own, left = set(names), list[str]()
    met: set[object] = set()
    live_since: Counter[object] = Counter()
    for run in list(store.runs(lambda file: file.path.stem in own)):
        is_needed, live = not left, []
        regressed = run.comparison.verdicts if run.comparison else {}
        for result in run.results:
            case = (run.backend, run.profile, messages_of(result))
            marks = {(case, "tried")} if not result.was_not_tried else set()
            marks |= {(case, "passed")} if result.status.good else set()
            is_open = regressed.get(result.id) == "regressed" and (case, "passed") not in met
            is_needed |= is_open or not marks <= met
            met |= marks
            if result.attempts and not result.reused_from and live_since[case] < WINDOW:
                live_since[case] += 1
                live.append(result)
        if not (live or is_needed):
            store.delete(run.name)
            continue
        if run.inputs and not is_needed:
            store.replace(_outcomes_only(run, live))
        left.append(run.name)
    return left[::-1]


def _outcomes_only(run: Run, live: list[CaseResult]) -> Run:
    results = []
    for result in live:
        attempts = []
        for attempt in result.attempts:
            trace = attempt.trace
            bare = Trace(executed=trace.executed, route=trace.route, usage=trace.usage)
            attempts.append(attempt.model_copy(update={"trace": bare}))
        results.append(result.model_copy(update={"attempts": attempts, "response_snippet": None}))
    tokens = run.token_summary.model_copy(update={"by_skill": {}})
    nothing_more: dict[str, object] = {"inputs": {}, "problems": [], "token_summary": tokens}
    return run.model_copy(update={"results": results} | nothing_more)
