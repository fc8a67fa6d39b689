"""What a run would do and cost, and whether each case can be proved here. No model is called."""

import asyncio
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor

from assistant_test.assistant.assistant import Assistant
from assistant_test.backends.prices import priced
from assistant_test.backends.registry import identity_of, sandbox_for, spec_for, start_backend
from assistant_test.backends.spec import no_conversations
from assistant_test.checks.case_spec import CaseSpec
from assistant_test.checks.routing import blind_spot
from assistant_test.data.base import Record
from assistant_test.data.problem import Problem
from assistant_test.data.reason import Impact
from assistant_test.data.run import Run
from assistant_test.data.usage import Usage
from assistant_test.replay.recording import Recording
from assistant_test.runner.attempts import Attempts, Replay
from assistant_test.runner.evaluation import cannot_start
from assistant_test.runner.preparation import Preparation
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
    cases, expected, most = [], Usage(), Usage()
    for spec in prepared.selection.specs:
        settled, replay = prepared.settled.get(spec.case.id), replays.get(spec.case.id)
        replayed = bool(replay and replay.attempts)
        offline = prepared.options.offline and prepared.replays
        wanted = spec.repeat[1] if spec.repeat else assistant.settings.repeat
        if settled or offline:
            wanted = 0
        if_live = sum(
            [usage_per_attempt(spec, assistant, prepared.history.unpinned)] * wanted, Usage()
        )
        usage = Usage() if replayed else if_live
        expected, most = expected + usage, most + if_live
        note = REUSED if settled and settled.attempts else why_it_cannot_pass(spec, assistant)
        if replay and replay.difference:
            note = note or f"its recording no longer matches: {replay.difference}"
        cases.append(
            PlannedCase(
                id=spec.case.id,
                input=spec.case.input,
                executes=spec.executes,
                attempts=0 if replayed else wanted,
                expected_tokens=usage.total,
                note=note
                or ("it has no recording that matches" if offline and not replayed else None),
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
    replays = prepared.replays
    recorded = []
    for spec in prepared.pending:
        if replays and (recording := replays.to_try_first(spec)):
            recorded.append((spec, recording))
    if not recorded:
        return {}
    with ThreadPoolExecutor(1) as thread:  # the caller may have an event loop running
        return thread.submit(asyncio.run, _replay_all(prepared, recorded)).result()


async def _replay_all(
    prepared: Preparation, recorded: list[tuple[CaseSpec, Recording]]
) -> dict[int, Replay]:
    assistant, replays, queue = prepared.assistant, {}, iter(recorded)

    async def job(attempts: Attempts) -> None:
        for spec, recording in queue:
            searches = any(
                each.uses_the_web for recorded in recording.attempts for each in recorded.exchanges
            )
            if prepared.options.offline or not searches:
                replays[spec.case.id] = await attempts.replay(spec, recording, offline=True)

    async with (
        sandbox_for(assistant, prepared.mounts) as sandbox,
        start_backend(sandbox) as backend,
    ):
        attempts = Attempts(sandbox, backend)
        await asyncio.gather(*(job(attempts) for _ in range(assistant.settings.jobs)))
    return replays


def usage_per_attempt(spec: CaseSpec, assistant: Assistant, runs: Iterable[Run]) -> Usage:
    """What the case used last time; failing that, a guess from the size of the prompt."""
    backend = spec_for(assistant)
    model = identity_of(assistant).model
    for _, result in unedited_results_of(spec.case, runs):
        if (
            (trace := result.trace)
            and trace.executed == spec.executes
            and not trace.reasons_for(Impact.ERROR)
        ):
            return backend.priced(trace.spent, model)
    texts = [spec.case.input, *(route.description for route in assistant.catalog)]
    if not assistant.backend.has_model:
        return Usage(input=estimate_tokens(sum(map(len, texts))))
    request = backend.prompt_tokens + estimate_tokens(
        sum(map(len, [*texts, *assistant.instructions.values()]))
    )
    requests = _REQUESTS_TO_EXECUTE * len(spec.case.before) + (
        _REQUESTS_TO_EXECUTE if spec.executes else 1
    )
    requests *= 2 if spec.executes and spec.is_grounded else 1
    judged = len(spec.statements) if spec.executes else 0
    return priced(Usage(input=request * requests + judged * _JUDGE_TOKENS), model)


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
