"""Reads one skill, command or subagent, and says where Claude Code would surprise its author."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from assistant_test.catalog.frontmatter import Document, split
from assistant_test.data.catalog import Route
from assistant_test.data.problem import Problem
from assistant_test.disk import files

RouteKind = Literal["skill", "command", "subagent"]
MAX_BYTES = files.MB
MAX_DESCRIPTION = 1_536
"""Claude Code cuts a skill's entry in its listing here."""
_MAX_FIRST_LINE = 100
_STATED = re.compile(r"(?:^|(?<=\r))description:[ \t]*([^\r\n]*)", re.MULTILINE)
_CUT_AT_HASH = re.compile(r"[^\s\"'|>].*?[ \t](#.*)")


def read_skill(
    text: str, path: Path, name: str, kind: RouteKind, source: str, plugin: str = ""
) -> Iterator[Route | Problem]:
    """`plugin` is what comes before its names, as in `garden:`."""
    document = split(text)
    stated, named = document.text("description"), document.text("name")
    has_head = text.lstrip("\ufeff \r\n").startswith("---")
    found = _STATED.search(text) if has_head else None
    line = text.count("\n", 0, found.start()) + 1 if found else 1
    if kind == "subagent" and not (named and stated):
        if document.head:
            lack = "Claude Code finds no valid `name` and `description` here, and skips this file."
            yield Problem.warning(source, line, f"{lack} Give both, in double quotes.")
        return
    name = named if kind == "subagent" else name
    description = " - ".join(
        filter(None, [stated or _first_line(document.body), document.text("when_to_use")])
    )
    manual = document.flag("disable-model-invocation")
    route = Route(
        name=plugin + name,
        description=description[:MAX_DESCRIPTION],
        kind=kind,
        source=source,
        path=path,
        body=document.body.strip(),
        fields=document.fields,
        alias=plugin + named if kind == "skill" and named not in ("", name) else None,
        offered=not manual and not document.fields.get("paths"),
        barred="it has `disable-model-invocation`" if manual else None,
        can_be_typed=kind != "subagent" and document.flag("user-invocable", True),
    )
    yield route
    for warning in _surprises(document, route, found[1].strip() if found else None):
        yield Problem.warning(source, line, warning)
    if len(description) > MAX_DESCRIPTION and kind != "subagent":
        cut = f"has {len(description):,} characters, and Claude Code cuts it at {MAX_DESCRIPTION:,}"
        yield Problem.warning(source, line, f"the description {cut}. Shorten it.")


def _surprises(document: Document, route: Route, written: str | None) -> Iterator[str]:
    stated = document.text("description")
    instead = f"Claude Code discards this description, and lists '{route.description}' instead"
    if document.head.strip() and not document.fields:
        lost = instead if written is not None else "Claude Code discards all of this frontmatter"
        yield f"{lost}: it is not valid YAML. Put each value on one line, in double quotes."
    elif written and not document.head:
        yield f"{instead}. The first line has to be ---, and lines have to end in LF or CRLF."
    elif not stated and document.fields.get("description"):
        yield f"{instead}: YAML reads it as a list or a table. Put it in double quotes."
    elif document.head and not document.head.endswith("\n"):
        yield "Claude Code ends the frontmatter at the first ---, even inside a line. Use one dash."
    elif (cut := _CUT_AT_HASH.match(written or "")) and stated and cut[1].strip() not in stated:
        yield f"YAML drops '{cut[1]}' from the description as a comment. Quote it all."
    elif not stated and route.kind == "skill" and route.offered:
        yield "this skill has no description, so its first line stands in. Write one."


def _first_line(body: str) -> str:
    line = " ".join(re.sub(r"^#+\s+", "", body.strip().partition("\n")[0]).split())
    return line if len(line) <= _MAX_FIRST_LINE else f"{line[: _MAX_FIRST_LINE - 3]}..."
