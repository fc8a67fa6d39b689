"""Reads dates and ranges of days. The names of months come from Babel.

A date also takes a year that stands apart from it: `March 9 last year`, `In 2016, on May 3`.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import date
from functools import cache

import regex

from assistant_test.values.kinds import Day, Mention
from assistant_test.values.languages import AND, LANGUAGES, LETTER, UP_TO, any_of, as_key, locale
from assistant_test.values.numbers import CHINESE_DIGITS, whole_number, whole_numbers_in
from assistant_test.values.times import SMALL_NUMBER

YEAR = r"(?:1[89]|2[01])\d\d"
_A_LEAP_YEAR = 2000
_WITH_SHORT_MONTHS = ("en", "de", "fr", "es")
"""Those of other languages, such as `out` and `set`, are English words."""
_ORDINAL = r"(?:st|nd|rd|th|er|\.?[oº°])"
_IN_DIGITS = regex.compile(
    rf"(?<!\d)(?:(?P<a>\d\d?)(?P<mark>[-/]|\. ?)(?P<b>\d\d?)(?P=mark)(?P<year>{YEAR})"
    r"|(?<![\d\0][-/.])(?P<a>\d\d?)(?:(?P<mark>/)(?P<b>\d\d?)(?:/(?P<year>\d\d))?"
    r"|(?P<mark>\.)(?P<b>\d\d?)\.(?P<year>(?<=\d\d\.\d\d\.)\d\d)?)(?![/.]\d))(?!\d|:\d)"
)
_YEARS_AHEAD = {
    -2: r"two years ago|the year before last|vorletzte[sn] jahr(?:es)?|(?<!以)前年",
    -1: r"last year|a year ago|(?:letzte|vergangene|vorige)[sn] jahr(?:es)?|vorjahr"
    r"|l'an(?:née)? (?:derni[eè]re?|passée?)|año pasado|去年",
    0: r"this year|diese[sm] jahr(?:es)?|cette année|este año|今年",
    1: r"next year|(?:nächste|kommende)[sn] jahr(?:es)?|l'an(?:née)? prochaine?"
    r"|próximo año|año (?:que viene|próximo)|明年",
    2: r"the year after next|übernächste[sn] jahr(?:es)?|后年",
}
_APART = regex.compile(
    "(?:" + "|".join(f"({words})" for words in _YEARS_AHEAD.values()) + ")(?!'s)"
    rf"|(?:\b(?:in|of|year|jahre?s?|en|del?|año) |\((?={YEAR}\))|(?={YEAR} ?年)|^(?={YEAR}\b))"
    rf"(?P<year>{YEAR})(?!\d|[-/.,:]\d)",
    regex.IGNORECASE | regex.MULTILINE,
)
_SMALL_WORDS = "on|in|of|the|back|am|im|des|den|le|el|en|del?|的|在|at|um|à"
_TIES = regex.compile(rf"(?:[ ,():\0]|{_SMALL_WORDS})*", regex.IGNORECASE)
"""All that may stand between a date and a year that is surely its own."""
_ANOTHER_CLAUSE = regex.compile(
    rf"[,(—]| - |\b(?:{AND}|but|as|like|than|since|aber|wie|seit|mais|comme|pero|como)\b|[和比跟]",
    regex.IGNORECASE,
)
_SENTENCE_END = regex.compile(r"[.!?](?= |$)|[\n;。]")
_RANGE = regex.compile(rf"[\0 ,]*(?:{UP_TO}|{AND})[\0 ,]*", regex.IGNORECASE)
_REACH = 120


def dates_in(text: str, language: str | None) -> Iterator[Mention]:
    """Those that name their month, or begin with their year."""
    for found in _form().finditer(text):
        month = _months().get(as_key(found["month"]))
        if month is None and not regex.match(LETTER, found["month"]):
            month = whole_number(found["month"])
        year = _year(found)
        days = [Day(year, month, whole_number(each)) for each in found.captures("day")]
        if not month or not all(map(_exists, days or [Day(year, month, 1)])):
            continue
        if len(days) < 2:
            yield _mention(found, *found.span(), (*days, Day(year, month, None))[:1])
            continue
        if (days[0].day or 0) < (days[1].day or 0):
            yield _mention(found, found.start(), found.start("joint"), (days[0],))
            yield _mention(found, found.end("joint"), found.end(), (days[1],))
        elif found.start("month") < found.start("joint"):  # the other number is no day
            yield _mention(found, found.start(), found.start("joint"), (days[0],))
        else:
            yield _mention(found, found.end("joint"), found.end(), (days[1],))


@cache
def _form() -> "regex.Pattern[str]":
    english = [name for name in _months() if name in _months(("en",))]
    month = rf"(?P<month>{any_of(_months())})(?!{LETTER})"
    day = rf"(?P<day>\d\d?){_ORDINAL}?"
    not_a_unit = r"(?!\d|[:.,]\d{1,3}\b| ?(?:[%$€£]|[ap]\.?m\b|uhr\b|min|hours?\b))"
    year = (
        rf"(?:(?:(?:\.?,?| del?| of) |,\n|-|,)(?P<year>{YEAR})"
        rf"|(?:,? '|(?<=-{LETTER}{{3}})-)(?P<year>\d\d)){not_a_unit}"
    )
    joint = rf"(?P<joint> ?(?:{UP_TO}|{AND}) ?(?:the )?)"
    forms = (
        rf"(?<!\d[:.,/])(?:{day}\.?{joint})?{day}(?:\.? ?|-| of | de )(?!(?-i:may) [a-z]){month}"
        rf"(?:{year}|(?! \d\d?(?:{_ORDINAL}|,? {YEAR})\b))",
        rf"(?P<month>{any_of(english)})\.?(?: the |[ -])?{day}{not_a_unit}"
        rf"(?:{joint}{day}{not_a_unit}(?:(?<=\d-\d\d?|to \d\d?|\D)|(?! ?{LETTER}))(?!{LETTER})"
        rf"(?! (?:of )?{any_of(_months())}\b))?(?!{LETTER})(?:{year})?",
        rf"{month}{year}",
        rf"(?P<year>{YEAR})-(?P<month>\d\d)(?![\d-])",
    )
    iso = rf"(?P<year>{YEAR})(?P<mark>[-/.])(?P<month>\d\d?)(?P=mark)(?P<day>\d\d?)(?!\d)"
    chinese = (
        rf"(?:(?P<year>{YEAR}|[零{CHINESE_DIGITS}]{{4}}) ?年 ?)?(?P<month>{SMALL_NUMBER}) ?月"
        rf"(?: ?(?P<day>{SMALL_NUMBER})(?!\d|[:点])(?: ?[日号])?"
        rf"(?:{joint}(?P<day>{SMALL_NUMBER}) ?[日号])?)?"
    )
    return regex.compile(rf"(?<!\d)(?:{iso}|(?<!{LETTER})(?:{'|'.join(forms)})|{chinese})", regex.I)


@cache
def _months(languages: tuple[str, ...] = LANGUAGES) -> dict[str, int]:
    months = {"sept": 9}
    for language in languages:
        for width in ("wide", "abbreviated") if language in _WITH_SHORT_MONTHS else ("wide",):
            for number, name in locale(language).months["format"][width].items():
                if regex.match(LETTER, name):
                    months[as_key(name)] = number
    return months


def dates_in_digits(text: str, language: str | None) -> Iterator[Mention]:
    """The order of 03/04 is that of the text's other dates, or of its language, or unknown."""
    matches = [(each, _both_orders(each)) for each in _IN_DIGITS.finditer(text)]
    orders = {next(iter(days)) for each, days in matches if len(days) == 1 and each["year"]}
    if len(orders) != 1 and language not in ("en", None):
        orders = {locale(language).datetime_skeletons["Md"].pattern[0]}
    for found, days in matches:
        has_dots = found["mark"].startswith(".")
        if has_dots and not found["year"] and language != "de" and not found[0].startswith("0"):
            continue  # a decimal at the end of a sentence
        possible = tuple(dict.fromkeys(days.values()))
        sure = possible
        if has_dots:
            sure = possible = tuple(day for order, day in days.items() if order == "d")
        elif len(possible) > 1:
            sure = tuple(days[order] for order in orders if len(orders) == 1)
        if regex.fullmatch(r"[1-7]/[2-8]", found[0]) and found["a"] < found["b"]:
            continue  # a fraction
        if possible:
            yield _mention(found, *found.span(), sure, possible)


def _both_orders(found: "regex.Match[str]") -> dict[str, Day]:
    """By the letter of the field that comes first: `d` or `M`."""
    first, second = int(found["a"]), int(found["b"])
    year = _year(found)
    days = {"d": Day(year, second, first), "M": Day(year, first, second)}
    return {order: day for order, day in days.items() if _exists(day)}


def days_of_a_month(text: str, language: str | None) -> Iterator[Mention]:
    """`9th` and `9号`, which are numbers as well."""
    for found in regex.finditer(r"(?<!\d[.,]?)([12]?\d|3[01])(?:(?:st|nd|rd|th)\b| ?[日号])", text):
        parts = whole_numbers_in(text, *found.span())
        yield Mention(*found.span(), found[0], (Day(None, None, int(found[1])),), parts=parts)


def _year(found: "regex.Match[str]") -> int | None:
    if not found["year"]:
        return None
    year = whole_number(found["year"])
    if year < 100:
        year += 2000 if year < 50 else 1900
    return year


def _exists(day: Day) -> bool:
    try:
        date(day.year or _A_LEAP_YEAR, day.month or 0, day.day or 0)
    except ValueError:
        return False
    return True


def _mention(
    found: "regex.Match[str]",
    start: int,
    end: int,
    sure: tuple[Day, ...],
    possible: tuple[Day, ...] = (),
) -> Mention:
    parts: tuple[Mention, ...] = ()
    if len(found["year"] or "") == 4 and start <= found.start("year") < end:
        parts = whole_numbers_in(found.string, *found.span("year"))
    guesses = tuple(each for each in possible if each not in sure)
    return Mention(start, end, found.string[start:end], sure, guesses, parts)


def with_years(dates: list[Mention], rest: str, today: date) -> list[Mention]:
    """`rest` is the text with NUL over its dates, weekdays and times."""
    result = []
    for at, mention in enumerate(dates):
        day = mention.readings[0] if mention.readings else None
        if isinstance(day, Day) and day.year is None:
            neighbours = dates[max(at - 1, 0) : at + 2]
            year, is_sure = _year_of_range(mention, day, neighbours, rest), True
            if year is None:
                year, is_sure = _year_nearby(mention, day, rest, today)
            dated = replace(day, year=year)
            if is_sure or year == nearest_year(day, today):
                mention = replace(mention, readings=(dated,))
            else:
                # The year 0 keeps the day and the month sure, and agrees with no year.
                mention = replace(mention, readings=(replace(day, year=0),), guesses=(dated, day))
        result.append(mention)
    return result


def _year_of_range(mention: Mention, day: Day, others: list[Mention], rest: str) -> int | None:
    """`December 28 to January 3, 2028` begins in 2027."""
    for other in others:
        end = other.readings[0] if other.readings else None
        if isinstance(end, Day) and end.year:
            is_later = (day.month or 0) > (end.month or 0)
            is_earlier = (day.month or 0) < (end.month or 0)
            if other.start > mention.start and _RANGE.fullmatch(rest, mention.end, other.start):
                return end.year - is_later
            if other.start < mention.start and _RANGE.fullmatch(rest, other.end, mention.start):
                return end.year + is_earlier
    return None


def _year_nearby(mention: Mention, day: Day, rest: str, today: date) -> tuple[int | None, bool]:
    """A year in the date's own sentence, and whether it surely belongs to the date."""
    before = _SENTENCE_END.split(rest[max(mention.start - _REACH, 0) : mention.start])[-1].lstrip()
    after = _SENTENCE_END.split(rest[mention.end : mention.end + _REACH])[0]
    if regex.search(r"\b(?:last|letzten|vergangenen|pasado) $", before, regex.IGNORECASE):
        return today.year - ((day.month or 0, day.day or 0) >= (today.month, today.day)), True
    nearby = [(each, after[: each.start()], False) for each in _APART.finditer(after)]
    for each in _APART.finditer(before):
        opens = bool(_TIES.fullmatch(before, 0, each.start()))
        nearby.append((each, before[each.end() :].removeprefix(","), opens))
    doubtful = None
    for found, between, opens_sentence in sorted(nearby, key=lambda each: len(each[1])):
        if found["year"]:
            year = int(found["year"])
        else:
            year = today.year + list(_YEARS_AHEAD)[(found.lastindex or 1) - 1]
        is_same_clause = not _ANOTHER_CLAUSE.search(between)
        if _TIES.fullmatch(between) or (opens_sentence and is_same_clause):
            return year, True
        if is_same_clause:
            doubtful = doubtful or year
    return doubtful, doubtful is None


def nearest_year(day: Day, today: date) -> int:
    candidates = []
    for year in range(max(today.year - 4, 1), today.year + 5):
        with suppress(ValueError):  # 29 February
            candidates.append(date(year, day.month or 1, day.day or 15))
    return min(candidates, key=lambda each: abs(each - today)).year
