"""Finds the entries in JSON, JSON lines and YAML, however they are wrapped."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from assistant_test.authoring.importing.entries import Entry, has_message
from assistant_test.authoring.importing.routing import SUBJECT
from assistant_test.authoring.importing.values import Fields, key_of, names, text_of
from assistant_test.errors import AssistantTestError

_SENSES = {
    **dict.fromkeys(names("should_trigger positive positives positive_examples triggers"), True),
    **dict.fromkeys(
        names(
            "should_not_trigger shouldnt_trigger negative negatives negative_examples no_trigger"
            " non_triggers anti_triggers near_misses negative_triggers should_not"
        ),
        False,
    ),
}
_PLAIN_LISTS = names("queries prompts messages utterances")
_DEEPEST = 3


def json_lines(text: str, path: Path) -> list[Any]:
    """Less comments, and a last line that is still being written."""
    lines, found = text.split("\n"), []
    for number, line in enumerate(map(str.strip, lines), start=1):
        try:
            if line and not line.startswith(("//", "#")):
                found.append(json.loads(line))
        except (ValueError, RecursionError):
            is_live = number == len(lines) and found and is_transcript(found)
            if not is_live:
                raise AssistantTestError(
                    f"{path}:{number}: this line is not valid JSON. Mend or remove it."
                ) from None
    return found


def is_transcript(lines: list[Any]) -> bool:
    return any(
        each.get("type") in ("user", "assistant") and isinstance(each.get("message"), dict)
        for each in lines
        if isinstance(each, dict)
    )


def subject_of(document: Any) -> str | None:
    return text_of(Fields(document).take(SUBJECT)) if isinstance(document, dict) else None


def entries_in(document: Any, folders: list[Path]) -> list[Entry]:
    return [Entry(where, fields, folders) for where, fields in _walk(document, [], {})]


def _walk(value: Any, trail: list[str], shared: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """`shared` is what a group says of all its entries."""
    if len(trail) > _DEEPEST or not isinstance(value, list | dict):
        return
    if isinstance(value, list):
        yield from _items(value, trail, shared)
    elif has_message(value) and not _is_group(value):
        yield " ".join(["The entry", *trail[-1:]]), shared | value
    else:
        own = {"skill": subject} if trail and (subject := subject_of(value)) else {}
        for name, inner in value.items():
            sense = _sense_of(str(name))
            more = {} if sense is None else {"should_trigger": sense}
            yield from _walk(inner, [*trail, str(name)], shared | own | more)


def _sense_of(name: str) -> bool | None:
    key = key_of(name)
    for ending in ("queries", "prompts", "cases", "tests", "evals"):
        key = key.removesuffix(ending)
    return _SENSES.get(key)


def _is_group(value: dict[Any, Any]) -> bool:
    """`messages` may be a file's entries, or the turns of one."""
    lists = (each for name, each in value.items() if isinstance(each, list) and name != "turns")
    return any(
        has_message(item) and "role" not in item and "type" not in item
        for each in lists
        for item in each[:1]
    )


def _items(items: list[Any], trail: list[str], shared: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    may_be_plain = not trail or "should_trigger" in shared or key_of(trail[-1]) in _PLAIN_LISTS
    is_plain = may_be_plain and all(isinstance(each, str) for each in items)
    label = f" of {trail[-1]}" if trail and (len(trail) > 1 or shared) else ""
    if not (is_plain or any(map(has_message, items))):
        groups = enumerate(items, start=1)
        inner = [
            each for at, item in groups for each in _walk(item, [*trail, f"group {at}"], shared)
        ]
        may_be_tests = len(trail) == 1 and any(isinstance(each, dict) for each in items)
        yield from inner or [(f"The list {name}", None) for name in trail if may_be_tests]
        return
    for number, item in enumerate(items, start=1):
        if isinstance(item, str) and may_be_plain:
            yield f"Entry {number}{label}", {"should_trigger": True} | shared | {"query": item}
        else:
            yield f"Entry {number}{label}", shared | item if isinstance(item, dict) else item
