"""How many attempts a case gets, and how much a run may spend on them."""

import asyncio

from assistant_test.backends.base import Backend, M
from assistant_test.checks.case_spec import CaseSpec
from assistant_test.data.trace import Trace
from assistant_test.data.usage import Usage
from assistant_test.settings.schema import Settings

UNATTENDED_BUDGET = 500_000
"""Tokens, for a command that decides by itself how much to try, and is given no budget."""


def planned_attempts(spec: CaseSpec, settings: Settings) -> int:
    """Reruns that confirm a failure come on top."""
    return spec.repeat[1] if spec.repeat else settings.repeat


class Budget:
    """What a run may spend, in tokens, in dollars and of a subscription, and what it has."""

    def __init__(self, settings: Settings, *, by_cost: bool = False) -> None:
        """`by_cost` counts a token that was read from the cache as the tenth that it costs."""
        self._cache_discount = 0.9 if by_cost else 0
        self._tokens, self._dollars = settings.token_budget, settings.max_cost
        self._settings = settings
        self.spent, self._dollars_spent = Usage(), 0.0
        self.allowance_warning: str | None = None

    def sensible_jobs(self, *, may_stop: bool = False) -> int:
        """Stopping means little if the next cases have already been started."""
        is_chosen = "jobs" in self._settings.model_fields_set
        is_careful = may_stop or self._tokens or self._dollars
        if is_careful and not is_chosen:
            return 1
        return self._settings.jobs

    def charge(self, trace: Trace) -> None:
        self.spent += trace.spent
        costs = (trace.whole_usage.cost_usd, trace.findings.judge_usage.cost_usd)
        self._dollars_spent += sum(filter(None, costs))
        if allowance := trace.spent.allowance:
            why = allowance.why_to_stop(past_limit=self._settings.past_limit)
            self.allowance_warning = why or self.allowance_warning

    async def ask(self, backend: Backend, instructions: str, request: str, shape: type[M]) -> M:
        """One question to the bare model. An answer that cannot be used is charged too."""
        async with asyncio.timeout(self._settings.timeout):
            completion = await backend.complete(instructions, request, shape)
        self.charge(Trace(usage=completion.usage))
        return completion.parse(shape)

    @property
    def why_spent(self) -> str | None:
        if self.allowance_warning:
            return self.allowance_warning
        counted = self.spent.total - self._cache_discount * self.spent.cache_read
        if self._tokens and counted >= self._tokens:
            return "the token budget ran out"
        is_over = self._dollars and self._dollars_spent >= self._dollars
        return "the budget of --max-cost ran out" if is_over else None
