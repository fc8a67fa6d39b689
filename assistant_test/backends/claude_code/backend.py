"""Gives each executed attempt a fresh process, and lets routing share a few."""

import asyncio
import json
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from typing import Any

from claude_agent_sdk import ClaudeSDKClient, RateLimitEvent, ResultMessage
from pydantic import BaseModel

from assistant_test.backends.base import Backend, Completion, Identity, Prompt
from assistant_test.backends.claude_code.conversation import (
    NO_LOGIN,
    ClaudeCodeConversation,
    allowance_in,
    raise_on_failure,
    usage_of,
)
from assistant_test.backends.claude_code.launch import Launch
from assistant_test.backends.claude_code.model_traffic import effort_for, variables_for
from assistant_test.backends.claude_code.opening import OpeningTurn
from assistant_test.backends.claude_code.rehearsal import Rehearsal, RehearsalMemory
from assistant_test.backends.claude_code.rehearsal_conversation import rehearse
from assistant_test.backends.claude_code.session import ClaudeCode, Session
from assistant_test.data.reason import Impact
from assistant_test.data.trace import Trace
from assistant_test.dryrun.dry_run import DryRun
from assistant_test.dryrun.sandbox import Sandbox
from assistant_test.errors import AssistantTestError, AttemptError


class ClaudeCodeBackend(Backend):
    """The real assistant, on the real Claude Code."""

    def __init__(self, sandbox: Sandbox, identity: Identity) -> None:
        super().__init__(sandbox, identity)
        assert identity.program
        self._assistant = sandbox.assistant
        self._claude = ClaudeCode(sandbox, identity.program)
        self._memory = RehearsalMemory(sandbox, identity.agent)
        self._rehearsal: Rehearsal | None = None
        self._rehearsing = asyncio.Lock()
        bot = sandbox.assistant.bot
        self._opening = OpeningTurn(self._claude, bot.opening) if bot and bot.opening else None
        self._idle: dict[str, list[tuple[Session, AsyncExitStack]]] = defaultdict(list)
        """By how they were started, for a recording or for a model."""

    async def route(self, prompt: Prompt) -> Trace:
        assistant, traffic = self._assistant, prompt.traffic
        # A process is started with its turn limit, and with the conversation that it resumes.
        # To a hook, /clear is not a new start.
        hooks = (hook for hook in assistant.hooks if hook.route is None or prompt.before)
        has_hooks = assistant.settings.hooks and any(hooks)
        if self._opening or has_hooks or prompt.max_turns != assistant.settings.max_turns:
            return await super().route(prompt)
        rehearsal = await self._rehearsed()
        idle = self._idle[str([variables_for(traffic, assistant), effort_for(traffic, assistant)])]
        session, resources = idle.pop() if idle else (None, AsyncExitStack())
        async with resources:
            if session:
                await self._claude.introduce(traffic)
            else:
                dry_run = resources.enter_context(self.sandbox.dry_run())
                session = await self._claude.session(dry_run, traffic)
                resources.push_async_callback(session.aclose)
            routing = replace(prompt, routing_only=True)
            trace = await ClaudeCodeConversation(routing, session, is_last=False).hold()
            if not _has_left_marks(trace):
                idle.append((session, resources.pop_all()))
        return rehearsal.applied_to(trace, traffic, assistant)

    async def execute(self, prompt: Prompt, dry_run: DryRun) -> Trace:
        rehearsal = await self._rehearsed()
        session = await self._claude.session(dry_run, prompt.traffic)
        if self._opening:
            trace = await self._opening.followed_by(prompt, session)
        else:
            trace = await ClaudeCodeConversation(prompt, session).hold()
        return rehearsal.applied_to(trace, prompt.traffic, self._assistant)

    async def rehearse(self) -> dict[str, str | None]:
        self._rehearsal = await rehearse(self._assistant, self._claude.program)
        self._memory.keep(self._rehearsal)
        return self._rehearsal.faults

    async def _rehearsed(self) -> Rehearsal:
        async with self._rehearsing:
            self._rehearsal = self._rehearsal or self._memory.recall()
            rehearsal = self._rehearsal or Rehearsal(await self.rehearse())
        rehearsal.require_containment()
        return rehearsal

    async def complete(
        self, system: str, request: str, shape: type[BaseModel], model: str | None = None
    ) -> Completion:
        output = {"type": "json_schema", "schema": shape.model_json_schema()}
        model, allowance = model or self._assistant.model, None
        async with self._bare(system_prompt=system, output_format=output, model=model) as client:
            await client.query(request)
            async for message in client.receive_response():
                if isinstance(message, ResultMessage):
                    break
                if isinstance(message, RateLimitEvent):
                    allowance = allowance_in(message)
                raise_on_failure(message)
            else:
                raise AttemptError("Claude Code ended without an answer")
        usage = usage_of(message, allowance)
        if message.structured_output is not None:
            return Completion(json.dumps(message.structured_output), usage)
        is_spent = allowance is not None and allowance.is_spent
        if message.stop_reason not in ("refusal", "max_tokens") and not is_spent:
            raise_on_failure(message)
        return Completion(message.result or "", usage, message.stop_reason)

    async def check_login(self) -> str:
        async with self._bare() as client:
            account = (await client.get_server_info() or {}).get("account", {})
        for field in ("apiKeySource", "subscriptionType", "tokenSource", "apiProvider"):
            if account.get(field) not in (None, "none", "firstParty"):
                return f"Claude Code starts, and would use {account[field]} (not tried on a model)"
        raise AssistantTestError(NO_LOGIN)

    @asynccontextmanager
    async def _bare(self, **options: Any) -> AsyncIterator[ClaudeSDKClient]:
        """A Claude Code that is only a way to the model."""
        with self.sandbox.dry_run() as dry_run:
            key = await self._claude.key_helper.key()
            launch = Launch(dry_run, self._claude.program, key, is_assistant=False)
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


def _has_left_marks(trace: Trace) -> bool:
    """On the process or on its files, so that no other attempt may have them."""
    if trace.effects or trace.ran_commands or trace.ran_hooks or trace.reasons_for(Impact.ERROR):
        return True
    return any(c.name in ("Write", "Edit") and c.outcome == "ran" for c in trace.calls or [])
