"""`import FILE`: tells what kind of file it is, and reads it into entries."""

import csv
import io
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from assistant_test.authoring.drafting.history import chosen_from
from assistant_test.authoring.drafting.real_use import RealRequests
from assistant_test.authoring.drafts import Drafts
from assistant_test.authoring.importing import entry_lists, promptfoo
from assistant_test.authoring.importing.entries import Entry, drafts_of, has_message
from assistant_test.authoring.importing.fields import key_of, listed
from assistant_test.cases import cells, columns
from assistant_test.catalog import frontmatter
from assistant_test.catalog.claude_config import table_in
from assistant_test.disk import files
from assistant_test.errors import AssistantTestError
from assistant_test.transcripts.records import records_in
from assistant_test.workspace.workspace import Workspace

MAX_BYTES = 64 * files.MB
MAX_CASES = 5_000
_LINES, _YAML, _TABLES = (".jsonl", ".ndjson"), (".yaml", ".yml"), (".csv", ".tsv")
_Loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_MOST_VALUES, _DEEPEST = 300_000, 100
_PLUGIN_EVAL = ("prompt.md", "case.yaml")
_BODY_IS = {"regex": "pattern", "llm": "criteria"}
_TYPED = re.compile(r"((?:not-)?[a-z][a-z-]+)(?:\([\d.]+\))?:\s*(.*)|((?:not-)?is-\w+)", re.DOTALL)
_ROWS_ABOVE = 10
_SHORT_NAMES = {"grade": "llm-rubric", "fn": "javascript"}
_SHAPES = (
    "a trigger set, an evals.json or another list in JSON, JSON lines or YAML, each entry with "
    "a `prompt`, `query` or the like; promptfoo's YAML; a folder of `claude plugin eval`; CSV with "
    "an `Input` or `Prompt` column; and a Claude Code transcript (.jsonl)"
)


def read_cases(path: Path, skill: str | None, workspace: Workspace) -> Drafts:
    path, assistant = path.expanduser().absolute(), workspace.assistant
    if path.suffix.lower() in _LINES and _is_transcript(path):
        real = RealRequests(assistant, MAX_CASES, only=path)
        return chosen_from(real, workspace, skill, MAX_CASES)
    entries, about = _entries(path, follows_links=True)
    if not any(has_message(each.fields) for each in entries):
        raise AssistantTestError(f"{path} has no shape that is known. These are read: {_SHAPES}.")
    if len(entries) > MAX_CASES:
        raise AssistantTestError(f"{path} is over the limit of {MAX_CASES:,} cases. Split it.")
    owner = (each.name for each in assistant.catalog if each.owns(path.as_posix()))
    found = drafts_of(entries, skill or about or next(owner, None), assistant.catalog)
    if not found.cases:
        raise AssistantTestError(f"{path} gave no case. {found.dropped[0]}")
    return found


def _is_transcript(path: Path) -> bool:
    """An empty file counts as one: Claude Code makes it before it has anything to write."""
    return (path.is_file() and path.stat().st_size == 0) or any(
        record and record.get("type") in ("user", "assistant") and table_in(record, "message")
        for _, record in records_in(path)
    )


def _entries(path: Path, *, follows_links: bool) -> tuple[list[Entry], str | None]:
    """With the skill that the file says it is about."""
    suffix = path.suffix.lower()
    if path.is_dir() or path.name in _PLUGIN_EVAL:
        return list(_plugin_evals(path if path.is_dir() else path.parent)), None
    if suffix in (".xlsx", ".xls", ".ods", ".numbers"):
        raise AssistantTestError(f"{path} is a workbook. Save it as CSV UTF-8, and import that.")
    text = files.read_text(path, MAX_BYTES)
    if suffix in _TABLES:
        return _rows(text, path), None
    if suffix in _LINES:
        document = _json_lines(text, path)
    elif suffix in _YAML:
        document = _yaml(text, path)
    elif suffix == ".json" or text.lstrip().startswith(("[", "{")):
        document = files.read_json(path, MAX_BYTES)
    else:
        return [], None
    if promptfoo.is_config(document):
        read = (lambda linked: _entries(linked, follows_links=False)[0]) if follows_links else None
        return list(promptfoo.entries_in(document, path, read)), None
    # skill-creator's paths start at the skill, one folder above its evals.
    folders = [path.parent, *([path.parent.parent] if path.parent.name == files.EVALS else [])]
    return entry_lists.entries_in(document, folders)


def _json_lines(text: str, path: Path) -> list[Any]:
    """Less comments."""
    found = []
    for number, line in enumerate(map(str.strip, text.split("\n")), start=1):
        try:
            if line and not line.startswith(("//", "#")):
                found.append(json.loads(line))
        except (ValueError, RecursionError):
            raise AssistantTestError(
                f"{path}:{number}: this line is not valid JSON. Fix or remove it."
            ) from None
    return found


def _yaml(text: str, path: Path) -> Any:
    """Every value stays text, so that `no` and 0123 are what was written."""
    try:
        depth = 0
        for count, event in enumerate(yaml.parse(text, _Loader)):  # far quicker than building it
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if count > _MOST_VALUES or depth > _DEEPEST:
                limit = f"{_MOST_VALUES:,} values or {_DEEPEST} levels"
                raise AssistantTestError(f"{path} is over the limit of {limit}. Split it.")
        return yaml.load(text, _Loader)
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        fault = getattr(error, "problem", None) or "it cannot be read"
        where = f"{path}:{mark.line + 1}" if mark else path
        raise AssistantTestError(f"{where}: not valid YAML: {fault}.") from None


def _plugin_evals(folder: Path) -> Iterator[Entry]:
    """The folders of `claude plugin eval`: a prompt.md with graders/*.md, or a case.yaml."""
    marks = (folder / name for name in files.walk(folder, [folder / "results"]))
    for case in sorted({mark.parent for mark in marks if mark.name in _PLUGIN_EVAL}):
        fields: dict[str, Any] = {}
        if (path := case / "case.yaml").is_file():
            document = _yaml(files.read_text(path, files.MB), path)
            for name, value in document.items() if isinstance(document, dict) else ():
                is_group = name in ("execution", "context") and isinstance(value, dict)
                fields |= value if is_group else {name: value}
        if (path := case / "prompt.md").is_file():
            prompt = frontmatter.split(files.read_text(path, files.MB))
            fields |= prompt.fields | {"prompt": prompt.body.strip()}
        graders = (
            Path(each) for each in files.entries(case / "graders") if each.name.endswith(".md")
        )
        fields["graders"] = [*listed(fields.get("graders")), *map(_grader, graders)]
        fields.pop("plugins", None)
        yield Entry(f"The case {case.resolve().name}", fields, [case])


def _grader(path: Path) -> dict[str, Any] | str:
    grader = frontmatter.split(files.read_text(path, files.MB))
    key, body = _BODY_IS.get(grader.text("type")), grader.body.strip()
    if grader.head.strip() and not grader.fields:
        return {"type": f"unreadable, in {path.name}"}
    return {key: body} | grader.fields if key and body else grader.fields or body


def _rows(text: str, path: Path) -> list[Entry]:
    """Of a table, as a spreadsheet saves it: with commas, semicolons or tabs."""
    text, titled = re.sub(r'\A"?sep=.*', "", text), []  # Excel's hint
    for delimiter in ",;\t":
        table = enumerate(csv.reader(io.StringIO(text), delimiter=delimiter), start=1)
        try:
            rows = [(number, row) for number, row in table if any(map(str.strip, row))]
        except csv.Error as error:
            raise AssistantTestError(f"{path} cannot be read as CSV: {error}.") from None
        for at, (_, row) in enumerate(rows[:_ROWS_ABOVE]):  # a sheet may have a title or notes
            if has_message(dict.fromkeys(row)):
                titled.append((row, rows[at + 1 :]))
    titles, rows = max(titled, key=lambda each: sum(map(bool, each[0])), default=([], []))
    return [_row(f"Row {number}", titles, row, path) for number, row in rows]


def _row(where: str, titles: list[str], row: list[str], path: Path) -> Entry:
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
