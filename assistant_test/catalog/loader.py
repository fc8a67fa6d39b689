"""Puts the catalog together: skills and subagents, CLAUDE.md's list, built-ins and settings."""

import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from assistant_test.catalog.claude_config import ClaudeConfig
from assistant_test.catalog.instructions import listed_skills
from assistant_test.catalog.permissions import Permissions
from assistant_test.data.catalog import DIRECT, OWN_SKILLS, Catalog, Route
from assistant_test.data.problem import Problem
from assistant_test.settings.schema import RouteSetting, Settings

_OVERRIDES = {"off": "switches it off", "user-invocable-only": "keeps it from the model"}
_built_in = partial(Route, kind="built-in", source="built-in")
_BUILT_IN_ROUTES = (
    _built_in(
        "calendar",
        "Look up, schedule or move calendar events, meetings and appointments.",
        calls=("mcp__*calendar*",),
    ),
    _built_in(
        "gmail",
        "Search, read, draft or send email, and check the inbox for new mail.",
        calls=("mcp__*gmail*",),
    ),
    _built_in(
        "websearch",
        "Search the web for current public information, such as news, weather and prices.",
        calls=("WebSearch", "WebFetch"),
    ),
    _built_in(
        "memory",
        "Remember a fact or preference for later, or forget one.",
        reads=("persona/MEMORY.md",),
        writes=("persona/MEMORY.md",),
    ),
    _built_in(
        "task",
        "Add, list or complete tasks, to-do items and reminders.",
        reads=("persona/tasks.md",),
        writes=("persona/tasks.md",),
    ),
    _built_in(DIRECT, ""),
)
"""Routes that are tools rather than skills."""
_BUNDLED_SKILLS = 6_450
"""Characters that Claude Code's own skills take."""
_SMALL_CONTEXT = re.compile(r"claude-3|-4-[56](?!\d)")
_SMALL_BUDGET, _LARGE_BUDGET = 8_000, 30_000
_USUAL_FRACTION = 0.01


def load(
    found: Iterable[Route | Problem],
    instructions: Mapping[str, str],
    built_in: Iterable[Route],
    settings: Settings,
    config: ClaudeConfig,
) -> Catalog:
    """`found` is what the folders hold; the first to define a name keeps it."""
    routes, problems = _skills(found)
    permissions, overrides = Permissions(config), config.table("skillOverrides")
    routes = {name: _overridden(route, overrides) for name, route in routes.items()}
    problems += _listing_overflow(routes.values(), settings.model, config)
    routes = {name: _denied(route, permissions) for name, route in routes.items()}
    aliases = {route.alias.casefold() for route in routes.values() if route.alias}
    for route in built_in:
        if route.name not in aliases:
            routes.setdefault(route.name, route)
    for source, text in instructions.items():
        for name, description in listed_skills(text):
            if name not in aliases and name not in OWN_SKILLS:
                routes[name] = _listed(routes.get(name), name, description, source)
    for name, setting in settings.routes.items():
        routes[name.casefold()] = _configured(routes.get(name.casefold()), name, setting)
    for name in map(str.casefold, settings.adapters):
        if name in routes and routes[name].kind == "built-in":
            routes[name] = replace(routes[name], offered=True)
    if {"WebSearch", "WebFetch"} & set(settings.allow) and "websearch" in routes:
        routes["websearch"] = replace(routes["websearch"], offered=True)
    return Catalog(tuple(routes.values()), problems)


def _skills(discovered: Iterable[Route | Problem]) -> tuple[dict[str, Route], list[Problem]]:
    routes: dict[str, Route] = {}
    owners: dict[str, Route] = {}
    problems = []
    for found in discovered:
        if isinstance(found, Problem):
            problems.append(found)
            continue
        first = routes.setdefault(found.name.casefold(), found)
        if first.kind == "subagent" and found.kind != "subagent":
            routes[found.name.casefold()] = found
        if found.kind == "subagent":  # it may share its name with the skill that calls it
            continue
        for name in dict.fromkeys(map(str.casefold, filter(None, [found.name, found.alias]))):
            owner = owners.setdefault(name, found)
            if owner.path and found.path and owner.path.resolve() != found.path.resolve():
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
        servers=route.servers if setting.calls is None else (),
        calls=route.calls if setting.calls is None else tuple(setting.calls),
        reads=route.reads if setting.reads is None else tuple(setting.reads),
        writes=route.writes if setting.writes is None else tuple(setting.writes),
    )


def _overridden(route: Route, overrides: Mapping[str, Any]) -> Route:
    choice = None if route.kind == "subagent" else str(overrides.get(route.name))
    if choice in _OVERRIDES:
        barred, typed = f"`skillOverrides` {_OVERRIDES[choice]}", choice != "off"
        return replace(route, offered=False, barred=barred, can_be_typed=typed)
    return replace(route, description="") if choice == "name-only" else route


def _denied(route: Route, permissions: Permissions) -> Route:
    tool, key = ("Agent", "subagent_type") if route.kind == "subagent" else ("Skill", "skill")
    names = filter(None, [route.name, route.alias])
    rules = (permissions.against_call(tool, {key: name}) for name in names)
    rule = next(filter(None, rules), None)
    return replace(route, offered=False, barred=f"the rule `{rule}` denies it") if rule else route


def builtin_routes(vault: Path, servers: Collection[str]) -> list[Route]:
    """Each is offered only if this assistant has its file or its MCP server."""
    routes = []
    for route in _BUILT_IN_ROUTES:
        own = tuple(each for each in servers if route.calls and route.name in each.lower())
        has_file = any((vault / path).is_file() for path in route.writes)
        is_offered = route.name == DIRECT or has_file or bool(own)
        routes.append(replace(route, servers=own, offered=is_offered))
    return routes


def _listing_overflow(
    routes: Iterable[Route], model: str | None, config: ClaudeConfig
) -> Iterator[Problem]:
    """Warns if Claude Code has no room to show a model every skill's description."""
    variables = {**os.environ, **config.env}
    model = model or variables.get("ANTHROPIC_MODEL") or str(config.value("model") or "")
    small = _SMALL_CONTEXT.search(model) and not model.endswith("[1m]")
    budget = _SMALL_BUDGET if small else _LARGE_BUDGET
    if isinstance(fraction := config.value("skillListingBudgetFraction"), int | float):
        budget = round(budget * fraction / _USUAL_FRACTION)
    if (chosen := variables.get("SLASH_COMMAND_TOOL_CHAR_BUDGET", "")).isdecimal():
        budget = int(chosen)
    room = max(budget - (0 if config.value("disableBundledSkills") else _BUNDLED_SKILLS), 0)
    listed = (route for route in routes if route.offered and route.is_skill)
    if (size := sum(len(f"- {route.name}: {route.description}\n") for route in listed)) > room:
        yield Problem.warning(
            ".claude/skills",
            None,
            f"the descriptions add up to {size:,} characters. On {model or 'its default model'} "
            f"Claude Code has room for about {room:,}, and lists the rest by name only. "
            "Shorten them.",
        )
