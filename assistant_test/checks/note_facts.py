"""The facts that a note states, as properties or as `KEY: value` lines; and altering one."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, timedelta

import regex
import yaml

from assistant_test.checks import dates
from assistant_test.text import fold

_PROPERTIES = re.compile(r"\ufeff?---[ \t]*\r?\n(.*?)^---[ \t]*\r?$", re.DOTALL | re.MULTILINE)
_UNREAD = re.compile(r"^(```|~~~).*?^\1|%%.*?%%|<!--.*?-->", re.DOTALL | re.MULTILINE)
_HEADING = re.compile(r"^(#{1,6})[ \t]+(.*?)[ \t]*\r?$", re.MULTILINE)
_LINE = re.compile(
    r"^[> \t]*(?:(?:[-*+]|\d+[.)])[ \t]+(?:\[.\] )?)?"
    r"[*_`]*(?P<key>[^\s:：#|*`\[(][^\n:：|*`]{0,80}?)[*_`]*[ \t]*"
    r"(?:::|：|(?<!\d):(?!/)|:(?!\d))(?:\*\*|__)?[ \t]*(?P<value>[^\r\n]*)",
    re.MULTILINE,
)
_INLINE = re.compile(
    r"[\[(](?P<key>[^\n:\[\]()]+)::[ \t]*(?P<value>(?:\[\[.*?\]\]|[^\n\])])*)[\])]"
)
_LINK = re.compile(r"\[\[(?:[^\]|]*\||[^\]]*/)?([^\]]*)\]\]|\[([^\]]*)\]\([^)]*\)")
_TIME = re.compile(r"\b\d\d?(?=:\d\d)")
_OPPOSITES = {"true": "false", "false": "true", "yes": "no", "no": "yes"}
_UNMISTAKABLE = 4
"""A value this long is taken to mean the same wherever it stands in its note."""


@dataclass(frozen=True)
class Stated:
    """One key of a note, with its values and where it stands."""

    key: str
    values: tuple[str, ...]
    """Several for a property that is a list."""
    span: tuple[int, int]
    is_property: bool = False


def stated_in(text: str) -> Iterator[Stated]:
    start = 0
    if head := _PROPERTIES.match(text):
        start = head.end()
        with suppress(yaml.YAMLError, RecursionError):  # its lines are then read as lines
            start = 0
            yield from _properties(head[1], head.start(1))
            start = head.end()
    visible = _UNREAD.sub(lambda found: re.sub(r"[^\r\n]", " ", found[0]), text)
    for found in (*_LINE.finditer(visible, start), *_INLINE.finditer(visible, start)):
        value = _as_read(found["value"])
        yield Stated(found["key"].strip(), (value,) if value else (), found.span("value"))


def _properties(head: str, offset: int) -> Iterator[Stated]:
    """As they are written, so that 0123 and a date stay text."""
    root = yaml.compose(head, yaml.SafeLoader)
    for key, node in root.value if isinstance(root, yaml.MappingNode) else ():
        items = node.value if isinstance(node, yaml.SequenceNode) else [node]
        scalars = (each for each in items if isinstance(each, yaml.ScalarNode))
        values = (_as_read(each.value) for each in scalars if not each.tag.endswith("null"))
        span = offset + node.start_mark.index, offset + node.end_mark.index
        yield Stated(str(key.value), tuple(filter(None, values)), span, is_property=True)


def _as_read(value: str) -> str:
    value = _LINK.sub(lambda link: link[1] or link[2] or "", re.sub(r"\s\^[\w-]+\s*$", "", value))
    return " ".join(value.split()).rstrip(".。").strip('*`="“” ').rstrip(".。")


def look_up(text: str, key: str, heading: str) -> list[Stated]:
    """Each place where the note states it. ValueError if there is none, or they disagree."""
    start, end = _section(text, heading) if heading else (0, len(text))
    known = [each for each in stated_in(text) if start <= each.span[0] <= end]
    # Dataview calls `Mei expiry` mei-expiry.
    found = [each for each in known if fold(each.key) == fold(key)] or [
        each for each in known if _loosely(each.key) == _loosely(key)
    ]
    filled = [each for each in found if each.values]
    if not filled:
        keys = ", ".join(dict.fromkeys(each.key for each in known[:12] if each.values))
        remedy = f"It has: {keys}" if keys else f"Add a property, or a line `{key}:: VALUE`"
        raise ValueError(f"has no {'value for ' * bool(found)}'{key}'. {remedy}")
    chosen = [each for each in filled if each.is_property] or filled
    if len({fold(str(each.values)) for each in chosen}) > 1:
        raise ValueError(f"gives '{key}' different values. Name a heading, as in [[note#heading]]")
    return chosen


def _loosely(key: str) -> str:
    return re.sub(r"[\s_-]+", "-", fold(key))


def _section(text: str, title: str) -> tuple[int, int]:
    headings = list(_HEADING.finditer(text))
    for at, heading in enumerate(headings):
        if fold(heading[2]) == fold(title):
            later = (each.start() for each in headings[at + 1 :] if each[1] <= heading[1])
            return heading.end(), next(later, len(text))
    raise ValueError(f"has no heading '{title}'")


def altered(text: str, places: list[Stated]) -> str:
    """The note with another value, also where it repeats that one. The same one every time."""
    for value in places[0].values:
        days = [dates.readings(each) for each in dates.dates_in(value)]
        if days and sum(each.end() - each.start() for each in dates.dates_in(value)) == len(value):
            text = _with_other_date(text, days[0])
        elif len(value) >= _UNMISTAKABLE and value.lower() not in _OPPOSITES:
            text = _with_other(text, value)
        else:
            for start, end in sorted((each.span for each in places), reverse=True):
                text = text[:start] + _with_other(text[start:end], value) + text[end:]
    return text


def _with_other(text: str, value: str) -> str:
    words = r"\s+".join(map(re.escape, value.split()))
    alone = rf"(?<![a-zA-Z\d]){words}(?![a-zA-Z\d]|[.,]\d|\s*::)"
    return re.sub(alone, lambda _: _another(value), text)


def _with_other_date(text: str, day: list[date]) -> str:
    def spell(found: re.Match[str]) -> str:
        return _later(found) if dates.readings(found) == day else found[0]

    return dates.respelt(text, spell)


def _later(found: re.Match[str]) -> str:
    day = dates.readings(found)[0] + timedelta(days=400)
    if "年" in found[0]:
        return f"{day.year}年{day.month}月{day.day}日"
    is_named = found.groupdict().get("name")
    return f"{day.day} {dates.MONTHS[day.month - 1]} {day.year}" if is_named else str(day)


def _another(value: str) -> str:
    """Of the same form, so that a model has no cause to doubt it."""
    if any(dates.dates_in(value)):
        return dates.respelt(value, _later)
    if hour := _TIME.search(value):
        other = int(hour[0]) - 1 if int(hour[0]) > 1 else int(hour[0]) + 1
        return f"{value[: hour.start()]}{other:0{len(hour[0])}}{value[hour.end() :]}"
    if re.search("[0-9]", value):
        return re.sub("[0-9]", lambda digit: str((int(digit[0]) + 2) % 9 + 1), value, count=1)
    if value.lower() in _OPPOSITES:
        return _OPPOSITES[value.lower()]
    if regex.search(r"\p{Han}", value):
        return regex.sub(r"\p{Han}{1,2}", "白桦" if "紫荆" in value else "紫荆", value, count=1)
    word = max(re.findall(r"\w+", value), key=len, default=value)
    return value.replace(word, "Ashgrove" if word.lower() == "marlowe" else "Marlowe")
