"""One Claude Code process, inside one dry run."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import aclosing
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from claude_agent_sdk import AssistantMessage, ClaudeSDKClient, RateLimitEvent, ResultMessage

from assistant_test.actions.rules import tool_name
from assistant_test.backends.base import Prompt
from assistant_test.backends.claude_code import stream
from assistant_test.backends.claude_code.bot_options import as_the_bot
from assistant_test.backends.claude_code.callbacks import Callbacks
from assistant_test.backends.claude_code.installation import can_hide_the_date
from assistant_test.backends.claude_code.launch import Launch
from assistant_test.backends.claude_code.permission_prompts import asked_tools, permission_mode
from assistant_test.backends.claude_code.policy import ClaudeCodePolicy
from assistant_test.backends.claude_code.replay_server import (
    ReplayServer,
    effort_for,
    variables_for,
)
from assistant_test.backends.claude_code.stand_ins import StandIns
from assistant_test.backends.scripted_user import ScriptedUser, clock
from assistant_test.data.catalog import INLINE_SHELL
from assistant_test.data.trace import Trace
from assistant_test.data.usage import Allowance, Usage
from assistant_test.dryrun.dry_run import DryRun
from assistant_test.dryrun.sandbox import Sandbox
from assistant_test.dryrun.tools.external import Tool
from assistant_test.dryrun.tools.policy import SharedTools, ToolPolicy
from assistant_test.errors import AttemptError, describe
from assistant_test.replay.owners_texts import OwnersTexts, settings_in_force
from assistant_test.replay.traffic import ModelTraffic
from assistant_test.settings.wrapper import with_time

_SERVER_POLLS = 150
NewSession = Callable[[Sandbox, DryRun, ModelTraffic], Awaitable["Session"]]


class Session:
    """Holds conversations with one process: one if it executes, and maybe several if it routes."""

    def __init__(
        self,
        dry_run: DryRun,
        tools: SharedTools,
        served: list[Tool],
        program: Path,
        key: str | None,
        owners_texts: OwnersTexts,
    ) -> None:
        self._assistant = dry_run.assistant
        self._tools = tools
        self._owners_texts = owners_texts
        self.dry_run = dry_run
        self._program = program
        self._key = key
        self._served = served
        self._stand_ins = StandIns(dry_run.assistant, tools, served)
        self._callbacks = Callbacks(self._stand_ins, asked_tools(dry_run))
        self._launch: Launch | None = None
        self._client: ClaudeSDKClient | None = None
        self._own_commands: set[str] = set()
        self._read_only: dict[str, bool] = {}
        self._broken_servers: dict[str, str] = {}
        self._needs_clearing = False
        self._is_busy = False
        self._allowance: Allowance | None = None
        self._spent_before = Usage()
        """By the attempt's earlier conversations."""
        self._server: ReplayServer | None = None
        self.resumes = ""
        """The transcript of a conversation to go on from."""
        self._session_id = ""
        self._replies: set[str] = set()
        """The ids of the model's messages in this attempt."""

    async def only_attempt(self, prompt: Prompt, *, routing_only: bool = False) -> Trace:
        """For a process that serves no other. However the attempt ends, so does the process."""
        async with aclosing(self):
            return await self.attempt(prompt, routing_only=routing_only, is_last=True)

    async def attempt(self, prompt: Prompt, *, routing_only: bool, is_last: bool) -> Trace:
        """After the last the process ends at once, so that its closing hooks are in the trace."""
        policy = ClaudeCodePolicy(self.dry_run, self._tools, routing_only=routing_only)
        policy.log.schemas = {tool.name: tool.schema for tool in self._served}
        policy.log.tools = set(policy.log.schemas)
        self._callbacks.user = ScriptedUser(prompt, policy)
        self._needs_clearing = self._client is not None
        await self.dry_run.prepare()
        self.introduce(prompt.traffic)
        if prompt.traffic.plays_the_model:
            self._server = self._server or ReplayServer(prompt.traffic)
            self._server.player = prompt.traffic

        async def leave() -> None:
            await self._take_requests(prompt.traffic)
            if is_last:
                await self.aclose()

        async def start_afresh() -> None:
            await self._take_requests(prompt.traffic)
            await self._end_conversation(policy)
            if (bot := self._assistant.bot) and bot.opening and not policy.done:
                await self._say(with_time(bot.opening, self._callbacks.user.now))

        self._spent_before = Usage()
        if self._assistant.conditions.is_unattended:
            policy.log.prompts = []
        return await self._callbacks.user.hold(self._say, start_afresh, leave)

    def introduce(self, traffic: ModelTraffic) -> None:
        traffic.through_claude_code(self._owners_texts, settings_in_force(self._assistant))

    def transcript(self) -> str:
        """Once it has ended. Its costs are left out, or each attempt would count them again."""
        fs = self.dry_run.fs
        folder = fs.stored(fs.mounts.claude_home / "projects")
        for stored in folder.glob(f"*/{self._session_id}.jsonl") if folder else ():
            lines = stored.read_text(encoding="utf-8").split("\n")
            return "\n".join(line for line in lines if not line.startswith('{"type":"cost-state"'))
        return ""

    async def _take_requests(self, traffic: ModelTraffic) -> None:
        """Before it ends, or it might not finish writing its last reply down."""
        if self._launch and traffic.wants_requests and not self._is_busy:
            await self._launch.bodies.copy_to(traffic, self._replies)
        self._replies = set()

    async def _end_conversation(self, policy: ClaudeCodePolicy) -> None:
        """The next message starts a new process, which loads its hooks and memory afresh."""
        if self._launch:
            with self.dry_run.clock.stopped():
                await self._launch.end()
        self._launch, self._client, self._needs_clearing = None, None, False
        self._spent_before, self.resumes = policy.log.usage, ""
        policy.require_safe_restart()

    async def aclose(self) -> None:
        if self._launch:
            await self._launch.end()
        if server := self._server:
            self._server = None
            await asyncio.to_thread(server.close)

    async def _say(self, message: str) -> str:
        user = self._callbacks.user
        if not self._launch:
            if self._assistant.hooks and self._assistant.settings.hooks:
                await self.dry_run.prepare_for_commands()  # nobody is asked before one runs
            self._launch = Launch(self.dry_run, self._program, self._key, is_assistant=True)
        with self._launch.reporting_crashes():
            client = self._client or await self._connect(self._launch, user.prompt)
            if self._needs_clearing:
                self._needs_clearing = False
                await client.query("/clear")
                async for _ in client.receive_response():
                    pass
            user.policy.read_only_tools |= self._read_only
            user.policy.log.lack_servers(self._broken_servers)
            self._is_busy = True
            await client.query(self._deliver(message))
            return await self._listen(client, user)

    async def _deliver(self, message: str) -> AsyncIterator[dict[str, Any]]:
        # Sent as a command, `/clear` or `/model` would act on Claude Code. Other messages are not
        # marked verbatim, because a verbatim turn goes without the list of skills.
        typed = message.split()[0] in self._own_commands
        typed &= self._assistant.catalog.invoked_by(message) is None
        yield {
            "type": "user",
            "message": {"role": "user", "content": message},
            **({"client_composed": True} if typed else {}),
        }

    async def _listen(self, client: ClaudeSDKClient, user: ScriptedUser) -> str:
        tracker, result = stream.TurnTracker(user.policy, self._callbacks.started), None
        async for message in client.receive_response():
            tracker.see(message)
            if isinstance(message, AssistantMessage) and message.model != stream.OWN_WORDS:
                self._replies.update(filter(None, [message.message_id]))
            if isinstance(message, RateLimitEvent):
                self._allowance = stream.allowance_in(message)
                user.policy.log.usage += Usage(allowance=self._allowance)
            if isinstance(message, ResultMessage):
                result, self._is_busy, self._session_id = message, False, message.session_id
                spent = stream.usage_of(message, self._allowance)
                user.policy.log.usage = self._spent_before + spent
                if message.subtype == "error_max_turns":
                    user.ran_out_of_turns()
                    continue
                stopped = user.policy.done or self._callbacks.failure
                if stopped and message.subtype == "error_during_execution":  # by our own hand
                    continue
            stream.raise_on_failure(message)
        if self._callbacks.failure:
            raise AttemptError(describe(self._callbacks.failure))
        if result is None:
            raise AttemptError("Claude Code ended without a reply")
        if result.stop_reason == "refusal":
            user.refused()
        self._note_inline_shell(user.policy)
        return result.result or ""

    def _note_inline_shell(self, policy: ToolPolicy) -> None:
        """A skill's inline commands bypass the hook; only the shell prefix sees them."""
        if not policy.done:
            for name in sorted(policy.log.routes.used):
                skill = self._assistant.catalog.skill(name)
                if skill and INLINE_SHELL.search(skill.body):
                    policy.admit_commands(f"the inline command of {skill.name}")

    async def _connect(self, launch: Launch, prompt: Prompt) -> ClaudeSDKClient:
        user_scope: list[Literal["user"]] = ["user"] if self._assistant.has_user_scope else []
        variables = launch.recording if prompt.traffic.wants_requests else {}
        if self._server:
            variables = variables | variables_for(prompt.traffic, self._assistant)
            variables["ANTHROPIC_BASE_URL"] = self._server.url
        options = replace(
            launch.options(self._stand_ins.aliases, variables),
            system_prompt={"type": "preset", "preset": "claude_code", "append": self._briefing()},
            setting_sources=[*user_scope, "project", "local"],
            permission_mode=permission_mode(self.dry_run),
            can_use_tool=self._callbacks.permit,
            hooks=self._callbacks.matchers(),
            mcp_servers=self._stand_ins.servers(),
            max_turns=prompt.max_turns,
            effort=effort_for(prompt.traffic, self._assistant),
        )
        if self._assistant.bot:
            now = self._callbacks.user.now
            options = as_the_bot(options, self.dry_run, self._served, self._briefing(), now)
        if prompt.is_opening:
            options.extra_args.pop("no-session-persistence", None)
        if self.resumes:
            options.resume = str(launch.give("opening.jsonl", self.resumes))
        client = self._client = await launch.connect(options)
        for command in (await client.get_server_info() or {}).get("commands", []):
            self._own_commands |= {
                f"/{name}" for name in (command["name"], *command.get("aliases", []))
            }
        await self._meet_servers(client)
        return client

    async def _meet_servers(self, client: ClaudeSDKClient) -> None:
        """Wait for the servers that only Claude Code can reach, such as a login's connectors."""
        for _ in range(_SERVER_POLLS):
            servers = (await client.get_mcp_status())["mcpServers"]
            if all(server["status"] != "pending" for server in servers):
                break
            await asyncio.sleep(0.1)
        self._broken_servers = self._tools.servers.failures
        for server in servers:
            name = server["name"]
            if server["status"] == "connected":
                self._broken_servers.pop(name, None)
            elif server["status"] in ("failed", "pending"):
                self._broken_servers.setdefault(name, f"the MCP server '{name}' did not connect")
            elif server["status"] == "needs-auth":
                self._broken_servers[name] = (
                    f"the MCP server '{name}' needs you to sign in: run /mcp"
                )
            for tool in server.get("tools", []):
                # Claude Code passes on only the hints that are true.
                hints = tool.get("annotations", {})
                if hints.get("readOnly") or hints.get("destructive"):
                    self._read_only[tool_name(name, tool["name"])] = not hints.get("destructive")

    def _briefing(self) -> str:
        fs = self.dry_run.fs
        moved = []
        for root in fs.mounts.roots:
            if fs.inside(root) != root and not root.is_relative_to(fs.mounts.claude_home):
                moved.append(f"{root} is at {fs.inside(root)} for now; use that path.")
        now = clock(self._assistant.settings)
        if now and not can_hide_the_date(self._program):
            now += " Use this date, and no other."
        return "\n".join([now, *moved]).strip()
