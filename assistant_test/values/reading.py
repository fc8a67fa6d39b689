"""Reads a text into its values. Each character belongs to one value at most."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import date
from functools import lru_cache
from itertools import pairwise

from assistant_test.values import dates, durations, numbers, times
from assistant_test.values.kinds import Day, Mention, Weekday
from assistant_test.values.languages import language_of
from assistant_test.values.years import nearest_year, with_years

Reader = Callable[[str, str | None], Iterator[Mention]]
"""It is given a text and the text's language."""

_CALENDAR: tuple[Reader, ...] = (
    dates.dates_in,
    dates.dates_in_digits,
    times.weekdays_in,
    times.times_in,
)
_FIGURES: tuple[Reader, ...] = (
    durations.durations_in,
    numbers.amounts_in,
    numbers.codes_in,
    dates.days_of_a_month,
    numbers.numbers_in,
)


@lru_cache(maxsize=64)
def mentions_in(text: str, today: date | None = None) -> tuple[Mention, ...]:
    """In the order of the text. With `today`, a date takes a year that stands apart from it."""
    language = language_of(text)
    found, rest = _read(text, _CALENDAR, language)
    if today:
        found[1:] = [_settled(each, before, today) for before, each in pairwise(found)]
        days = [each for each in found if is_date(each)]
        found = [each for each in found if not is_date(each)] + with_years(days, rest, today)
    found += _read(rest, _FIGURES, language)[0]
    return tuple(sorted(found, key=lambda each: each.start))


def is_date(mention: Mention) -> bool:
    return any(isinstance(each, Day) for each in (*mention.readings, *mention.guesses))


def _settled(mention: Mention, before: Mention, today: date) -> Mention:
    """`Tuesday 3/9` is whichever of the two days is a Tuesday."""
    fitting = []
    for day in mention.guesses if mention.start - before.end <= len(", ") else ():
        with suppress(ValueError):  # 29 February
            if isinstance(day, Day) and day.month and day.day:
                weekday = date(day.year or nearest_year(day, today), day.month, day.day).weekday()
                if Weekday(weekday) in before.readings:
                    fitting.append(day)
    return replace(mention, readings=tuple(fitting)) if len(fitting) == 1 else mention


def _read(text: str, readers: Iterable[Reader], language: str | None) -> tuple[list[Mention], str]:
    """What one reader takes is covered with NUL, so the next finds no 12 in 2027-01-12."""
    found: list[Mention] = []
    for reader in readers:
        letters = list(text)
        for each in reader(text, language):
            letters[each.start : each.end] = "\0" * (each.end - each.start)
            found.append(each)
        text = "".join(letters)
    return sorted(found, key=lambda each: each.start), text
