"""Which route, if any, a tool call gives away: in an attempt, or in a transcript."""

from collections.abc import Callable, Collection, Iterable, Mapping
from functools import lru_cache
from typing import Any

from assistant_test.actions.calls import paths_named
from assistant_test.actions.rules import Rule
from assistant_test.data.catalog import Catalog, Route
from assistant_test.text.patterns import matches_path

SUBAGENT_TOOLS = ("Agent", "Task")
NoteNames = Callable[[str], Iterable[str]]
"""From a path as a call gives it, to the names that its note may have."""


def route_of_call(
    catalog: Catalog, name: str, arguments: Mapping[str, Any], note_names: NoteNames
) -> str | None:
    if by_name := named_route(catalog, name, arguments):
        return by_name.name
    path = str(arguments.get("file_path") or "")
    named = list(note_names(path)) if path else []
    # What a command changes is seen when it has run.
    changed = paths_named(name, arguments) if name != "Bash" else ()
    written = [each for word, writes in changed if writes for each in note_names(word)]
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
