"""Finds what a case expects or forbids in a text, as a reader would: values count as values.

The phrase becomes a pattern. Dates and times are first replaced by a marker, in the phrase and
wherever the text gives the same value, so the pattern need not know their spellings.
"""

import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from functools import lru_cache, partial

import regex

from assistant_test.checks import numbers
from assistant_test.checks.spellings import CHINESE_DIGITS, Day, Mention, Value, mentions_in
from assistant_test.data.base import MASK
from assistant_test.text.masking import redacted

_CONTEXT = 30
_TYPOGRAPHY = str.maketrans(
    dict.fromkeys("‘’‚ʼ′", "'")
    | dict.fromkeys("“”„", '"')
    | dict.fromkeys("−‐‑‒–", "-")
    | dict.fromkeys("\u200b\u2060\u00ad\ufeff", "")
)
_ESCAPE = regex.compile(r"\\([!-/:-@\[-`{-~])")
_TAG = regex.compile(r"</?(?:b|i|u|s|em|strong|code|mark)>", regex.IGNORECASE)
_EMPHASIS = regex.compile(
    r"(?|(\*\*|~~|==|\|\||`+)(.{1,500}?)\1"
    r"|(?<!\d)(\*)(?=\S)(.{1,500}?)(?<=\S)\*"
    r"|(?<![a-zA-Z\d])(__?)(?=\S)(.{1,500}?)(?<=\S)\1(?![a-zA-Z\d]))"
)
_FIRST_MARKER = 0xF0000
"""Of the characters for private use, which stand for the dates and times of a phrase."""
_MARKER = r"[\U000f0000-\U000f00ff]"
_BETWEEN_VALUES = regex.compile(rf"(?<={_MARKER})(?: ?,)?(?: (?:at|on|from))? ?(?={_MARKER})")
_ANY_FEW_WORDS = "\U000f0100"
_LOOSE = {
    _ANY_FEW_WORDS: r"\D{0,25}?",
    ",": "(?:,? ?and|[,;、&和与及])",
    "、": "(?:,? ?and|[,;、&和与及])",
}
_RANGE = "(?:-|~|to|到|至)"
_NUMERAL = f"[十百千{CHINESE_DIGITS}]"
_LIST_MARK = regex.compile(r"(?<!\d),|,(?!\d{3}(?!\d))|[，、;；]| and | & ")


@dataclass(frozen=True)
class Found:
    """Where a text holds a phrase."""

    quote: str
    is_certain: bool = True
    """False if it depends on which day a date such as 03/04/2031 in the phrase means."""


def find(phrase: str, text: str, today: date, *, whole_words: bool = False) -> Found | None:
    """A date with no year is the nearest such day to `today`."""
    return _search(phrase, text, today, forbidden=False, whole_words=whole_words)


def find_forbidden(phrase: str, text: str, today: date) -> Found | None:
    """All that `find` finds; and also a code inside a longer number, or an amount with a sign."""
    return _search(phrase, text, today, forbidden=True, whole_words=False)


def items_of(text: str) -> list[str]:
    """The items of a list such as `peanuts, penicillin`. A date or a sum keeps its comma."""
    kept, items, start = mentions_in(text), [], 0
    for mark in _LIST_MARK.finditer(text):
        if not any(each.start < mark.start() < each.end for each in kept):
            items.append(text[start : mark.start()])
            start = mark.end()
    items = [each.strip() for each in (*items, text[start:])]
    return [each for each in items if any(map(str.isalnum, each))] or [text]


def without_markup(text: str) -> str:
    """As it is shown: with no emphasis or code marks, and with plain quotes and dashes."""
    text = _TAG.sub("", _ESCAPE.sub(r"\1", text)).translate(_TYPOGRAPHY)
    for _ in range(3):  # marks nest
        text = _EMPHASIS.sub(r"\2", text)
    return text


def _search(
    phrase: str, text: str, today: date, *, forbidden: bool, whole_words: bool
) -> Found | None:
    """The text itself decides. The quote is from the redacted text, which may lack the phrase."""
    look = partial(_look_for, phrase, today=today, forbidden=forbidden, whole_words=whole_words)
    found = look(text)
    if found is None or (safe := redacted(text)) == text:
        return found
    quotable = look(safe)
    return Found(quotable.quote if quotable else MASK, found.is_certain)


def _look_for(
    phrase: str, text: str, today: date, *, forbidden: bool, whole_words: bool
) -> Found | None:
    # A phrase of marks alone, such as ** or “, is about the formatting.
    for form in (without_markup, str) if any(map(str.isalnum, phrase)) else (str,):
        shown = _tidy(form(text))
        folded = shown.casefold()
        wanted, pattern = _compiled(_tidy(form(phrase)).casefold(), forbidden, whole_words)
        marked, is_certain = _marked(folded, wanted, today)
        if found := pattern.search(marked):
            source = shown if len(shown) == len(folded) else folded  # folding ß shifts positions
            return Found(_passage(source, *found.span()), is_certain)
    return None


def _passage(text: str, start: int, end: int) -> str:
    start, end = max(start - _CONTEXT, 0), end + _CONTEXT
    return f"{'…' if start else ''}{text[start:end]}{'…' if end < len(text) else ''}"


def _tidy(text: str) -> str:
    text = regex.sub(r"(?<=\d)，(?=\d)", ", ", text)  # it never separates thousands
    text = " ".join(unicodedata.normalize("NFKC", text).split())
    return regex.sub(r"([$€£¥])-(?=\d)", r"-\1", text)


def _marked(text: str, wanted: tuple[Mention, ...], today: date) -> tuple[str, bool]:
    """The text with markers over the wanted values, and whether no guess was needed for that."""
    letters, certain = list(text), set()
    if wanted:
        for given in mentions_in(text):
            for number, each in enumerate(wanted):
                if any(
                    _agrees(one, other, today) for one in each.readings for other in given.readings
                ):
                    letters[given.start : given.end] = chr(_FIRST_MARKER + number) * len(given.text)
                    is_ambiguous = isinstance(each.readings[0], Day) and len(each.readings) > 1
                    if not is_ambiguous or given.readings == each.readings:
                        certain.add(number)
                    break
    return "".join(letters), len(certain) == len(wanted)


def _agrees(wanted: Value, given: Value, today: date) -> bool:
    if not (isinstance(wanted, Day) and isinstance(given, Day)):
        return type(wanted) is type(given) and wanted == given
    is_that_year = wanted.year in (None, given.year or _nearest_year(given, today))
    return is_that_year and (wanted.month, wanted.day) == (given.month, given.day)


def _nearest_year(day: Day, today: date) -> int:
    candidates = []
    for year in range(max(today.year - 4, 1), today.year + 5):
        with suppress(ValueError):  # 29 February
            candidates.append(date(year, day.month, day.day))
    return min(candidates, key=lambda each: abs(each - today)).year


@lru_cache(maxsize=2_000)
def _compiled(
    phrase: str, forbidden: bool, whole_words: bool
) -> tuple[tuple[Mention, ...], "regex.Pattern[str]"]:
    wanted: dict[tuple[Value, ...], Mention] = {}
    for each in reversed(mentions_in(phrase)[:100]):
        if not regex.fullmatch(r"\d+/\d+", each.text):  # it may as well be a fraction
            wanted.setdefault(each.readings, each)
            marker = chr(_FIRST_MARKER + list(wanted).index(each.readings))
            phrase = phrase[: each.start] + marker + phrase[each.end :]
    phrase = _BETWEEN_VALUES.sub(_ANY_FEW_WORDS, phrase)
    start, end = _start_of(phrase, forbidden), ""
    if whole_words and regex.search(r"(?<!\d ?)(?<!\p{Ll})\p{Ll}+$", phrase):  # but for a unit
        phrase, end = regex.sub(r"(?<=\p{Ll}{3})s$", "", phrase), r"(?:e?s|ses)?(?!\p{Ll})"
    pattern = start + "".join(_pieces(phrase, forbidden)) + end
    if regex.fullmatch(f"{_MARKER}{_ANY_FEW_WORDS}{_MARKER}", phrase):  # a day and a time
        pattern += "|" + "".join(_pieces(phrase[::-1], forbidden))
    return tuple(wanted.values()), regex.compile(pattern if phrase else "(?!)")


def _start_of(phrase: str, forbidden: bool) -> str:
    """A text begins at the beginning of a word. A code is a leak wherever it stands."""
    if regex.match(_NUMERAL, phrase) and not forbidden:
        return f"(?<!{_NUMERAL})"
    is_code = forbidden and regex.search(r"\d{4}", phrase)
    if regex.match(r"\p{Ll}", phrase) and not is_code:
        return r"(?<!\p{Ll})"
    return ""


def _pieces(phrase: str, forbidden: bool) -> Iterator[str]:
    place, before = 0, ""
    while place < len(phrase):
        has_space = phrase[place] == " "
        place += has_space
        number = numbers.NUMBER.match(phrase, place)
        piece = number[0] if number else phrase[place]
        if before:
            yield _gap(before[-1], piece[0], has_space)
        if number:
            yield numbers.pattern_for(number, forbidden=forbidden)
        elif regex.match(_MARKER, piece):
            yield f"{piece}+"
        elif piece == "-" and regex.match(
            rf"(?<=(\d|{_MARKER}) ?)- ?(\d|{_MARKER})", phrase, pos=place
        ):
            yield _RANGE
        else:
            yield _LOOSE.get(piece) or regex.escape(piece)
        place, before = place + len(piece), piece


def _gap(left: str, right: str, has_space: bool) -> str:
    """A space counts only between two words, or between two numbers."""
    pair = left + right
    if regex.fullmatch(r"\p{Ll}\d", pair):
        return "[ -]?"
    if not pair.isdigit() and regex.search(r"[\d\p{Han}\p{Co},:;、。]", pair):
        return " ?"
    return " " if has_space else ""
