"""Reads lengths of time: `90 min`, `1 hour 30 minutes`, `anderthalb Stunden`, `一个半小时`."""

from collections.abc import Iterator
from fractions import Fraction
from functools import cache

import regex

from assistant_test.values import numbers
from assistant_test.values.kinds import Mention, Quantity
from assistant_test.values.languages import AND, LANGUAGES, LETTER, any_of, as_key, locale

_UNITS = {
    "second": (1, "second"),
    "minute": (60, "second"),
    "hour": (3600, "second"),
    "day": (86_400, "second"),
    "week": (604_800, "second"),
    "month": (1, "month"),
    "year": (12, "month"),
}
_SPOKEN_UNITS = {"h": "hour", "钟头": "hour", "星期": "week", "礼拜": "week"}
_LAST_UNITS = {"m": "minute", "分": "minute", "s": "second"}
"""These mean a time only after a larger unit, as in `1h 30m`."""
_COUNTS = {
    "1/2": "half a|half an|a half|half|eine halbe|einer halben|une demi|media|半",
    "1/4": "a quarter of an|quarter of an|un quart d'|un cuarto de",
    "3/4": "three quarters of an",
    "3/2": "one and a half|anderthalb|eineinhalb",
    "1": "an|one|ein|eine|einer|einen|un|une|una",
    "2": "two|zwei|deux|dos",
    "3": "three|drei|trois|tres",
    "4": "four|vier|quatre|cuatro",
    "5": "five|fünf|cinq|cinco",
    "6": "six|sechs|seis",
    "7": "seven|sieben|siete",
    "8": "eight|acht|huit|ocho",
    "9": "nine|neun|neuf|nueve",
    "10": "ten|zehn|dix|diez",
    "11": "eleven|elf|onze",
    "12": "twelve|zwölf|douze|doce",
}
_COUNT_OF = {word: Fraction(count) for count, words in _COUNTS.items() for word in words.split("|")}
_HALF = "(?P<half> and a half| et demie?| y medi[ao]| ?个?半)?"
_JOINT = regex.compile(rf"(?:,|(?<=std|min|hrs?)\.)? ?(?:{AND} |[零又])?", regex.IGNORECASE)


def durations_in(text: str, language: str | None) -> Iterator[Mention]:
    """Units that follow each other from large to small make one duration."""
    run: list[regex.Match[str]] = []
    for found in _form().finditer(text):
        if run and not _continues(run[-1], found):
            yield _duration(run, language)
            run = []
        is_a_year = found["unit"] == "年" and len(found["figure"] or "") == 4
        if not is_a_year and (run or _key(found) not in _LAST_UNITS):
            run.append(found)
    if run:
        yield _duration(run, language)


def _continues(last: "regex.Match[str]", found: "regex.Match[str]") -> bool:
    (larger, base), (smaller, other_base) = _unit(last), _unit(found)
    is_joined = _JOINT.fullmatch(found.string, last.end(), found.start())
    return bool(is_joined) and base == other_base and larger > smaller and not found["minus"]


def _duration(run: "list[regex.Match[str]]", language: str | None) -> Mention:
    first, total = run[0], Fraction()
    factor, base = _unit(first)
    if len(run) == 1 and first["figure"] and not (first["half"] or first["minutes"]):
        return numbers.with_unit(numbers.number_in(first, language), first, base, factor)
    for each in run:
        if each["figure"]:
            count = numbers.sizes_of(each["figure"], language)[0]
        else:
            count = _COUNT_OF[as_key(each["word"])]
        count += Fraction(1, 2) if each["half"] else Fraction(int(each["minutes"] or 0), 60)
        total += count * _unit(each)[0]
    start, end = first.start(), run[-1].end()
    size = -total if first["minus"] else total
    return Mention(start, end, first.string[start:end], (Quantity(size, base),))


def _key(found: "regex.Match[str]") -> str:
    return as_key(found["unit"])


def _unit(found: "regex.Match[str]") -> tuple[int, str]:
    return _UNITS[_names()[_key(found)]]


@cache
def _names() -> dict[str, str]:
    """Each name of a unit. Of the short ones only the English and `Std.` are unmistakable."""
    from babel.units import format_unit

    names = _SPOKEN_UNITS | _LAST_UNITS | {"std": "hour", "sek": "second"}
    for unit in _UNITS:
        for language in LANGUAGES:
            for count in (1, 2):
                name = format_unit(count, f"duration-{unit}", "long", locale=locale(language))
                names[as_key(name.replace(str(count), ""))] = unit
        short = format_unit(1, f"duration-{unit}", "short", locale=locale("en"))
        names[as_key(short.replace("1", ""))] = unit
    return names


@cache
def _form() -> "regex.Pattern[str]":
    return regex.compile(
        rf"(?P<minus>{numbers.MINUS})?(?:(?<!(?<!\d){LETTER}|\d[.,])(?P<figure>{numbers.FIGURE})"
        rf"|(?P<figure>{numbers.CHINESE_FIGURE})|(?<!{LETTER}-?|ty )(?P<word>{any_of(_COUNT_OF)})"
        rf"(?:(?!{LETTER})|(?<=')))"
        rf"{_HALF}[ -]?个?(?P<unit>{any_of(_names())})(?:(?<={LETTER}{{2}})s|(?<=e)n)?"
        rf"(?!{LETTER}|级|(?<=周)[一二三四五六日]){_HALF}"
        r"(?:(?<=\d ?h) ?(?P<minutes>[0-5]\d)(?!\d|[.,]\d| ?(?:m|min\w*)\b)"
        r"|(?<=hours?|hrs?|stunden?|heures?) (?P<minutes>[0-5]\d)"
        r"(?= left|[.,;!?]?(?:\n|$)|[.,;!?] ))?",
        regex.IGNORECASE,
    )
