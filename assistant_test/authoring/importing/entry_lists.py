"""Finds the entries in JSON, JSON lines and YAML, however they are wrapped."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from assistant_test.authoring.importing.assertions import is_kind
from assistant_test.authoring.importing.entries import Entry, has_message
from assistant_test.authoring.importing.entry_route import SUBJECT, sounds_negative
from assistant_test.authoring.importing.fields import Fields, key_of, listed, names, text_of
from assistant_test.errors import AssistantTestError

_SENSES = {
    **dict.fromkeys(names("should_trigger positive positives positive_examples triggers"), True),
    **dict.fromkeys(
        names(
            "should_not_trigger shouldnt_trigger negative negatives negative_examples no_trigger"
            " should_not_fire should_not_activate"
            " non_triggers anti_triggers near_misses negative_triggers should_not"
        ),
        False,
    ),
}
_PLAIN_LISTS = names("queries prompts messages utterances")
_DEEPEST = 3
_EXPECTATION = re.compile("assert|expect|check|criteri|rubric|grader|scorer")


def json_lines(text: str, path: Path) -> list[Any]:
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
        yield " ".join(["The entry", *trail[-1:]]), _joined(shared, value)
    else:
        own = {"skill": subject} if trail and (subject := subject_of(value)) else {}
        for_all = {name: each for name, each in value.items() if _is_for_all(str(name), each)}
        for name, inner in value.items():
            if name not in for_all:
                more = _said_by_its_name(str(name))
                yield from _walk(inner, [*trail, str(name)], _joined(shared, for_all) | own | more)


def _is_for_all(name: str, value: Any) -> bool:
    """Whether a key beside the list of entries says what is expected of them."""
    holds_entries = isinstance(value, list | dict) and any(
        has_message(fields) and "type" not in fields and "text" not in fields
        for _, fields in _walk(value, [name], _said_by_its_name(name))
    )
    is_expectation = _EXPECTATION.search(key_of(name)) or is_kind(name)
    return bool(is_expectation) and not holds_entries


def _said_by_its_name(group: str) -> dict[str, Any]:
    """A name that we do not know, and that sounds negative, is left for `Routing` to doubt."""
    if (sense := _sense_of(group)) is not None:
        return {"should_trigger": sense}
    return {"skill_group": group} if sounds_negative(group) else {}


def _joined(shared: dict[str, Any], own: dict[Any, Any]) -> dict[Any, Any]:
    """An entry's own assertions come beside those of its file, and not in their place."""
    both = (name for name in shared if isinstance(shared[name], list) and name in own)
    return shared | own | {name: [*shared[name], *listed(own[name])] for name in both}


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
            yield (
                f"Entry {number}{label}",
                _joined(shared, item) if isinstance(item, dict) else item,
            )
