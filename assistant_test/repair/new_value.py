"""Finds the value that has taken the place of an expected one.

No wording tells an answer from "I do not know". So a text counts only by where it stands: in the
old value's place in a file that changed, or as a value of the same kind in the answer.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import date
from difflib import SequenceMatcher

import regex

from assistant_test.checks.matching import find
from assistant_test.data.base import MASK
from assistant_test.text.strings import fold
from assistant_test.transcripts.effects import LINE_NUMBER
from assistant_test.values.kinds import Day, Mention, Quantity
from assistant_test.values.plain_text import without_markup
from assistant_test.values.reading import Span, mentions_in, places_of

_WORD = r"[^\W_\p{Han}]+"
_TOKEN = regex.compile(rf"{_WORD}(?:[-_.,:/@'’]{_WORD})*|\S")
_NAME = regex.compile(r"(?:\S*[\p{Lu}\d]\S*(?: |$))+")
"""Each word has a capital or a digit."""
_ALIKE = 0.4
_LONGEST_LINE, _MOST_LINES = 2_000, 300


@dataclass(frozen=True)
class Account:
    """What one attempt was told, and what it answered."""

    sources: str = ""
    answer: str = ""


def new_value(old: str, message: str, then: Account, now: Account, today: date) -> str | None:
    """None unless exactly one text fits."""
    kind = _only_value(old)
    in_the_files = _in_its_place(old, then.sources, now.sources, today)
    in_the_answer = (
        each
        for each in _in_its_place(old, then.answer, now.answer, today)
        if kind or _is_a_name_like(old, each)
    )
    for candidates in (in_the_files, in_the_answer, _newly_looked_up(old, then, now, today)):
        fitting = {}
        for each in candidates:
            is_given = (found := find(each, now.answer, today)) and found.is_certain
            if is_given and not find(each, message, today) and MASK not in each:
                fitting[fold(each)] = each
        if fitting:
            return fitting.popitem()[1] if len(fitting) == 1 else None
    return None


def is_made_up(new: str, old: str, now: Account, today: date) -> bool:
    """Whether what the attempt was told still has the old value, and nowhere the new one."""
    sources = LINE_NUMBER.sub("", now.sources)
    stays = find(old, sources, today)
    return bool(stays and stays.is_certain and not find(new, sources, today))


def _in_its_place(old: str, then: str, now: str, today: date) -> Iterator[str]:
    """From each line that had the old value, and the new line that is most like it."""
    before, after = (without_markup(each).splitlines() for each in (then, now))
    lost, added = _not_in(after, before), _not_in(before, after)
    kind = _only_value(old)
    for line in lost:
        if not (span := _span_of(old, line, today)) or not added:
            continue
        other = max(added, key=lambda each: _matcher(line, each).ratio())
        if not (place := _counterpart(span, line, other)):
            continue
        if kind:
            yield from (each.text for each in _values_like(kind, other, place))
        else:
            text = other[slice(*place)].strip(" .,;:!?。，；：！？\"'")
            if any(map(str.isalnum, text)) and len(_tokens(text)) <= 2 * len(_tokens(old)):
                yield text


def _not_in(others: list[str], lines: list[str]) -> list[str]:
    known = set(others)
    return [each[:_LONGEST_LINE] for each in lines if each not in known][:_MOST_LINES]


def _span_of(old: str, line: str, today: date) -> Span | None:
    if value := _only_value(old):
        return next(iter(places_of(value, line, today, any_reading=False)), None)
    found = regex.search(regex.escape(old), line, regex.IGNORECASE)
    return found.span() if found else None


def _counterpart(span: Span, line: str, other: str) -> Span | None:
    """Where the other line has what this one has there. None if they are not alike around it."""
    old, new = (list(_TOKEN.finditer(each)) for each in (line, other))
    inside = [at for at, each in enumerate(old) if each.end() > span[0] and each.start() < span[1]]
    around = {at for at, each in enumerate(old) if each[0][0].isalnum() and at not in inside}
    places: list[int] = []
    kept = 0
    for tag, start, end, first, last in _matcher(line, other).get_opcodes():
        if tag == "equal":
            places += (first + at - start for at in inside if start <= at < end)
            kept += sum(at in around for at in range(start, end))
        elif any(start <= at < end for at in inside):
            places += range(first, last)
    is_alone = not around and len(old) == len(new)
    if not places or not (is_alone or (kept and kept >= _ALIKE * len(around))):
        return None
    return new[min(places)].start(), new[max(places)].end()


def _newly_looked_up(old: str, then: Account, now: Account, today: date) -> Iterator[str]:
    """Values of its kind and size that were looked up today, and had not been there before."""
    kind = _only_value(old)
    if kind is None or find(old, now.sources, today):
        return
    for each in _values_like(kind, now.answer, (0, len(now.answer))):
        is_plain = _kinds(each) == _kinds(mentions_in("1")[0])
        if is_plain and len(each.text) != len(old):
            continue
        if find(each.text, now.sources, today) and not find(each.text, then.sources, today):
            yield each.text


def _values_like(kind: Mention, text: str, span: Span) -> Iterable[Mention]:
    """The year of a date will do for a year, and the 20 of $20 for a number."""
    for whole in mentions_in(text):
        if whole.end > span[0] and whole.start < span[1]:
            alike = [each for each in (whole, *whole.parts) if _kinds(each) & _kinds(kind)]
            yield from sorted(alike, key=lambda each: len(each.text) != len(kind.text))[:1]


def _kinds(mention: Mention) -> set[object]:
    kinds: set[object] = set()
    for value in mention.readings + mention.guesses:
        if isinstance(value, Quantity):
            kinds.add((Quantity, value.unit))
        else:
            kinds.add((Day, value.day is None) if isinstance(value, Day) else type(value))
    return kinds


def _only_value(text: str) -> Mention | None:
    return next((each for each in mentions_in(text) if each.text == text.strip()), None)


def _is_a_name_like(old: str, new: str) -> bool:
    """A first capital alone may only start a sentence, as in `Code: Unknown`."""
    is_code = all(regex.search(r"\d|\p{Ll}\p{Lu}", each) for each in (old, new))
    return is_code and all(_NAME.fullmatch(each) for each in (old, new))


def _matcher(one: str, other: str) -> SequenceMatcher[str]:
    return SequenceMatcher(None, _tokens(one), _tokens(other), autojunk=False)


def _tokens(text: str) -> list[str]:
    return [each.casefold() for each in _TOKEN.findall(text)]
