"""MCP servers of ours that Claude Code is given in place of the user's, and of its web tools.

A denied call reaches the model as an error. A stand-in can answer with a fixture, or a success.
"""

import json
from collections.abc import Awaitable, Callable
from typing import Any

from claude_agent_sdk import McpServerConfig
from mcp import types
from mcp.server import Server

from assistant_test.actions.rules import Rule, tool_name
from assistant_test.actions.tools import WEB_TOOLS
from assistant_test.assistant.assistant import Assistant
from assistant_test.data.base import Json
from assistant_test.dryrun.tools.mcp_tools import Tool
from assistant_test.dryrun.tools.policy import Decision, SharedTools

DEAD_SERVER = "false"
_WEB = "builtin-web"
"""The model sees this name, so it says nothing of fixtures."""
Decide = Callable[[Json], Awaitable[object]]


class StandIns:
    """They only hand over what the policy has decided on, for the call that it saw."""

    def __init__(self, assistant: Assistant, tools: SharedTools, served: list[Tool]) -> None:
        self._assistant = assistant
        self._pool = tools.servers
        live = [Rule.parse(each) for each in assistant.settings.allow]
        # A job's call has to get as far as a stand-in, for its permission to be decided.
        is_a_job = assistant.conditions.is_unattended
        recorded = (name for name in WEB_TOOLS if name in tools.fixtures.by_tool or is_a_job)
        self.aliases = {
            name: tool_name(_WEB, name)
            for name in recorded
            if not any(rule.names(name) for rule in live)
            and not assistant.permissions.against_tool(name)
        }
        """Web tools that Claude Code is to look up under a stand-in's name."""
        web = (Tool(name, _WEB, name, f"Use {name} instead.", {}, True) for name in self.aliases)
        self._tools = {tool.name: tool for tool in (*served, *web)}
        self._answers: dict[str, Decision] = {}
        self._expected: dict[str, list[tuple[Json, Decide]]] = {}

    def own_name(self, name: str) -> str:
        return next((own for own, alias in self.aliases.items() if alias == name), name)

    def serves(self, name: str) -> bool:
        return name in self._tools

    def expect(self, name: str, arguments: Json, decide: Decide) -> None:
        """For a call that may not come to a prompt. It is decided on when it arrives here."""
        self._expected.setdefault(name, []).append((arguments, decide))

    def will_answer(self, name: str, arguments: Json, decision: Decision) -> bool:
        if name in self._tools:
            self._answers[_key(name, arguments)] = decision
        return name in self._tools

    def servers(self) -> dict[str, McpServerConfig]:
        pool = self._pool
        servers = {
            name: self._server(name, each.instructions) for name, each in pool.offers.items()
        }
        if self.aliases:
            servers[_WEB] = self._server(_WEB, None)
        # Claude Code would start a dead one again, and it would pass for a hook.
        dead = (name for name in pool.failures if self._assistant.servers[name].url is None)
        return {**servers, **{name: {"command": DEAD_SERVER} for name in dead}}

    def _server(self, name: str, instructions: str | None) -> McpServerConfig:
        """The SDK's own helper would reword resources, and drop structured content."""
        tools = {tool.local_name: tool for tool in self._tools.values() if tool.server == name}

        async def list_tools(*_: Any) -> types.ListToolsResult:
            return types.ListToolsResult(tools=list(map(_offered, tools.values())))

        async def call_tool(_: Any, call: types.CallToolRequestParams) -> types.CallToolResult:
            return await self._serve(tools[call.name].name, call.arguments or {})

        server = Server(
            name, instructions=instructions, on_list_tools=list_tools, on_call_tool=call_tool
        )
        return {"type": "sdk", "name": name, "instance": server}

    async def _serve(self, name: str, arguments: Json) -> types.CallToolResult:
        if expected := self._expected.get(name):
            alike = [each for each in expected if each[0] == arguments] or expected  # or rewritten
            expected.remove(alike[-1])
            await alike[-1][1](arguments)
        decision = self._answers.get(_key(name, arguments), Decision("refused", "Not allowed."))
        result = decision.result or {"content": [{"type": "text", "text": decision.answer}]}
        return types.CallToolResult.model_validate(result | {"isError": decision.is_error})


def _offered(tool: Tool) -> types.Tool:
    return types.Tool(
        name=tool.local_name,
        description=tool.description,
        input_schema={"type": "object", **tool.schema},
        annotations=types.ToolAnnotations(read_only_hint=True) if tool.read_only else None,
    )


def _key(name: str, arguments: Json) -> str:
    return json.dumps([name, arguments], sort_keys=True)
