"""The globs that users write for tools and for files."""

import json
import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from fnmatch import fnmatchcase, translate
from functools import lru_cache
from typing import Any

_WITH_ARGUMENT = re.compile(r"([^(]+)\((.*)\)", re.DOTALL)


def tool_name(server: str, tool: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", f"mcp__{server}__{tool}")


def split_rule(rule: str) -> tuple[str, str | None]:
    """`Bash(git *)` as its tool and what stands in the brackets, if there are any."""
    parts = _WITH_ARGUMENT.fullmatch(rule.strip())
    return (parts[1].strip(), parts[2]) if parts else (rule.strip(), None)


def matches_command(glob: str, command: str) -> bool:
    """As in Claude Code's permissions: `git *` and `git:*` are `git` with any arguments or none."""
    stem = re.sub(r"[ :]\*$", "", glob)
    pattern = ".*".join(map(re.escape, stem.split("*"))) + ("" if stem == glob else r"(\s.*)?")
    return bool(re.fullmatch(pattern, command, re.DOTALL))


def program_of(glob: str) -> str | None:
    """The program that a glob for commands starts with, if it names one."""
    first = re.match(r"([\w./+-]+)(?:\s|:?\*|$)", glob)
    return first[1] if first else None


def matches_call(pattern: str, name: str, arguments: Mapping[str, Any]) -> bool:
    """`mcp__gmail__send*` matches a tool's name, and `Bash(*rm *)` one of its arguments too."""
    tool, glob = split_rule(pattern)
    if not fnmatchcase(name.lower(), tool.lower()):
        return False
    # Bash's `description` is the model's own gloss, not part of what it runs.
    values = [arguments.get("command", "")] if name == "Bash" else arguments.values()
    return glob is None or any(matches_text(glob, value) for value in values)


def matches_text(pattern: str, value: Any) -> bool:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    # A glob that was pasted from a web page may have no-break spaces.
    return text == pattern or fnmatchcase(
        *(each.casefold().replace("\N{NO-BREAK SPACE}", " ") for each in (text, pattern))
    )


def matches_path(patterns: Iterable[str], path: str) -> bool:
    """`*` crosses folders, and a folder's name matches all that is in it."""
    return path_matcher(patterns)(path)


def path_matcher(patterns: Iterable[str]) -> Callable[[str], bool]:
    """The same, for a great many paths."""
    match = _compiled(tuple(patterns)).match
    return lambda path: bool(match(path if path.isascii() else unicodedata.normalize("NFC", path)))


@lru_cache(maxsize=1_000)
def _compiled(patterns: tuple[str, ...]) -> re.Pattern[str]:
    forms = []
    for pattern in patterns:
        glob = unicodedata.normalize("NFC", pattern).removeprefix("./").rstrip("/")
        glob = "*" if glob in (".", "") else glob.replace("**/", "*")
        forms += [translate(f"{glob}/*"), translate(glob), re.escape(glob) + r"\Z"]
    return re.compile("|".join(forms) or "(?!)")
