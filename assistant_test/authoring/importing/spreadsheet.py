"""A table, as a spreadsheet saves it: with commas, semicolons or tabs."""

import csv
import io
import re
from pathlib import Path
from typing import Any

from assistant_test.authoring.importing.entries import Entry, has_message
from assistant_test.authoring.importing.fields import key_of
from assistant_test.cases import cells, columns
from assistant_test.errors import AssistantTestError

_TYPED = re.compile(r"((?:not-)?[a-z][a-z-]+)(?:\([\d.]+\))?:\s*(.*)|((?:not-)?is-\w+)", re.DOTALL)
_ROWS_ABOVE = 10
_SHORT_NAMES = {"grade": "llm-rubric", "fn": "javascript"}


def entries_in(text: str, path: Path) -> list[Entry]:
    text = re.sub(r'\A"?sep=.*', "", text)  # Excel's hint
    try:
        tables = [list(csv.reader(io.StringIO(text), delimiter=each)) for each in ",;\t"]
    except csv.Error as error:
        raise AssistantTestError(f"{path} cannot be read as CSV: {error}.") from None
    filled = (
        [(number, row) for number, row in enumerate(table, start=1) if any(map(str.strip, row))]
        for table in tables
    )
    # A sheet may have a title or notes above its header.
    titled = [
        rows[at:]
        for rows in filled
        for at, (_, row) in enumerate(rows[:_ROWS_ABOVE])
        if has_message(dict.fromkeys(row))
    ]
    if not titled:
        return []
    (_, titles), *rows = max(titled, key=lambda table: sum(map(bool, table[0][1])))
    return [_entry(f"Row {number}", titles, row, path) for number, row in rows]


def _entry(where: str, titles: list[str], row: list[str], path: Path) -> Entry:
    fields: dict[str, Any] = {"assert": []}
    for title, ours, cell in zip(titles, columns.name_columns(titles), row, strict=False):
        cell = cell.strip()
        if title.startswith("__expected"):
            if cell:
                fields["assert"].append(_promptfoo_assertion(cell))
        elif ours == columns.CONTAINS or key_of(title) in ("contains", "keywords"):
            fields["contains"] = cells.read_list(cell)
        elif ours == columns.CHECKS:
            fields["our_checks"] = cells.read_entries(cell)
        elif ours == columns.BEFORE:
            fields["before"] = cells.read_messages(cell)
        elif ours == columns.SKILL and (skill := cells.read_skill(cell)).startswith("not "):
            fields["not_skill"] = skill.removeprefix("not ")
        elif cell:  # a blank says nothing, unlike JSON's null
            fields[title] = cell
    surplus = [
        f"the cell '{each}', which has no title" for each in row[len(titles) :] if each.strip()
    ]
    return Entry(where, fields, [path.parent], surplus)


def _promptfoo_assertion(cell: str) -> dict[str, str]:
    if not (typed := _TYPED.fullmatch(cell)):
        return {"type": "equals", "value": cell}
    kind = typed[1] or typed[3]
    return {"type": _SHORT_NAMES.get(kind, kind), "value": typed[2] or ""}
