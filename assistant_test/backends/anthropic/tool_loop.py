"""One attempt: the bounded tool loop, with our own versions of Claude Code's tools."""

import re
import uuid
from collections.abc import Awaitable, Callable
from contextlib import suppress

from assistant_test.actions.rules import tool_name
from assistant_test.assistant.assistant import Assistant
from assistant_test.backends import file_tools
from assistant_test.backends.anthropic.prompt import LACKING, all_tools, filled_in, system_prompt
from assistant_test.backends.base import Prompt
from assistant_test.backends.conversation import Conversation
from assistant_test.backends.file_tools import ToolResult
from assistant_test.data.base import Json
from assistant_test.data.catalog import INLINE_SHELL, Route
from assistant_test.data.reason import Blame
from assistant_test.data.trace import Trace
from assistant_test.data.usage import Usage
from assistant_test.disk.patch import Patch
from assistant_test.dryrun.system.process import EndlessOutputError
from assistant_test.dryrun.tools.mcp_tools import Binary, Offer, parts_of
from assistant_test.dryrun.tools.policy import MAX_TOOL_OUTPUT, SELF_CONTAINED, ToolPolicy
from assistant_test.dryrun.tools.reads import mentions_in
from assistant_test.errors import AttemptError
from assistant_test.replay.traffic import ModelTraffic
from assistant_test.router.recognition import SUBAGENT_TOOLS
from assistant_test.text.strings import clip

MAX_TOKENS = 16_000
Send = Callable[[Json, ModelTraffic], Awaitable[tuple[Json, Usage]]]
_NO_SUBAGENTS = "the anthropic backend has no subagents. Use --backend claude-code"
_SERVER_TOOLS = {
    "WebSearch": {"type": "web_search_20250305", "name": "web_search", "max_uses": 3},
    "WebFetch": {"type": "web_fetch_20250910", "name": "web_fetch", "max_uses": 1},
}


class ToolLoop(Conversation):
    """Asks the model, and carries out the calls that the policy lets through."""

    def __init__(self, prompt: Prompt, policy: ToolPolicy, send: Send, routes: list[Json]) -> None:
        """`routes` are the tools with which the model only chooses a route."""
        super().__init__(prompt, policy)
        self._send = send
        # Earlier messages have to be really answered, which takes the real tools.
        self._only_chooses = prompt.routing_only and not prompt.before
        self._tools = routes
        self._offers: dict[str, Offer] = {}
        self._system: list[Json] = []
        self._messages: list[Json] = []
        prompt.traffic.session = str(uuid.uuid4())

    async def hold(self) -> Trace:
        if not self._only_chooses:
            await self._offer_all_tools()
        self._begin(self.assistant)
        return await super().hold()

    async def _offer_all_tools(self) -> None:
        log, servers = self.log, self.policy.tools.servers
        served = await servers.tools(self.prompt.traffic)
        self._tools, self._offers = all_tools(self.assistant, served), servers.offers
        log.lack_servers(servers.failures)
        log.missing_tools = LACKING
        log.schemas = {each["name"]: each["input_schema"] for each in self._tools}
        log.tools = {*log.schemas, *(each.name for each in served)}
        # These the real assistant would have had, so calling them is not a mistake.
        known = {*log.tools, *LACKING, *SELF_CONTAINED}
        dead = tuple(tool_name(server, "") for server in servers.failures)
        self.policy.is_offered = lambda name: name in known or name.startswith(dead)

    def _begin(self, assistant: Assistant) -> None:
        self._system, self._messages = system_prompt(assistant, self._offers, self.now), []

    async def start_afresh(self) -> None:
        """The instructions are read again, from the files as the attempt has left them."""
        contents = {}
        for path in self.dry_run.changed_paths().values():
            stored = self.dry_run.fs.locate(path)
            if stored is None or stored.is_file():
                contents[path] = stored
        self._begin(self.assistant.patched(Patch(contents)))

    async def say(self, message: str) -> str:
        if skill := self.assistant.catalog.invoked_by(message):
            arguments = "".join(message.split(maxsplit=1)[1:])
            message = f"{message}\n\n{await self._expand(skill, arguments)}"
        else:
            message += self._attached(message)
        self._messages.append({"role": "user", "content": message})
        for _ in range(self.prompt.max_turns):
            # A choice of route is one request, so caching it would only cost more.
            messages = self._messages if self._only_chooses else _with_cache_mark(self._messages)
            reply = await self._ask(MAX_TOKENS, messages, system=self._system, tools=self._tools)
            self._messages.append(_to_send_back(reply))
            self.log.chat.say("assistant", text_of(reply))
            calls = [block for block in reply["content"] if block["type"] == "tool_use"]
            stop_reason = reply["stop_reason"]
            if stop_reason == "refusal":
                self.refused()
            elif calls and stop_reason in ("tool_use", "end_turn"):
                results = [await self._call(block) for block in calls]
                self._messages.append({"role": "user", "content": results})
                self.log.routes.step += 1
            elif stop_reason in ("end_turn", "stop_sequence"):
                return text_of(reply)
            elif stop_reason != "pause_turn":
                why = f"the model stopped short (stop reason: {stop_reason})"
                raise AttemptError(why, Blame.MODEL_SERVICE)
            if self.policy.done:
                return text_of(reply)
        self.ran_out_of_turns()
        return ""

    async def _ask(self, max_tokens: int, messages: list[Json], **rest: list[Json]) -> Json:
        body = {"max_tokens": max_tokens, "messages": messages, **rest}
        reply, usage = await self._send(body, self.prompt.traffic)
        self.log.usage += usage
        return reply

    async def _call(self, block: Json) -> Json:
        name, arguments = block["name"], block["input"]
        if self._only_chooses and name == "Skill":
            route = self.assistant.catalog.find(str(arguments.get("skill", "")))
            self.log.routes.take(route.name if route and not route.barred else None)
        call_id = str(len(self.log.calls))  # some compatible servers repeat their ids
        decision = await self.policy.decide(call_id, name, arguments)
        if decision.answer is None:
            answer = await self._use(name, arguments)
            self.policy.finished(call_id, answer.text, answer.failed)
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
                self.log.doubt(Blame.SET_UP, f"{lack}. Use --backend claude-code")
            if str(part).strip():
                blocks.append({"type": "text", "text": clip(str(part), MAX_TOOL_OUTPUT)})
        return blocks

    async def _use(self, name: str, arguments: Json) -> ToolResult:
        if name in file_tools.TOOLS:
            return file_tools.use(self.policy, name, arguments)
        if name == "Bash":
            return await self._bash(str(arguments.get("command", "")))
        if name in _SERVER_TOOLS:  # the API's own tools do the fetching, in a request of their own
            request = "\n".join(f"{key}: {value}" for key, value in arguments.items())
            message = {"role": "user", "content": f"Use your tool and report back.\n{request}"}
            reply = await self._ask(4_096, [message], tools=[_SERVER_TOOLS[name]])
            return ToolResult(text_of(reply) or "No results.")
        if name == "AskUserQuestion":
            return ToolResult("\n".join((self.answer_tool(arguments) or {}).values()))
        if name == "Skill" and (called := str(arguments.get("skill", ""))):
            if skill := self.assistant.catalog.skill(called):
                return ToolResult(await self._expand(skill, str(arguments.get("args") or "")))
            return ToolResult(f"Unknown skill: {called}", failed=True)
        if name in SUBAGENT_TOOLS:
            self.log.doubt(Blame.SET_UP, _NO_SUBAGENTS)
        return ToolResult(f"No such tool: {name}", failed=True)

    async def _expand(self, skill: Route, arguments: str) -> str:
        """A skill's text as Claude Code hands it to the model."""
        folder = str(skill.path.parent) if skill.path else ""
        variables = {
            "CLAUDE_SKILL_DIR": folder,
            "CLAUDE_PROJECT_DIR": str(self.assistant.project),
            "CLAUDE_SESSION_ID": self.prompt.traffic.session,
            "CLAUDE_EFFORT": "medium",
        }
        text, outputs = filled_in(skill, arguments, variables), []
        for one, other in INLINE_SHELL.findall(text):
            outputs.append(await self._inline(one or other, skill))
        text = INLINE_SHELL.sub(lambda _: outputs.pop(0), text)
        if self._wants_a_subagent(skill):
            self.log.doubt(Blame.SET_UP, _NO_SUBAGENTS)
        heading = f"Base directory for this skill: {folder}\n\n" if skill.kind == "skill" else ""
        return heading + text + self._attached(skill.body) or "(empty)"

    def _attached(self, text: str) -> str:
        """The files that a message or a skill names as `@path`."""
        contents = ""
        for name in mentions_in(text):
            read = {"file_path": name}
            if not self.policy.refusal("Read", read):
                answer = file_tools.use(self.policy, "Read", read)
                contents += "" if answer.failed else f"\n\nContents of {name}:\n{answer.text}"
        return contents

    async def _inline(self, command: str, skill: Route) -> str:
        if refusal := self.policy.refusal("Bash", {"command": command}):
            return refusal
        await self.dry_run.prepare_for_commands()
        if not self.policy.admit_commands(f"the inline command of {skill.name}"):
            return "(not run)"
        answer = await self._bash(command)
        self.log.collect(command, answer.text)
        self.log.reads.inlined(answer.text)
        return answer.text

    def _wants_a_subagent(self, skill: Route) -> bool:
        tools = re.findall(r"\w+", str(skill.fields.get("allowed-tools")))
        if skill.fields.get("context") == "fork" or set(tools) & set(SUBAGENT_TOOLS):
            return True
        subagents = (each.name for each in self.assistant.catalog if each.kind == "subagent")
        return any(map(skill.mentions, [*subagents, "subagent", "subagents", "subagent_type"]))

    async def _bash(self, command: str) -> ToolResult:
        try:
            finished = await self.dry_run.run([*self.dry_run.setup.shell, command], "model")
        except EndlessOutputError as error:
            return ToolResult(str(error), failed=True)
        status = f"Exit code {finished.exit_code}\n" if finished.exit_code else ""
        text = clip(status + finished.output, MAX_TOOL_OUTPUT)
        return ToolResult(text or "(no output)", failed=bool(status))


def text_of(reply: Json) -> str:
    return "".join(block["text"] for block in reply["content"] if block["type"] == "text")


def _with_cache_mark(messages: list[Json]) -> list[Json]:
    """So that the next request pays the cached price for all of this one."""
    *earlier, last = messages
    content = last["content"]
    *blocks, end = [{"type": "text", "text": content}] if isinstance(content, str) else content
    marked = [*blocks, end | {"cache_control": {"type": "ephemeral"}}]
    return [*earlier, last | {"content": marked}] if last["role"] == "user" else messages


def _to_send_back(reply: Json) -> Json:
    # The API sends empty text blocks, but does not take them back.
    kept = [each for each in reply["content"] if each["type"] != "text" or each["text"].strip()]
    return {"role": "assistant", "content": kept or "(no reply)"}
