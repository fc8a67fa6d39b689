"""What every backend provides."""

import re
from dataclasses import dataclass
from typing import Protocol, TypeVar

from pydantic import BaseModel, ValidationError

from assistant_test.data.layer import Layer
from assistant_test.data.trace import Prompt, Trace, Usage
from assistant_test.dryrun.dry_run import DryRun
from assistant_test.errors import AttemptError
from assistant_test.text import excerpt

M = TypeVar("M", bound=BaseModel)


@dataclass(frozen=True)
class Completion:
    """A model's answer in JSON, and what it cost."""

    text: str
    usage: Usage

    def parse(self, shape: type[M]) -> M:
        # Servers that ignore structured output tend to wrap the object in prose or a code fence.
        found = re.search(r"\{.*\}", self.text, re.DOTALL)
        try:
            return shape.model_validate_json(found[0] if found else self.text)
        except ValidationError:
            raise AttemptError(
                f"the model's answer is malformed: {excerpt(self.text)}", Layer.MODEL_SERVICE
            ) from None


class Backend(Protocol):
    """Something that can play the assistant: it takes a message and returns a trace."""

    async def route(self, prompt: Prompt) -> Trace:
        """Find the route, and stop there."""

    async def execute(self, prompt: Prompt, dry_run: DryRun) -> Trace:
        """Answer in full. The dry run is left as the assistant left it."""

    async def complete(self, system: str, request: str, shape: type[BaseModel]) -> Completion:
        """Ask the bare model, with no tools and nothing of the user's, for JSON of this shape."""

    async def check_login(self) -> str:
        """Say whose account would pay, without spending anything. Raises if nobody's would."""

    async def aclose(self) -> None: ...
