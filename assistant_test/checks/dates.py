"""Dates in their usual spellings, in English and Chinese; and `{today}`."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import date, timedelta

MONTHS = [
    *("January", "February", "March", "April", "May", "June", "July", "August", "September"),
    *("October", "November", "December"),
]
_MONTH = "(?P<name>sept|{})\\.?".format("|".join(f"{each[:3]}(?:{each[3:]})?" for each in MONTHS))
_DAY, _YEAR = r"(?P<day>\d\d?)(?:st|nd|rd|th)?", r"(?P<year>\d{4})"
_CHINESE = "〇一二三四五六七八九"
_FORMS = [
    re.compile(rf"(?<![a-z\d]){form}(?!\d)", re.IGNORECASE)
    for form in (
        rf"{_YEAR}(?P<mark>[-/.])(?P<month>\d\d?)(?P=mark)(?P<day>\d\d?)",
        rf"(?P<year>[\d零{_CHINESE}]{{4}}) ?年 ?(?P<month>\d\d?|[十{_CHINESE}]+) ?月 ?"
        rf"(?P<day>\d\d?|[十{_CHINESE}]+)(?: ?[日号號])?",
        rf"{_DAY}(?: of |[ -]){_MONTH},?[ -]{_YEAR}",
        rf"{_MONTH} (?:the )?{_DAY},? {_YEAR}",
        rf"(?P<day>\d\d?)(?P<mark>[-/.])(?P<either>\d\d?)(?P=mark){_YEAR}",
    )
]
_PLACEHOLDER = re.compile(r"\{today(?:\s*([+-])\s*(\d{1,4}))?(?::([^{}]*%[^{}]*))?\}", re.I)


def readings(spelt: re.Match[str]) -> list[date]:
    """Two for 03/04/2031, the day first; none for 31 February."""
    parts = spelt.groupdict()
    year, day = _number(parts["year"]), _number(parts["day"])
    if name := parts.get("name"):
        pairs = [([each[:3].lower() for each in MONTHS].index(name[:3].lower()) + 1, day)]
    elif either := parts.get("either"):
        pairs = [(int(either), day), *([] if parts["mark"] == "." else [(day, int(either))])]
    else:
        pairs = [(_number(parts["month"]), day)]
    found = []
    for month, day in dict.fromkeys(pairs):
        with suppress(ValueError):
            found.append(date(year, month, day))
    return found


def _number(text: str) -> int:
    if "十" in text:
        tens, _, ones = text.partition("十")
        return 10 * _number(tens or "1") + _number(ones.replace("十", "") or "0")
    return int(text.translate(str.maketrans(f"{_CHINESE}零", "01234567890")))


def dates_in(text: str) -> Iterator[re.Match[str]]:
    return (found for form in _FORMS for found in form.finditer(text) if readings(found))


def respelt(text: str, spell: Callable[[re.Match[str]], str]) -> str:
    pieces, end = [], 0
    for found in sorted(dates_in(text), key=lambda each: each.start()):
        if found.start() >= end:
            pieces += [text[end : found.start()], spell(found)]
            end = found.end()
    return "".join([*pieces, text[end:]])


def with_plain_dates(text: str) -> list[str]:
    """The text with each date as 2031-03-14; twice, if one can be read in two ways."""
    day_first = respelt(text, lambda found: str(readings(found)[0]))
    return list(dict.fromkeys([day_first, respelt(text, lambda found: str(readings(found)[-1]))]))


def dated(text: str, today: date) -> str:
    """With `{today}`, `{today-1}` and `{today:%Y/%m}` filled in; or a ValueError."""

    def spelt(found: re.Match[str]) -> str:
        day = today + timedelta(days=int(f"{found[1] or ''}{found[2] or 0}"))
        return day.strftime(found[3] or "%Y-%m-%d")

    if "{" not in text:
        return text
    if re.search(r"\{today\b", _PLACEHOLDER.sub("", text), re.IGNORECASE):
        raise ValueError(
            "write {today}, {today-1} or {today:%Y/%m}, in double quotes if it holds a comma"
        )
    return _PLACEHOLDER.sub(spelt, text)
