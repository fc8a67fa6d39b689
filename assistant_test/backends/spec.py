"""How a backend describes itself."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from assistant_test.assistant.assistant import Assistant
from assistant_test.backends.base import Backend
from assistant_test.data.capabilities import Capabilities
from assistant_test.data.problem import Problem
from assistant_test.data.reason import Aspect
from assistant_test.data.usage import Usage
from assistant_test.dryrun.files.mount_plan import MountPlan
from assistant_test.dryrun.sandbox import AgentFiles, Sandbox
from assistant_test.errors import AssistantTestError


@dataclass(frozen=True)
class Identity:
    """What a run will have tested, known without starting the backend."""

    model: str | None = None
    router: Literal["lexical", "semantic"] | None = None
    agent: str | None = None
    """Claude Code's version."""
    program: Path | None = None
    """Where that Claude Code is."""
    warning: str | None = None
    """Why this is not quite what the owner runs."""

    @property
    def problems(self) -> list[Problem]:
        return [Problem.warning("settings.md", None, self.warning)] if self.warning else []


@dataclass(frozen=True)
class Observable:
    """What a backend will be able to observe when it executes a route."""

    aspects: frozenset[Aspect] = frozenset(Aspect)
    gap: str | None = None
    """Why it cannot execute that route at all."""


@dataclass(frozen=True)
class BackendSpec:
    """All that the program knows of a backend before starting it."""

    name: str
    start: Callable[[Sandbox, Identity], Backend]
    """An SDK takes seconds to import, so this is the place to do it."""
    capabilities: Capabilities
    identify: Callable[[Assistant], Identity] = lambda assistant: Identity(assistant.settings.model)
    observable: Callable[[Assistant, str | None], Observable] = lambda *_: Observable()
    """For a case that expects this one route; None if it does not name exactly one."""
    seems_usable: Callable[[], bool] = lambda: False
    """Whether `init` may offer it on this machine."""
    agent_files: Callable[[Assistant, MountPlan], AgentFiles | None] = lambda *_: None
    """For a backend that starts a program inside the dry run."""
    prompt_tokens: int = 0
    """About what its own prompt adds to each request."""
    priced: Callable[[Usage, str | None], Usage] = lambda usage, _: usage
    """What an earlier usage would cost on this model, if the backend can work that out."""
    require_prices: Callable[[Assistant], None] = lambda _: None
    """Raises if the backend could not keep to `max-cost`."""
    caveat: str | None = None
    """What every report of its runs has to say."""


def missing_extra(what: str, extra: str) -> AssistantTestError:
    return AssistantTestError(
        f"{what} is not installed. In the assistant-test folder run: pip install '.[{extra}]'"
    )


def no_conversations(name: str) -> str:
    return f"the {name} backend cannot follow a conversation; use --backend claude-code"


def has_api_key() -> bool:
    return bool(os.environ.get("ANTHROPIC_API_KEY") or os.environ.get("ANTHROPIC_AUTH_TOKEN"))
