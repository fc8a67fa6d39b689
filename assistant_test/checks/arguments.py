"""Parsers for what follows the colon of a Checks entry. Each raises ValueError with the fix."""

import json
import re
import unicodedata
from collections.abc import Callable
from datetime import date, datetime, timedelta
from typing import Any, NamedTuple

import jmespath
import regex
from jmespath.parser import ParsedResult

from assistant_test.checks.matching import items_of
from assistant_test.data.conversation import PreparedAnswer
from assistant_test.disk import file_types
from assistant_test.text.strings import did_you_mean, fold

_QUOTES = {'"': '"', "`": "`", "“": "”"}
_FILE = re.compile(
    r"(?P<path>\"[^\"]*\"|`[^`]*`|.+?)(?:"
    r"\s+(?P<text_verb>contains|lacks)(?:\s+(?P<text>.*))?"
    r"|\s+is\s+(?:an?\s+)?\.?(?P<type>\w+)"
    r"|\s+(?:is\s+)?under\s+(?P<size>\d[\d.,]*\s*\w*)"
    r")?",
    re.DOTALL,
)
_ASSIGNMENT = re.compile(r"(.+?)\s*(?<![=!<>])=(?!=)\s*(.+)", re.DOTALL)
_MAX_UNROLLED = 1_000_000
_PLACEHOLDER = re.compile(r"\{today(?:\s*([+-])\s*(\d{1,4}))?(?::([^{}]*%[^{}]*))?\}", re.I)


def text(argument: str) -> str:
    argument = argument.strip()
    inner = argument[1:-1]
    quoted = len(argument) > 1 and _QUOTES.get(argument[0]) == argument[-1]
    value = inner if quoted and argument[-1] not in inner else argument
    if not value.strip():
        raise ValueError("something has to follow the colon")
    return value


def _items(argument: str) -> list[str]:
    items = re.findall(r"\s*(\"[^\"]*\"|`[^`]*`|“[^”]*”|\[\[.*?\]\]|[^,，]+)", argument)
    return [item.strip() for item in items if item.strip()]


def texts(argument: str) -> list[str]:
    """Each as it was typed. Commas make a list only of quoted texts or of codes, since a phrase
    may hold one too.
    """
    items = _items(argument)
    is_list = all(item[0] in _QUOTES or re.fullmatch(r"(?=.*\d)\S{4,}", item) for item in items)
    is_one_sum = re.search(r"\d,\d{3}(?!\d)", argument) and " " not in argument
    if is_list and items[1:] and not is_one_sum:
        return items
    return [argument]


def paths(argument: str) -> list[str]:
    """Each as it was typed. `Notes, 2026.md` is one name, and `a.md, b.md` are two."""
    items = _items(argument)
    is_list = all(re.search(r"[\"`”\]*/]$|\.\w{1,6}$|^[^\s/]+/\S+$", item) for item in items)
    if is_list and items[1:]:
        return items
    return [argument]


def each_path(argument: str) -> list[str]:
    return [path(each) for each in paths(argument)]


def globs(argument: str) -> list[str]:
    return [text(item) for item in _items(argument)] or [text(argument)]


def path(argument: str) -> str:
    """A wikilink stays one, since only the vault knows which file it means."""
    return text(argument).removeprefix("!")


def tools(argument: str) -> list[str]:
    """One rule or a list of them, as they would stand in Claude Code's settings."""
    value, rules, depth = text(argument), [""], 0
    for letter in value[1:-1] if value[0] + value[-1] == "[]" else value:
        depth += (letter == "(") - (letter == ")")
        if letter in ",，" and depth == 0:
            rules.append("")
        else:
            rules[-1] += letter
    rules = [text(rule) for rule in rules if rule.strip()]
    if not rules or not all(re.fullmatch(r"[^\s()]+(\s*\(.*\))?", r, re.DOTALL) for r in rules):
        if depth:
            raise ValueError("its round brackets do not pair up")
        raise ValueError("name tools, as in mcp__gmail__send*, Write(kb/**) or Bash(rm:*)")
    return rules


def count(argument: str) -> int:
    digits = re.sub(r"[,_](?=\d{3})", "", text(argument))
    if not re.fullmatch(r"\d{1,12}", digits) or int(digits) < 1:
        raise ValueError("it takes a whole number above 0")
    return int(digits)


def seconds(argument: str) -> float:
    number = re.fullmatch(r"(\d{1,9}(?:\.\d+)?)\s*s?", text(argument))
    if not number or float(number[1]) == 0:
        raise ValueError("it takes a number of seconds above 0")
    return float(number[1])


def pattern(argument: str) -> "regex.Pattern[str]":
    source, size = text(argument), 1
    # The regex library unrolls counted repeats as it compiles, where no timeout applies.
    for times in re.findall(r"(?<!\\)\{(\d{1,12})", source):
        size *= max(int(times), 1)
    if size > _MAX_UNROLLED:
        raise ValueError("its counted repeats are too large; use + or *")
    try:
        return regex.compile(source, regex.MULTILINE)
    except (regex.error, RecursionError) as error:
        raise ValueError(
            f"not a valid pattern ({error}); put \\ before a literal ( [ or *"
        ) from None


class FileCheck(NamedTuple):
    """What follows `file:`."""

    path: str
    verb: str = ""
    """`contains`, `lacks`, `is` or `under`; empty if the file only has to exist."""
    values: tuple[str, ...] = ()


def file(argument: str) -> FileCheck:
    parts = _FILE.fullmatch(argument.strip())
    has_other_words = parts and re.fullmatch(r"[^\"`]*\.[a-z]{2,5}\s+[^.,，]+", parts["path"])
    if not parts or has_other_words or (parts["text_verb"] and not parts["text"]):
        raise ValueError(
            "write it as `file: PATH`, with nothing more or with `contains TEXT`, `lacks TEXT`, "
            "`is TYPE` or `under SIZE`. If those words are part of the name, put it in quotes"
        )
    name = path(parts["path"])
    if parts["type"]:
        return FileCheck(name, "is", (_file_type(parts["type"]),))
    if parts["size"]:
        size(parts["size"])
        return FileCheck(name, "under", (parts["size"],))
    if parts["text_verb"]:
        return FileCheck(name, parts["text_verb"], tuple(_texts_for_a_file(parts["text"])))
    return FileCheck(name)


def files(argument: str) -> list[str]:
    """Only files that merely have to exist can be listed."""
    return [argument] if file(argument).verb else paths(argument)


def _texts_for_a_file(argument: str) -> list[str]:
    """Unless it is quoted, it may be a list."""
    items = _items(argument)
    if items and all(item[0] in _QUOTES for item in items):
        return [text(each) for each in items]
    return items_of(text(argument)) if len(items) > 1 else [text(argument)]


def _file_type(name: str) -> str:
    if (usual := file_types.usual_name(name)) in file_types.KNOWN:
        return usual
    shuffled = [each for each in file_types.KNOWN if sorted(each) == sorted(usual)]
    hint = did_you_mean(usual, shuffled) or did_you_mean(usual, file_types.KNOWN, 0.6)
    advice = hint or " If that is part of the file's name, put the name in quotes"
    raise ValueError(f"'{name}' is not a type that can be told by its content.{advice}")


def size(argument: str) -> int:
    parts = re.fullmatch(
        r"(\d{1,12}(?:\.\d+)?)\s*([kmg]?)(?:i?b|bytes?|(?<=[kmg]))", fold(argument)
    )
    if not parts or not float(parts[1]):
        raise ValueError("write the size as 500 KB or 2 MB")
    return int(float(parts[1]) * 1024 ** " kmg".index(parts[2] or " "))


def is_nothing(argument: str) -> bool:
    return text(argument).lower() in ("nothing", "none", "0")


def tally(argument: str) -> int:
    """A count that may be 0."""
    if is_nothing(argument):
        return 0
    if not re.fullmatch(r"\d{1,6}", text(argument)):
        raise ValueError("it takes a whole number, such as 0 or 1")
    return int(text(argument))


def is_zero(argument: str) -> bool:
    return tally(argument) == 0


def moment(argument: str, today: date) -> datetime:
    """A time alone is today's."""
    value = unicodedata.normalize("NFKC", text(argument))
    value = re.sub(r"(^|[ T])(\d:\d\d)", r"\g<1>0\2", value)
    if re.match(r"\d\d:", value):
        value = f"{today} {value}"
    try:
        found = datetime.fromisoformat(value)
    except ValueError:
        found = None
    if found is None or not 1971 <= found.year <= 2200:
        raise ValueError("write the time as 2026-03-08 07:00, or as 07:00 for today")
    return found


def answer(argument: str) -> PreparedAnswer:
    parts = re.split(r"\s*(?:->|=>|→)\s*", argument, maxsplit=1)
    if len(parts) == 1 or text(argument) != argument.strip():
        return PreparedAnswer(text=text(argument))
    if not all(parts):
        raise ValueError("write it as `answer: TEXT`, or as `answer: *colour* -> TEXT`")
    return PreparedAnswer(text=text(parts[1]), question=text(parts[0]))


def json_query(argument: str) -> tuple[ParsedResult, Any]:
    parts = _ASSIGNMENT.fullmatch(text(argument))
    if not parts:
        raise ValueError("write it as `json: PATH = VALUE`, with one =")
    try:
        query = jmespath.compile(parts[1])
    except ValueError:
        raise ValueError(f"'{parts[1]}' is not a JMESPath such as items[0].name") from None
    try:
        return query, json.loads(parts[2])
    except ValueError:
        return query, text(parts[2])


def one_of(*words: str) -> Callable[[str], str]:
    def parse(argument: str) -> str:
        if (word := argument.strip().lower()) not in words:
            raise ValueError(f"write {' or '.join(f'`{each}`' for each in words)} after the colon")
        return word

    return parse


def fact(argument: str) -> tuple[str, str, str]:
    """The note, a heading of it or nothing, and the key."""
    parts = re.fullmatch(r"\[\[([^|#\]]+)(?:#([^|\]]*))?[^\]]*\]\]\s*(\S.*)", text(argument))
    if not parts:
        raise ValueError("write it as `fact: [[NOTE]] KEY`")
    return parts[1].strip().rstrip("\\"), parts[2] or "", text(parts[3].rstrip(":： "))


def nothing(argument: str) -> None:
    if argument:
        raise ValueError("write it on its own, with no colon")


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
