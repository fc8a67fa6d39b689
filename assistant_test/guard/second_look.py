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
    run = found.run
    results = {each.id: each for each in run.results}
    for result in run.results:
        if result.replayed and found.watch.flukes.get(_sight(result, found)) == result.recording:
            found.flukes.add(result.id)
    specs = [spec for spec in prepared.pending if _is_news(results[spec.case.id], found)]
    if not (specs and prepared.assistant.backend.is_noisy):
        return run
    assistant = prepared.workspace.reopen(repeat=_RERUNS, confirm=False).assistant
    for again in (await evaluate(assistant, specs, budget=prepared.budget)).results:
        if again.status in (Status.SKIPPED, Status.ERROR):
            found.unconfirmed.add(again.id)
        else:
            results[again.id] = _weigh(results[again.id], again, found)
    if list(results.values()) != run.results:
        found.run = Run(**dict(run) | {"results": list(results.values())})
        if run.name:
            prepared.workspace.store.replace(found.run)
    return found.run


def _is_news(result: CaseResult, found: RunProblems) -> bool:
    if not result.attempts:
        return False
    if result.status is Status.PASS and found.is_told(result, "status"):
        return True
    if result.id in found.flukes:
        return False
    if result.status is Status.UNVERIFIED:
        return not found.is_told(result, "check") and found.has_passed(result)
    return not all(found.is_told(result, "effect", kind) for kind in result.new_effects)


def _weigh(result: CaseResult, again: CaseResult, found: RunProblems) -> CaseResult:
    if result.status.good and again.status is not Status.PASS and found.is_told(result, "status"):
        found.lucky.add(result.id)
    is_a_fluke = result.status is Status.UNVERIFIED and again.status.good
    if result.new_effects:
        result = _without_what_varies(result, again)
        repeated = (kinds_in(again.attempts) or set()) & set(result.new_effects)
        was_seen_before = _sight(result, found) in found.watch.flukes
        is_a_fluke = bool(result.new_effects) and not (repeated or was_seen_before)
    if is_a_fluke:
        found.flukes.add(result.id)
        found.watch.flukes[_sight(result, found)] = result.recording
    return result


def _sight(result: CaseResult, found: RunProblems) -> str:
    """What was odd about an attempt, so that it is known when another shows the same."""
    return " ".join([found.names.subject(result), *result.new_effects])


def _without_what_varies(result: CaseResult, again: CaseResult) -> CaseResult:
    """An assistant may take a note only now and then. It may not delete one now and then."""
    each_time = set(result.new_effects)
    for attempt in again.attempts:
        each_time &= kinds_in([attempt]) or set()
    varies = (each for each in result.new_effects if each not in each_time)
    return as_usual(result, filter(can_be_undone, varies))
