"""Our edits of settings.md, however the owner has spelled it. Every other byte stays."""

import json
import re
from pathlib import Path

import yaml

from assistant_test.disk import files
from assistant_test.errors import AssistantTestError
from assistant_test.settings.loader import FILE_NAME, MAX_BYTES, Properties
from assistant_test.settings.schema import Settings


def set_key(path: Path, key: str, value: str | list[str]) -> None:
    """Replace a one-line property, or put it first in the note."""
    text = files.read_text(path, MAX_BYTES, exact=True)
    is_plain = isinstance(value, str) and re.fullmatch(r"[\w-]+", value)
    line = f"{key}: {value if is_plain else json.dumps(value, ensure_ascii=False)}"
    if pair := Properties(text).nodes.get((key,)):
        at = pair[0].start_mark.index
        stop = at + len(re.split(r"\s+#|\r|\n", text[at:])[0])  # a comment stays
        _save(path, text, text[:at] + line + text[stop:])
    else:
        _save(path, text, _with_property(text, line, is_first=True))


def add_standing_rules(path: Path, rules: list[str]) -> None:
    """The result is read back before it is saved."""
    text = files.read_text(path, MAX_BYTES, exact=True)
    spliced = _with_rules(text, rules)
    try:
        is_right = sorted(_rules_in(spliced)) == sorted([*_rules_in(text), *rules])
    except (AssistantTestError, ValueError):
        is_right = False
    if not is_right:
        raise AssistantTestError(
            f"{FILE_NAME}: no rule can be added to `always` as it is written. Make it a list, with "
            "one rule on each line after a dash."
        )
    _save(path, text, spliced)


def _save(path: Path, text: str, spliced: str) -> None:
    if not files.write_atomically(path, spliced, private=False, unless_changed_from=text):
        raise AssistantTestError(f"{FILE_NAME} was edited just now. Run this command again.")


def _with_property(text: str, lines: str, *, is_first: bool) -> str:
    end = "\r\n" if "\r\n" in text else "\n"
    if span := Properties(text).span:
        at = span[0] if is_first else span[1]
        return f"{text[:at]}{lines}{end}{text[at:]}"
    at = int(text.startswith("\ufeff"))
    return f"{text[:at]}---{end}{lines}{end}---{end}{text[at:]}"


def _rules_in(text: str) -> list[str]:
    return Settings.model_validate({"always": Properties(text).values.get("always", [])}).always


def _with_rules(text: str, rules: list[str]) -> str:
    end = "\r\n" if "\r\n" in text else "\n"
    quoted = [json.dumps(rule, ensure_ascii=False) for rule in rules]
    items = "".join(f"{end}  - {each}" for each in quoted)
    _, node = Properties(text).nodes.get(("always",), (None, None))
    if node is None:
        return _with_property(text, f"always:{items}", is_first=False)
    at, indent = node.start_mark.index, " " * node.start_mark.column
    if isinstance(node, yaml.ScalarNode) and node.value:
        added = f"{items}{end}  - "
    elif isinstance(node, yaml.ScalarNode):
        added = items
    elif isinstance(node, yaml.MappingNode):
        pairs = (each.replace(": ", '": "', 1) for each in quoted)
        added = "".join(f"{pair}{end}{indent}" for pair in pairs)
    elif isinstance(node, yaml.SequenceNode) and node.flow_style:
        at, added = at + 1, ", ".join(quoted) + (", " if node.value else "")
    else:
        at = text.index("-", at)
        indent = text[text.rindex("\n", 0, at) + 1 : at]
        added = "".join(f"- {each}{end}{indent}" for each in quoted)
    return text[:at] + added + text[at:]
