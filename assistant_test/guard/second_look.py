"""Reruns for the news that a run does not confirm: a repair, a new effect, a case unverified."""

from assistant_test.data.result import CaseResult
from assistant_test.data.run import Run
from assistant_test.data.status import Status
from assistant_test.guard.run_problems import RunProblems
from assistant_test.runner.evaluation import evaluate
from assistant_test.runner.preparation import Preparation
from assistant_test.stats.new_effects import as_usual, can_be_undone, kinds_in

_RERUNS = 2


async def look_again(found: RunProblems, prepared: Preparation) -> Run:
    """Notes in `found` what the reruns did not bear out. Returns the run as it now stands."""
    run, flukes = found.run, found.watch.flukes
    wanted = {}
    for result in run.results if prepared.assistant.backend.is_noisy else []:
        subject = found.names.subject(result)
        if result.replayed and flukes.get(subject) == result.recording:
            found.doubted.add(result.id)
        elif _is_news(result, found):
            flukes.pop(subject, None)
            wanted[result.id] = result
    if not wanted:
        return run
    specs = [spec for spec in prepared.pending if spec.case.id in wanted]
    assistant = prepared.workspace.reopen(repeat=_RERUNS, confirm=False).assistant
    changed = {}
    for again in (await evaluate(assistant, specs, budget=prepared.budget)).results:
        result = wanted[again.id]
        if again.status in (Status.SKIPPED, Status.ERROR):
            found.unconfirmed.add(result.id)
        elif again.status is not result.status and not result.new_effects:
            found.doubted.add(result.id)
        elif result.new_effects:
            changed[result.id] = result = _without_what_varies(result, again)
            repeated = (kinds_in(again.attempts) or set()) & set(result.new_effects)
            if result.new_effects and not repeated:
                found.doubted.add(result.id)
        # A lucky pass is looked at again, since the case may yet be repaired.
        if result.id in found.doubted and not _is_told(found, result, ""):
            flukes[found.names.subject(result)] = result.recording
    results = [changed.get(each.id, each) for each in run.results]
    found.run = run = Run(**dict(run) | {"results": results})
    if changed and run.name:
        prepared.workspace.store.replace(run)
    return run


def _is_news(result: CaseResult, found: RunProblems) -> bool:
    if not result.attempts:
        return False
    if result.status is Status.UNVERIFIED:
        return not _is_told(found, result, " check") and found.has_passed(result)
    if not result.status.good:
        return False
    is_a_repair = result.status is Status.PASS and _is_told(found, result, "")
    return is_a_repair or not all(
        _is_told(found, result, " does", kind) for kind in result.new_effects
    )


def _is_told(found: RunProblems, result: CaseResult, aspect: str, kind: str = "") -> bool:
    """Or is only waiting to be delivered."""
    problem = found.watch.open.get(f"{found.names.subject(result)}{aspect} {kind}")
    return problem is not None and problem.is_due


def _without_what_varies(result: CaseResult, again: CaseResult) -> CaseResult:
    """An assistant may take a note only now and then. It may not delete one now and then."""
    each_time = set(result.new_effects)
    for attempt in again.attempts:
        each_time &= kinds_in([attempt]) or set()
    varies = (each for each in result.new_effects if each not in each_time)
    return as_usual(result, filter(can_be_undone, varies))
