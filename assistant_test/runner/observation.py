"""One attempt: the backend gets the message, and then what the checks ask about is looked up.

It is made on the files that the case asks for: its own, and for `grounded`, altered ones.
"""

import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import date
from functools import partial
from pathlib import Path

from assistant_test.backends.base import Backend, Prompt
from assistant_test.backends.registry import sandbox_for, start_backend
from assistant_test.checks import facts
from assistant_test.checks.case_spec import CaseSpec, Expectation
from assistant_test.checks.grading import grade
from assistant_test.data.catalog import is_memory
from assistant_test.data.conditions import USUAL
from assistant_test.data.look_ups import Fact, Grounding, LookUps
from assistant_test.data.reason import Aspect, Blame, Impact, Reason
from assistant_test.data.status import Status
from assistant_test.data.trace import Trace
from assistant_test.disk.notes import Notes
from assistant_test.disk.patch import Patch
from assistant_test.dryrun.dry_run import DryRun
from assistant_test.dryrun.sandbox import Sandbox
from assistant_test.dryrun.scratch import scratch_folder
from assistant_test.errors import describe
from assistant_test.replay.addresses import AddressLog
from assistant_test.replay.traffic import ModelTraffic
from assistant_test.runner.look_ups import look_at_files, look_up, toolless_routes
from assistant_test.workspace.specs import OwnFiles, fact_in, own_files, with_altered


async def observe(
    spec: CaseSpec,
    sandbox: Sandbox,
    backend: Backend,
    traffic: ModelTraffic | None = None,
    judge: Backend | None = None,
    attachments: tuple[Path, ...] = (),
    facts: Mapping[str, Fact] | None = None,
) -> Trace:
    """The backend judges too, unless another `judge` is given. `facts` are what the notes say."""
    settings, case = sandbox.assistant.settings, spec.case
    traffic = traffic or ModelTraffic()
    traffic.addresses = AddressLog() if "seen" in spec.links and spec.executes else None
    prompt = Prompt(
        message=case.input,
        max_turns=spec.max_turns or settings.max_turns,
        timeout=spec.timeout or settings.timeout,
        before=tuple(case.before),
        answers=tuple(spec.answers),
        is_unmet=partial(_is_unmet, spec, dict(facts or {})),
        attachments=attachments,
        may_stay_silent=spec.allows_silence,
        traffic=traffic,
    )
    start = time.monotonic()
    try:
        if not spec.executes:
            trace = _timed(await backend.route(prompt), start)
            found = LookUps(toolless_routes=toolless_routes(spec, trace, sandbox.assistant))
            return trace.model_copy(update={"findings": found})
        with sandbox.dry_run() as dry_run:
            trace = await backend.execute(prompt, dry_run)
            trace = _timed(trace, start, dry_run.clock.seconds)
            found = await look_up(spec, trace, dry_run, judge or backend)
        return trace.model_copy(update={"findings": found})
    except (OSError, UnicodeError) as error:  # such as a full disk under the dry run
        reason = Reason.of(Impact.ERROR, Blame.SET_UP, f"the dry run failed: {describe(error)}")
        return _timed(Trace(reasons=[reason]), start)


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
    attempt = grade(
        replace(spec, expectations=wanted), so_far, assistant.catalog, assistant.backend
    )
    return any(each.status is not Status.PASS and not each.is_breach for each in attempt.checks)


@dataclass(frozen=True)
class Staging:
    """A case with its own files or conditions gets its own sandbox, servers included."""

    sandbox: Sandbox
    backend: Backend
    judge: Backend

    async def observe(self, spec: CaseSpec, traffic: ModelTraffic | None) -> Trace:
        assistant = self.sandbox.assistant
        try:
            own = own_files(spec, assistant)
            asked = spec.arguments_of("fact") if spec.executes else []
            notes = assistant.notes.patched(own.patch)
            stated = {each: fact_in(notes, each) for each in asked}
        except ValueError as error:  # it was there a moment ago, or is not in this variant
            return Trace(reasons=[Reason.of(Impact.ERROR, Blame.CASE, str(error))])
        trace = await self._on(own.patch, spec, own.attachments, stated, traffic)
        if not (stated or own.attached):
            return trace
        more: dict[str, object] = {"facts": stated, "attached": own.attached}
        answer = trace.answer or []
        is_right = all(facts.holds(each, answer, spec.today) for each in stated.values())
        if stated and spec.is_grounded and is_right and not trace.reasons_for(Impact.ERROR):
            more["grounding"] = await self._grounding(spec, own, notes, stated, traffic)
        return trace.model_copy(update={"findings": trace.findings.model_copy(update=more)})

    async def _on(
        self,
        patch: Patch,
        spec: CaseSpec,
        attachments: tuple[Path, ...],
        stated: dict[str, Fact],
        traffic: ModelTraffic | None,
    ) -> Trace:
        if not patch and spec.conditions == USUAL:
            return await observe(
                spec, self.sandbox, self.backend, traffic, self.judge, attachments, stated
            )
        variant = self.sandbox.assistant.patched(patch).under(spec.conditions)
        mounts = self.sandbox.mounts
        async with sandbox_for(variant, mounts) as sandbox, start_backend(sandbox) as backend:
            trace = await observe(spec, sandbox, backend, traffic, self.judge, attachments, stated)
            self.sandbox.report(sandbox.problems)
            return trace

    async def _grounding(
        self,
        spec: CaseSpec,
        own: OwnFiles,
        notes: Notes,
        stated: dict[str, Fact],
        traffic: ModelTraffic | None,
    ) -> Grounding:
        vault = self.sandbox.assistant.vault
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
            trace = await self._on(own.patch | patch, again, own.attachments, altered, traffic)
        assistant = self.sandbox.assistant
        checks = grade(again, trace, assistant.catalog, assistant.backend).checks
        return Grounding(
            facts=altered,
            answer=trace.answer or [],
            breaches={each.check: each.evidence for each in checks if each.is_breach},
            doubt=_doubt(trace, stated, spec.today),
            error=next(iter(trace.reasons_for(Impact.ERROR)), None),
            usage=trace.usage,
        )


def _counts_again(expectation: Expectation) -> bool:
    """With the facts altered, only they and the prohibitions still say what is right."""
    check = expectation.check
    return check.grade is facts.fact or check.is_premise or (check.prohibits and not check.may_vary)


def _doubt(trace: Trace, unaltered: dict[str, Fact], today: date) -> Reason | None:
    """A fixture, a remote server or a second note knows nothing of the alteration."""
    impacts = (Impact.GAP, Impact.OBSTACLE, Impact.DOUBT)
    if reasons := trace.reasons_for(*impacts, on=Aspect.REPLY):
        return reasons[0]
    for call in trace.calls or []:
        is_remembered = any(map(is_memory, call.to_read))  # which may be stale
        gave_it = (facts.holds(each, [call.output or ""], today) for each in unaltered.values())
        if call.looks_up and not is_remembered and any(gave_it):
            source = call.to_read[0] if call.name == "Read" and call.to_read else call.name
            text = f"{source} gave the unaltered value, and only the fact's own note is altered"
            return Reason.of(Impact.DOUBT, Blame.NOTE if call.to_read else Blame.FIXTURE, text)
    return None
