import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from assistant_test.data.problem import Problem

DIRECT = "direct"
OWN_SKILLS = ("assistant-test", "assistant-test-add")
"""Our chat skills, which are not routes of the assistant's."""
INLINE_SHELL = re.compile(r"(?<!\S)!`([^`]+)`|```!\s*\n(.*?)\n?```", re.DOTALL)
"""A command in a skill's text, which Claude Code runs as it loads the skill."""
_MEMORY = re.compile(r"(?:^|/)(?:memor(?:y|ies)\.md$|memory(?:/|$))", re.IGNORECASE)


def is_memory(path: str) -> bool:
    """Whether the assistant keeps its memory there: `persona/MEMORY.md`, or below `memory/`."""
    return bool(_MEMORY.search(path))


@dataclass(frozen=True)
class Route:
    """Somewhere a message can go: a skill, a subagent, a group of tools, or nowhere (`direct`)."""

    name: str
    description: str
    kind: Literal["skill", "command", "subagent", "listed", "built-in", "settings"]
    source: str
    """Where it is defined, as the user would look for it."""
    path: Path | None = None
    """Its markdown file."""
    body: str = ""
    fields: dict[str, Any] = field(default_factory=dict)
    """Its frontmatter."""
    alias: str | None = None
    """The `name` in the frontmatter, when it is not the folder's."""
    offered: bool = True
    """False when the model is not told of it, or the assistant shows no sign of having it."""
    barred: str | None = None
    """Why the model may not take it, even if it knows the name."""
    can_be_typed: bool = True
    """Whether a message may start with its `/name`."""
    variables: dict[str, str] = field(default_factory=dict)
    """Those that its plugin adds."""
    servers: tuple[str, ...] = ()
    """The MCP servers that are known to stand behind it."""
    calls: tuple[str, ...] = ()
    reads: tuple[str, ...] = ()
    writes: tuple[str, ...] = ()

    @property
    def is_skill(self) -> bool:
        """Whether it is text that the Skill tool loads, as a command is too."""
        return self.kind in ("skill", "command")

    @cached_property
    def endings(self) -> set[str]:
        """The last two parts of its file's path, also where a link leads."""
        paths = (self.path, self.path.resolve()) if self.path else ()
        return {"/".join(each.parts[-2:]) for each in paths}

    def mentions(self, name: str) -> bool:
        """Whether its file names a tool, a server or another route."""
        pattern = rf"(?<![^\W_]){re.escape(name)}(?![^\W_])"
        return bool(re.search(pattern, f"{self.fields}\n{self.body}", re.IGNORECASE | re.ASCII))

    def owns(self, text: str) -> bool:
        """Whether a path or a command names its file, or one in its folder."""
        if self.path is None:
            return False
        if self.kind == "skill":
            return "/".join(self.path.parts[-3:-1]) + "/" in text
        return "/".join(self.path.parts[-2:]) in text

    @property
    def observable(self) -> bool:
        """Whether the assistant can do anything that shows that it took this route."""
        return bool(self.path or self.calls or self.reads or self.writes) or self.name == DIRECT


@dataclass(frozen=True)
class Catalog:
    """Every route that the assistant has."""

    routes: tuple[Route, ...]
    problems: list[Problem] = field(default_factory=list)

    def __iter__(self) -> Iterator[Route]:
        return iter(self.routes)

    @cached_property
    def by_name(self) -> dict[str, Route]:
        """Routes by case-folded name and alias. A name wins over another route's alias."""
        aliases = {route.alias.casefold(): route for route in self if route.alias}
        # A plugin's skill answers to its own name too, unless another route has that.
        short = {each.name.rpartition(":")[2].casefold(): each for each in self if each.variables}
        return short | aliases | {route.name.casefold(): route for route in self}

    @cached_property
    def by_precedence(self) -> list[Route]:
        """The user's own routes come before the built-in ones, whose globs are wider."""
        return sorted(self, key=lambda route: route.kind == "built-in")

    def find(self, name: str) -> Route | None:
        return self.by_name.get(name.strip().removeprefix("/").casefold())

    def canonical(self, name: str) -> str:
        route = self.find(name)
        return route.name if route else name

    def skill(self, name: str) -> Route | None:
        """The route of that name, if it is one that Claude Code can load."""
        route = self.find(name)
        if route and route.is_skill:
            return route
        return None

    def invoked_by(self, message: str) -> Route | None:
        """The skill that a message such as `/kb passport` names."""
        skill = self.skill(message.split()[0]) if message.startswith("/") else None
        if skill and skill.can_be_typed:
            return skill
        return None
