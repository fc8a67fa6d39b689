"""What a night and a month of the guard will cost. No model is called."""

from assistant_test.data.base import Record
from assistant_test.data.trace import Trace
from assistant_test.data.usage import Usage
from assistant_test.guard.night import prepare_night
from assistant_test.runner.budget import Budget
from assistant_test.runner.plan import make_plan, usage_per_attempt
from assistant_test.settings.schema import Settings
from assistant_test.workspace.workspace import Workspace

_NIGHTS = 30


class Cost(Record):
    """Some live cases, and about what they take. Reruns that confirm a failure come on top."""

    cases: int
    tokens: int
    cost_usd: float | None


class GuardPlan(Record):
    """What `guard --plan` returns."""

    backend: str
    token_budget: int | None
    tonight: Cost
    quiet_night: Cost
    month: Cost
    """Of quiet nights."""
    upgrade: Cost
    """Every case, as after a new version of Claude Code. The cap spreads it over nights."""


def plan_guard(workspace: Workspace) -> GuardPlan:
    prepared = prepare_night(workspace)
    assistant, history = prepared.workspace.assistant, prepared.history.unpinned
    settings = assistant.settings
    replayed = {each.id for each in make_plan(prepared).cases if each.replayed}
    specs = prepared.pending if assistant.backend.has_model else []
    usages = {spec.case.id: usage_per_attempt(spec, assistant, history) for spec in specs}
    canaries = [each for each in usages if each in replayed][: settings.canary]
    due = [usage for each, usage in usages.items() if each in canaries or each not in replayed]
    everything = _cost(list(usages.values()))
    mean = _share(everything, 1 / len(usages)) if usages else everything
    usual = Usage(input=mean.tokens, cost_usd=mean.cost_usd)
    quiet = _cost(_capped([usual] * min(settings.canary, len(usages)), settings))
    return GuardPlan(
        backend=settings.backend,
        token_budget=settings.token_budget if assistant.backend.has_model else None,
        tonight=_cost(_capped(due, settings)),
        quiet_night=quiet,
        month=_share(quiet, _NIGHTS),
        upgrade=everything,
    )


def _capped(usages: list[Usage], settings: Settings) -> list[Usage]:
    budget, started = Budget(settings), []
    for usage in usages:
        if not budget.why_spent:
            budget.charge(Trace(usage=usage))
            started.append(usage)
    return started


def _cost(usages: list[Usage]) -> Cost:
    whole = sum(usages, Usage())
    return Cost(cases=len(usages), tokens=whole.total, cost_usd=whole.cost_usd)


def _share(cost: Cost, times: float) -> Cost:
    dollars = None if cost.cost_usd is None else cost.cost_usd * times
    return Cost(
        cases=round(cost.cases * times), tokens=round(cost.tokens * times), cost_usd=dollars
    )
