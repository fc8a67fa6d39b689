"""Requests to the Messages API, with its failures sorted into ours.

Requests and replies stay plain JSON. Turning them into the SDK's types and back would take a
quarter of a request's time, and those types accept a reply that lacks a part anyway.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import anthropic

from assistant_test.backends.key_helper import KeyHelper
from assistant_test.backends.prices import PriceList
from assistant_test.backends.spec import has_api_key
from assistant_test.data.base import Json, encodable
from assistant_test.data.reason import Blame
from assistant_test.data.usage import Usage
from assistant_test.errors import AssistantTestError, AttemptError, describe
from assistant_test.replay.traffic import ModelTraffic, Player
from assistant_test.text.strings import excerpt

RETRIES = 4
"""The SDK backs off on 429 and 529, and heeds Retry-After."""
_MALFORMED = "the model service sent a malformed reply"


def text_of(message: Json) -> str:
    return "".join(block["text"] for block in message["content"] if block["type"] == "text")


def with_cache_mark(messages: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """So that the next request pays the cached price for all of this one."""
    *earlier, last = messages
    content = last["content"]
    *blocks, end = [{"type": "text", "text": content}] if isinstance(content, str) else content
    marked = [*blocks, end | {"cache_control": {"type": "ephemeral"}}]
    return [*earlier, last | {"content": marked}] if last["role"] == "user" else messages


def to_send_back(message: Json) -> Json:
    # The API sends empty text blocks, but does not take them back.
    kept = [each for each in message["content"] if each["type"] != "text" or each["text"].strip()]
    return {"role": "assistant", "content": kept or "(no reply)"}


def _is_whole(message: object) -> bool:
    match message:
        case {
            "content": list(blocks),
            "stop_reason": str(),
            "usage": {"input_tokens": int(), "output_tokens": int()},
        }:
            return all(map(_is_whole_block, blocks))
    return False


def _is_whole_block(block: object) -> bool:
    match block:
        case {"type": "text", "text": str()}:
            return True
        case {"type": "tool_use", "id": str(), "name": str(), "input": dict()}:
            return True
        case {"type": str(kind)}:
            return kind not in ("text", "tool_use")
    return False


class Client:
    """Sends requests to the Messages API, and turns its failures into reasons."""

    def __init__(self, model: str, key_helper: KeyHelper) -> None:
        self.model = model
        self._key_helper = key_helper
        self._sdk: anthropic.AsyncAnthropic | None = None
        self._prices = PriceList()

    def usage_of(self, message: Json) -> Usage:
        usage = message["usage"]
        read = usage.get("cache_read_input_tokens") or 0
        written = usage.get("cache_creation_input_tokens") or 0
        tokens = Usage(
            input=usage["input_tokens"] + read + written,
            output=usage["output_tokens"],
            cache_read=read,
            cache_written=written,
        )
        return self._prices.priced(tokens, message.get("model") or "")

    async def _signed_in(self) -> anthropic.AsyncAnthropic:
        """Made at the first live request, since a replay needs no key."""
        key = None if has_api_key() else await self._key_helper.key()
        if not (key or has_api_key()):
            raise AssistantTestError(
                "The anthropic backend needs ANTHROPIC_API_KEY, or an apiKeyHelper in Claude "
                "Code's settings. With a Claude Code login, use --backend claude-code."
            )
        self._sdk = self._sdk or anthropic.AsyncAnthropic(api_key=key, max_retries=RETRIES)
        self._sdk.api_key = key or self._sdk.api_key  # a helper's key may have been renewed
        return self._sdk

    async def send(self, traffic: ModelTraffic, model: str | None = None, **rest: Any) -> Json:
        request = encodable({"model": model or self.model, **rest})
        if isinstance(traffic, Player):
            return traffic.answer(request)
        sdk = await self._signed_in()
        with self._sorting_failures(request["model"]):
            message: Json = json.loads(await sdk.post("/v1/messages", body=request, cast_to=bytes))
        if not _is_whole(message):
            raise AttemptError(_MALFORMED, Blame.MODEL_SERVICE)
        traffic.add(request, message)
        return message

    async def check_key(self) -> None:
        """Counting tokens is free."""
        sdk = await self._signed_in()
        with self._sorting_failures(self.model):
            await sdk.messages.count_tokens(
                model=self.model, messages=[{"role": "user", "content": "hi"}]
            )

    @contextmanager
    def _sorting_failures(self, model: str) -> Iterator[None]:
        try:
            yield
        except (anthropic.AuthenticationError, anthropic.PermissionDeniedError) as error:
            raise AssistantTestError(
                f"The API refused the key ({error.status_code}). Check ANTHROPIC_API_KEY."
            ) from None
        except anthropic.NotFoundError:
            raise AssistantTestError(
                f"The API has no model '{model}' (404). Check that name and ANTHROPIC_BASE_URL."
            ) from None
        except anthropic.APIError as error:
            raise AttemptError(
                f"the model service failed: {excerpt(describe(error), 200)}", Blame.MODEL_SERVICE
            ) from None
        except (json.JSONDecodeError, UnicodeDecodeError):
            raise AttemptError(_MALFORMED, Blame.MODEL_SERVICE) from None

    async def close(self) -> None:
        if self._sdk:
            await self._sdk.close()
