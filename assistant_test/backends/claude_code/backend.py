"""Gives each executed attempt a fresh process, and lets routing share a few."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from typing import Any

from claude_agent_sdk import ClaudeSDKClient, RateLimitEvent, ResultMessage
from pydantic import BaseModel

from assistant_test.backends.base import Completion, Prompt
from assistant_test.backends.claude_code import stream
from assistant_test.backends.claude_code.launch import Launch
from assistant_test.backends.claude_code.opening import OpeningTurn
from assistant_test.backends.claude_code.rehearsal import Rehearsal, RehearsalMemory
from assistant_test.backends.claude_code.rehearsal_conversation import rehearse
from assistant_test.backends.claude_code.replay_server import effort_for, variables_for
from assistant_test.backends.claude_code.session import Session
from assistant_test.backends.key_helper import KeyHelper
from assistant_test.backends.spec import Identity
from assistant_test.data.reason import Impact
from assistant_test.data.trace import Trace
from assistant_test.dryrun.dry_run import DryRun
from assistant_test.dryrun.sandbox import Sandbox
from assistant_test.errors import AssistantTestError, AttemptError
from assistant_test.replay.owners_texts import OwnersTexts
from assistant_test.replay.traffic import ModelTraffic


class ClaudeCodeBackend:
    """The real assistant, on the real Claude Code."""

    def __init__(self, sandbox: Sandbox, identity: Identity) -> None:
        assert identity.program
        self._sandbox = sandbox
        self._program = identity.program
        self._memory = RehearsalMemory(sandbox, identity.agent)
        self._rehearsal: Rehearsal | None = None
        self._rehearsing = asyncio.Lock()
        self._key_helper = KeyHelper(sandbox.assistant)
        self._owners_texts: dict[Sandbox, OwnersTexts] = {}
        self._opening = OpeningTurn(sandbox, self._session)
        self._has_an_opening = bool(sandbox.assistant.bot and sandbox.assistant.bot.opening)
        self._idle: dict[str, list[tuple[Session, AsyncExitStack]]] = defaultdict(list)
        """By how they were started, for a recording or for a model."""

    async def route(self, prompt: Prompt) -> Trace:
        if self._has_an_opening:  # a process that resumes a conversation cannot be shared
            with self._sandbox.dry_run() as dry_run:
                return await self.execute(prompt, dry_run, routing_only=True)
        rehearsal = await self._rehearsed()
        trace = await self._route(prompt)
        return rehearsal.applied_to(trace, prompt.traffic, self._sandbox.assistant)

    async def execute(self, prompt: Prompt, dry_run: DryRun, routing_only: bool = False) -> Trace:
        rehearsal = await self._rehearsed()
        session = await self._session(self._sandbox, dry_run, prompt.traffic)
        if self._has_an_opening:
            trace = await self._opening.followed_by(prompt, session, routing_only=routing_only)
        else:
            trace = await session.only_attempt(prompt, routing_only=routing_only)
        return rehearsal.applied_to(trace, prompt.traffic, self._sandbox.assistant)

    async def rehearse(self) -> dict[str, str | None]:
        self._rehearsal = await rehearse(self._sandbox.assistant, self._session)
        self._memory.keep(self._rehearsal)
        return self._rehearsal.faults

    async def _rehearsed(self) -> Rehearsal:
        async with self._rehearsing:
            self._rehearsal = self._rehearsal or self._memory.recall()
            rehearsal = self._rehearsal or Rehearsal(await self.rehearse())
        rehearsal.require_containment()
        return rehearsal

    async def _route(self, prompt: Prompt) -> Trace:
        assistant, traffic = self._sandbox.assistant, prompt.traffic
        settings = assistant.settings
        # A process is started with its turn limit; and to a hook, /clear is not a new start.
        hooks = (hook for hook in assistant.hooks if hook.route is None or prompt.before)
        shareable = prompt.max_turns == settings.max_turns and not (settings.hooks and any(hooks))
        started_with = (variables_for(traffic, assistant), effort_for(traffic, assistant))
        idle = self._idle[str(started_with)]
        session, resources = idle.pop() if shareable and idle else await self._open(traffic)
        async with resources:
            await self._sandbox.tools.servers.tools(traffic)  # each recording has to hear of them
            trace = await session.attempt(prompt, routing_only=True, is_last=not shareable)
            wrote = any(
                call.name in ("Write", "Edit") and call.outcome == "ran"
                for call in trace.calls or []
            )
            left_marks = wrote or trace.effects or trace.ran_commands or trace.ran_hooks
            if shareable and not left_marks and not trace.reasons_for(Impact.ERROR):
                idle.append((session, resources.pop_all()))
        return trace

    async def _session(self, sandbox: Sandbox, dry_run: DryRun, traffic: ModelTraffic) -> Session:
        served = await sandbox.tools.servers.tools(traffic)
        key = None if traffic.offline else await self._key_helper.key()
        if sandbox not in self._owners_texts:
            folders = sandbox.mounts.claude_folders
            self._owners_texts[sandbox] = OwnersTexts(sandbox.assistant, folders)
        parts = self._owners_texts[sandbox]
        return Session(dry_run, sandbox.tools, served, self._program, key, parts)

    async def _open(self, traffic: ModelTraffic) -> tuple[Session, AsyncExitStack]:
        resources = AsyncExitStack()
        dry_run = resources.enter_context(self._sandbox.dry_run())
        session = await self._session(self._sandbox, dry_run, traffic)
        resources.push_async_callback(session.aclose)
        return session, resources

    async def complete(
        self, system: str, request: str, shape: type[BaseModel], model: str | None = None
    ) -> Completion:
        output = {"type": "json_schema", "schema": shape.model_json_schema()}
        options = {"system_prompt": system, "output_format": output}
        model = model or self._sandbox.assistant.model
        async with self._bare_model(**options, **({"model": model} if model else {})) as client:
            await client.query(request)
            allowance = None
            async for message in client.receive_response():
                if isinstance(message, RateLimitEvent):
                    allowance = stream.allowance_in(message)
                if isinstance(message, ResultMessage):
                    return stream.completion_of(message, allowance)
                stream.raise_on_failure(message)
        raise AttemptError("Claude Code ended without an answer")

    async def check_login(self) -> str:
        async with self._bare_model() as client:
            account = (await client.get_server_info() or {}).get("account", {})
        for field in ("apiKeySource", "subscriptionType", "tokenSource", "apiProvider"):
            if account.get(field) not in (None, "none", "firstParty"):
                return f"Claude Code starts, and would use {account[field]} (not tried on a model)"
        raise AssistantTestError(stream.NO_LOGIN)

    @asynccontextmanager
    async def _bare_model(self, **options: Any) -> AsyncIterator[ClaudeSDKClient]:
        with self._sandbox.dry_run() as dry_run:
            launch = Launch(
                dry_run, self._program, await self._key_helper.key(), is_assistant=False
            )
            bare = replace(
                launch.options({}, {}),
                tools=[],
                setting_sources=["user"],  # where a gateway would be set
                strict_mcp_config=True,
                verbatim_prompts=True,
                permission_mode="dontAsk",
                max_turns=4,
                **options,
            )
            with launch.reporting_crashes():
                try:
                    yield await launch.connect(bare)
                finally:
                    await launch.end()

    async def aclose(self) -> None:
        await asyncio.gather(
            *(resources.aclose() for each in self._idle.values() for _, resources in each)
        )
