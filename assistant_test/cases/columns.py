"""The columns of a table of cases: what each holds, and recognising them in a header."""

import re
from collections.abc import Callable
from typing import Any

from assistant_test.cases import cells
from assistant_test.data.case import Case
from assistant_test.text.strings import fold, nearest

ID, INPUT, SKILL, CONTAINS, TAGS = STANDARD = ("ID", "Input", "Skill", "Expect Contains", "Tags")
BEFORE, CHECKS = "Before", "Checks"
FIELDS: dict[str, tuple[str, Callable[[str], Any], Callable[[Any], str]]] = {
    INPUT: ("input", cells.read_text, cells.write_text),
    SKILL: ("expect_skill", cells.read_skill, cells.write_text),
    CONTAINS: ("expect_contains", cells.read_list, cells.write_list),
    TAGS: ("tags", cells.read_tags, cells.write_list),
    BEFORE: ("before", cells.read_messages, lambda each: cells.write_text("\n".join(each))),
    CHECKS: ("checks_text", cells.read_entries, lambda each: cells.write_text("; ".join(each))),
}
"""For each column, its field of `Case`, and how its cell is read and written."""


def row_of(case: Case) -> dict[str, str]:
    written = {name: write(getattr(case, field)) for name, (field, _, write) in FIELDS.items()}
    return {ID: str(case.id)} | written


def _key(title: str) -> str:
    return re.sub(r"[\W_]+", "", fold(title))


_KNOWN = {_key(name): name for name in (ID, *FIELDS)} | {
    "expectskill": SKILL,
    "expectedskill": SKILL,
    "expectedcontains": CONTAINS,
}
_MESSAGE = re.compile("prompt|message|query|question|input|utterance|request|输入|消息|问题")
_EXPECTATION = re.compile("expect|skill|route|should|预期|期望|技能")
_LOOKALIKES = {"expect": CONTAINS, "expected": CONTAINS, "contains": CONTAINS, "route": SKILL}


def name_columns(titles: list[str]) -> list[str]:
    """Our name for each column; empty for one that is the user's own."""
    return [_KNOWN.get(_key(title), "") for title in titles]


def is_header(columns: list[str]) -> bool:
    known = set(columns) - {""}
    return len(known) >= 3 or (len(known) == 2 and bool(known & {ID, INPUT, CONTAINS}))


def is_foreign_header(titles: list[str]) -> bool:
    """Whether a table has messages and what is expected of them, under another tool's titles."""
    keys = list(map(_key, titles))
    return any(map(_MESSAGE.search, keys)) and any(map(_EXPECTATION.search, keys))


def header_fault(columns: list[str]) -> str | None:
    """Why no row under this header can be read."""
    for name in (ID, INPUT):
        if name not in columns:
            return f"this table has no {name} column, so its rows cannot run. Name one '{name}'."
    for name in filter(None, columns):
        if columns.count(name) > 1:
            return f"this table has two {name} columns, so its rows cannot run. Rename one."
    return None


def misspelt(titles: list[str], columns: list[str]) -> list[tuple[str, str]]:
    """Unknown titles that resemble a missing column: ignoring them would drop expectations."""
    found = []
    for title, column in zip(titles, columns, strict=True):
        meant = _KNOWN.get(nearest(_key(title), _KNOWN, 0.84) or "") or _LOOKALIKES.get(_key(title))
        if not column and meant and meant not in columns:
            found.append((title, meant))
    return found
