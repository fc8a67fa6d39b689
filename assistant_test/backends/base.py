"""What every backend provides, and how it describes itself."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, TypeVar

from pydantic import BaseModel, ValidationError

from assistant_test.assistant.assistant import Assistant
from assistant_test.data.capabilities import Capabilities
from assistant_test.data.conversation import PreparedAnswer
from assistant_test.data.problem import Problem
from assistant_test.data.reason import Aspect, Blame
from assistant_test.data.trace import Trace
from assistant_test.data.usage import Usage
from assistant_test.dryrun.dry_run import DryRun
from assistant_test.dryrun.files.mount_plan import MountPlan
from assistant_test.dryrun.sandbox import AgentFiles, Sandbox
from assistant_test.errors import AssistantTestError, AttemptError
from assistant_test.replay.traffic import ModelTraffic
from assistant_test.text.strings import excerpt

M = TypeVar("M", bound=BaseModel)
_STOPPED_SHORT: dict[str | None, str] = {
    "refusal": "the model declined to answer",
    "max_tokens": "the model's answer was cut short",
    "model_context_window_exceeded": "the model's answer was cut short",
    "schema_enforcement_failed": "the model could not fill in the answer's form",
}


@dataclass(frozen=True)
class Prompt:
    """All that a backend learns of a case: what the user would say."""

    message: str
    max_turns: int
    timeout: float
    before: tuple[str, ...] = ()
    answers: tuple[PreparedAnswer, ...] = ()
    is_unmet: Callable[[Trace, DryRun], bool] = lambda *_: False
    """Whether the user still waits for something, and so gives the next of the `answers`."""
    attachments: tuple[Path, ...] = ()
    routing_only: bool = False
    """The attempt ends as soon as its route is known."""
    is_opening: bool = False
    """The message is the bot's own, before any of the user's."""
    may_stay_silent: bool = False
    """Even on a channel, the user waits for no answer."""
    traffic: ModelTraffic = field(default_factory=ModelTraffic)
    """Where the conversation with the model is to be recorded, or to come from."""


def with_paths(message: str, attachments: Iterable[Path]) -> str:
    """The message, followed by the path of each attached file."""
    return "\n".join([message, *map(str, attachments)])


@dataclass(frozen=True)
class Completion:
    """A model's answer in JSON, and what it cost."""

    text: str
    usage: Usage
    stop_reason: str | None = None

    def parse(self, shape: type[M]) -> M:
        if (allowance := self.usage.allowance) and allowance.is_spent:
            raise AttemptError(allowance.why_to_stop(), Blame.MODEL_SERVICE)
        if what := _STOPPED_SHORT.get(self.stop_reason):
            raise AttemptError(f"{what} (stop reason: {self.stop_reason})", Blame.MODEL_SERVICE)
        # Servers that ignore structured output tend to wrap the object in prose or a code fence.
        found = re.search(r"\{.*\}", self.text, re.DOTALL)
        try:
            return shape.model_validate_json(found[0] if found else self.text)
        except ValidationError:
            raise AttemptError(
                f"the model's answer is malformed: {excerpt(self.text)}", Blame.MODEL_SERVICE
            ) from None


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


class Backend(ABC):
    """Something that can play the assistant: it takes a message and returns a trace."""

    def __init__(self, sandbox: Sandbox, identity: Identity) -> None:
        self.sandbox = sandbox
        self.identity = identity

    @abstractmethod
    async def execute(self, prompt: Prompt, dry_run: DryRun) -> Trace:
        """Answer in full. The dry run is left as the assistant left it."""

    async def route(self, prompt: Prompt) -> Trace:
        """Find the route, and stop there."""
        with self.sandbox.dry_run() as dry_run:
            return await self.execute(replace(prompt, routing_only=True), dry_run)

    async def complete(
        self, system: str, request: str, shape: type[BaseModel], model: str | None = None
    ) -> Completion:
        """Ask the bare model, with no tools and nothing of the user's, for JSON of this shape.

        It is the model under test, unless another is named.
        """
        raise AssistantTestError("This needs a model. Use --backend claude-code or anthropic.")

    async def check_login(self) -> str:
        """Say whose account would pay, without spending anything. Raises if nobody's would."""
        return "no login needed"

    async def rehearse(self) -> dict[str, str | None]:
        """Try the owner's own program, if it starts one, for free. By step, what went wrong."""
        return {}

    @abstractmethod
    async def aclose(self) -> None: ...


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
