"""The `message` setting: puts a message into the bot's wrapper, and takes it out again."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, Literal

MESSAGE = "{message}"
TIME = re.compile(r"\{time(?::([^{}\n]+))?\}")
FILE = re.compile(r"\{file:([^{}\n]+)\}")
_MARKER = re.compile(
    r"(?P<bracket>(?<!\[)\[(?!\[)[^\[\]\n]{1,200}\]:?)"
    r"|(?P<tag></?[A-Za-z][\w-]*(?:\s[^<>\n]*)?>)"
    r"|(?P<label>(?:^|(?<=\] ))[^\W\d](?:\{time[^{}]*\}|[^:：\[<{\"]){0,60}(?::(?= |$)|：))"
)
_CONTEXT = re.compile(r"\A<(\w+_\w+)\b.*?</\1>|<(\w+_\w+)\b(?:(?!</\2>).)*</\2>\Z", re.DOTALL)
"""What an editor's plugin adds to some messages, such as `<current_note>`."""
_ATTACHED = re.compile(r"attach|photo|image|file|voice|document", re.IGNORECASE)
_MOST_BRACES = 50
_FULL = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:?\d\d)?")
_EPOCH = re.compile(r"(?<![\d.])(1\d{9})(\d{3}|\.\d+)?(?!\d)")
_CLOCK = re.compile(r"(?<![\d:])(\d\d?):(\d\d)(:\d\d(?:\.\d+)?)?( ?[AP]M)?(?![\d:])")
_DAYS = (
    *("%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%Y年%m月%d日", "%B %d, %Y"),
    *("%d %B %Y", "%b %d, %Y", "%d %b %Y", "%B %d", "%d %B", "%b %d", "%d %b"),
)
_NEAR = timedelta(minutes=5)


@dataclass(frozen=True)
class Token:
    """A piece of one line. `pattern` also matches it with another time, id or attribute."""

    kind: Literal["bracket", "tag", "label", "line", "value"]
    """A `line` is text that begins its line, and a `value` is text that follows a marker."""
    start: int
    end: int
    pattern: str


@dataclass(frozen=True)
class Unwrapped:
    """What the owner wrote."""

    text: str
    start: int = 0
    """Where the wrapper began."""
    has_file: bool = False


class Wrapper:
    """A template such as `[Telegram] {message}` or `Event {"text": "{message}"}`."""

    def __init__(self, template: str) -> None:
        self.is_plain = template.strip() == MESSAGE
        self._before, _, self._after = template.partition(MESSAGE)
        self._path: tuple[str, ...] | None = None
        """Where the message stands, if that is in a JSON object."""
        bare = FILE.sub("\n", template)
        head, _, tail = bare.partition(MESSAGE)
        timeless = TIME.sub("1", bare)
        for start, end, value in objects_in(timeless):
            for path, text in strings_in(value):
                if MESSAGE in text:
                    self._path, self._field = path, text.partition(MESSAGE)[::2]
                    head, tail = timeless[:start], timeless[end:]
        self._head, self._tail = _landmarks(head), _landmarks(tail)
        self.has_context = "\n" in self._before.strip()

    def wrap(self, message: str, now: datetime, read: Callable[[str], str]) -> str:
        def filled(part: str) -> str:
            return FILE.sub(lambda found: escaped(read(found[1])), with_time(part, now))

        def escaped(text: str) -> str:
            return text if self._path is None else json.dumps(text, ensure_ascii=False)[1:-1]

        return escaped(message).join(map(filled, [self._before, *self._after.split(MESSAGE)]))

    def unwrap(self, text: str) -> Unwrapped | None:
        """None if the text is not in this wrapper."""
        if self.is_plain:
            return Unwrapped(_without_context(text))
        start, begin, end = 0, 0, len(text)
        for pattern in self._head:
            found = list(pattern.finditer(text, begin))
            if not found:
                return None
            # Earlier messages that the bot adds as context may have the same label.
            chosen = found[-1 if self.has_context and pattern is self._head[-1] else 0]
            start, begin = found[0].start() if begin == 0 else start, chosen.end()
        for pattern in reversed(self._tail):
            if not (found := list(pattern.finditer(text, begin, end))):
                return None
            end = found[-1].start()
        if start and text[start - 1] != "\n":
            return None
        if self._path is None:
            return Unwrapped(_without_context(text[begin:end]), start)
        return self._in_json(text[begin:end], start)

    def _in_json(self, text: str, start: int) -> Unwrapped | None:
        for _, _, value in objects_in(text):
            strings = dict(strings_in(value))
            has_file = any(_ATTACHED.search(name) and item for name, item in value.items())
            if self._path in strings or has_file:
                said = strings.get(self._path or (), "").removeprefix(self._field[0])
                return Unwrapped(said.removesuffix(self._field[1]).strip(), start, has_file)
        return None


def with_time(template: str, now: datetime) -> str:
    def spelt(found: re.Match[str]) -> str:
        if not found[1]:
            return now.isoformat(timespec="seconds")
        return now.strftime(found[1].replace("%s", str(int(now.timestamp()))))

    return TIME.sub(spelt, template)


def objects_in(text: str) -> Iterator[tuple[int, int, dict[str, Any]]]:
    """The outermost JSON objects in a text, each with its start and its end."""
    end = 0
    for _, brace in zip(range(_MOST_BRACES), re.finditer(r'\{\s*"', text), strict=False):
        if brace.start() >= end:
            with suppress(ValueError, RecursionError):
                value, end = json.JSONDecoder(strict=False).raw_decode(text, brace.start())
                yield brace.start(), end, value


def strings_in(value: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], str]]:
    if isinstance(value, str):
        yield path, value
    elif isinstance(value, dict | list):
        for name, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from strings_in(item, (*path, str(name)))


def tokens_in(text: str) -> Iterator[Token]:
    """The brackets, tags and labels of a text, and the words between them."""
    for line in re.finditer(r"[^\n]+", text):
        done = 0
        for marker in [*_MARKER.finditer(line[0]), None]:
            words = line[0][done : marker.start() if marker else None]
            if words.strip():
                start = line.start() + done + len(words) - len(words.lstrip())
                pattern = _loosely(words.strip())
                yield Token("value" if done else "line", start, start + len(words.strip()), pattern)
            if marker:
                yield _token(marker, line.start())
                done = marker.end()


def _token(marker: re.Match[str], offset: int) -> Token:
    start, end = offset + marker.start(), offset + marker.end()
    if marker["bracket"]:
        first = re.match(rf"\[\s*(?:{TIME.pattern}|[^\W\d]+|\d)?", marker[0])
        return Token("bracket", start, end, rf"{_loosely(first[0] if first else '')}[^\]\n]*\]:?")
    if marker["tag"]:
        return Token("tag", start, end, re.split(r"[\s>]", marker[0])[0] + r"(?:\s[^<>]*)?>")
    return Token("label", start, end, _loosely(marker[0]))


def _loosely(text: str) -> str:
    parts = (re.sub(r"\d+", r"\\d+", re.escape(each)) for each in TIME.split(text)[::2])
    return r"[^\n]{1,40}?".join(parts)


def _landmarks(part: str) -> list[re.Pattern[str]]:
    """What every wrapped message has. A value, such as a sender's name, may differ."""
    tokens = list(tokens_in(part))
    kept = [each for each in tokens if each.kind != "value" or not part[each.end :].strip(" ")]
    return [re.compile(each.pattern) for each in kept]


def _without_context(text: str) -> str:
    text = text.strip()
    while text.startswith("<") or text.endswith(">"):
        rest = _CONTEXT.sub("", text, count=1).strip()
        if rest in ("", text):
            break
        text = rest
    return text


def with_placeholders(text: str, moment: datetime) -> str:
    """With `{time}` or `{time:FORMAT}` for each spelling of that moment. Other times stay."""
    zones = [moment.astimezone(), moment.astimezone(UTC)]

    def full(found: re.Match[str]) -> str:
        return "{time}" if any(f"{each:%F}" in found[0] for each in zones) else found[0]

    def epoch(found: re.Match[str]) -> str:
        if abs(int(found[1]) - moment.timestamp()) > _NEAR.total_seconds():
            return found[0]
        return "{time:%s000}" if (found[2] or "").isdigit() else "{time:%s}"

    def clock(found: re.Match[str]) -> str:
        hours = 12 if found[4] else 24
        for each in zones:
            minutes = (each.hour - int(found[1])) * 60 + each.minute - int(found[2])
            if timedelta(minutes=minutes % (hours * 60)) <= _NEAR:
                seconds = ":%S" if found[3] else ""
                return f"{{time:%I:%M{seconds} %p}}" if found[4] else f"{{time:%H:%M{seconds}}}"
        return found[0]

    marked = _CLOCK.sub(clock, _EPOCH.sub(epoch, _FULL.sub(full, text)))
    for each in zones if str(moment.day) in text else zones[1:]:
        for form in _DAYS if str(each.day) in marked else ():
            day = re.sub(r"(?<!\d)0", "0?", re.escape(each.strftime(form)))
            marked = re.sub(rf"(?<!\d){day}(?!\d)", f"{{time:{form}}}", marked)
        for form in ("%A", "%a"):  # only beside a date or a time
            name = each.strftime(form)
            beside = rf"\b{name}\b(?=\W{{1,3}}time)|(?:(?<=\}}\W)|(?<=\}}\W\W)){name}\b"
            marked = re.sub(beside, f"{{time:{form}}}", marked) if name in marked else marked
    return marked
