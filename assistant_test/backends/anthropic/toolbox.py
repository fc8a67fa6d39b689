"""Carries out the calls that the policy lets through."""

import re
import shlex
import uuid
from typing import Any

from assistant_test.actions.tools import WEB_TOOLS
from assistant_test.backends import file_tools
from assistant_test.backends.anthropic.client import Client, text_of
from assistant_test.backends.scripted_user import ScriptedUser
from assistant_test.catalog.claude_config import list_in
from assistant_test.data.catalog import INLINE_SHELL, Route
from assistant_test.data.reason import Blame
from assistant_test.dryrun.system.process import EndlessOutputError
from assistant_test.dryrun.tools.external import ToolResult
from assistant_test.dryrun.tools.policy import MAX_TOOL_OUTPUT
from assistant_test.dryrun.tools.reads import mentions_in
from assistant_test.router.recognition import SUBAGENT_TOOLS
from assistant_test.text.strings import clip

_VARIABLE = re.compile(r"\$\{(CLAUDE_\w+)\}")
NO_SUBAGENTS = "the anthropic backend has no subagents. Use --backend claude-code"
_SERVER_TOOLS = {
    "WebSearch": {"type": "web_search_20250305", "name": "web_search", "max_uses": 3},
    "WebFetch": {"type": "web_fetch_20250910", "name": "web_fetch", "max_uses": 1},
}


class Toolbox:
    """Our own versions of Claude Code's tools."""

    def __init__(self, user: ScriptedUser, client: Client) -> None:
        self._user = user
        self._policy = user.policy
        self._client = client
        self._session = user.prompt.traffic.session = str(uuid.uuid4())

    async def use(self, name: str, arguments: dict[str, Any]) -> ToolResult:
        if name in file_tools.TOOLS:
            return file_tools.use(self._policy, name, arguments)
        if name == "Bash":
            return await self._bash(str(arguments.get("command", "")))
        if name in WEB_TOOLS:
            return await self._web(name, arguments)
        if name in SUBAGENT_TOOLS:
            self._policy.log.doubt(Blame.SET_UP, NO_SUBAGENTS)
        if name == "AskUserQuestion":
            return ToolResult("\n".join((self._user.answer_tool(arguments) or {}).values()))
        called = str(arguments.get("skill", "")) if name == "Skill" else ""
        if skill := self._policy.assistant.catalog.skill(called):
            return ToolResult(await self.expand(skill, str(arguments.get("args") or "")))
        return ToolResult(
            f"Unknown skill: {called}" if called else f"No such tool: {name}", failed=True
        )

    async def expand(self, skill: Route, arguments: str) -> str:
        """A skill's text as Claude Code hands it to the model."""
        assistant = self._policy.assistant
        folder = str(skill.path.parent) if skill.path else ""
        variables = {
            "CLAUDE_SKILL_DIR": folder,
            "CLAUDE_PROJECT_DIR": str(assistant.project),
            "CLAUDE_SESSION_ID": self._session,
            "CLAUDE_EFFORT": "medium",
        }
        text, pieces, start = _filled_in(skill, arguments, variables), [], 0
        for inline in INLINE_SHELL.finditer(text):
            pieces += [
                text[start : inline.start()],
                await self._inline(inline[1] or inline[2], skill),
            ]
            start = inline.end()
        self._note_lack_of_subagents(skill)
        heading = f"Base directory for this skill: {folder}\n\n" if skill.kind == "skill" else ""
        return "".join([heading, *pieces, text[start:], self.attached(skill.body)]) or "(empty)"

    def attached(self, text: str) -> str:
        """The files that a message or a skill names as `@path`."""
        contents = ""
        for name in mentions_in(text):
            read = {"file_path": name}
            if not self._policy.refusal("Read", read):
                answer = file_tools.use(self._policy, "Read", read)
                contents += "" if answer.failed else f"\n\nContents of {name}:\n{answer.text}"
        return contents

    async def _inline(self, command: str, skill: Route) -> str:
        if refusal := self._policy.refusal("Bash", {"command": command}):
            return refusal
        await self._policy.dry_run.prepare_for_commands()
        if not self._policy.admit_commands(f"the inline command of {skill.name}"):
            return "(not run)"
        answer = await self._bash(command)
        self._policy.log.collect(command)
        self._policy.log.reads.inlined(answer.text)
        return answer.text

    def _note_lack_of_subagents(self, skill: Route) -> None:
        subagents = [
            each.name for each in self._policy.assistant.catalog if each.kind == "subagent"
        ]
        tools = re.findall(r"\w+", str(skill.fields.get("allowed-tools")))
        named = [*subagents, "subagent", "subagents", "subagent_type"]
        if (
            skill.fields.get("context") == "fork"
            or set(tools) & set(SUBAGENT_TOOLS)
            or any(map(skill.mentions, named))
        ):
            self._policy.log.doubt(Blame.SET_UP, NO_SUBAGENTS)

    async def _bash(self, command: str) -> ToolResult:
        dry_run = self._policy.dry_run
        try:
            finished = await dry_run.run([*dry_run.setup.shell, command], "model")
        except EndlessOutputError as error:
            return ToolResult(str(error), failed=True)
        status = f"Exit code {finished.exit_code}\n" if finished.exit_code else ""
        text = clip(status + finished.output, MAX_TOOL_OUTPUT)
        return ToolResult(text or "(no output)", failed=bool(status))

    async def _web(self, name: str, arguments: dict[str, Any]) -> ToolResult:
        """The API's own tools do the fetching, in a request of their own."""
        request = "\n".join(f"{key}: {value}" for key, value in arguments.items())
        response = await self._client.send(
            self._user.prompt.traffic,
            max_tokens=4_096,
            tools=[_SERVER_TOOLS[name]],
            messages=[{"role": "user", "content": f"Use your tool and report back.\n{request}"}],
        )
        self._policy.log.usage += self._client.usage_of(response)
        return ToolResult(text_of(response) or "No results.")


def _filled_in(skill: Route, arguments: str, variables: dict[str, str]) -> str:
    """A skill's text with its arguments and variables, as Claude Code fills them in."""
    # The arguments are the model's words or the user's, and must not become an inline command.
    arguments = re.sub(r"!(?=`)|(?<=```)!", r"\\! ", arguments)
    try:
        words = shlex.split(arguments)
    except ValueError:  # an apostrophe
        words = arguments.split()
    declared = list_in(skill.fields, "arguments")
    names = [name for each in declared for name in str(each).split() if not name.isdecimal()]
    choices = "".join(f"|{re.escape(name)}(?![\\w\\[])" for name in names)
    placeholder = re.compile(rf"(\\?)\$(ARGUMENTS\[(\d+)\]|ARGUMENTS|(\d+)(?!\w|[,.]\d){choices})")
    taken = False

    def value(found: re.Match[str]) -> str:
        nonlocal taken
        escaped, name, index = found[1], found[2], found[3] or found[4]
        if escaped or (index and int(index) >= len(words)):
            return f"${name}"
        taken = True
        if name == "ARGUMENTS":
            return arguments
        at = int(index) if index else names.index(name)
        return words[at] if at < len(words) else ""

    known = variables | skill.variables
    text = placeholder.sub(
        value, _VARIABLE.sub(lambda found: known.get(found[1], found[0]), skill.body)
    )
    if arguments and not taken:
        return f"{text}\n\nARGUMENTS: {arguments}"
    return text
