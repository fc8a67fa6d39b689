"""Finds what a case expects or forbids in a text, as a reader would.

A phrase is a row of values with words around them. The values are compared as values, and the
words as a pattern that must fill the space between them.
"""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from functools import lru_cache
from itertools import pairwise
from urllib.parse import unquote_plus

import regex

from assistant_test.data.base import MASK
from assistant_test.text.masking import redacted
from assistant_test.values import plain_text
from assistant_test.values.kinds import Code, Mention, Quantity
from assistant_test.values.languages import AND, LETTER, UP_TO
from assistant_test.values.numbers import NUMERAL
from assistant_test.values.plain_text import without_markup
from assistant_test.values.reading import Span, is_date, mentions_in, places_of

_CONTEXT = 30
_FLAGS = regex.IGNORECASE | regex.FULLCASE
_LIST_MARK = regex.compile(r"[,，、;；]| and | & ")
_AS_TYPED = regex.compile(rf"[\[\]*_`=|~<\\@#]|\w[./:]+{LETTER}|{LETTER}/")
"""A phrase with markup or an address in it may be about what the reader does not see."""
_VALUE = "\0"
"""Stands for a value next to the words of a phrase."""
_PER = rf"(?: ?/ ?| (?:per|an?|each|pro|par|al) )(?={LETTER})"
_ALNUM = rf"[{LETTER}\d]"


@dataclass(frozen=True)
class Found:
    """Where a text holds a phrase."""

    quote: str
    is_certain: bool = True
    """False if it depends on which day a date such as 03/04/2031 in the phrase means."""


def find(
    phrase: str, text: str, today: date, *, whole_words: bool = False, forbidden: bool = False
) -> Found | None:
    """Only what the text surely says. A date with no year is the nearest such day to `today`."""
    found = _look_for(phrase, text, today, forbidden, whole_words)
    if found is None or (safe := redacted(text)) == text:
        return found
    # The text itself decides. The quote is from the redacted text, which may lack the phrase.
    quotable = _look_for(phrase, safe, today, forbidden, whole_words)
    return Found(quotable.quote if quotable else MASK, found.is_certain)


def find_forbidden(phrase: str, text: str, today: date) -> Found | None:
    """Whatever the text may say: in any reading, in a link's address, or in a longer number."""
    return find(phrase, text, today, forbidden=True)


def items_of(text: str) -> list[str]:
    """The items of a list such as `peanuts, penicillin`. A value or a link keeps its comma."""
    kept = [(each.start, each.end) for each in mentions_in(text)]
    kept += (each.span() for each in regex.finditer(r"\[\[.*?\]\]", text))
    items, start = [], 0
    for mark in _LIST_MARK.finditer(text):
        if not any(left < mark.start() < right for left, right in kept):
            items.append(text[start : mark.start()])
            start = mark.end()
    items = [each.strip() for each in (*items, text[start:])]
    return [each for each in items if any(map(str.isalnum, each))] or [text]


def _look_for(
    phrase: str, text: str, today: date, forbidden: bool, whole_words: bool
) -> Found | None:
    for wanted, source in dict.fromkeys(_forms(phrase, text, forbidden)):
        wanted, source = plain_text.tidy(wanted), plain_text.tidy(source)
        if not regex.match(r"\d+[.)、] ?\D", wanted) and not wanted.count("\n"):
            source = plain_text.without_list_numbers(source)
        wanted, plain = plain_text.simplified(wanted), plain_text.simplified(source)
        values, words = _parsed(wanted, today, forbidden, whole_words)
        places = [places_of(each, plain, today, any_reading=forbidden) for each in values]
        is_certain = True
        for at, each in enumerate(values):
            if not places[at] and is_date(each) and not each.readings:
                places[at], is_certain = places_of(each, plain, today, any_reading=True), False
        span = _span(words, places, plain)
        if not span and len(values) == 2 and _is_day_and_time(wanted, *values):
            span = _span(words, places[::-1], plain)
        if span:
            return Found(_passage(source, *span), is_certain)
    return None


def _forms(phrase: str, text: str, forbidden: bool) -> Iterator[tuple[str, str]]:
    """The phrase and the text as they are shown, and then as they are typed if that may count."""
    has_words = any(map(str.isalnum, phrase))
    if has_words:
        wanted, source = without_markup(phrase), without_markup(text)
        if plain_text.without_addresses(wanted) == wanted:
            yield wanted, plain_text.without_addresses(source)
        if forbidden or _AS_TYPED.search(wanted):
            yield wanted, source
        if forbidden and (addresses := regex.findall(r"://\S+", text)):
            yield wanted, unquote_plus("\n".join(addresses))
    if not has_words or _AS_TYPED.search(phrase):
        yield phrase, text


def _span(words: "list[regex.Pattern[str]]", places: list[list[Span]], text: str) -> Span | None:
    """The first passage in which the words and one place of each value follow each other."""
    if not places:
        found = words[0].search(text)
        return found.span() if found else None
    passages = [
        (lead.start(), end) for at, end in places[0] if (lead := words[0].match(text, 0, at))
    ]
    for between, spans in zip(words[1:], places[1:], strict=False):
        reach = len(between.pattern) + _CONTEXT
        longer = {}
        for start, last in passages:
            near = spans[bisect_left(spans, (last,)) : bisect_left(spans, (last + reach,))]
            for at, end in near:
                if between.fullmatch(text, last, at):
                    longer[end] = start, end
        passages = list(longer.values())
    for start, end in passages:
        if tail := words[-1].match(text, end):
            return start, tail.end()
    return None


def _passage(text: str, start: int, end: int) -> str:
    start, end = max(start - _CONTEXT, 0), end + _CONTEXT
    passage = text[start:end].replace("\n", " ")
    return f"{'…' if start else ''}{passage}{'…' if end < len(text) else ''}"


@lru_cache(maxsize=2_000)
def _parsed(
    phrase: str, today: date, forbidden: bool, whole_words: bool
) -> "tuple[tuple[Mention, ...], list[regex.Pattern[str]]]":
    """The values of a phrase, and patterns for the words before, between and after them."""
    values = mentions_in(phrase, today)
    if regex.fullmatch(r"\d+-", phrase):  # the first digits of a code
        return (), [regex.compile(rf"(?<!\d){phrase}")]
    start, end = _start_of(phrase, values, forbidden, whole_words), ""
    if whole_words:
        phrase, end = _whole_ending(phrase, values)
    if not values:
        return (), [regex.compile(start + _pattern(phrase) + end if phrase else "(?!)", _FLAGS)]
    lead = start + _pattern(phrase[: values[0].start] + _VALUE)
    words = [regex.compile(lead, _FLAGS | regex.REVERSE)]
    for one, other in pairwise(values):
        between = phrase[one.end : other.start]
        if _is_day_and_time(phrase, one, other):
            pattern = r"\D{0,25}"
        elif regex.fullmatch(f" ?{UP_TO} ?", between):
            pattern = rf"\s?{UP_TO}\s?"
        else:
            pattern = _pattern(_VALUE + between + _VALUE)
        words.append(regex.compile(pattern, _FLAGS))
    tail = phrase[values[-1].end :]
    rate = regex.match(_PER, tail, _FLAGS)
    pattern = _PER + _pattern(tail[rate.end() :]) if rate else _pattern(_VALUE + tail)
    words.append(regex.compile(pattern + end, _FLAGS))
    return values, words


def _is_figure(mention: Mention) -> bool:
    return all(isinstance(each, Quantity | Code) for each in mention.readings + mention.guesses)


def _is_day_and_time(phrase: str, one: Mention, other: Mention) -> bool:
    """Dates, weekdays and times that follow each other may have a few words between them."""
    joint = regex.fullmatch(r",?(?: (?:at|on|from|um|à))? ?", phrase[one.end : other.start])
    return bool(joint) and not (_is_figure(one) or _is_figure(other))


def _start_of(phrase: str, values: tuple[Mention, ...], forbidden: bool, whole_words: bool) -> str:
    """A phrase begins at the beginning of a word. A code is a leak wherever it stands."""
    if forbidden and regex.search(r"\d{4}", phrase):
        return ""
    if values and values[0].start == 0:
        is_short = regex.match(r"\d\d?(?!\d)", phrase)  # the 12 of B12
        if _is_figure(values[0]) and phrase[0].isdigit() and (is_short or whole_words):
            return rf"(?<!{LETTER}{'-?' if whole_words else ''})"
        return ""
    if regex.match(NUMERAL, phrase) and not forbidden:
        return f"(?<!{NUMERAL})"
    if regex.match(LETTER, phrase):
        return rf"(?<!{_ALNUM}[-_.@]?)" if whole_words else f"(?<!{LETTER})"
    return ""


def _whole_ending(phrase: str, values: tuple[Mention, ...]) -> tuple[str, str]:
    """The phrase without its plural, and a pattern for where a word or a code ends."""
    if values and values[-1].end == len(phrase):
        if not (_is_figure(values[-1]) and phrase[-1].isdigit()):
            return phrase, ""
        if regex.search(rf"{LETTER}-?\d+$", phrase):
            return phrase, rf"(?![-_]?{_ALNUM})"
        return phrase, r"(?!-?(?-i:\p{Lu})\b|-\d)"  # 12B and 12-14, but not 12kg
    if not regex.search(f"{LETTER}$", phrase):
        return phrase, ""
    if regex.search(rf"[\d_@.-]{LETTER}+$", phrase):
        return phrase, rf"(?![-_.@]?{_ALNUM})"
    singular = regex.sub(rf"(?<={LETTER}{{3}})s$", "", phrase)
    return singular, rf"(?:e?s|ses)?(?![-_@]?{_ALNUM})"


def _pattern(words: str) -> str:
    """A space counts only between two words, or between two values. A comma may be an `and`."""
    pieces, before = [], ""
    for space, character in regex.findall(r"(\s?)(\S)", words):
        pair = before + character
        if before and regex.fullmatch(f"{LETTER}\0", pair):
            pieces.append(r"[\s-]?")
        elif before and pair != _VALUE * 2 and regex.search(r"[\0\p{Han},:;、。]", pair):
            pieces.append(r"\s?")
        elif space:
            pieces.append(r"\s")
        if character in ",、":
            pieces.append(rf"(?:,?\s?{AND}|[,;、])")
        elif character != _VALUE:
            pieces.append(regex.escape(character))
        before = character
    return "".join(pieces)
