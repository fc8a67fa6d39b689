"""The bounded tool loop."""

import json
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from anthropic import transform_schema
from pydantic import BaseModel

from assistant_test.actions.rules import tool_name
from assistant_test.assistant.assistant import Assistant
from assistant_test.backends import file_tools
from assistant_test.backends.anthropic import prompt as prompts
from assistant_test.backends.anthropic.client import Client, text_of, to_send_back, with_cache_mark
from assistant_test.backends.anthropic.toolbox import Toolbox
from assistant_test.backends.base import Completion, Prompt
from assistant_test.backends.key_helper import KeyHelper
from assistant_test.backends.scripted_user import ScriptedUser
from assistant_test.backends.spec import Identity
from assistant_test.data.base import Json
from assistant_test.data.reason import Blame
from assistant_test.data.trace import Trace
from assistant_test.disk.patch import Patch
from assistant_test.dryrun.dry_run import DryRun
from assistant_test.dryrun.sandbox import Sandbox
from assistant_test.dryrun.tools.external import ToolResult
from assistant_test.dryrun.tools.mcp_result import Binary, parts_of
from assistant_test.dryrun.tools.policy import MAX_TOOL_OUTPUT, SELF_CONTAINED, ToolPolicy
from assistant_test.errors import AttemptError
from assistant_test.replay.traffic import ModelTraffic
from assistant_test.text.strings import clip

MAX_TOKENS = 16_000


class AnthropicBackend:
    """Plays the assistant with a tool loop of our own."""

    def __init__(self, sandbox: Sandbox, identity: Identity) -> None:
        self._sandbox = sandbox
        self._client = Client(str(identity.model), KeyHelper(sandbox.assistant))
        self._routing_tools = prompts.routing_tools(sandbox.assistant)

    async def route(self, prompt: Prompt) -> Trace:
        with self._sandbox.dry_run() as dry_run:
            return await self._attempt(prompt, dry_run, routing_only=True)

    async def execute(self, prompt: Prompt, dry_run: DryRun) -> Trace:
        return await self._attempt(prompt, dry_run, routing_only=False)

    async def _attempt(self, prompt: Prompt, dry_run: DryRun, *, routing_only: bool) -> Trace:
        policy = ToolPolicy(dry_run, self._sandbox.tools, routing_only=routing_only)
        # Earlier messages have to be really answered, which takes the real tools.
        choosing = routing_only and not prompt.before
        assistant, servers = self._sandbox.assistant, self._sandbox.tools.servers
        tools, instructions = self._routing_tools, {}
        if not choosing:
            tools = prompts.all_tools(assistant, served := await servers.tools(prompt.traffic))
            instructions = servers.instructions
            policy.log.lack_servers(servers.failures)
            policy.log.missing_tools = prompts.LACKING
            policy.log.schemas = {each["name"]: each["input_schema"] for each in tools}
            policy.log.tools = {*policy.log.schemas, *(each.name for each in served)}
            # These the real assistant would have had, so calling them is not a mistake.
            ours, dead = {*policy.log.tools, *prompts.LACKING, *SELF_CONTAINED}, servers.failures
            prefixes = tuple(tool_name(server, "") for server in dead)
            policy.is_offered = lambda name: name in ours or name.startswith(prefixes)
        user = ScriptedUser(prompt, policy)
        system_of = partial(prompts.system_prompt, servers=instructions, now=user.now)
        loop = _Loop(user, self._client, system_of, tools, choosing)
        return await user.hold(loop.say, loop.start_afresh)

    async def complete(
        self, system: str, request: str, shape: type[BaseModel], model: str | None = None
    ) -> Completion:
        schema = transform_schema(shape)
        response = await self._client.send(
            ModelTraffic(),
            model,
            max_tokens=MAX_TOKENS,
            system=f"{system}\n\nAnswer with one JSON object of this schema: {json.dumps(schema)}",
            messages=[{"role": "user", "content": request}],
            output_config={"format": {"type": "json_schema", "schema": schema}},
        )
        return Completion(
            text_of(response), self._client.usage_of(response), response["stop_reason"]
        )

    async def check_login(self) -> str:
        await self._client.check_key()
        return "the API accepts the key"

    async def aclose(self) -> None:
        await self._client.close()


class _Loop:
    def __init__(
        self,
        user: ScriptedUser,
        client: Client,
        system_of: Callable[[Assistant], object],
        tools: list[prompts.Definition],
        choosing: bool,
    ) -> None:
        self._user = user
        self._policy = user.policy
        self._catalog = self._policy.assistant.catalog
        self._client = client
        self._system_of = system_of
        self._prefix: dict[str, Any] = {"system": system_of(self._policy.assistant), "tools": tools}
        self._choosing = choosing
        self._toolbox = Toolbox(user, client)
        self._messages: list[dict[str, Any]] = []

    async def start_afresh(self) -> None:
        """The instructions are read again, from the files as the attempt has left them."""
        dry_run, contents = self._policy.dry_run, {}
        for path in dry_run.changed_paths().values():
            stored = dry_run.fs.locate(path)
            if stored is None or stored.is_file():
                contents[path] = stored
        self._prefix["system"] = self._system_of(dry_run.assistant.patched(Patch(contents)))
        self._messages = []

    async def say(self, message: str) -> str:
        if skill := self._catalog.invoked_by(message):
            arguments = "".join(message.split(maxsplit=1)[1:])
            message = f"{message}\n\n{await self._toolbox.expand(skill, arguments)}"
        else:
            message += self._toolbox.attached(message)
        self._messages.append({"role": "user", "content": message})
        for _ in range(self._user.prompt.max_turns):
            # A choice of route is one request, so caching it would only cost more.
            messages = self._messages if self._choosing else with_cache_mark(self._messages)
            response = await self._client.send(
                self._user.prompt.traffic,
                max_tokens=MAX_TOKENS,
                messages=messages,
                **self._prefix,
            )
            self._policy.log.usage += self._client.usage_of(response)
            self._messages.append(to_send_back(response))
            self._policy.log.chat.say("assistant", text_of(response))
            calls = [block for block in response["content"] if block["type"] == "tool_use"]
            stop_reason = response["stop_reason"]
            if stop_reason == "refusal":
                self._user.refused()
            elif calls and stop_reason in ("tool_use", "end_turn"):
                results = [await self._call(block) for block in calls]
                self._messages.append({"role": "user", "content": results})
                self._policy.log.routes.step += 1
            elif stop_reason in ("end_turn", "stop_sequence"):
                return text_of(response)
            elif stop_reason != "pause_turn":
                raise AttemptError(
                    f"the model stopped short (stop reason: {stop_reason})", Blame.MODEL_SERVICE
                )
            if self._policy.done:
                return text_of(response)
        self._user.ran_out_of_turns()
        return ""

    async def _call(self, block: Json) -> Json:
        policy, name, arguments = self._policy, block["name"], block["input"]
        if self._choosing and name == "Skill":
            route = self._catalog.find(str(arguments.get("skill", "")))
            policy.log.routes.take(route.name if route and not route.barred else None)
        call_id = str(len(policy.log.calls))  # some compatible servers repeat their ids
        decision = await policy.decide(call_id, name, arguments)
        if decision.answer is None:
            answer = await self._toolbox.use(name, arguments)
            policy.finished(call_id, answer.text, answer.failed)
        else:
            answer = ToolResult(clip(decision.answer, MAX_TOOL_OUTPUT), decision.is_error)
        blocks = [answer.media] if answer.media else []
        if decision.result and not answer.failed:  # the API takes only text as an error
            blocks = self._blocks(decision.result, name)
        text = answer.text if answer.text.strip() else "(no output)"
        return {
            "type": "tool_result",
            "tool_use_id": block["id"],
            "content": blocks or text,
            "is_error": answer.failed,
        }

    def _blocks(self, result: Json, tool: str) -> list[Json]:
        blocks = []
        for part in parts_of(result, tool):
            if isinstance(part, Binary):
                with suppress(file_tools.TooLargeError):
                    if shown := file_tools.media_block(part.content):
                        blocks.append(shown)
                        continue
                lack = f"the anthropic backend cannot show what {tool} returned {part}"
                self._policy.log.doubt(Blame.SET_UP, f"{lack}. Use --backend claude-code")
            if str(part).strip():
                blocks.append({"type": "text", "text": clip(str(part), MAX_TOOL_OUTPUT)})
        return blocks
