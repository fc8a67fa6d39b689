"""Plays a bot's opening turn, and keeps the conversation for attempts to resume."""

import asyncio
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from assistant_test.backends.base import Prompt
from assistant_test.backends.claude_code.session import NewSession, Session
from assistant_test.backends.scripted_user import clock_of
from assistant_test.data.base import Json
from assistant_test.data.reason import Blame, Impact, Reason
from assistant_test.data.trace import Trace
from assistant_test.data.usage import Usage
from assistant_test.dryrun.sandbox import Sandbox
from assistant_test.replay.traffic import ModelTraffic, Outside
from assistant_test.settings.wrapper import with_time


class OpeningTraffic(ModelTraffic):
    """Keeps all that passed in the opening turn, for the start of each attempt's recording."""

    def __init__(self) -> None:
        super().__init__()
        self._exchanges: list[tuple[Json, Json]] = []
        self._answers: list[tuple[Any, Any]] = []
        self._is_spoilt = False

    @property
    def wants_requests(self) -> bool:
        return True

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
            await traffic.outside(call, partial(_again, answer))
        if self._is_spoilt:
            traffic.spoil()


async def _again(answer: Any) -> Any:
    return answer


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
        reason = Reason.of(Impact.ERROR, cause.owner, f"in the bot's opening turn, {cause.text}")
        return Trace(reasons=[reason], usage=self.trace.usage)


class OpeningTurn:
    """The opening turn of one run. It has a dry run of its own, so all attempts start alike."""

    def __init__(self, sandbox: Sandbox, new_session: NewSession) -> None:
        self._sandbox = sandbox
        self._new_session = new_session
        self._lock = asyncio.Lock()
        self._paid_for: tuple[Opened, OpeningTraffic] | None = None

    async def followed_by(self, prompt: Prompt, session: Session, *, routing_only: bool) -> Trace:
        """An opening turn that the dry run hindered casts doubt on all that follows."""
        # First, since a recording has to know whose requests the opening's are.
        session.introduce(prompt.traffic)
        opened = await self._before(prompt)
        if not opened.transcript:
            return opened.failure()
        session.resumes = opened.transcript
        if opened.copy:  # each attempt has a copy of its own
            own_copy = str(session.dry_run.fs.copy)
            session.resumes = opened.transcript.replace(opened.copy, own_copy)
        trace = await session.only_attempt(prompt, routing_only=routing_only)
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
        bot, settings = self._sandbox.assistant.bot, self._sandbox.assistant.settings
        assert bot
        text = with_time(bot.opening, clock_of(settings, traffic))
        own = Prompt(text, settings.max_turns, settings.timeout, is_opening=True, traffic=traffic)
        with self._sandbox.dry_run() as dry_run:
            session = await self._new_session(self._sandbox, dry_run, traffic)
            trace = await session.only_attempt(own)
            if trace.reasons_for(Impact.ERROR, Impact.FAULT):
                return Opened(trace)
            return Opened(trace, session.transcript(), traffic.copy)
