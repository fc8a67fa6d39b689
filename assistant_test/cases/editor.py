"""Edits to cases.md. Each splices lines and leaves every other byte alone."""

import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock

from assistant_test.cases import cells, columns, parser
from assistant_test.cases.lines import Line
from assistant_test.cases.parser import FILE_NAME, CaseFile, Table
from assistant_test.cases.sameness import is_edited
from assistant_test.data.case import Case
from assistant_test.disk import files
from assistant_test.errors import AssistantTestError
from assistant_test.text.strings import excerpt, fold

T = TypeVar("T")
_TRIES = 10


def edit(path: Path, change: Callable[[CaseFile], tuple[str, T]]) -> T:
    """Apply a change. The lock keeps out our own processes; Obsidian's saves make us start over."""
    with FileLock(files.lock_file(path)):
        for _ in range(_TRIES):
            before = files.read_text(path, parser.MAX_BYTES, exact=True)
            after, outcome = change(parser.parse(before))
            if after == before:
                return outcome
            if files.write_atomically(path, after, private=False, unless_changed_from=before):
                return outcome
    raise AssistantTestError(f"{path} keeps changing, so it was left alone. Try again shortly.")


def append(file: CaseFile, drafts: list[Case]) -> tuple[str, list[Case]]:
    """Add cases under their sections, with the next free IDs."""
    numbered = [
        draft.model_copy(update={"id": file.highest_id + offset, "line": None})
        for offset, draft in enumerate(drafts, start=1)
    ]
    text = _join(file, {})
    for section in dict.fromkeys(fold(case.section) for case in numbered):
        text = _insert(file, [case for case in numbered if fold(case.section) == section])
        file = parser.parse(text)
    if misread := _first_misread(file, numbered):
        raise AssistantTestError(
            f"'{excerpt(misread.input)}' would not read back from {FILE_NAME} as given, so "
            "nothing was added. Run `assistant-test lint` and fix what it reports."
        )
    written = {case.id: case for case in file.cases}
    return text, [written[case.id] for case in numbered]


def _first_misread(file: CaseFile, meant: Iterable[Case]) -> Case | None:
    rows = {case.id: case for case in file.cases}
    for case in meant:
        if case.id not in rows or columns.row_of(rows[case.id]) != columns.row_of(case):
            return case
    return None


def delete(file: CaseFile, ids: Collection[int]) -> tuple[str, list[Case]]:
    cases = find(file, ids)
    return _join(file, {_locate(file, case)[1].number: "" for case in cases}), cases


def set_tag(file: CaseFile, ids: Collection[int], tag: str, on: bool) -> tuple[str, list[Case]]:
    """Add or remove a tag. Returns the cases that changed."""
    cases = [case for case in find(file, ids) if (tag in case.tags) != on]
    changes: dict[int, str] = {}
    for case in cases:
        table, line = _locate(file, case)
        if columns.TAGS not in table.columns:
            changes |= _widen(table, [columns.TAGS])
        index = [*table.columns, columns.TAGS].index(columns.TAGS)
        changes[line.number] = _edit_cell(line, index, lambda cell: _retag(cell, tag, on)).raw
    return _join(file, changes), cases


def rewrite(file: CaseFile, versions: Iterable[tuple[Case, Case]]) -> str:
    """Give rows other expectations. Each pair is a row as it is, and as it should be."""
    changes, wanted = {}, {case.id: case for case in file.cases}
    for old, new in versions:
        [case] = find(file, [old.id])
        if is_edited(case, old):
            raise AssistantTestError(f"Case {old.id} has just been edited, so nothing was written.")
        table, line = _locate(file, case)
        for column, (field, _, _) in columns.FIELDS.items():
            before, after = getattr(old, field), getattr(new, field)
            if before != after:
                respell = partial(_respelt, column, before, after)
                line = _edit_cell(line, table.columns.index(column), respell)
        changes[line.number], wanted[new.id] = line.raw, new
    text = _join(file, changes)
    if misread := _first_misread(parser.parse(text), wanted.values()):
        raise AssistantTestError(
            f"Case {misread.id} would not read back from {FILE_NAME} as meant, so nothing was "
            "written. Edit its row by hand."
        )
    return text


def _respelt(column: str, before: Any, after: Any, cell: str) -> str:
    """Keeps the owner's spacing, quotes and links wherever the cell then reads back rightly."""
    _, read, write = columns.FIELDS[column]
    if column == columns.SKILL:
        names = (each.removeprefix("not ").split(", ") for each in (before, after))
        for old, new in zip(*names, strict=False):
            if old != new:
                pattern = rf"(?<![\w-]){re.escape(old)}(?![\w-])"
                cell = re.sub(pattern, new.replace("\\", r"\\"), cell, flags=re.IGNORECASE)
    else:
        for at, (old, new) in enumerate(zip(before, after, strict=True)):
            goal = [*after[: at + 1], *before[at + 1 :]]
            tries = (
                cell[: place.start()] + spelt + cell[place.end() :]
                for place in re.finditer(re.escape(cells.write_text(old)), cell)
                for spelt in (cells.write_text(new), cells.write_list([new]))
            )
            cell = next((each for each in tries if read(each.replace(r"\|", "|")) == goal), cell)
    return cell if read(cell.replace(r"\|", "|")) == after else write(after)


def find(file: CaseFile, ids: Collection[int]) -> list[Case]:
    if missing := sorted(set(ids) - {case.id for case in file.cases}):
        raise AssistantTestError(
            f"{FILE_NAME} has no readable case {missing[0]}. `assistant-test list` shows the IDs."
        )
    return [case for case in file.cases if case.id in ids]


def _locate(file: CaseFile, case: Case) -> tuple[Table, Line]:
    return next(
        (table, line) for table in file.tables for line in table.rows if line.number == case.line
    )


def _join(file: CaseFile, changes: dict[int, str]) -> str:
    return "".join(changes.get(line.number, line.raw) for line in file.lines)


def _insert(file: CaseFile, cases: list[Case]) -> str:
    rows = list(map(columns.row_of, cases))
    needed = [name for name in rows[0] if any(row[name] for row in rows)]
    section = fold(cases[0].section)
    tables = [table for table in file.tables if fold(table.section) == section and table.readable]
    if not tables:
        return _insert_table(file, cases[0].section, rows, needed)
    table = tables[-1]
    missing = [name for name in needed if name not in table.columns]
    changes = _widen(table, missing) if missing else {}
    prefix = re.sub(r"[-*+]", " ", table.last.prefix).lstrip("\ufeff")
    new = [prefix + _format(row.get(name, "") for name in table.columns + missing) for row in rows]
    anchor = changes.get(table.last.number, table.last.raw)
    return _join(file, changes | {table.last.number: _followed_by(anchor, new, file)})


def _insert_table(
    file: CaseFile, section: str, rows: list[dict[str, str]], needed: list[str]
) -> str:
    names = list(dict.fromkeys([*columns.STANDARD, *needed]))
    table = [
        _format(names),
        "|" + "|".join("-" * (len(name) + 2) for name in names) + "|",
        *(_format([row[name] for name in names]) for row in rows),
    ]
    section = cells.write_marks(section)
    headings = [line for line in file.lines if line.kind == "heading" and line.level <= 2]
    own = next((h for h in headings if h.level == 2 and fold(h.text) == fold(section)), None)
    following = next((h for h in headings if own and h.number > own.number), None)
    above = file.lines[: following.number - 1] if following else file.lines
    new = table if own else [f"## {section}", "", *table]
    if not above:
        return "\n".join([*new, ""])
    anchor = above[-1]
    new = [*([""] if anchor.raw.strip() else []), *new, *([""] if following else [])]
    return _join(file, {anchor.number: _followed_by(anchor.raw, new, file)})


def _format(row: Iterable[str]) -> str:
    return "| " + " | ".join(row) + " |"


def _followed_by(raw: str, new: list[str], file: CaseFile) -> str:
    found = re.search(r"\r\n|\r|\n", raw + file.lines[0].raw)
    end = found[0] if found else "\n"
    return (raw if raw.endswith(end) else raw + end) + "".join(line + end for line in new)


def _widen(table: Table, names: list[str]) -> dict[int, str]:
    """Add columns to a header. Its rows can stay: missing trailing cells are empty."""
    changes = {}
    for line, added in ((table.header, names), (table.divider, ["---"] * len(names))):
        if line:
            closed = line.text if line.text.endswith("|") else line.text + " |"
            wider = closed + "".join(f" {cell} |" for cell in added)
            changes[line.number] = line.raw.replace(line.text, wider, 1)
    return changes


def _edit_cell(line: Line, index: int, change: Callable[[str], str]) -> Line:
    pieces = cells.PIPE.split(line.text)
    index += line.text.startswith("|")
    if index >= len(pieces) - (pieces[-1] == ""):
        kept = pieces[:-1] if pieces[-1] == "" else pieces
        pieces = [*kept, *[" "] * (index + 1 - len(kept)), ""]
    cell = pieces[index]
    content = change(cell.strip())
    pieces[index] = cell.replace(cell.strip(), content, 1) if cell.strip() else f" {content}{cell}"
    if cell.strip() and not content:
        pieces[index] = pieces[index].removeprefix(" ") or " "
    text = "|".join(pieces)
    return replace(line, raw=line.raw.replace(line.text, text, 1), text=text)


def _retag(cell: str, tag: str, on: bool) -> str:
    if on:
        if cell.startswith("#"):
            return f"{cell} #{tag}"
        return f"{cell}, {tag}" if cell else tag
    separator = rf"(?:\s*(?:[,，]|{cells.BREAK})\s*|\s+(?=#))"
    item = rf"[\"`]?#?{re.escape(tag)}[\"`]?"
    pattern = rf"^{item}(?:{separator}|$)|{separator}{item}(?={separator}|$)"
    while (shorter := re.sub(pattern, "", cell, flags=re.IGNORECASE)) != cell:
        cell = shorter
    return cell
