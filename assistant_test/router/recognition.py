"""Which route, if any, a tool call gives away: in an attempt, or in a transcript."""

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

from assistant_test import shell
from assistant_test.data.catalog import Catalog, Route
from assistant_test.patterns import matches_call, matches_path

SUBAGENT_TOOLS = ("Agent", "Task")
NoteNames = Callable[[str], Iterable[str]]
"""From a path as a call gives it, to the names that its note may have."""


def route_of_call(
    catalog: Catalog, name: str, arguments: Mapping[str, Any], note_names: NoteNames
) -> str | None:
    if named := named_route(catalog, name, arguments):
        return named.name
    paths = [str(arguments.get("file_path") or arguments.get("path") or "")]
    if name == "Bash":
        paths = list(shell.named_reads(str(arguments.get("command", ""))))
    notes = [note for path in paths if path for note in note_names(path)]
    reads = notes if name in ("Read", "Grep", "Bash") else []
    writes = notes if name in ("Write", "Edit") else []
    return _first(
        catalog,
        lambda route: (
            any(matches_call(pattern, name, arguments) for pattern in route.calls)
            or _covers(route.reads, reads)
            or _covers(route.writes, writes)
        ),
    )


def route_of_changes(catalog: Catalog, changed: Collection[str]) -> str | None:
    return _first(catalog, lambda route: _covers(route.writes, changed))


def named_route(catalog: Catalog, name: str, arguments: Mapping[str, Any]) -> Route | None:
    """The skill or the subagent that a call asks for by name."""
    if name == "Skill":
        return catalog.skill(str(arguments.get("skill", "")))
    route = (
        catalog.find(str(arguments.get("subagent_type", ""))) if name in SUBAGENT_TOOLS else None
    )
    return route if route and route.path else None


def _covers(globs: Collection[str], notes: Collection[str]) -> bool:
    return any(matches_path(globs, note) for note in notes)


def _first(catalog: Catalog, fits: Callable[[Route], bool]) -> str | None:
    """The user's own routes come before the built-in ones, whose globs are wider."""
    ordered = sorted(catalog, key=lambda route: route.kind == "built-in")
    return next((route.name for route in ordered if fits(route)), None)
