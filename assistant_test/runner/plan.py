"""What a run would do and cost, and whether each case can be proved here. No model is called."""

import asyncio
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor

from assistant_test.assistant.assistant import Assistant
from assistant_test.backends.base import no_conversations
from assistant_test.backends.prices import priced
from assistant_test.backends.registry import identity_of, spec_for
from assistant_test.checks.case_spec import CaseSpec
from assistant_test.checks.routing import blind_spot
from assistant_test.data.base import Record
from assistant_test.data.problem import Problem
from assistant_test.data.reason import Impact
from assistant_test.data.run import Run
from assistant_test.data.usage import Usage
from assistant_test.replay.recording import Recording
from assistant_test.runner.budget import planned_attempts
from assistant_test.runner.evaluation import cannot_start, side_by_side
from assistant_test.runner.preparation import Preparation
from assistant_test.runner.stage import Replay, open_stage
from assistant_test.stats.case_history import unedited_results_of
from assistant_test.text.strings import estimate_tokens

REUSED = "reused"
_REQUESTS_TO_EXECUTE = 3
_JUDGE_TOKENS = 1_500


class PlannedCase(Record):
    """What a run would do with one case."""

    id: int
    input: str
    executes: bool
    attempts: int
    """0 if it is reused, replayed or cannot start. Reruns that confirm a failure come on top."""
    expected_tokens: int
    note: str | None = None
    replayed: bool = False
    """Its recording matches, as far as that shows with no tool really run."""
    expected_cost_usd: float | None = None


class Plan(Record):
    """What a run would do, and about what that would cost."""

    backend: str
    model: str | None
    cases: list[PlannedCase]
    attempts: int
    expected_tokens: int
    """Both leave out the cases that are replayed."""
    problems: list[Problem]
    replayed: int = 0
    expected_cost_usd: float | None = None
    most_cost_usd: float | None = None
    """If no recording matches. None where a price is not known."""


def make_plan(prepared: Preparation) -> Plan:
    assistant, replays = prepared.assistant, _replays(prepared)
    is_offline = prepared.options.offline and prepared.replays is not None
    cases, expected, most = [], Usage(), Usage()
    for spec in prepared.selection.specs:
        settled, replay = prepared.settled.get(spec.case.id), replays.get(spec.case.id)
        replayed = bool(replay and replay.attempts)
        wanted = 0 if settled or is_offline else planned_attempts(spec, assistant.settings)
        each = usage_per_attempt(spec, assistant, prepared.history.unpinned)
        if_live = sum([each] * wanted, Usage())
        usage = Usage() if replayed else if_live
        expected, most = expected + usage, most + if_live
        note = REUSED if settled and settled.attempts else why_it_cannot_pass(spec, assistant)
        if replay and replay.difference:
            note = note or f"its recording no longer matches: {replay.difference}"
        elif is_offline and not replayed:
            note = note or "it has no recording that matches"
        cases.append(
            PlannedCase(
                id=spec.case.id,
                input=spec.case.input,
                executes=spec.executes,
                attempts=0 if replayed else wanted,
                expected_tokens=usage.total,
                note=note,
                replayed=replayed,
                expected_cost_usd=usage.cost_usd,
            )
        )
    named = {name for spec in prepared.selection.specs for name in spec.case.routes}
    return Plan(
        backend=assistant.settings.backend,
        model=prepared.identity.model,
        cases=cases,
        attempts=sum(case.attempts for case in cases),
        expected_tokens=expected.total,
        problems=prepared.workspace.problems_for(named),
        replayed=sum(case.replayed for case in cases),
        expected_cost_usd=expected.cost_usd,
        most_cost_usd=most.cost_usd,
    )


def _replays(prepared: Preparation) -> dict[int, Replay]:
    """What becomes of each case's recording. A replay costs nothing, so we find out."""
    replays: dict[int, Replay] = {}
    recorded = []
    for spec in prepared.pending:
        if prepared.replays and (recording := prepared.replays.to_try_first(spec)):
            exchanges = (each for attempt in recording.attempts for each in attempt.exchanges)
            if prepared.options.offline or not any(each.uses_the_web for each in exchanges):
                recorded.append((spec, recording))

    async def replay_all() -> None:
        async def replay(pair: tuple[CaseSpec, Recording]) -> None:
            replays[pair[0].case.id] = await stage.replay(*pair, offline=True)

        async with open_stage(prepared.assistant, prepared.mounts) as stage:
            await side_by_side(recorded, replay, prepared.assistant.settings.jobs)

    if recorded:
        with ThreadPoolExecutor(1) as thread:  # the caller may have an event loop running
            thread.submit(asyncio.run, replay_all()).result()
    return replays


def usage_per_attempt(spec: CaseSpec, assistant: Assistant, runs: Iterable[Run]) -> Usage:
    """What the case used last time; failing that, a guess from the size of the prompt."""
    backend, model = spec_for(assistant), identity_of(assistant).model
    for _, result in unedited_results_of(spec.case, runs):
        trace = result.trace
        if trace and trace.executed == spec.executes and not trace.reasons_for(Impact.ERROR):
            return backend.priced(trace.spent, model)
    size = len(spec.case.input) + sum(len(route.description) for route in assistant.catalog)
    if not assistant.backend.has_model:
        return Usage(input=estimate_tokens(size))
    size += sum(map(len, assistant.instructions.values()))
    earlier = _REQUESTS_TO_EXECUTE * len(spec.case.before)
    if (bot := assistant.known_bot) and not spec.conditions.is_unattended:
        size += sum(map(len, [*bot.prompts, bot.opening]))
        if bot.opening and assistant.backend.starts_an_agent:
            earlier += 1  # at most, since the attempts of a run may share that turn
    request = backend.prompt_tokens + estimate_tokens(size)
    if not spec.executes:
        return priced(Usage(input=request * (earlier + 1)), model)
    requests = (earlier + _REQUESTS_TO_EXECUTE) * (2 if spec.is_grounded else 1)
    return priced(Usage(input=request * requests + len(spec.statements) * _JUDGE_TOKENS), model)


def why_it_cannot_pass(spec: CaseSpec, assistant: Assistant) -> str | None:
    """Why a case cannot pass on this backend, as far as that shows without running it."""
    backend, case = spec_for(assistant), spec.case
    if result := cannot_start(spec, assistant):
        return result.checks[0].evidence
    if blind := blind_spot(case, assistant.catalog, assistant.backend, executed=spec.executes):
        return blind
    if case.before and not assistant.backend.has_model:
        return no_conversations(backend.name)
    if not spec.executes:
        return None
    wanted = [assistant.catalog.canonical(name) for name in case.wanted_routes]
    observable = backend.observable(assistant, wanted[0] if len(wanted) == 1 else None)
    if observable.gap:
        return observable.gap
    for each in spec.expectations:
        lacks_prompts = each.check.needs_prompts and not assistant.backend.shows_prompts
        if lacks_prompts or each.check.needs not in observable.aspects:
            unseen = f"the {backend.name} backend cannot observe '{each.label}'"
            return f"{unseen}; use --backend claude-code"
    return None
