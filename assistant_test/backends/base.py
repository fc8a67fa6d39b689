"""What every backend provides."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol, TypeVar, runtime_checkable

from pydantic import BaseModel, ValidationError

from assistant_test.data.conversation import PreparedAnswer
from assistant_test.data.reason import Blame
from assistant_test.data.trace import Trace
from assistant_test.data.usage import Usage
from assistant_test.dryrun.dry_run import DryRun
from assistant_test.errors import AttemptError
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


class Backend(Protocol):
    """Something that can play the assistant: it takes a message and returns a trace."""

    async def route(self, prompt: Prompt) -> Trace:
        """Find the route, and stop there."""

    async def execute(self, prompt: Prompt, dry_run: DryRun) -> Trace:
        """Answer in full. The dry run is left as the assistant left it."""

    async def complete(
        self, system: str, request: str, shape: type[BaseModel], model: str | None = None
    ) -> Completion:
        """Ask the bare model, with no tools and nothing of the user's, for JSON of this shape.

        It is the model under test, unless another is named.
        """

    async def check_login(self) -> str:
        """Say whose account would pay, without spending anything. Raises if nobody's would."""

    async def aclose(self) -> None: ...


@runtime_checkable
class Rehearses(Protocol):
    """A backend that starts a program of the owner's, and so has to be tried on their machine."""

    async def rehearse(self) -> dict[str, str | None]:
        """For each step, what went wrong; None if nothing did. It spends nothing."""
