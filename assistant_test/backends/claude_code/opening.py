"""Plays a bot's opening turn, and keeps the conversation for attempts to resume."""

import asyncio
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from assistant_test.backends.base import Prompt
from assistant_test.backends.claude_code.conversation import ClaudeCodeConversation
from assistant_test.backends.claude_code.session import ClaudeCode, Session
from assistant_test.backends.conversation import clock_of
from assistant_test.data.base import Json
from assistant_test.data.reason import Blame, Impact, Reason
from assistant_test.data.trace import Trace
from assistant_test.data.usage import Usage
from assistant_test.replay.traffic import ModelTraffic, Outside
from assistant_test.settings.wrapper import with_time


class OpeningTraffic(ModelTraffic):
    """Keeps all that passed in the opening turn, for the start of each attempt's recording."""

    wants_requests = True

    def __init__(self) -> None:
        super().__init__()
        self._exchanges: list[tuple[Json, Json]] = []
        self._answers: list[tuple[Any, Any]] = []
        self._is_spoilt = False

    def add(self, request: Json, reply: Json) -> None:
        self._exchanges.append((request, reply))

    def spoil(self) -> None:
        self._is_spoilt = True

    async def outside(self, call: Any, ask: Outside, ask_offline: Outside | None = None) -> Any:
        self._answers.append((call, answer := await ask()))
        return answer

    async def hand_to(self, traffic: ModelTraffic) -> None:
        """Before the attempt has done anything of its own."""
        ours, theirs = self.timeline, traffic.timeline
        theirs.start = ours.start
        theirs.commands = {role: list(each) for role, each in ours.commands.items()}
        theirs.dates = {arguments: list(each) for arguments, each in ours.dates.items()}
        traffic.session = self.session
        for request, reply in self._exchanges:
            traffic.add(request, reply)
        for call, answer in self._answers:
            await traffic.outside(call, partial(asyncio.sleep, 0, result=answer))
        if self._is_spoilt:
            traffic.spoil()


@dataclass(frozen=True)
class Opened:
    """The conversation after the opening turn."""

    trace: Trace
    transcript: str = ""
    copy: str = ""
    """Where the files were, if that was not at their real paths."""

    def failure(self) -> Trace:
        """The trace of an attempt that could not begin."""
        lost = Reason.of(Impact.ERROR, Blame.SET_UP, "Claude Code kept no transcript")
        cause = next(iter(self.trace.reasons_for(Impact.ERROR, Impact.FAULT)), lost)
        text = f"in the bot's opening turn, {cause.text}"
        reason = Reason.of(Impact.ERROR, cause.owner, text, is_transient=cause.is_transient)
        return Trace(reasons=[reason], usage=self.trace.usage)


class OpeningTurn:
    """The opening turn of one run. It has a dry run of its own, so all attempts start alike."""

    def __init__(self, claude: ClaudeCode, text: str) -> None:
        self._claude = claude
        self._text = text
        self._lock = asyncio.Lock()
        self._paid_for: tuple[Opened, OpeningTraffic] | None = None

    async def followed_by(self, prompt: Prompt, session: Session) -> Trace:
        """An opening turn that the dry run hindered casts doubt on all that follows."""
        opened = await self._before(prompt)
        if not opened.transcript:
            return opened.failure()
        session.resumes = opened.transcript
        if opened.copy:  # each attempt has a copy of its own
            own_copy = str(session.dry_run.fs.copy)
            session.resumes = opened.transcript.replace(opened.copy, own_copy)
        trace = await ClaudeCodeConversation(prompt, session).hold()
        doubts = opened.trace.reasons_for(Impact.DOUBT, Impact.OBSTACLE)
        reasons = [*trace.reasons, *(each for each in doubts if each not in trace.reasons)]
        usage = opened.trace.usage + trace.usage
        return trace.model_copy(update={"usage": usage, "reasons": reasons})

    async def _before(self, prompt: Prompt) -> Opened:
        """Only the attempt that paid for it gets its usage. A replay costs nothing."""
        if prompt.traffic.plays_the_model:
            return await self._play(prompt.traffic)
        async with self._lock:
            if self._paid_for:
                opened, traffic = self._paid_for
            else:
                traffic = OpeningTraffic()
                opened = await self._play(traffic)
            if opened.transcript:
                free = opened.trace.model_copy(update={"usage": Usage()})
                self._paid_for = replace(opened, trace=free), traffic
        await traffic.hand_to(prompt.traffic)
        return opened

    async def _play(self, traffic: ModelTraffic) -> Opened:
        settings = self._claude.sandbox.assistant.settings
        text = with_time(self._text, clock_of(settings, traffic))
        own = Prompt(text, settings.max_turns, settings.timeout, is_opening=True, traffic=traffic)
        with self._claude.sandbox.dry_run() as dry_run:
            session = await self._claude.session(dry_run, traffic)
            trace = await ClaudeCodeConversation(own, session).hold()
            if trace.reasons_for(Impact.ERROR, Impact.FAULT):
                return Opened(trace)
            return Opened(trace, session.transcript(), traffic.copy)
