"""`import FILE`: tells what kind of file it is, and hands it to the reader of that kind."""

from pathlib import Path

from assistant_test.authoring.drafting.history import chosen_from
from assistant_test.authoring.drafting.real_use import RealUse
from assistant_test.authoring.drafts import Drafts
from assistant_test.authoring.importing import entry_lists, plugin_eval, promptfoo, spreadsheet
from assistant_test.authoring.importing.entries import Entry, drafts_of, has_message
from assistant_test.authoring.importing.fields import read_yaml
from assistant_test.catalog.claude_config import table_in
from assistant_test.disk import files
from assistant_test.errors import AssistantTestError
from assistant_test.transcripts.records import records_in
from assistant_test.workspace.workspace import Workspace

MAX_BYTES = 64 * files.MB
MAX_CASES = 5_000
_LINES, _YAML, _TABLES = (".jsonl", ".ndjson"), (".yaml", ".yml"), (".csv", ".tsv")
_SHAPES = (
    "a trigger set, an evals.json or another list in JSON, JSON lines or YAML, each entry with "
    "a `prompt`, `query` or the like; promptfoo's YAML; a folder of `claude plugin eval`; CSV with "
    "an `Input` or `Prompt` column; and a Claude Code transcript (.jsonl)"
)


def read_cases(path: Path, skill: str | None, workspace: Workspace) -> Drafts:
    path, assistant = path.expanduser().absolute(), workspace.assistant
    if path.suffix.lower() in _LINES and _is_transcript(path):
        real = RealUse(assistant, MAX_CASES, only=path)
        return chosen_from(real, workspace, skill, MAX_CASES)
    entries, about = _entries(path, follows_links=True)
    if not any(has_message(each.fields) for each in entries):
        raise AssistantTestError(f"{path} has no shape that is known. These are read: {_SHAPES}.")
    _check_count(len(entries), path)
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
    if path.is_dir() or path.name in plugin_eval.FILES:
        return list(plugin_eval.entries_in(path if path.is_dir() else path.parent)), None
    if suffix in (".xlsx", ".xls", ".ods", ".numbers"):
        raise AssistantTestError(f"{path} is a workbook. Save it as CSV UTF-8, and import that.")
    text = files.read_text(path, MAX_BYTES)
    if suffix in _TABLES:
        return spreadsheet.entries_in(text, path), None
    if suffix in _LINES:
        document = entry_lists.json_lines(text, path)
    elif suffix in _YAML:
        document = read_yaml(text, path)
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


def _check_count(count: int, path: Path) -> None:
    if count > MAX_CASES:
        raise AssistantTestError(f"{path} is over the limit of {MAX_CASES:,} cases. Split it.")
