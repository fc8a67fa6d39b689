"""Finds the entries in JSON, JSON lines and YAML, however they are wrapped."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from assistant_test.authoring.importing.assertions import is_kind
from assistant_test.authoring.importing.entries import FILES, Entry, has_message
from assistant_test.authoring.importing.entry_route import (
    IN_A_NEGATIVE_LIST,
    NEGATIVE_LABELS,
    SUBJECT,
    sounds_negative,
    sounds_undecided,
)
from assistant_test.authoring.importing.fields import Fields, is_blank, key_of, names

_POSITIVE_LISTS = names("should_trigger positive positives positive_examples triggers")
_PLAIN_LISTS = names("queries prompts messages utterances")
_DEEPEST = 3
_EXPECTATION = re.compile("assert|expect|check|criteri|rubric|grader|scorer")
_DEFAULTS = re.compile("(test|case|eval)?defaults?(test|case)?|common|shared|globals?")
Shared = list[dict[Any, Any]]
"""What the groups around some entries say of them all, the nearest first."""


def entries_in(document: Any, folders: list[Path]) -> tuple[list[Entry], str]:
    """With the skill that the file says it is about. `--skill` goes before that one."""
    beside = _divided(document, [])[1] if isinstance(document, dict) else {}
    subject = Fields(beside).text(SUBJECT)
    return [replace(each, folders=folders) for each in _walk(document, [], [])], subject


def _walk(value: Any, trail: list[str], shared: Shared) -> Iterator[Entry]:
    if len(trail) > _DEEPEST or not isinstance(value, list | dict):
        return
    if isinstance(value, list):
        yield from _items(value, trail, shared)
    elif has_message(value) and not _is_group(value):
        yield Entry(" ".join(["The entry", *trail[-1:]]), value, shared=shared)
    else:
        lists, beside = _divided(value, trail)
        if not trail:
            beside = {name: each for name, each in beside.items() if key_of(name) not in SUBJECT}
        for name, inner in lists.items():
            yield from _walk(inner, [*trail, name], [_said_by_its_name(name), beside, *shared])


def _divided(group: dict[Any, Any], trail: list[str]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The keys that hold entries, and the rest: an entry uses each, or says that it cannot."""
    lists = {}
    beside: dict[str, Any] = {}
    for name, value in group.items():
        if _holds_entries(str(name), value, trail):
            lists[str(name)] = value
        elif _DEFAULTS.fullmatch(key_of(name)) and isinstance(value, dict):
            beside |= value
        elif not is_blank(value):
            beside[name] = value
    return lists, beside


def _holds_entries(name: str, value: Any, trail: list[str]) -> bool:
    """Defaults, assertions and files may have a key that looks like a message."""
    key = key_of(name)
    if _DEFAULTS.fullmatch(key) and has_message(value) and not _is_group(value):
        return False
    found = [each.fields for each in _walk(value, [*trail, name], [])]
    if _EXPECTATION.search(key) or is_kind(name):
        return any(has_message(each) and not {"type", "text"} & set(each) for each in found)
    if key in FILES:
        return any(has_message(each) and "path" not in each for each in found)
    return bool(found)


def _said_by_its_name(group: str) -> dict[str, Any]:
    """A name that we do not know, and that does not sound like a yes, is left to `Routing`."""
    if (sense := _sense_of(group)) is not None:
        return {"should_trigger" if sense else IN_A_NEGATIVE_LIST: True}
    return {"skill_group": group} if sounds_negative(group) or sounds_undecided(group) else {}


def _sense_of(name: str) -> bool | None:
    key = key_of(name)
    for ending in ("queries", "prompts", "cases", "tests", "evals"):
        key = key.removesuffix(ending)
    if key in NEGATIVE_LABELS:
        return False
    return True if key in _POSITIVE_LISTS else None


def _is_group(value: dict[Any, Any]) -> bool:
    """`messages` may be a file's entries, or the turns of one."""
    lists = (each for name, each in value.items() if isinstance(each, list) and name != "turns")
    return any(
        has_message(item) and "role" not in item and "type" not in item
        for each in lists
        for item in each[:1]
    )


def _items(items: list[Any], trail: list[str], shared: Shared) -> Iterator[Entry]:
    has_a_sense = any(_sense_of(name) is not None for name in trail)
    may_be_plain = not trail or has_a_sense or key_of(trail[-1]) in _PLAIN_LISTS
    is_plain = may_be_plain and all(isinstance(each, str) for each in items)
    if not (is_plain or any(map(has_message, items))):
        inner: list[Entry] = []
        for number, item in enumerate(items, start=1):
            inner += _walk(item, [*trail, f"group {number}"], shared)
        if not inner and len(trail) == 1 and any(isinstance(each, dict) for each in items):
            yield Entry(f"The list {trail[0]}", None)
        yield from inner
        return
    label = f" of {trail[-1]}" if trail and (trail[1:] or _said_by_its_name(trail[0])) else ""
    for number, item in enumerate(items, start=1):
        where = f"Entry {number}{label}"
        if isinstance(item, str) and may_be_plain:
            yield Entry(where, {"query": item}, shared=[*shared, {"should_trigger": True}])
        else:
            yield Entry(where, item, shared=shared)
