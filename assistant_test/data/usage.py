"""What requests to a model used: tokens, money, and a subscription's allowance."""

from datetime import datetime
from typing import Self

from pydantic import Field

from assistant_test.data.base import Json, Record

NEARLY_SPENT = 0.9
SUBSCRIPTION = "subscription"
"""Stands for the file in the problem that says that it is spent."""


class Allowance(Record):
    """What the model service last said of a subscription's limit."""

    used: float | None = None
    """The share that is gone. It is only told near the limit."""
    is_spent: bool = False
    """Requests are refused."""
    is_on_credit: bool = False
    """The limit is reached, and requests are paid for."""
    window: str | None = None
    """Which limit it is, such as `five_hour`."""
    resets_at: datetime | None = None

    def why_to_stop(self, *, past_limit: bool = False) -> str | None:
        """The live assistant draws on it too, so the last tenth is left to that."""
        resets = f". It resets on {self.resets_at:%Y-%m-%d at %H:%M %Z}" if self.resets_at else ""
        limit = f"your subscription's {(self.window or 'usage').replace('_', '-')} limit"
        if self.is_spent:
            return f"{limit} is reached{resets}"
        if past_limit:
            return None
        if self.is_on_credit:
            state = "is reached, and you are on paid credit"
        elif self.used and self.used >= NEARLY_SPENT:
            state = f"is {self.used:.0%} spent"
        else:
            return None
        return f"{limit} {state}{resets}. Give --past-limit to go on anyway"


class Usage(Record):
    """The tokens, and the money if known, that requests to a model took."""

    input: int = 0
    """Input tokens, cached ones included."""
    output: int = 0
    cache_read: int = 0
    cache_written: int = 0
    """Those of the input that were read from the prompt cache, and written to it."""
    estimated: bool = False
    cost_usd: float | None = None
    allowance: Allowance | None = Field(default=None, exclude=True)
    """Where they left a subscription. It is not saved."""

    @classmethod
    def from_api(cls, *usages: Json) -> Self:
        """The sum of some `usage` objects of the Messages API. What is no count is left out."""

        def total(key: str) -> int:
            return sum(each[key] for each in usages if type(each.get(key)) is int)

        read, written = total("cache_read_input_tokens"), total("cache_creation_input_tokens")
        return cls(
            input=total("input_tokens") + read + written,
            output=total("output_tokens"),
            cache_read=read,
            cache_written=written,
        )

    @property
    def total(self) -> int:
        return self.input + self.output

    def __add__(self, other: "Usage") -> "Usage":
        costs = [each.cost_usd for each in (self, other) if each.total or each.cost_usd is not None]
        return Usage(
            input=self.input + other.input,
            output=self.output + other.output,
            cache_read=self.cache_read + other.cache_read,
            cache_written=self.cache_written + other.cache_written,
            estimated=self.estimated or other.estimated,
            allowance=other.allowance or self.allowance,
            # A sum with an unknown part would only look like the cost.
            cost_usd=sum(filter(None, costs)) if costs and None not in costs else None,
        )
