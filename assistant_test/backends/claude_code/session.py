"""One Claude Code process that plays the assistant, inside one dry run."""

import asyncio
from collections.abc import AsyncIterator
from functools import cached_property
from pathlib import Path

from claude_agent_sdk import ClaudeSDKClient, Message

from assistant_test.actions.rules import tool_name
from assistant_test.backends.claude_code.callbacks import Callbacks
from assistant_test.backends.claude_code.launch import Launch
from assistant_test.backends.claude_code.model_traffic import ReplayServer, variables_for
from assistant_test.backends.claude_code.options import as_the_assistant
from assistant_test.backends.claude_code.stand_ins import StandIns
from assistant_test.backends.conversation import Conversation
from assistant_test.backends.key_helper import KeyHelper
from assistant_test.data.base import Json
from assistant_test.data.usage import Allowance
from assistant_test.dryrun.dry_run import DryRun
from assistant_test.dryrun.sandbox import Sandbox
from assistant_test.dryrun.tools.mcp_tools import Tool
from assistant_test.replay.owners_texts import OwnersTexts, settings_in_force
from assistant_test.replay.traffic import ModelTraffic

_SERVER_POLLS = 150


class ClaudeCode:
    """What the sessions in one sandbox share."""

    def __init__(self, sandbox: Sandbox, program: Path) -> None:
        self.sandbox = sandbox
        self.program = program
        self.key_helper = KeyHelper(sandbox.assistant)

    async def session(self, dry_run: DryRun, traffic: ModelTraffic) -> "Session":
        served = await self.introduce(traffic)
        key = None if traffic.offline else await self.key_helper.key()
        return Session(self, dry_run, served, key)

    async def introduce(self, traffic: ModelTraffic) -> list[Tool]:
        """Before any request, a recording has to hear of the servers' tools, and of who asks."""
        served = await self.sandbox.tools.servers.tools(traffic)
        traffic.through_claude_code(self._owners_texts, settings_in_force(self.sandbox.assistant))
        return served

    @cached_property
    def _owners_texts(self) -> OwnersTexts:
        return OwnersTexts(self.sandbox.assistant, self.sandbox.mounts.claude_folders)


class Session:
    """It serves one attempt if it executes, and maybe several in turn if it only routes."""

    def __init__(
        self, claude: ClaudeCode, dry_run: DryRun, served: list[Tool], key: str | None
    ) -> None:
        self.dry_run = dry_run
        self.served = served
        self.tools = claude.sandbox.tools
        self.launch: Launch | None = None
        self.allowance: Allowance | None = None
        self.resumes = ""
        """The transcript of a conversation to go on from."""
        self.id = ""
        self._stand_ins = StandIns(dry_run.assistant, self.tools, served)
        self.callbacks = Callbacks(self._stand_ins)
        self._claude = claude
        self._key = key
        self._server: ReplayServer | None = None
        self._needs_clearing = False
        self._own_commands: set[str] = set()
        self._read_only: dict[str, bool] = {}
        self._broken_servers: dict[str, str] = {}

    async def begin(self, conversation: Conversation) -> None:
        traffic = conversation.prompt.traffic
        self.callbacks.conversation = conversation
        self._needs_clearing = self.launch is not None
        await self.dry_run.prepare()
        if traffic.plays_the_model:
            self._server = self._server or ReplayServer(traffic)
            self._server.player = traffic

    async def send(self, message: str) -> AsyncIterator[Message]:
        """Yields what Claude Code writes in that turn. The process is started if need be."""
        policy = self.callbacks.policy
        if not self.launch:
            if self.dry_run.assistant.runs_hooks:
                await self.dry_run.prepare_for_commands()  # nobody is asked before one runs
            self.launch = Launch(self.dry_run, self._claude.program, self._key, is_assistant=True)
        with self.launch.reporting_crashes():
            client = self.launch.client or await self._connect(self.launch)
            if self._needs_clearing:
                self._needs_clearing = False
                await client.query("/clear")
                async for _ in client.receive_response():
                    pass
            policy.read_only_tools |= self._read_only
            policy.log.lack_servers(self._broken_servers)
            await client.query(self._deliver(message))
            async for written in client.receive_response():
                yield written

    async def end_process(self) -> None:
        """The next message starts a new one, which loads its hooks and memory afresh."""
        if self.launch:
            await self.launch.end()
        self.launch, self._needs_clearing, self.resumes = None, False, ""

    async def aclose(self) -> None:
        await self.end_process()
        if server := self._server:
            self._server = None
            await asyncio.to_thread(server.close)

    def transcript(self) -> str:
        """Once it has ended. Its costs are left out, or each attempt would count them again."""
        fs = self.dry_run.fs
        folder = fs.stored(fs.mounts.claude_home / "projects")
        for stored in folder.glob(f"*/{self.id}.jsonl") if folder else ():
            lines = stored.read_text(encoding="utf-8").split("\n")
            return "\n".join(line for line in lines if not line.startswith('{"type":"cost-state"'))
        return ""

    async def _deliver(self, message: str) -> AsyncIterator[Json]:
        # Sent as a command, `/clear` or `/model` would act on Claude Code. Other messages are not
        # marked verbatim, because a verbatim turn goes without the list of skills.
        record: Json = {"type": "user", "message": {"role": "user", "content": message}}
        is_a_command = message.split()[0] in self._own_commands
        if is_a_command and not self.dry_run.assistant.catalog.invoked_by(message):
            record["client_composed"] = True
        yield record

    async def _connect(self, launch: Launch) -> ClaudeSDKClient:
        conversation = self.callbacks.conversation
        traffic = conversation.prompt.traffic
        variables = dict(launch.recording) if traffic.wants_requests else {}
        if self._server:
            variables |= variables_for(traffic, self.dry_run.assistant)
            variables["ANTHROPIC_BASE_URL"] = self._server.url
        options = launch.options(self._stand_ins.aliases, variables)
        options.can_use_tool, options.hooks = self.callbacks.permit, self.callbacks.matchers()
        options.mcp_servers = self._stand_ins.servers()
        as_the_assistant(options, conversation, self.served, self._claude.program)
        if self.resumes:
            options.resume = str(launch.give("opening.jsonl", self.resumes))
        client = await launch.connect(options)
        for command in (await client.get_server_info() or {}).get("commands", []):
            names = (command["name"], *command.get("aliases", []))
            self._own_commands.update(f"/{name}" for name in names)
        await self._meet_servers(client)
        return client

    async def _meet_servers(self, client: ClaudeSDKClient) -> None:
        """Wait for the servers that only Claude Code can reach, such as a login's connectors."""
        for _ in range(_SERVER_POLLS):
            servers = (await client.get_mcp_status())["mcpServers"]
            if all(server["status"] != "pending" for server in servers):
                break
            await asyncio.sleep(0.1)
        broken = self._broken_servers = self.tools.servers.failures
        for server in servers:
            name = server["name"]
            if server["status"] == "connected":
                broken.pop(name, None)
            elif server["status"] in ("failed", "pending"):
                broken.setdefault(name, f"the MCP server '{name}' did not connect")
            elif server["status"] == "needs-auth":
                broken[name] = f"the MCP server '{name}' needs you to sign in: run /mcp"
            for tool in server.get("tools", []):
                # Claude Code passes on only the hints that are true.
                hints = tool.get("annotations", {})
                if hints.get("readOnly") or hints.get("destructive"):
                    self._read_only[tool_name(name, tool["name"])] = not hints.get("destructive")
