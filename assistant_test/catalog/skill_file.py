"""Reads one SKILL.md or command file, as leniently as Claude Code does."""

import re
from pathlib import Path
from typing import Any, Literal

import yaml
from frontmatter.default_handlers import YAMLHandler

from assistant_test import files
from assistant_test.model.catalog import Route
from assistant_test.model.problem import Problem

MAX_BYTES = files.MB
MAX_DESCRIPTION = 1_536
"""Claude Code cuts a skill's entry in its listing here."""

_ENTRY = re.compile(r"^([\w-]+):[ \t]*(.*(?:\n(?:[ \t]+|- ).*|\n(?=\s*\n[ \t]))*)", re.MULTILINE)
_CUT_AT_HASH = re.compile(r"^description:[ \t]*[^\s\"'|>].*?[ \t](#.*)", re.MULTILINE)


def read_skill(
    path: Path, name: str, kind: Literal["skill", "command"], source: str
) -> tuple[Route, list[Problem]]:
    text = files.read_text(path, MAX_BYTES)
    head, body = _split(text)
    fields = _fields(head)
    stated = _text(fields.get("description"))
    description = " - ".join(
        filter(None, [stated or _first_line(body), _text(fields.get("when_to_use"))])
    )
    alias = _text(fields.get("name"))
    manual = _text(fields.get("disable-model-invocation")).lower() == "true"
    route = Route(
        name=name,
        description=description[:MAX_DESCRIPTION],
        kind=kind,
        source=source,
        path=path,
        body=body,
        alias=alias if kind == "skill" and alias not in ("", name) else None,
        offered=not manual and not fields.get("paths"),
    )
    warnings = []
    if (cut := _CUT_AT_HASH.search(head)) and cut[1].strip() not in stated:
        warnings.append(f"YAML drops '{cut[1]}' from the description as a comment. Quote it all.")
    if len(description) > MAX_DESCRIPTION:
        warnings.append(
            f"the description has {len(description):,} characters, and Claude Code cuts it at "
            f"{MAX_DESCRIPTION:,}. Shorten it."
        )
    if not stated and kind == "skill" and route.offered:
        warnings.append("this skill has no description, so its first line stands in. Write one.")
    found = re.search(r"^description:", text, re.MULTILINE)
    line = text.count("\n", 0, found.start()) + 1 if found else 1
    return route, [Problem.warning(source, line, warning) for warning in warnings]


def _split(text: str) -> tuple[str, str]:
    handler = YAMLHandler()
    if handler.detect(text) and len(handler.FM_BOUNDARY.findall(text)) > 1:
        head, body = handler.split(text)
        return head, body.strip()
    return "", text.strip()


def _fields(head: str) -> dict[str, Any]:
    """The frontmatter. If it is not YAML as a whole, each entry is read on its own."""
    if isinstance(whole := _load(head), dict):
        return whole
    fields = {}
    for entry in _ENTRY.finditer(head):
        parsed = _load(entry[0])
        fields[entry[1]] = parsed.get(entry[1]) if isinstance(parsed, dict) else entry[2]
    return fields


def _load(source: str) -> Any:
    try:
        # BaseLoader keeps scalars as text: `name: no` is not False, and a date is not a date.
        return YAMLHandler().load(source, Loader=yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError):
        return None


def _text(value: Any) -> str:
    if isinstance(value, list):
        value = ", ".join(item for item in value if isinstance(item, str))
    return " ".join(value.split()) if isinstance(value, str) else ""


def _first_line(body: str) -> str:
    return body.partition("\n")[0].lstrip("# ").strip()[:100]
