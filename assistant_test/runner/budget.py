from assistant_test.backends.prices import priced
from assistant_test.data.trace import Trace
from assistant_test.data.usage import Usage
from assistant_test.errors import AssistantTestError
from assistant_test.settings.schema import Settings


class Budget:
    """What a run may spend, in tokens and in dollars, and what it has."""

    def __init__(self, settings: Settings) -> None:
        self._tokens, self._dollars = settings.token_budget, settings.max_cost
        self._tokens_spent, self._dollars_spent = 0, 0.0

    @property
    def is_set(self) -> bool:
        return bool(self._tokens or self._dollars)

    def charge(self, trace: Trace) -> None:
        self._tokens_spent += trace.tokens_spent
        self._dollars_spent += (trace.usage.cost_usd or 0) + (
            trace.findings.judge_usage.cost_usd or 0
        )

    @property
    def why_spent(self) -> str | None:
        if self._tokens and self._tokens_spent >= self._tokens:
            return "the token budget ran out"
        is_over = self._dollars and self._dollars_spent >= self._dollars
        return "the budget of --max-cost ran out" if is_over else None


def require_prices(*models: str | None) -> None:
    """A limit that could never be reached would be no limit."""
    for model in filter(None, models):
        if priced(Usage(), model).cost_usd is None:
            raise AssistantTestError(
                f"The price of {model} is not known, so --max-cost cannot hold. "
                "Use --token-budget, or upgrade genai-prices."
            )
