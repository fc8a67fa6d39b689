"""Reads times of day, days of the week, and lengths of time such as `1 hour 30 minutes`."""

from collections.abc import Iterator
from fractions import Fraction
from functools import cache

import regex

from assistant_test.values import numbers
from assistant_test.values.kinds import Mention, Quantity, Time, Weekday
from assistant_test.values.languages import AND, LANGUAGES, LETTER, UP_TO, any_of, as_key, locale
from assistant_test.values.numbers import CHINESE_DIGITS, whole_number

SMALL_NUMBER = rf"(?:\d\d?|[十两零{CHINESE_DIGITS}]{{1,3}})"
_SPOKEN_HALVES = {
    **dict.fromkeys(["a.m", "早上", "早晨", "今早", "明早", "凌晨"], "am"),
    **dict.fromkeys(["p.m", "tonight", "傍晚", "今晚", "明晚", "昨晚", "每晚"], "pm"),
    **dict.fromkeys(["中午", "mittags"], "noon"),
    **dict.fromkeys(["晚上"], "night"),
}
"""Words for a part of the day that Babel lacks, or gives for fewer hours than people use them."""
_QUARTERS = {"一刻": 15, "半": 30, "三刻": 45}
_NAMED_HOURS = {"noon": 12, "midi": 12, "midnight": 0, "mitternacht": 0, "minuit": 0}
_AT = r"(?<=\b(?:à|vers|dès|las?|um|às) )"
"""After these words, `3 h` is a time and not a duration."""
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


def weekdays_in(text: str, language: str | None) -> Iterator[Mention]:
    form, days = _weekday_form()
    for found in form.finditer(text):
        if (number := days.get(as_key(found[1]))) is not None:
            yield Mention(*found.span(), found[0], (Weekday(number),))


@cache
def _weekday_form() -> "tuple[regex.Pattern[str], dict[str, int]]":
    days = {"tues": 1, "thurs": 3, "星期天": 6}
    for language in LANGUAGES:
        for width in ("wide", "abbreviated") if language in ("en", "zh") else ("wide",):
            for number, name in locale(language).days["format"][width].items():
                days[as_key(name)] = number
    days |= {name.replace("星期", "礼拜"): number for name, number in days.items()}
    del days["sat"], days["sun"]  # these are also ordinary words
    form = (
        rf"(?:(?<!{LETTER})|(?!{LETTER}))(?!(?-i:mon)\b|Mon [a-z])({any_of(days)})"
        rf"(?:(?<!{LETTER})(?![次天])|(?<={LETTER})s?(?:(?!{LETTER})|(?=abend|morgen|\w*mittag)))"
    )
    return regex.compile(form, regex.IGNORECASE), days


def times_in(text: str, language: str | None) -> Iterator[Mention]:
    for found in _time_form().finditer(text):
        if found["name"]:
            readings: tuple[Time, ...] = (Time(_NAMED_HOURS[as_key(found["name"])], 0),)
        else:
            readings = _times_of(found)
        if readings:
            yield Mention(*found.span(), found[0], readings)


@cache
def _time_form() -> "regex.Pattern[str]":
    before = any_of(name for name in _halves() if regex.match(r"\p{Han}", name))
    after = any_of(name for name in _halves() if regex.match(LETTER, name))
    after = rf"(?P<after>{after})(?!{LETTER}|(?<=(?-i:\d am)) \d\d?\.)"
    minutes = (
        r":(?P<minute>\d\d)(?P<seconds>:\d\d(?:\.\d+)?)?(?(iso)(?:z|[+-]\d\d:?\d\d)?)(?!\d)"
        r"(?: ?(?:uhr|h)\b)?",
        rf"\.(?P<minute>\d\d)(?: ?uhr\b|(?= ?{after}))",
        r" ?uhr\b(?: (?P<minute>[0-5]\d)\b(?![.:]\d| min))?",
        r"(?(at) ?h(?:eures?|oras?)?|(?<=1[3-9]|2[0-3]|0\d)(?=h| h \d\d) ?h)"
        r"(?: ?(?P<minute>[0-5]\d))?\b(?! ?\d* ?m(?:in\w*)?\b)",
        rf"(?: ?点(?!\d+[^\d分 ])|时)(?:钟|整| ?(?P<spoken>半|[一三]刻|{SMALL_NUMBER})(?: ?分)?)?",
        r" o'clock",
        rf"(?=(?: ?{UP_TO} ?\d\d?(?:[:.]\d\d)?)? ?(?:{after}|uhr\b))",  # the 3 of 3 pm and 3-4 pm
    )
    return regex.compile(
        rf"(?<![\w-])(?:12 )?(?P<name>{any_of(_NAMED_HOURS)})\b|"
        rf"(?:(?P<before>{before}) ?|(?P<iso>(?<=[\d\0])t)|(?=\d)(?P<at>{_AT}))?"
        rf"(?<![\d+]|\d[:.])(?P<hour>{SMALL_NUMBER})(?:{'|'.join(minutes)})"
        rf"(?: ?{after}(?:(?<=\.\s?m)\.)?|(?= ?{UP_TO} ?(?P<until>\d\d?)(?:[:.]\d\d)? ?{after}))?",
        regex.IGNORECASE,
    )


@cache
def _halves() -> dict[str, str]:
    """Each word for a part of the day, with `am`, `pm`, `noon` or `night`."""
    kinds = {"morning": "am", "afternoon": "pm", "evening": "pm"}
    halves: dict[str, str] = {}
    for language in LANGUAGES:
        for width in ("wide", "abbreviated"):
            for period, name in locale(language).day_periods["format"][width].items():
                kind = period.rstrip("12")
                if kind not in ("noon", "midnight"):
                    halves.setdefault(as_key(name), kinds.get(kind, kind))
    return halves | _SPOKEN_HALVES | {"de la tarde": "pm", "de la noche": "night"}


def _times_of(found: "regex.Match[str]") -> tuple[Time, ...]:
    half = _halves().get(as_key(found["before"] or found["after"] or ""))
    hour, spoken = whole_number(found["hour"]), found["spoken"] or "0"
    minute = _QUARTERS.get(spoken) or whole_number(found["minute"] or spoken)
    if hour > 24 or minute > 59 or found[0] in ("一点", "一时"):  # "a little", "for a while"
        return ()
    if found["until"] and hour % 12 > int(found["until"]) % 12:  # 11-1 pm begins in the morning
        half = {"am": "pm", "pm": "am"}.get(half or "")
    is_on_24_hours = found["hour"].startswith("0") or found["iso"] or found["seconds"]
    early, late = hour % 12, hour % 12 + 12
    if hour > 12 or (is_on_24_hours and not half):
        hours = [hour % 24]
    elif half == "night":
        hours = [late if early >= 6 else early]
    elif half == "noon":
        hours = [early if early >= 10 else late]
    else:
        hours = {"am": [early], "pm": [late]}.get(half or "", [early, late])
    return tuple(Time(each, minute) for each in hours)


def durations_in(text: str, language: str | None) -> Iterator[Mention]:
    """Units that follow each other from large to small make one duration."""
    run: list[regex.Match[str]] = []
    for found in _duration_form().finditer(text):
        if run and not _continues(run[-1], found):
            yield _duration(run, language)
            run = []
        is_a_year = found["unit"] == "年" and len(found["figure"] or "") == 4
        if not is_a_year and (run or as_key(found["unit"]) not in _LAST_UNITS):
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


def _unit(found: "regex.Match[str]") -> tuple[int, str]:
    return _UNITS[_unit_names()[as_key(found["unit"])]]


@cache
def _unit_names() -> dict[str, str]:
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
def _duration_form() -> "regex.Pattern[str]":
    return regex.compile(
        rf"(?P<minus>{numbers.MINUS})?(?:(?<!(?<!\d){LETTER}|\d[.,])(?P<figure>{numbers.FIGURE})"
        rf"|(?P<figure>{numbers.CHINESE_FIGURE})|(?<!{LETTER}-?|ty )(?P<word>{any_of(_COUNT_OF)})"
        rf"(?:(?!{LETTER})|(?<=')))"
        rf"{_HALF}[ -]?个?(?P<unit>{any_of(_unit_names())})(?:(?<={LETTER}{{2}})s|(?<=e)n)?"
        rf"(?!{LETTER}|级|(?<=周)[一二三四五六日]){_HALF}"
        r"(?:(?<=\d ?h) ?(?P<minutes>[0-5]\d)(?!\d|[.,]\d| ?(?:m|min\w*)\b)"
        r"|(?<=hours?|hrs?|stunden?|heures?) (?P<minutes>[0-5]\d)"
        r"(?= left|[.,;!?]?(?:\n|$)|[.,;!?] ))?",
        regex.IGNORECASE,
    )
