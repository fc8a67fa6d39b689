"""Reads cases.md. A line that looks like a case is read rightly or reported, never dropped.

markdown-it finds the headings and code and splits the cells, but rows are gathered here: its
table rule drops surplus cells, rows after a blank line and tables with a short divider in silence.
"""

import re
import unicodedata
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

from assistant_test.cases import cells, columns
from assistant_test.cases.lines import Line, read_lines
from assistant_test.data.case import Case
from assistant_test.data.problem import Problem
from assistant_test.disk import files
from assistant_test.errors import AssistantTestError

FILE_NAME = "cases.md"
MAX_BYTES = 16 * files.MB
MAX_CASES = 20_000
_MAX_LINES = 10 * MAX_CASES
_TOO_MANY = (
    f"{FILE_NAME} is over the limit of {MAX_CASES:,} cases or {_MAX_LINES:,} lines. "
    "Move some to another note."
)
_NUMBERED_ROW = re.compile(r"^[ \t>]*\|?[ \t]*\d+[ \t]*\|", re.MULTILINE)
_DIVIDER = re.compile(r"(?=.*[-–—])(?=.*\|)[\s|:\-–—]+")
_CONFLICT = re.compile(r"(<{7}|\|{7}|>{7})(\s[^|]*)?")
_NUMBER = re.compile(r"[0-9]{1,15}")
_HEADER = f"| {' | '.join(columns.STANDARD)} |"


@dataclass
class Table:
    """One table of cases, and where its lines are in the file."""

    section: str
    columns: list[str]
    header: Line
    last: Line
    """Its last row, after which a new one goes."""
    divider: Line | None = None
    rows: list[Line] = field(default_factory=list)
    readable: bool = True


@dataclass
class CaseFile:
    """All that was read from cases.md."""

    lines: list[Line]
    cases: list[Case] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    highest_id: int = 0
    """Damaged and commented-out rows included, so that their IDs are not given out again."""


def load(path: Path) -> CaseFile:
    return parse(files.read_text(path, MAX_BYTES))


def parse(text: str) -> CaseFile:
    # Counted before parsing, so that an oversized file is refused at once.
    if len(_NUMBERED_ROW.findall(text)) > MAX_CASES or text.count("\n") > _MAX_LINES:
        raise AssistantTestError(_TOO_MANY)
    reader = _Reader(CaseFile(read_lines(text)))
    for line in reader.file.lines:
        reader.read(line)
    if len(reader.file.cases) > MAX_CASES:
        raise AssistantTestError(_TOO_MANY)
    return reader.file


def _number(cell: str) -> int | None:
    digits = unicodedata.normalize("NFKC", cell)
    return int(digits) if _NUMBER.fullmatch(digits) else None


class _Reader:
    def __init__(self, file: CaseFile) -> None:
        self.file = file
        self.section = ""
        self.in_section = False
        self.table: Table | None = None
        self.in_other_table = False
        self.first_seen: dict[int, int] = {}

    def read(self, line: Line) -> None:
        if line.unclosed and any(each.starts_like_row for each in self.file.lines[line.number :]):
            self._error(line, f"this {line.unclosed} is never closed and hides the rows below it.")
        if _CONFLICT.fullmatch(line.raw.strip()):
            self._error(line, "a sync conflict starts or ends here. Keep one side of it.")
        elif line.kind == "comment":
            self._reserve(cells.split_row(re.sub(r"^(%%|<!--)\s*", "", line.text) or "|"))
        elif line.kind == "heading":
            self._heading(line)
        elif line.kind == "text" and "|" in line.text:
            self._table_line(line, cells.split_row(line.text))
        elif line.kind == "text":
            self._prose(line)

    def _heading(self, line: Line) -> None:
        if line.level <= 2 or not self.in_section:
            self.section, self.in_section = cells.read_marks(line.text), line.level == 2
        self.table, self.in_other_table = None, False

    def _prose(self, line: Line) -> None:
        self.in_other_table = False
        if line.text.count("｜") >= 2:
            self._error(line, "this row is divided by full-width ｜. Type | between cells.")
        elif re.match(r"\d+\t.*\t", line.text):
            self._error(line, "this row is divided by tabs. Type | between cells.")

    def _table_line(self, line: Line, row: list[str]) -> None:
        if _DIVIDER.fullmatch(line.text):
            if self.table and not self.table.rows and not self.in_other_table:
                self.table.divider = self.table.last = line
            return
        names = columns.name_columns(row)
        numbered = any(_number(cell) is not None for cell in row)
        if columns.is_header(names) and not numbered:
            self._header(line, row, names)
        elif _DIVIDER.fullmatch(self._next(line).text) and not numbered and not self._touches(line):
            self.table, self.in_other_table = None, True
            if columns.is_foreign_header(row):
                self._warn(line, f"this table is not run. If it holds cases, head it {_HEADER}")
        elif self.in_other_table:
            if len(row) >= len(columns.STANDARD) - 1 and _number(row[0]) is not None:
                self._warn(line, "skipped: to be a case, its table needs ID and Input columns.")
        elif self.table and self._belongs(line, row, self.table):
            self._row(line, row, self.table)
        elif line.starts_like_row and len(row) > 1 and numbered:
            self._reserve(row)
            self._error(line, f"this row has no header above it. Add: {_HEADER}")
        elif len(row) > 3 and any(_number(cell) is not None for cell in row[:2]):
            self._reserve(row[1:])
            self._error(line, "this looks like a case, but text comes before its first |.")

    def _next(self, line: Line) -> Line:
        return self.file.lines[min(line.number, len(self.file.lines) - 1)]

    def _touches(self, line: Line) -> bool:
        return self.table is not None and self.table.last.number == line.number - 1

    def _belongs(self, line: Line, row: list[str], table: Table) -> bool:
        if line.starts_like_row:
            return True
        if table.columns[0] != columns.ID:
            return self._touches(line) or len(row) == len(table.columns)
        return self._touches(line) and (len(row) < 2 or _number(row[1]) is None)

    def _header(self, line: Line, titles: list[str], names: list[str]) -> None:
        fault = columns.header_fault(names)
        self.table = Table(self.section, names, line, line, readable=fault is None)
        self.in_other_table = False
        self.file.tables.append(self.table)
        if fault:
            self._error(line, fault)
        for title, meant in columns.misspelt(titles, names):
            report = self._warn if meant == columns.TAGS else self._error
            report(line, f"the column '{title}' would be ignored. Did you mean '{meant}'?")

    def _row(self, line: Line, row: list[str], table: Table) -> None:
        table.rows.append(line)
        table.last = line
        self._reserve(row)
        if not table.readable or not any(row):
            return
        if fault := self._row_fault(line, row, table):
            self._error(line, fault)
            return
        cell = dict(zip(table.columns, row, strict=False))
        case_id = _number(cell.get(columns.ID, ""))
        if case_id is None:
            if cell.get(columns.INPUT) or cell.get(columns.ID):
                self._warn(line, "this row is skipped: its ID is not a whole number. Give it one.")
        elif case_id in self.first_seen:
            first = self.first_seen[case_id]
            self._error(line, f"ID {case_id} is already used on line {first}. Give it another.")
        elif not cells.read_text(cell.get(columns.INPUT, "")).strip():
            self._error(line, f"case {case_id} has no Input. Type the message to send.")
        else:
            self.first_seen[case_id] = line.number
            own = {key: read(cell.get(name, "")) for name, (key, read, _) in columns.FIELDS.items()}
            self.file.cases.append(Case(id=case_id, section=table.section, line=line.number, **own))

    def _row_fault(self, line: Line, row: list[str], table: Table) -> str | None:
        escape = r"Write a | inside a cell as \|."
        width = len(table.columns)
        if len(row) > width:
            return f"this row has {len(row)} cells but the table has {width}. {escape}"
        for cell, following in pairwise(row):
            if cell.rfind("[[") > cell.rfind("]]") and "]]" in following.partition("[[")[0]:
                return f"a | splits a wikilink in this row. {escape}"
        if len(row) < width and "｜" in line.text:
            return "this row is short of cells and holds a full-width ｜. Type | between cells."
        below = self._next(line)
        broken_off = len(row) < width and line.text[0] == "|" and line.text[-1] != "|"
        if broken_off and below.kind == "text" and "|" in below.text and not below.starts_like_row:
            return "this row goes on in the next line. Write a line break in a cell as <br>."
        return None

    def _reserve(self, row: list[str]) -> None:
        names = self.table.columns if self.table else []
        index = names.index(columns.ID) if columns.ID in names else 0
        digits = re.sub(r"%%|<!--|[~*#.\s]", "", row[index]) if index < len(row) else ""
        self.file.highest_id = max(self.file.highest_id, (len(row) > 1 and _number(digits)) or 0)

    def _error(self, line: Line, message: str) -> None:
        self.file.problems.append(Problem.error(FILE_NAME, line.number, message))

    def _warn(self, line: Line, message: str) -> None:
        self.file.problems.append(Problem.warning(FILE_NAME, line.number, message))
