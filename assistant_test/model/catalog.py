import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal

from assistant_test.model.problem import Problem

DIRECT = "direct"
OWN_SKILL = "assistant-test"
INLINE_SHELL = re.compile(r"(?<!\S)!`([^`]+)`")
"""A command in a skill's text, which Claude Code runs as it loads the skill."""


@dataclass(frozen=True)
class Route:
    """Somewhere a message can go: a skill, a command, a group of tools, or nowhere (`direct`)."""

    name: str
    description: str
    kind: Literal["skill", "command", "listed", "built-in", "settings"]
    source: str
    """Where it is defined, as the user would look for it."""
    path: Path | None = None
    """The SKILL.md or command file."""
    body: str = ""
    alias: str | None = None
    """The `name` in the frontmatter, when it is not the folder's."""
    offered: bool = True
    """False when the model is not told of it, or the assistant shows no sign of having it."""
    calls: tuple[str, ...] = ()
    reads: tuple[str, ...] = ()
    writes: tuple[str, ...] = ()

    @property
    def observable(self) -> bool:
        """Whether the assistant can do anything that shows that it took this route."""
        return bool(self.path or self.calls or self.reads or self.writes) or self.name == DIRECT


@dataclass(frozen=True)
class Catalog:
    routes: tuple[Route, ...]
    problems: list[Problem] = field(default_factory=list)

    def __iter__(self) -> Iterator[Route]:
        return iter(self.routes)

    @cached_property
    def by_name(self) -> dict[str, Route]:
        """Routes by case-folded name and alias. A name wins over another route's alias."""
        aliases = {route.alias.casefold(): route for route in self if route.alias}
        return aliases | {route.name.casefold(): route for route in self}

    def find(self, name: str) -> Route | None:
        return self.by_name.get(name.strip().removeprefix("/").casefold())

    def canonical(self, name: str) -> str:
        route = self.find(name)
        return route.name if route else name

    def skill(self, name: str) -> Route | None:
        """The route of that name, if it is one that Claude Code can load."""
        route = self.find(name)
        return route if route and route.path else None

    def invoked_by(self, message: str) -> Route | None:
        """The skill that a message such as `/kb passport` names."""
        return self.skill(message.split()[0]) if message.startswith("/") else None
