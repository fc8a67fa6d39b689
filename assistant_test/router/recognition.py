"""Which route, if any, a tool call gives away: in an attempt, or in a transcript."""

from collections.abc import Collection, Mapping
from typing import Any

from assistant_test.data.catalog import Catalog, Route
from assistant_test.text.patterns import matches_path

SUBAGENT_TOOLS = ("Agent", "Task")


def named_route(catalog: Catalog, name: str, arguments: Mapping[str, Any]) -> Route | None:
    """The skill or the subagent that a call asks for by name."""
    if name == "Skill":
        return catalog.skill(str(arguments.get("skill", "")))
    if name in SUBAGENT_TOOLS:
        route = catalog.find(str(arguments.get("subagent_type", "")))
        if route and route.path:
            return route
    return None


def route_of_changes(catalog: Catalog, changed: Collection[str]) -> str | None:
    for route in catalog.by_precedence:
        if covers(route.writes, changed):
            return route.name
    return None


def covers(globs: Collection[str], notes: Collection[str]) -> bool:
    return bool(globs) and any(matches_path(globs, note) for note in notes)
