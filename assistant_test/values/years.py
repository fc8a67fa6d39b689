"""Gives a date the year that stands apart from it: `March 9 last year`, `In 2016, on May 3`."""

from contextlib import suppress
from dataclasses import replace
from datetime import date

import regex

from assistant_test.values.dates import YEAR
from assistant_test.values.kinds import Day, Mention
from assistant_test.values.languages import AND, UP_TO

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
