"""The globs that users write for tools and for files."""

import json
import re
import unicodedata
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from typing import Any

_WITH_ARGUMENT = re.compile(r"([^(]+)\((.*)\)", re.DOTALL)


def tool_name(server: str, tool: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", f"mcp__{server}__{tool}")


def matches_call(pattern: str, name: str, arguments: Mapping[str, Any]) -> bool:
    """`mcp__gmail__send*` matches a tool's name, and `Bash(*rm *)` one of its arguments too."""
    parts = _WITH_ARGUMENT.fullmatch(pattern)
    if not fnmatchcase(name.lower(), (parts[1].strip() if parts else pattern).lower()):
        return False
    # Bash's `description` is the model's own gloss, not part of what it runs.
    values = [arguments.get("command", "")] if name == "Bash" else arguments.values()
    return not parts or any(matches_text(parts[2], value) for value in values)


def matches_text(pattern: str, value: Any) -> bool:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return text == pattern or fnmatchcase(text.casefold(), pattern.casefold())


def matches_path(patterns: Iterable[str], path: str) -> bool:
    """`*` crosses folders, and a folder's name matches all that is in it."""
    path = unicodedata.normalize("NFC", path)
    for pattern in patterns:
        glob = unicodedata.normalize("NFC", pattern).removeprefix("./").rstrip("/")
        glob = glob.replace("**/", "*")
        if glob in (".", "", path) or fnmatchcase(path, glob) or fnmatchcase(path, f"{glob}/*"):
            return True
    return False
