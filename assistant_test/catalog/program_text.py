"""The strings in a program's source, where a bot may keep its prompt. Any language will do."""

import json
import re
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import PurePath

from assistant_test.text.strings import digest

_PROGRAMS = (".py", ".ts", ".tsx", ".js", ".mjs", ".cjs", ".sh", ".bash", ".go", ".rs", ".rb", "")
_CONFIGURATION = (".json", ".toml", ".yaml", ".yml")
_STRING_OR_COMMENT = re.compile(
    r"(?P<quote>\"\"\"|'''|`)(?P<long>(?:\\.|[^\\])*?)(?P=quote)"
    r"|(?P<mark>[\"'])(?P<short>(?:\\.|[^\\\n])*?)(?P=mark)"
    r"|(?<!\S)(?:#|//)[^\n]*",
    re.DOTALL,
)
_ESCAPE = re.compile(r"(?:\\u[0-9a-fA-F]{4})+|\\.", re.DOTALL)
_HOLE = re.compile(r"\{|\$[({A-Za-z_]|%[s(]|\\")
_NETWORK = re.compile(r"urllib|requests|httpx|fetch\(|curl |https?://|socket")


def may_go_online(source: str) -> bool:
    return bool(_NETWORK.search(source))


def is_program(path: PurePath) -> bool:
    return path.suffix in _PROGRAMS


def has_strings(path: PurePath) -> bool:
    return is_program(path) or path.suffix in _CONFIGURATION


def strings_of(source: str) -> dict[str, str]:
    """Each string by what stands before it on its line, if no other string has the same."""
    found = [(start, _unescaped(body)) for start, _, body in _strings(source) if body is not None]
    times = Counter(start for start, _ in found)
    return {start: text.strip() for start, text in found if times[start] == 1}


def gained_a_hole(old: str, new: str) -> bool:
    """Whether the program may now fill something in, as into `{name}`."""
    return bool(Counter(_HOLE.findall(new)) - Counter(_HOLE.findall(old)))


def hash_without(source: str, followed: Collection[str]) -> str:
    """Of all but comments, spacing, and the strings that begin as `followed`."""
    kept, done = [], 0
    for start, match, body in _strings(source):
        kept += source[done : match.start()].split()
        if body is not None and start not in followed:
            kept.append(match[0])
        done = match.end()
    return digest("".join([*kept, *source[done:].split()]))


def _strings(source: str) -> Iterator[tuple[str, re.Match[str], str | None]]:
    """A comment has no body."""
    for match in _STRING_OR_COMMENT.finditer(source):
        line = source[max(match.start() - 120, 0) : match.start()].rpartition("\n")[2]
        start = line.lstrip() + (match["quote"] or match["mark"] or "")
        yield start, match, match["long"] if match["quote"] else match["short"]


def _unescaped(body: str) -> str:
    def plain(escape: re.Match[str]) -> str:
        with suppress(ValueError):
            return str(json.loads(f'"{escape[0]}"'))
        return {"\n": "", "'": "'", "`": "`", "$": "$"}.get(escape[0][1], escape[0])

    return _ESCAPE.sub(plain, body)
