"""Requests to the Messages API, with its failures sorted into ours."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import anthropic
from pydantic import BaseModel, ValidationError

from assistant_test.backends.anthropic.spec import has_api_key
from assistant_test.data.layer import Layer
from assistant_test.data.trace import Usage
from assistant_test.errors import AssistantTestError, AttemptError, describe
from assistant_test.text import excerpt

RETRIES = 4
"""The SDK backs off on 429 and 529, and heeds Retry-After."""


class Block(BaseModel, extra="allow"):
    """One part of the model's message."""

    type: str
    text: str = ""
    id: str = ""
    name: str = ""
    input: dict[str, Any] = {}


class _Tokens(BaseModel):
    input_tokens: int
    output_tokens: int
    cache_read_input_tokens: int | None = None
    cache_creation_input_tokens: int | None = None


class Response(BaseModel):
    """The parts of a message that we rely on. The SDK's own type accepts a body without them."""

    content: list[Block]
    stop_reason: str
    usage: _Tokens

    @property
    def text(self) -> str:
        return "".join(block.text for block in self.content)

    @property
    def tokens(self) -> Usage:
        usage = self.usage
        cached = (usage.cache_read_input_tokens or 0) + (usage.cache_creation_input_tokens or 0)
        return Usage(input=usage.input_tokens + cached, output=usage.output_tokens)

    def as_message(self) -> dict[str, Any]:
        # The API sends empty text blocks, but does not take them back.
        kept = (each for each in self.content if each.type != "text" or each.text.strip())
        blocks = [block.model_dump(exclude_unset=True) for block in kept]
        return {"role": "assistant", "content": blocks or "(no reply)"}


class Client:
    """Sends requests to the Messages API, and turns its failures into reasons."""

    def __init__(self, model: str) -> None:
        if not has_api_key():
            raise AssistantTestError(
                "The anthropic backend needs ANTHROPIC_API_KEY. With a Claude Code login, use "
                "--backend claude-code."
            )
        self.model = model
        self._sdk = anthropic.AsyncAnthropic(max_retries=RETRIES)

    async def send(self, **request: Any) -> Response:
        with self._sorting_failures():
            raw = await self._sdk.messages.with_raw_response.create(model=self.model, **request)
            return Response.model_validate_json(await raw.http_response.aread())

    async def check_key(self) -> None:
        """Counting tokens is free."""
        with self._sorting_failures():
            await self._sdk.messages.count_tokens(
                model=self.model, messages=[{"role": "user", "content": "hi"}]
            )

    @contextmanager
    def _sorting_failures(self) -> Iterator[None]:
        try:
            yield
        except (anthropic.AuthenticationError, anthropic.PermissionDeniedError) as error:
            raise AssistantTestError(
                f"The API refused the key ({error.status_code}). Check ANTHROPIC_API_KEY."
            ) from None
        except anthropic.NotFoundError:
            raise AssistantTestError(
                f"The API has no model '{self.model}' (404). Check `model` and ANTHROPIC_BASE_URL."
            ) from None
        except anthropic.APIError as error:
            raise AttemptError(
                f"the model service failed: {excerpt(describe(error), 200)}", Layer.MODEL_SERVICE
            ) from None
        except ValidationError:
            raise AttemptError(
                "the model service sent a malformed reply", Layer.MODEL_SERVICE
            ) from None

    async def close(self) -> None:
        await self._sdk.close()
