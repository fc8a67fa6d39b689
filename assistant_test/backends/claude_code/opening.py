"""Plays a bot's opening turn, and keeps the conversation for attempts to resume."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace

from assistant_test.backends.base import Prompt
from assistant_test.backends.scripted_user import clock_of
from assistant_test.data.reason import Blame, Impact, Reason
from assistant_test.data.trace import Trace
from assistant_test.data.usage import Usage
from assistant_test.dryrun.dry_run import DryRun
from assistant_test.dryrun.sandbox import Sandbox
from assistant_test.replay.opening import OpeningTraffic
from assistant_test.settings.wrapper import with_time


@dataclass(frozen=True)
class Opened:
    """The conversation after the opening turn."""

    trace: Trace
    transcript: str = ""
    copy: str = ""
    """Where the files were, if that was not at their real paths."""

    def transcript_in(self, dry_run: DryRun) -> str:
        """Each attempt has a copy of its own."""
        if not self.copy:
            return self.transcript
        return self.transcript.replace(self.copy, str(dry_run.view.layers.mirror.base))

    def followed_by(self, trace: Trace) -> Trace:
        """An opening turn that the dry run hindered casts doubt on all that follows."""
        doubts = self.trace.reasons_for(Impact.DOUBT, Impact.OBSTACLE)
        reasons = [*trace.reasons, *(each for each in doubts if each not in trace.reasons)]
        return trace.model_copy(
            update={"usage": self.trace.usage + trace.usage, "reasons": reasons}
        )

    def failure(self) -> Trace:
        """The trace of an attempt that could not begin."""
        lost = Reason.of(Impact.ERROR, Blame.SET_UP, "Claude Code kept no transcript")
        cause = next(iter(self.trace.reasons_for(Impact.ERROR, Impact.FAULT)), lost)
        reason = Reason.of(Impact.ERROR, cause.owner, f"in the bot's opening turn, {cause.text}")
        return Trace(reasons=[reason], usage=self.trace.usage)


Play = Callable[[Prompt, DryRun], Awaitable[Opened]]


class OpeningTurn:
    """The opening turn of one run. It has a dry run of its own, so all attempts start alike."""

    def __init__(self, sandbox: Sandbox, play: Play) -> None:
        self._sandbox = sandbox
        self._play = play
        self._lock = asyncio.Lock()
        self._paid_for: tuple[Opened, OpeningTraffic] | None = None

    async def before(self, prompt: Prompt) -> Opened:
        """Only the attempt that paid for it gets its usage. A replay costs nothing."""
        if prompt.traffic.plays_the_model:
            return await self._opened(prompt)
        async with self._lock:
            if self._paid_for:
                opened, traffic = self._paid_for
            else:
                traffic = OpeningTraffic()
                opened = await self._opened(replace(prompt, traffic=traffic))
            if opened.transcript:
                free = opened.trace.model_copy(update={"usage": Usage()})
                self._paid_for = replace(opened, trace=free), traffic
        await traffic.hand_to(prompt.traffic)
        return opened

    async def _opened(self, prompt: Prompt) -> Opened:
        assistant = self._sandbox.assistant
        assert assistant.bot
        text = with_time(assistant.bot.opening, clock_of(assistant.settings, prompt.traffic))
        settings = assistant.settings
        own = Prompt(text, settings.max_turns, settings.timeout, is_opening=True)
        with self._sandbox.dry_run() as dry_run:
            return await self._play(replace(own, traffic=prompt.traffic), dry_run)
