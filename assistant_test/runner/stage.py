"""Makes and grades a case's attempts: live, and taken down; or from a recording.

In an attempt the backend gets the message, and then what the checks ask about is looked up. It is
made on the files that the case asks for: its own, and for `grounded`, altered ones.
"""

import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property, partial

from assistant_test.assistant.assistant import Assistant
from assistant_test.backends.base import Backend, Prompt
from assistant_test.backends.registry import identity_of, sandbox_for, start_backend
from assistant_test.checks import facts
from assistant_test.checks.case_spec import CaseSpec, Expectation, as_on
from assistant_test.checks.grading import grade
from assistant_test.data.catalog import is_memory
from assistant_test.data.comparison import Difference, ReplayFinding
from assistant_test.data.conditions import USUAL
from assistant_test.data.look_ups import Fact, Grounding, LookUps
from assistant_test.data.reason import Aspect, Blame, Impact, Reason
from assistant_test.data.result import Attempt
from assistant_test.data.status import Status
from assistant_test.data.trace import Trace
from assistant_test.disk.patch import Patch
from assistant_test.dryrun.dry_run import DryRun
from assistant_test.dryrun.files.mount_plan import MountPlan
from assistant_test.dryrun.sandbox import Sandbox
from assistant_test.dryrun.scratch import scratch_folder
from assistant_test.errors import describe
from assistant_test.replay.addresses import AddressLog
from assistant_test.replay.path_mask import PathMask
from assistant_test.replay.recording import RecordedAttempt, Recording
from assistant_test.replay.traffic import ModelTraffic, Player, Recorder
from assistant_test.runner.look_ups import look_at_files, look_up, toolless_routes
from assistant_test.workspace.specs import OwnFiles, fact_in, own_files, with_altered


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


@asynccontextmanager
async def open_stage(
    assistant: Assistant, mounts: MountPlan | None = None, judge: Backend | None = None
) -> AsyncIterator["Stage"]:
    """The backend judges too, unless another `judge` is given."""
    async with sandbox_for(assistant, mounts) as sandbox, start_backend(sandbox) as backend:
        yield Stage(assistant, sandbox, backend, judge or backend, identity_of(assistant).agent)


@dataclass(eq=False)
class Stage:
    """One version of the assistant, with its sandbox and backend started, ready for attempts."""

    assistant: Assistant
    sandbox: Sandbox
    backend: Backend
    judge: Backend
    agent: str | None
    """The version of Claude Code at the start, which may update itself meanwhile."""

    @cached_property
    def _mask(self) -> PathMask:
        return PathMask(self.assistant, self.sandbox.redactor)

    async def live(
        self, spec: CaseSpec, *, records: bool
    ) -> tuple[Attempt, RecordedAttempt | None]:
        assistant = self.assistant.under(spec.conditions) if spec.now else self.assistant
        traffic = Recorder(self._mask, assistant.settings.now) if records else None
        trace = await self.observe(spec, traffic or ModelTraffic())
        attempt = self._graded(spec, trace)
        recorded = traffic.finish() if traffic and not _errors_in(trace) else None
        if recorded:
            recorded.model, recorded.seconds = trace.model, trace.seconds
            as_saved = self.sandbox.redactor.text
            recorded.statuses = {as_saved(each.check): each.status for each in attempt.checks}
        return attempt, recorded

    async def replay(self, spec: CaseSpec, recording: Recording, *, offline: bool) -> Replay:
        attempts: list[Attempt] = []
        now = self.assistant.settings.now
        if spec.repeat and len(recording.attempts) < spec.repeat[1]:
            return Replay(recording, trouble="it has fewer attempts than `repeat` asks for")
        limit = spec.timeout or self.assistant.settings.timeout
        if any(recorded.seconds > limit for recorded in recording.attempts):
            return Replay(recording, trouble="it took longer than `timeout` now allows")
        if recording.agent != self.agent and not offline:
            return Replay(recording, trouble="Claude Code has changed", differs_at_once=True)
        for recorded in recording.attempts:
            spec = spec if now else as_on(recorded.timeline.started.date(), spec)
            player = Player(recorded, self._mask, offline=offline)
            trace = await self.observe(spec, player)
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
        if any(each.status is Status.ERROR for each in attempts):
            return Replay(recording, trouble="a check broke down")
        return Replay(recording, attempts)

    def _graded(self, spec: CaseSpec, trace: Trace) -> Attempt:
        attempt = grade(spec, trace, self.assistant.catalog, self.assistant.backend)
        return attempt.model_copy(update={"trace": trace.as_saved()})

    async def observe(self, spec: CaseSpec, traffic: ModelTraffic) -> Trace:
        """One attempt, not yet graded."""
        try:
            own = own_files(spec, self.assistant)
            asked = spec.arguments_of("fact") if spec.executes else []
            notes = self.assistant.notes.patched(own.patch)
            stated = {each: fact_in(notes, each) for each in asked}
        except ValueError as error:  # it was there a moment ago, or is not in this variant
            return Trace(reasons=[Reason.of(Impact.ERROR, Blame.CASE, str(error))])
        trace = await self._on_own_files(spec, own, stated, traffic)
        if not (stated or own.attached):
            return trace
        more: dict[str, object] = {"facts": stated, "attached": own.attached}
        answer = trace.answer or []
        is_right = all(facts.holds(each, answer, spec.today) for each in stated.values())
        if stated and spec.is_grounded and is_right and not trace.reasons_for(Impact.ERROR):
            more["grounding"] = await self._grounding(spec, own, stated, traffic)
        return trace.model_copy(update={"findings": trace.findings.model_copy(update=more)})

    async def _on_own_files(
        self, spec: CaseSpec, own: OwnFiles, stated: dict[str, Fact], traffic: ModelTraffic
    ) -> Trace:
        """A case with its own files or conditions gets its own sandbox, servers included."""
        if not own.patch and spec.conditions == USUAL:
            return await self._converse(spec, own, stated, traffic)
        variant = self.assistant.patched(own.patch).under(spec.conditions)
        async with open_stage(variant, self.sandbox.mounts, self.judge) as stage:
            trace = await stage._converse(spec, own, stated, traffic)
            self.sandbox.report(stage.sandbox.problems)
            return trace

    async def _converse(
        self, spec: CaseSpec, own: OwnFiles, stated: dict[str, Fact], traffic: ModelTraffic
    ) -> Trace:
        """`stated` is what the notes say."""
        traffic.addresses = AddressLog() if "seen" in spec.links and spec.executes else None
        prompt = Prompt(
            message=spec.case.input,
            max_turns=spec.max_turns or self.assistant.settings.max_turns,
            timeout=spec.timeout or self.assistant.settings.timeout,
            before=tuple(spec.case.before),
            answers=tuple(spec.answers),
            is_unmet=partial(_is_unmet, spec, stated),
            attachments=own.attachments,
            may_stay_silent=spec.allows_silence,
            traffic=traffic,
        )
        start = time.monotonic()
        try:
            if not spec.executes:
                trace = _timed(await self.backend.route(prompt), start)
                found = LookUps(toolless_routes=toolless_routes(spec, trace, self.assistant))
                return trace.model_copy(update={"findings": found})
            with self.sandbox.dry_run() as dry_run:
                trace = await self.backend.execute(prompt, dry_run)
                trace = _timed(trace, start, dry_run.clock.seconds)
                found = await look_up(spec, trace, dry_run, self.judge)
            return trace.model_copy(update={"findings": found})
        except (OSError, UnicodeError) as error:  # such as a full disk under the dry run
            reason = Reason.of(Impact.ERROR, Blame.SET_UP, f"the dry run failed: {describe(error)}")
            return _timed(Trace(reasons=[reason]), start)

    async def _grounding(
        self, spec: CaseSpec, own: OwnFiles, stated: dict[str, Fact], traffic: ModelTraffic
    ) -> Grounding:
        vault, notes = self.assistant.vault, self.assistant.notes.patched(own.patch)
        with scratch_folder() as scratch:
            try:
                texts = with_altered(notes, stated)
                patch = Patch.of({vault / each: texts[each].encode() for each in texts}, scratch)
                notes = notes.patched(patch)
                altered = {each: fact_in(notes, each) for each in stated}
            except ValueError:
                altered = stated
            if stuck := next((each for each in stated if altered[each] == stated[each]), None):
                why = f"{stuck} stays the same. Write its value plainly, with no link or markup"
                return Grounding(error=Reason.of(Impact.ERROR, Blame.NOTE, why))
            again = replace(spec, expectations=list(filter(_counts_again, spec.expectations)))
            own = replace(own, patch=own.patch | patch)
            trace = await self._on_own_files(again, own, altered, traffic)
        checks = grade(again, trace, self.assistant.catalog, self.assistant.backend).checks
        return Grounding(
            facts=altered,
            answer=trace.answer or [],
            breaches={each.check: each.evidence for each in checks if each.is_breach},
            doubt=_doubt(trace, stated, spec.today),
            error=next(iter(trace.reasons_for(Impact.ERROR)), None),
            usage=trace.usage,
        )


def _errors_in(trace: Trace) -> list[Reason]:
    more = trace.findings.grounding
    return [*trace.reasons_for(Impact.ERROR), *([more.error] if more and more.error else [])]


def _timed(trace: Trace, start: float, clocked: float | None = None) -> Trace:
    """By the attempt's own clock, if the backend has used it."""
    seconds = trace.seconds or clocked or time.monotonic() - start
    return trace.model_copy(update={"seconds": round(seconds, 3)})


def _is_unmet(spec: CaseSpec, facts: dict[str, Fact], trace: Trace, dry_run: DryRun) -> bool:
    """What only the judge or a command could tell is not known yet, and so counts as unmet."""
    assistant = dry_run.assistant
    found = look_at_files(spec, trace, dry_run).model_copy(update={"facts": facts})
    wanted = [e for e in spec.expectations if not e.check.prohibits and e.label != "grounded"]
    so_far = trace.model_copy(update={"findings": found})
    spec = replace(spec, expectations=wanted)
    checks = grade(spec, so_far, assistant.catalog, assistant.backend).checks
    return any(each.status is not Status.PASS and not each.is_breach for each in checks)


def _counts_again(expectation: Expectation) -> bool:
    """With the facts altered, only they and the prohibitions still say what is right."""
    check = expectation.check
    return check.grade is facts.fact or check.is_premise or (check.prohibits and not check.may_vary)


def _doubt(trace: Trace, unaltered: dict[str, Fact], today: date) -> Reason | None:
    """A fixture, a remote server or a second note knows nothing of the alteration."""
    impacts = (Impact.GAP, Impact.OBSTACLE, Impact.DOUBT)
    if reasons := trace.reasons_for(*impacts, on=Aspect.REPLY):
        return reasons[0]
    for call, output in zip(trace.calls or [], trace.outputs, strict=False):
        is_remembered = any(map(is_memory, call.to_read))  # which may be stale
        gave_it = (facts.holds(each, [output], today) for each in unaltered.values())
        if call.looks_up and not is_remembered and any(gave_it):
            source = call.to_read[0] if call.name == "Read" and call.to_read else call.name
            text = f"{source} gave the unaltered value, and only the fact's own note is altered"
            return Reason.of(Impact.DOUBT, Blame.NOTE if call.to_read else Blame.FIXTURE, text)
    return None
