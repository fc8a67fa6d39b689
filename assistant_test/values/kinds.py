"""The kinds of value, and the record of one place where a text gives one."""

from dataclasses import dataclass
from fractions import Fraction


@dataclass(frozen=True)
class Quantity:
    """A number, an amount or a duration."""

    size: Fraction
    unit: str = ""
    """The sign of a currency, `second` or `month`. A plain number has none."""


@dataclass(frozen=True)
class Code:
    """Digits that name something, such as a phone or a card. Zeros at the start count."""

    groups: tuple[str, ...]
    has_plus: bool = False

    @property
    def digits(self) -> str:
        return "".join(self.groups)


@dataclass(frozen=True)
class Day:
    """A date, or what a text gives of one: `March 9`, `March 2031`, `the 9th`."""

    year: int | None
    month: int | None
    day: int | None


@dataclass(frozen=True)
class Weekday:
    """A day of the week, of which Monday is 0."""

    number: int


@dataclass(frozen=True)
class Time:
    """A time of day, on the 24-hour clock."""

    hour: int
    minute: int


Value = Quantity | Code | Day | Weekday | Time


@dataclass(frozen=True)
class Mention:
    """One place where a text gives a value."""

    start: int
    end: int
    text: str
    readings: tuple[Value, ...]
    """What it surely gives. 3:30 gives both times of that name."""
    guesses: tuple[Value, ...] = ()
    """What it may also mean. 03/04/2031 has two guesses and no reading."""
    parts: tuple["Mention", ...] = ()
    """The values in it that also stand alone: the 20 of $20, and the year of a date."""
