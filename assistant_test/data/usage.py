from assistant_test.data.base import Record


class Usage(Record):
    """The tokens, and the money if known, that requests to a model took."""

    input: int = 0
    """Input tokens, cached ones included."""
    output: int = 0
    estimated: bool = False
    cost_usd: float | None = None

    @property
    def total(self) -> int:
        return self.input + self.output

    def __add__(self, other: "Usage") -> "Usage":
        costs = [cost for cost in (self.cost_usd, other.cost_usd) if cost is not None]
        return Usage(
            input=self.input + other.input,
            output=self.output + other.output,
            estimated=self.estimated or other.estimated,
            cost_usd=sum(costs) if costs else None,
        )
