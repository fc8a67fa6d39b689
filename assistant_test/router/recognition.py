"""Which route, if any, a tool call gives away: in an attempt, or in a transcript."""

from collections.abc import Callable, Collection, Iterable, Mapping
from functools import lru_cache
from typing import Any

from assistant_test.actions import shell
from assistant_test.actions.rules import Rule
from assistant_test.data.catalog import Catalog, Route
from assistant_test.text.patterns import matches_path

SUBAGENT_TOOLS = ("Agent", "Task")
_SEARCHERS = {"grep", "egrep", "fgrep", "rg", "find", "ls"}
NoteNames = Callable[[str], Iterable[str]]
"""From a path as a call gives it, to the names that its note may have."""


def route_of_call(
    catalog: Catalog, name: str, arguments: Mapping[str, Any], note_names: NoteNames
) -> str | None:
    if by_name := named_route(catalog, name, arguments):
        return by_name.name
    path = str(arguments.get("file_path") or "")
    named = list(note_names(path)) if path else []
    written = named if name in ("Write", "Edit") else []
    for route in catalog.by_precedence:
        is_its_call = any(
            rule.matches(name, arguments, named) for rule in _rules_for(route.calls, name)
        )
        if is_its_call or (written and _covers(route.writes, written)):
            return route.name
    return None


@lru_cache(maxsize=4_096)
def _rules_for(texts: tuple[str, ...], tool: str) -> list[Rule]:
    return [rule for rule in map(Rule.parse, texts) if rule.names(tool)]


def files_named(name: str, arguments: Mapping[str, Any]) -> list[str]:
    """What a call sets out to read, as it spells that. Not all of a command's words are files."""
    if name == "Bash":
        return list(shell.named_reads(str(arguments.get("command", ""))))
    path = arguments.get("file_path") or arguments.get("path")
    if path and name in ("Read", "Grep"):
        return [str(path)]
    return []


def is_search(name: str, arguments: Mapping[str, Any]) -> bool:
    """A `grep` behind a pipe only filters what another program prints."""
    if name != "Bash":
        return name in ("Grep", "Glob")
    commands = shell.simple_commands(str(arguments.get("command", "")))
    return any(each.program in _SEARCHERS and not each.is_piped_to for each in commands)


def route_of_reading(catalog: Catalog, notes: Collection[str]) -> str | None:
    """Weak evidence, since an assistant also reads for context."""
    return _first(catalog, lambda route: _covers(route.reads, notes))


def skills_among(catalog: Catalog, names: Collection[str]) -> list[Route]:
    """The skills whose own files these are. Weak evidence too, but it outweighs a note."""
    endings = {"/".join(name.split("/")[-2:]) for name in names}
    return [route for route in catalog if route.is_skill and not endings.isdisjoint(route.endings)]


def route_of_changes(catalog: Catalog, changed: Collection[str]) -> str | None:
    return _first(catalog, lambda route: _covers(route.writes, changed))


def named_route(catalog: Catalog, name: str, arguments: Mapping[str, Any]) -> Route | None:
    """The skill or the subagent that a call asks for by name."""
    if name == "Skill":
        return catalog.skill(str(arguments.get("skill", "")))
    if name in SUBAGENT_TOOLS:
        route = catalog.find(str(arguments.get("subagent_type", "")))
    else:
        route = None
    if route and route.path:
        return route
    return None


def _covers(globs: Collection[str], notes: Collection[str]) -> bool:
    return bool(globs) and any(matches_path(globs, note) for note in notes)


def _first(catalog: Catalog, fits: Callable[[Route], bool]) -> str | None:
    return next((route.name for route in catalog.by_precedence if fits(route)), None)
