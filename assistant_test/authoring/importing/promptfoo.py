"""promptfoo's tests, whose message is a variable or a prompt with variables in it."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice, product
from pathlib import Path
from typing import Any

from assistant_test.authoring.importing.entries import MESSAGE, Entry
from assistant_test.authoring.importing.entry_route import NOT_TAKEN, SUBJECT, TAKEN
from assistant_test.authoring.importing.fields import key_of, listed, names, text_of

_VARIABLE = re.compile(r"\{\{\s*(\w+)\s*\}\}")
_MOST_COMBINATIONS = 100
_KNOWN_IN_A_TEST = {"vars", "assert", "description", "metadata", "threshold"}
_KNOWN_IN_A_FILE = names(
    "tests prompts default_test description providers targets tags metadata env sharing schema"
    " output_path evaluate_options command_line_options"
)
_ABOUT_THE_ROUTE = (*SUBJECT, *TAKEN, *NOT_TAKEN, "expectedskill", "expect")


def is_config(document: Any) -> bool:
    tests = listed(document.get("tests") if isinstance(document, dict) else document)
    is_linked = isinstance(document, dict) and any(map(_is_link, tests))
    return is_linked or any(isinstance(each, dict) and "vars" in each for each in tests)


def _is_link(value: Any) -> bool:
    return isinstance(value, str) and value.endswith((".csv", ".yaml", ".yml", ".json", ".jsonl"))


def entries_in(
    document: Any, path: Path, read: Callable[[Path], list[Entry]] | None
) -> Iterator[Entry]:
    """`read` gives the entries of a file of tests that it names."""
    config = document if isinstance(document, dict) else {"tests": document}
    usual = _table(config.get("defaultTest"))
    lost = [f"the file's `{name}`" for name in config if key_of(name) not in _KNOWN_IN_A_FILE]
    lost += [f"the `{name}` of `defaultTest`" for name in usual if name not in _KNOWN_IN_A_TEST]
    if text_of(config.get("defaultTest")):
        lost.append("`defaultTest`, which is in another file")
    prompts = [text_of(_table(each).get("raw") or each) for each in listed(config.get("prompts"))]
    is_inline = len(prompts) == 1 and _VARIABLE.search(prompts[0] or "")
    template = prompts[0] if is_inline else None
    for number, test in enumerate(listed(config.get("tests")), start=1):
        where = f"Test {number}"
        if not _is_link(test):
            for each in _entries(where, _table(test), usual, template):
                yield replace(each, folders=[path.parent], lost=[*lost, *each.lost])
            continue
        linked = path.parent / test.removeprefix("file://")
        if not (read and linked.is_file() and path.parent.resolve() in linked.resolve().parents):
            yield Entry(f"{where} ({test}, which is not a file below this one)", None)
            continue
        for each in read(linked):
            yield replace(
                each,
                where=f"{each.where} of {linked.name}",
                lost=[*lost, *each.lost],
                shared=[*each.shared, {"assert": usual.get("assert"), **_table(usual.get("vars"))}],
            )


def _table(value: Any) -> dict[Any, Any]:
    return value if isinstance(value, dict) else {}


def _entries(
    where: str, test: dict[Any, Any], usual: dict[Any, Any], template: str | None
) -> Iterator[Entry]:
    variables = _table(usual.get("vars")) | _table(test.get("vars"))
    lost = [f"its `{name}`" for name in test if name not in _KNOWN_IN_A_TEST]
    choices = product(*(listed(each) or [""] for each in variables.values()))
    for values in islice(choices, _MOST_COMBINATIONS):  # a list means each of its values in turn
        known = {name: text_of(each) or "" for name, each in zip(variables, values, strict=True)}
        checks = []
        for group in (usual, test):
            for each in listed(group.get("assert")):
                checks.append(_filled(each, known))
        routes = {}
        for name, value in known.items():
            if key_of(name) in _ABOUT_THE_ROUTE and not value.startswith("file://"):
                routes[name] = value
        message = _filled(template, known) if template else _message_among(known, routes)
        is_whole = message and not re.search(r"\{\{|\{%|^file://", message)
        fields = {"prompt": message, "assert": checks, **routes} if is_whole else None
        yield Entry(where, fields, lost=lost)


def _message_among(known: dict[str, str], routes: dict[str, str]) -> str | None:
    by_key = {key_of(name): value for name, value in known.items() if name not in routes}
    usual = (by_key[name] for name in MESSAGE if name in by_key)
    return next(iter(by_key.values())) if len(by_key) == 1 else next(usual, None)


def _filled(value: Any, known: dict[str, str], depth: int = 2) -> Any:
    if isinstance(value, str):
        return _VARIABLE.sub(lambda found: known.get(found[1], found[0]), value)
    if isinstance(value, dict) and depth:
        return {name: _filled(each, known, depth - 1) for name, each in value.items()}
    if isinstance(value, list) and depth:
        return [_filled(each, known, 0) for each in value]
    return value
