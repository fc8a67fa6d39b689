"""What a night and a month of the guard will cost. No model is called."""

from itertools import islice

from assistant_test.assistant.assistant import Assistant
from assistant_test.checks.case_spec import CaseSpec
from assistant_test.data.base import Record
from assistant_test.data.catalog import is_memory
from assistant_test.data.trace import Trace
from assistant_test.data.usage import Usage
from assistant_test.guard.nightly_run import NightlyRun, canary_count
from assistant_test.results.store import History
from assistant_test.runner.budget import Budget
from assistant_test.runner.plan import make_plan, usage_per_attempt
from assistant_test.settings.schema import Settings
from assistant_test.stats.case_history import unedited_results_of
from assistant_test.text.patterns import matches_path
from assistant_test.workspace.workspace import Workspace

_NIGHTS = 30
_MEMORY = "MEMORY.md"


class Cost(Record):
    """Some live cases, and about what they take. Reruns that confirm a failure come on top."""

    cases: int
    tokens: int
    cost_usd: float | None


class Forecast(Record):
    """What the nights will usually cost."""

    quiet_night: Cost
    """The canaries, and the cases that are shown a file which changes daily."""
    month: Cost
    """Of quiet nights."""
    upgrade: Cost
    """Every case, as after a new version of Claude Code. The cap spreads it over nights."""


class GuardPlan(Forecast):
    """What `guard --plan` returns."""

    backend: str
    token_budget: int | None
    tonight: Cost


def plan_guard(workspace: Workspace) -> GuardPlan:
    prepared = NightlyRun(workspace, (), {}, ())
    assistant, history = prepared.assistant, prepared.history.unpinned
    settings = assistant.settings
    specs = prepared.pending if assistant.backend.has_model else []
    replayed = {each.id for each in make_plan(prepared).cases if each.replayed}
    canaries = prepared.replays.canaries if prepared.replays else set()
    usages = {spec.case.id: usage_per_attempt(spec, assistant, history) for spec in specs}
    due = [usage for each, usage in usages.items() if each in canaries or each not in replayed]
    return GuardPlan(
        backend=settings.backend,
        token_budget=settings.token_budget if assistant.backend.has_model else None,
        tonight=_cost(_capped(due, settings)),
        **dict(forecast(specs, assistant, history)),
    )


def forecast(specs: list[CaseSpec], assistant: Assistant, history: History) -> Forecast:
    """Some of the cases may be drafts, which have no history yet."""
    usages, daily = [], []
    for spec in specs:
        usages.append(usage_per_attempt(spec, assistant, history))
        if _changes_daily(spec, assistant, history):
            daily.append(usages[-1])
    others = [_mean(usages)] * min(canary_count(specs, assistant), len(usages) - len(daily))
    quiet = _cost(_capped([*daily, *others], assistant.settings))
    return Forecast(quiet_night=quiet, month=share(quiet, _NIGHTS), upgrade=_cost(usages))


def _changes_daily(spec: CaseSpec, assistant: Assistant, history: History) -> bool:
    """It is shown the memory or a log, or its recording has failed twice in a row to hold."""
    past = unedited_results_of(spec.case, history)
    latest = [result for _, result in islice(past, 2)]
    if len(latest) == 2 and all(each.seen and each.seen.difference for each in latest):
        return True
    shown = [*map(assistant.label, assistant.instructions)]
    if (assistant.config.memory_folder / _MEMORY).exists() and assistant.has_user_scope:
        return True
    for result in latest[:1]:
        shown += (result.trace and result.trace.reads) or []
    logs = assistant.settings.logs
    is_daily = (is_memory(name) or matches_path(logs, name) for name in shown)
    return any(is_daily) or f"{_MEMORY}}}" in assistant.settings.message


def _mean(usages: list[Usage]) -> Usage:
    whole, count = sum(usages, Usage()), max(len(usages), 1)
    return Usage(
        input=whole.input // count,
        output=whole.output // count,
        cache_read=whole.cache_read // count,
        cost_usd=whole.cost_usd and whole.cost_usd / count,
    )


def _capped(usages: list[Usage], settings: Settings) -> list[Usage]:
    budget, started = Budget(settings, by_cost=True), []
    for usage in usages:
        if not budget.why_spent:
            budget.charge(Trace(usage=usage))
            started.append(usage)
    return started


def _cost(usages: list[Usage]) -> Cost:
    whole = sum(usages, Usage())
    return Cost(cases=len(usages), tokens=whole.total, cost_usd=whole.cost_usd)


def share(cost: Cost, times: float) -> Cost:
    dollars = None if cost.cost_usd is None else cost.cost_usd * times
    return Cost(
        cases=round(cost.cases * times), tokens=round(cost.tokens * times), cost_usd=dollars
    )
