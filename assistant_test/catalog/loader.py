"""Puts the catalog together: skills and commands, CLAUDE.md's list, built-ins and settings."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from assistant_test.catalog.builtin import builtin_routes
from assistant_test.catalog.discovery import discover
from assistant_test.catalog.instructions import listed_skills
from assistant_test.model.catalog import OWN_SKILL, Catalog, Route
from assistant_test.model.problem import Problem
from assistant_test.settings.schema import RouteSetting, Settings

LISTING_BUDGET = 8_000
BUNDLED_SKILLS = 6_450
"""Characters of Claude Code's skill listing on a 200K-context model, and what its own take."""
LARGE_LISTING_BUDGET = 30_000


def load(
    folders: Mapping[Path, str],
    instructions: Mapping[str, str],
    vault: Path,
    servers: Collection[str],
    settings: Settings,
) -> Catalog:
    """`folders` are the .claude folders with their labels; the first to define a name keeps it."""
    routes, problems = _skills(folders)
    problems += _listing_overflow(list(routes.values()))
    aliases = {route.alias.casefold() for route in routes.values() if route.alias}
    for route in builtin_routes(vault, servers):
        if route.name not in aliases:
            routes.setdefault(route.name, route)
    for source, text in instructions.items():
        for name, description in listed_skills(text):
            if name not in aliases and name != OWN_SKILL:
                routes[name] = _listed(routes.get(name), name, description, source)
    for name, setting in settings.routes.items():
        routes[name.casefold()] = _configured(routes.get(name.casefold()), name, setting)
    for name in map(str.casefold, settings.adapters):
        if name in routes and routes[name].kind == "built-in":
            routes[name] = replace(routes[name], offered=True)
    if {"WebSearch", "WebFetch"} & set(settings.allow) and "websearch" in routes:
        routes["websearch"] = replace(routes["websearch"], offered=True)
    return Catalog(tuple(routes.values()), problems)


def _skills(folders: Mapping[Path, str]) -> tuple[dict[str, Route], list[Problem]]:
    routes: dict[str, Route] = {}
    owners: dict[str, Route] = {}
    problems = []
    for found in (item for folder, label in folders.items() for item in discover(folder, label)):
        if isinstance(found, Problem):
            problems.append(found)
            continue
        routes.setdefault(found.name.casefold(), found)
        for name in dict.fromkeys(map(str.casefold, filter(None, [found.name, found.alias]))):
            owner = owners.setdefault(name, found)
            if owner.path and found.path and not owner.path.samefile(found.path):
                message = f"two skills answer to '{name}': this and {owner.source}. Rename one."
                problems.append(Problem.warning(found.source, None, message))
    return routes, problems


def _listed(known: Route | None, name: str, description: str, source: str) -> Route:
    if known is None:
        return Route(name, description, "listed", source)
    if known.path:
        return known
    return replace(known, description=f"{known.description} {description}".strip(), offered=True)


def _configured(known: Route | None, name: str, setting: RouteSetting) -> Route:
    route = known or Route(name.casefold(), "", "settings", "settings.md")
    return replace(
        route,
        description=route.description if setting.description is None else setting.description,
        offered=route.offered or route.path is None,
        calls=route.calls if setting.calls is None else tuple(setting.calls),
        reads=route.reads if setting.reads is None else tuple(setting.reads),
        writes=route.writes if setting.writes is None else tuple(setting.writes),
    )


def _listing_overflow(routes: list[Route]) -> Iterator[Problem]:
    size = sum(len(f"- {route.name}: {route.description}\n") for route in routes if route.offered)
    for budget, models in ((LARGE_LISTING_BUDGET, "any"), (LISTING_BUDGET, "a 200K-context")):
        if size > (room := budget - BUNDLED_SKILLS):
            yield Problem.warning(
                ".claude/skills",
                None,
                f"the descriptions add up to {size:,} characters. On {models} model Claude Code "
                f"has room for about {room:,}, and lists the rest by name only. Shorten them.",
            )
            return
