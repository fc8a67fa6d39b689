"""Reads times of day and days of the week."""

from collections.abc import Iterator
from functools import cache

import regex

from assistant_test.values.kinds import Mention, Time, Weekday
from assistant_test.values.languages import LANGUAGES, LETTER, UP_TO, any_of, as_key, locale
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


def weekdays_in(text: str, language: str | None) -> Iterator[Mention]:
    form, numbers = _weekday_form()
    for found in form.finditer(text):
        if (number := numbers.get(as_key(found[1]))) is not None:
            yield Mention(*found.span(), found[0], (Weekday(number),))


@cache
def _weekday_form() -> "tuple[regex.Pattern[str], dict[str, int]]":
    numbers = {"tues": 1, "thurs": 3, "星期天": 6}
    for language in LANGUAGES:
        for width in ("wide", "abbreviated") if language in ("en", "zh") else ("wide",):
            for number, name in locale(language).days["format"][width].items():
                numbers[as_key(name)] = number
    numbers |= {name.replace("星期", "礼拜"): number for name, number in numbers.items()}
    del numbers["sat"], numbers["sun"]  # these are also ordinary words
    form = (
        rf"(?:(?<!{LETTER})|(?!{LETTER}))(?!(?-i:mon)\b|Mon [a-z])({any_of(numbers)})"
        rf"(?:(?<!{LETTER})(?![次天])|(?<={LETTER})s?(?:(?!{LETTER})|(?=abend|morgen|\w*mittag)))"
    )
    return regex.compile(form, regex.IGNORECASE), numbers


def times_in(text: str, language: str | None) -> Iterator[Mention]:
    for found in _time_form().finditer(text):
        if found["name"]:
            readings: tuple[Time, ...] = (Time(_NAMED_HOURS[as_key(found["name"])], 0),)
        else:
            readings = _readings(found)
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


def _readings(found: "regex.Match[str]") -> tuple[Time, ...]:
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
