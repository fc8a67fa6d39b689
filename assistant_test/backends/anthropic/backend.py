"""Requests to the Messages API, with its failures sorted into ours.

Requests and replies stay plain JSON. Turning them into the SDK's types and back would take a
quarter of a request's time, and those types accept a reply that lacks a part anyway.
"""

import json
from typing import Any

import anthropic
from pydantic import BaseModel

from assistant_test.backends.anthropic.prompt import routing_tools
from assistant_test.backends.anthropic.tool_loop import MAX_TOKENS, ToolLoop, text_of
from assistant_test.backends.base import Backend, Completion, Identity, Prompt
from assistant_test.backends.key_helper import KeyHelper, has_api_key
from assistant_test.backends.prices import PriceList
from assistant_test.data.base import Json, encodable
from assistant_test.data.reason import Blame
from assistant_test.data.trace import Trace
from assistant_test.data.usage import Usage
from assistant_test.dryrun.dry_run import DryRun
from assistant_test.dryrun.sandbox import Sandbox
from assistant_test.dryrun.tools.policy import ToolPolicy
from assistant_test.errors import AssistantTestError, AttemptError, ServiceError, describe
from assistant_test.replay.traffic import ModelTraffic, Player
from assistant_test.text.strings import excerpt

RETRIES = 4
"""The SDK backs off on 429 and 529, and heeds Retry-After."""
_MALFORMED = "the model service sent a malformed reply"


class AnthropicBackend(Backend):
    """Plays the assistant with a tool loop of our own."""

    def __init__(self, sandbox: Sandbox, identity: Identity) -> None:
        super().__init__(sandbox, identity)
        self._routing_tools = routing_tools(sandbox.assistant)
        self._key_helper = KeyHelper(sandbox.assistant)
        self._sdk: anthropic.AsyncAnthropic | None = None
        self._prices = PriceList()

    async def execute(self, prompt: Prompt, dry_run: DryRun) -> Trace:
        policy = ToolPolicy(dry_run, self.sandbox.tools, routing_only=prompt.routing_only)
        return await ToolLoop(prompt, policy, self._send, self._routing_tools).hold()

    async def complete(
        self, system: str, request: str, shape: type[BaseModel], model: str | None = None
    ) -> Completion:
        schema = anthropic.transform_schema(shape)
        system += f"\n\nAnswer with one JSON object of this schema: {json.dumps(schema)}"
        body = {
            "model": model or self.identity.model,
            "max_tokens": MAX_TOKENS,
            "system": system,
            "messages": [{"role": "user", "content": request}],
            "output_config": {"format": {"type": "json_schema", "schema": schema}},
        }
        reply, usage = await self._send(body, ModelTraffic())
        return Completion(text_of(reply), usage, reply["stop_reason"])

    async def check_login(self) -> str:
        """Counting tokens is free."""
        body = {"model": self.identity.model, "messages": [{"role": "user", "content": "hi"}]}
        await self._post("/v1/messages/count_tokens", body)
        return "the API accepts the key"

    async def aclose(self) -> None:
        if self._sdk:
            await self._sdk.close()

    async def _send(self, body: Json, traffic: ModelTraffic) -> tuple[Json, Usage]:
        request = encodable({"model": self.identity.model, **body})
        if isinstance(traffic, Player):
            reply = traffic.answer(request)
        else:
            reply = await self._post("/v1/messages", request)
            if not _is_whole(reply):
                raise AttemptError(_MALFORMED, Blame.MODEL_SERVICE)
            traffic.add(request, reply)
        return reply, self._prices.priced(Usage.from_api(reply["usage"]), reply.get("model") or "")

    async def _post(self, path: str, body: Json) -> Any:
        sdk = await self._signed_in()
        try:
            return json.loads(await sdk.post(path, body=body, cast_to=bytes))
        except (anthropic.AuthenticationError, anthropic.PermissionDeniedError) as error:
            raise AssistantTestError(
                f"The API refused the key ({error.status_code}). Check ANTHROPIC_API_KEY."
            ) from None
        except anthropic.NotFoundError:
            raise AssistantTestError(
                f"The API has no model '{body['model']}' (404). "
                "Check that name and ANTHROPIC_BASE_URL."
            ) from None
        except anthropic.APIError as error:
            status = error.status_code if isinstance(error, anthropic.APIStatusError) else None
            raise ServiceError(excerpt(describe(error), 200), status) from None
        except (json.JSONDecodeError, UnicodeDecodeError):
            raise AttemptError(_MALFORMED, Blame.MODEL_SERVICE) from None

    async def _signed_in(self) -> anthropic.AsyncAnthropic:
        """Made at the first live request, since a replay needs no key."""
        key = None
        if not has_api_key() and not (key := await self._key_helper.key()):
            raise AssistantTestError(
                "The anthropic backend needs ANTHROPIC_API_KEY, or an apiKeyHelper in Claude "
                "Code's settings. With a Claude Code login, use --backend claude-code."
            )
        self._sdk = self._sdk or anthropic.AsyncAnthropic(api_key=key, max_retries=RETRIES)
        self._sdk.api_key = key or self._sdk.api_key  # a helper's key may have been renewed
        return self._sdk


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
