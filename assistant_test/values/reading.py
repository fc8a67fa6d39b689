"""Reads a text into its values, and finds the places where it gives a certain one."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import date
from functools import lru_cache
from itertools import pairwise

import regex

from assistant_test.values import dates, numbers, times
from assistant_test.values.dates import nearest_year, with_years
from assistant_test.values.kinds import Code, Day, Mention, Quantity, Value, Weekday
from assistant_test.values.languages import language_of

Reader = Callable[[str, str | None], Iterator[Mention]]
"""It is given a text and the text's language."""

_CALENDAR: tuple[Reader, ...] = (
    numbers.prices_in,  # so that none of the others takes their figures
    dates.dates_in,
    dates.dates_in_digits,
    times.weekdays_in,
    times.times_in,
)
_FIGURES: tuple[Reader, ...] = (
    times.durations_in,
    numbers.amounts_in,
    numbers.codes_in,
    dates.days_of_a_month,
    numbers.numbers_in,
)
Span = tuple[int, int]
_LONGEST_CODE = 40


@lru_cache(maxsize=64)
def mentions_in(text: str, today: date | None = None) -> tuple[Mention, ...]:
    """In the order of the text. Each character belongs to one at most.

    With `today`, a date takes a year that stands apart from it.
    """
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


def places_of(wanted: Mention, text: str, today: date, *, any_reading: bool) -> list[Span]:
    """In the order of the text. `any_reading` accepts guesses, a sign, and a longer number."""
    values = _meanings(wanted, any_reading)
    if regex.fullmatch(r"0\d{2,}", wanted.text):  # the PIN 0123 is not 123
        values = (Code((wanted.text,)),)
    places = set(_split_codes(wanted, values, text, any_reading))
    for whole in mentions_in(text, today):
        for given in (whole, *whole.parts):
            is_undecided = not (wanted.readings and given.readings) or bool(
                wanted.guesses and isinstance(wanted.guesses[0], Quantity)
            )
            if (is_undecided and given.text == wanted.text) or any(
                _agrees(one, other, today, any_reading)
                for one in values
                for other in _meanings(given, any_reading)
            ):
                places.add((given.start, given.end))
    return sorted(places)


def _meanings(mention: Mention, any_reading: bool) -> tuple[Value, ...]:
    return mention.readings + mention.guesses if any_reading else mention.readings


def _split_codes(
    wanted: Mention, values: tuple[Value, ...], text: str, anywhere: bool
) -> Iterator[Span]:
    """4471 as `44 71` or `4-4-7-1`, which alone would be read as several numbers."""
    digits = next((each.digits for each in values if isinstance(each, Code)), "")
    if anywhere and regex.fullmatch(r"\d+(?:[,' ]\d{3})+", wanted.text):
        digits = regex.sub(r"\D", "", wanted.text)
    if numbers.SHORTEST_CODE <= len(digits) <= _LONGEST_CODE:
        for found in regex.finditer(numbers.pattern_for(digits, anywhere=anywhere), text):
            if anywhere or not found[0].isdecimal():
                yield found.span()


def _agrees(wanted: Value, given: Value, today: date, any_sign: bool) -> bool:
    match wanted, given:
        case Day() as one, Day() as other:
            year = other.year
            if year is None and other.month:
                year = nearest_year(other, today)
            pairs = (one.year, year), (one.month, other.month), (one.day, other.day)
            return all(asked in (None, said) for asked, said in pairs)
        case Code() as code, Code() as other_code:
            return numbers.is_same_code(code, other_code)
        case Quantity(size, unit), Quantity(other_size, other_unit) if any_sign:
            return unit == other_unit and size in (other_size, abs(other_size))
    return wanted == given
