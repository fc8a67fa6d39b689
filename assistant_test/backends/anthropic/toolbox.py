"""Carries out the calls that the gate lets through."""

from typing import Any

from assistant_test.backends import file_tools
from assistant_test.backends.anthropic.client import Client
from assistant_test.backends.conversation import Conversation
from assistant_test.dryrun.gate import MAX_TOOL_OUTPUT
from assistant_test.dryrun.process import EndlessOutputError
from assistant_test.dryrun.tools import WEB_TOOLS, Answer
from assistant_test.model.catalog import INLINE_SHELL, Route
from assistant_test.text import clip

_SERVER_TOOLS = {
    "WebSearch": {"type": "web_search_20250305", "name": "web_search", "max_uses": 3},
    "WebFetch": {"type": "web_fetch_20250910", "name": "web_fetch", "max_uses": 1},
}


class Toolbox:
    def __init__(self, conversation: Conversation, client: Client) -> None:
        self._conversation = conversation
        self._gate = conversation.gate
        self._client = client

    async def use(self, name: str, arguments: dict[str, Any]) -> Answer:
        if name in file_tools.TOOLS:
            return file_tools.use(self._gate, name, arguments)
        if name == "Bash":
            return await self._bash(str(arguments.get("command", "")))
        if name in WEB_TOOLS:
            return await self._web(name, arguments)
        if name == "AskUserQuestion":
            return Answer("\n".join((self._conversation.answer_tool(arguments) or {}).values()))
        called = str(arguments.get("skill", "")) if name == "Skill" else ""
        if skill := self._gate.fence.assistant.catalog.skill(called):
            return Answer(await self.expand(skill, str(arguments.get("args") or "")))
        return Answer(
            f"Unknown skill: {called}" if called else f"No such tool: {name}", failed=True
        )

    async def expand(self, skill: Route, arguments: str) -> str:
        """A skill's text as Claude Code hands it to the model."""
        folder = str(skill.path.parent) if skill.path else ""
        pieces = INLINE_SHELL.split(skill.body.replace("${CLAUDE_SKILL_DIR}", folder))
        pieces = [piece.replace("$ARGUMENTS", arguments) for piece in pieces]
        for at in range(1, len(pieces), 2):
            admitted = self._gate.admit_commands(f"the inline command of {skill.name}")
            pieces[at] = (await self._bash(pieces[at])).text if admitted else "(not run)"
            self._gate.notice_fence(pieces[at])
        if arguments and "$ARGUMENTS" not in skill.body:
            pieces.append(f"\n\nARGUMENTS: {arguments}")
        return f"Base directory for this skill: {folder}\n\n{''.join(pieces)}"

    async def _bash(self, command: str) -> Answer:
        dry_run = self._gate.dry_run
        try:
            finished = await dry_run.run(["/bin/bash", "-c", dry_run.view.translate(command)])
        except EndlessOutputError as error:
            return Answer(str(error), failed=True)
        status = f"Exit code {finished.exit_code}\n" if finished.exit_code else ""
        text = clip(status + finished.output, MAX_TOOL_OUTPUT)
        return Answer(text or "(no output)", failed=bool(status))

    async def _web(self, name: str, arguments: dict[str, Any]) -> Answer:
        """The API's own tools do the fetching, in a request of their own."""
        request = "\n".join(f"{key}: {value}" for key, value in arguments.items())
        response = await self._client.send(
            max_tokens=4_096,
            tools=[_SERVER_TOOLS[name]],
            messages=[{"role": "user", "content": f"Use your tool and report back.\n{request}"}],
        )
        self._gate.log.usage += response.tokens
        return Answer(response.text or "No results.")
