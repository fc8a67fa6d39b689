"""Finds the places where a text gives a value."""

from collections.abc import Iterator
from datetime import date

import regex

from assistant_test.values import numbers
from assistant_test.values.kinds import Code, Day, Mention, Quantity, Value
from assistant_test.values.reading import mentions_in
from assistant_test.values.years import nearest_year

Span = tuple[int, int]
_LONGEST_CODE = 40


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
