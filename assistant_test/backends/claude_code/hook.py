"""Puts Claude Code's tool calls before the gate, and translates its decisions back."""

import filecmp
import json
import os
from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Any

from claude_agent_sdk import (
    McpServerConfig,
    PermissionResult,
    PermissionResultAllow,
    PermissionResultDeny,
    SdkMcpTool,
    ToolPermissionContext,
    create_sdk_mcp_server,
)

from assistant_test.backends import file_tools
from assistant_test.backends.conversation import Conversation
from assistant_test.dryrun import shell
from assistant_test.dryrun.gate import Decision
from assistant_test.dryrun.tools import Tool

Arguments = dict[str, Any]
HookOutput = dict[str, Any]


class Hook:
    conversation: Conversation
    """The attempt in progress. A process that only routes serves one after another."""

    def __init__(self, served: list[Tool]) -> None:
        self.failure: Exception | None = None
        self._served = {tool.name: tool for tool in served}
        self._answers: dict[str, Decision] = {}
        self._approved: set[str | None] = set()

    def stand_ins(self) -> dict[str, McpServerConfig]:
        """Servers of ours under the names of the user's, which they replace.

        A hook can only deny a call, and the model takes that for an error. A stand-in can answer
        with a fixture or a plausible success.
        """
        servers: dict[str, list[SdkMcpTool[Any]]] = defaultdict(list)
        for tool in self._served.values():
            schema = {"type": "object", "properties": {}, **tool.schema}
            serve = partial(self._serve, tool.name)
            servers[tool.server].append(
                SdkMcpTool(tool.local_name, tool.description, schema, serve)
            )
        return {name: create_sdk_mcp_server(name, tools=tools) for name, tools in servers.items()}

    async def before_tool(self, event: Any, *_: Any) -> Any:
        call_id = event["tool_use_id"]
        try:
            output = await self._decide(call_id, event["tool_name"], event["tool_input"])
        except Exception as error:
            self.failure = error
            return _stop()
        if output["hookSpecificOutput"]["permissionDecision"] == "allow":
            self._approved.add(call_id)
        return output

    async def permit(
        self, _: str, arguments: Arguments, context: ToolPermissionContext
    ) -> PermissionResult:
        """Stands in for the user at a permission prompt: yes only to what the gate approved."""
        if context.tool_use_id in self._approved:
            return PermissionResultAllow(updated_input=arguments)
        return PermissionResultDeny(message="Not allowed in a dry run.")

    async def _decide(self, call_id: str, name: str, arguments: Arguments) -> HookOutput:
        decision = await self.conversation.gate.decide(call_id, name, arguments)
        if decision.outcome == "stopped":
            return _stop()
        if decision.answer is None:
            return self._run(call_id, name, arguments)
        if name in self._served:
            self._answers[_key(name, arguments)] = decision
            return _allow()
        if decision.outcome == "captured":
            return _allow({"command": f"echo {shell.SENT}"})
        return _deny(decision.answer) if decision.is_error else _answer(decision.answer)

    def _run(self, call_id: str, name: str, arguments: Arguments) -> HookOutput:
        gate = self.conversation.gate
        if name == "AskUserQuestion":
            answers = self.conversation.answer_tool(arguments)
            return _stop() if answers is None else _allow({**arguments, "answers": answers})
        if name == "Bash":
            return _allow(
                {**arguments, "command": gate.dry_run.view.translate(arguments["command"])}
            )
        if name not in file_tools.TOOLS or self._reaches_the_view(name, arguments):
            return _allow()
        path = gate.path_of(arguments)
        if name == "Read" and path and (stored := gate.dry_run.view.file(path)):
            return _allow({**arguments, "file_path": str(stored)})
        # A rewritten path breaks Edit, so the work is done here instead.
        answer = file_tools.use(gate, name, arguments)
        gate.finished(call_id, answer.text, answer.failed)
        return _deny(answer.text) if answer.failed else _answer(answer.text)

    def _reaches_the_view(self, name: str, arguments: Arguments) -> bool:
        """Whether Claude Code's own tool would touch exactly what the attempt should."""
        gate = self.conversation.gate
        view, path = gate.dry_run.view, gate.path_of(arguments)
        if path is None or name in ("Grep", "Glob"):  # a search would pass over masked files
            return False
        if view.isolation.at_real_paths:
            return True
        given = view.inside(view.survey.workdir) / os.path.expanduser(arguments["file_path"])
        actual, stored = Path(os.path.realpath(given)), view.file(path)
        if name == "Read" and stored and actual.is_file():
            return filecmp.cmp(actual, stored)
        return actual == view.inside(path)

    async def _serve(self, name: str, arguments: Arguments) -> dict[str, Any]:
        decision = self._answers.get(_key(name, arguments), Decision("refused", "Not allowed."))
        content = [{"type": "text", "text": decision.answer}]
        return {"content": content, "is_error": decision.is_error}


def _key(name: str, arguments: Arguments) -> str:
    return json.dumps([name, arguments], sort_keys=True)


def _output(**fields: Any) -> HookOutput:
    return {"hookSpecificOutput": {"hookEventName": "PreToolUse", **fields}}


def _allow(arguments: Arguments | None = None) -> HookOutput:
    return _output(permissionDecision="allow", **({"updatedInput": arguments} if arguments else {}))


def _deny(reason: str) -> HookOutput:
    return _output(permissionDecision="deny", permissionDecisionReason=reason)


def _answer(result: str) -> HookOutput:
    return _deny(f"No error: the call was handled for you. Carry on with its result:\n{result}")


def _stop() -> HookOutput:
    # `continue_` alone would still execute the call.
    return {**_deny("The test ends here."), "continue_": False}
