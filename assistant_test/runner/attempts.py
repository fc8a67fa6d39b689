"""Makes and grades a case's attempts: live, and taken down; or from a recording."""

from dataclasses import dataclass, field
from datetime import datetime

from assistant_test.backends.base import Backend
from assistant_test.backends.registry import identity_of
from assistant_test.checks.case_spec import CaseSpec, as_on
from assistant_test.checks.grading import grade
from assistant_test.data.comparison import Difference, ReplayFinding
from assistant_test.data.reason import Impact, Reason
from assistant_test.data.result import Attempt
from assistant_test.data.status import Status
from assistant_test.data.trace import NOTHING_UNSAVED, Trace
from assistant_test.dryrun.sandbox import Sandbox
from assistant_test.replay.path_mask import PathMask
from assistant_test.replay.recording import RecordedAttempt, Recording
from assistant_test.replay.traffic import Player, Recorder
from assistant_test.runner.observation import Staging


@dataclass(frozen=True)
class Replay:
    """What became of a recording on today's files."""

    recording: Recording
    attempts: list[Attempt] = field(default_factory=list)
    """Empty if it no longer matches."""
    difference: Difference | None = None
    trouble: str | None = None
    """What stopped it, if no difference did."""
    differs_at_once: bool = False
    """The very first request differs, so it would not match whatever the model had answered."""

    @property
    def seen(self) -> ReplayFinding | None:
        """None if it tells nothing of why the model's answer may have changed."""
        if self.difference:
            return ReplayFinding(recording=self.recording.id, difference=self.difference)
        is_as_before = self.attempts and not any(
            map(came_out_otherwise, self.attempts, self.recording.attempts)
        )
        return ReplayFinding(recording=self.recording.id) if is_as_before else None


def came_out_otherwise(attempt: Attempt, recorded: RecordedAttempt) -> bool:
    """On a check that both have."""
    return any(
        recorded.statuses.get(each.check, each.status) != each.status for each in attempt.checks
    )


def _errors_in(trace: Trace) -> list[Reason]:
    more = trace.findings.grounding
    return [*trace.reasons_for(Impact.ERROR), *([more.error] if more and more.error else [])]


class Attempts:
    """The attempts of one run."""

    def __init__(self, sandbox: Sandbox, backend: Backend, judge: Backend | None = None) -> None:
        self._mask = PathMask(sandbox.assistant, sandbox.redactor)
        self._staging = Staging(sandbox, backend, judge or backend)
        self._assistant = sandbox.assistant
        self._agent = identity_of(sandbox.assistant).agent

    async def live(
        self, spec: CaseSpec, *, records: bool
    ) -> tuple[Attempt, RecordedAttempt | None]:
        traffic = Recorder(self._mask, self._clock_of(spec)) if records else None
        trace = await self._staging.observe(spec, traffic)
        attempt = self._graded(spec, trace)
        recorded = traffic.finish() if traffic and not _errors_in(trace) else None
        if recorded:
            recorded.model, recorded.seconds = trace.model, trace.seconds
            labels = (self._mask.redactor.text(each.check) for each in attempt.checks)
            recorded.statuses = dict(
                zip(labels, (each.status for each in attempt.checks), strict=True)
            )
        return attempt, recorded

    async def replay(self, spec: CaseSpec, recording: Recording, *, offline: bool) -> Replay:
        attempts: list[Attempt] = []
        now = self._assistant.settings.now
        if spec.repeat and len(recording.attempts) < spec.repeat[1]:
            return Replay(recording, trouble="it has fewer attempts than `repeat` asks for")
        limit = spec.timeout or self._assistant.settings.timeout
        if any(recorded.seconds > limit for recorded in recording.attempts):
            return Replay(recording, trouble="it took longer than `timeout` now allows")
        if recording.agent != self._agent and not offline:
            return Replay(recording, trouble="Claude Code has changed", differs_at_once=True)
        for recorded in recording.attempts:
            spec = spec if now else as_on(recorded.timeline.started.date(), spec)
            player = Player(recorded, self._mask, self._clock_of(spec), offline=offline)
            trace = await self._staging.observe(spec, player)
            errors = _errors_in(trace)
            if not errors:
                player.finish()
            if player.is_mismatch or errors:
                trouble = None if player.is_mismatch else errors[0].text
                at_once = player.is_mismatch and not attempts and not player.has_answered
                return Replay(recording, [], player.difference, trouble, at_once)
            # A recording answers at once, which says nothing of how long the model takes.
            slower = {"seconds": max(trace.seconds, recorded.seconds)}
            attempts.append(self._graded(spec, trace.model_copy(update=slower)))
        is_whole = all(each.status is not Status.ERROR for each in attempts)
        if is_whole:
            return Replay(recording, attempts)
        return Replay(recording, trouble="a check broke down")

    def _clock_of(self, spec: CaseSpec) -> datetime | None:
        assistant = self._assistant.under(spec.conditions) if spec.now else self._assistant
        return assistant.settings.now

    def _graded(self, spec: CaseSpec, trace: Trace) -> Attempt:
        trace = trace.model_copy(update={"unsaved": NOTHING_UNSAVED})  # a run holds every trace
        return grade(spec, trace, self._assistant.catalog, self._assistant.backend)
