"""One attempt: the backend gets the message, and then what the checks ask about is looked up."""

import asyncio
import time
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from assistant_test.backends.base import Backend, Prompt
from assistant_test.checks.case_spec import CaseSpec
from assistant_test.checks.grading import grade
from assistant_test.data.look_ups import CommandOutcome, Fact, LookUps
from assistant_test.data.reason import Blame, Impact, Reason
from assistant_test.data.status import Status
from assistant_test.data.trace import Trace
from assistant_test.data.usage import Usage
from assistant_test.dryrun.dry_run import UNSANDBOXED_ADVICE, DryRun
from assistant_test.dryrun.sandbox import Sandbox
from assistant_test.errors import AttemptError, describe
from assistant_test.replay.addresses import AddressLog
from assistant_test.replay.traffic import ModelTraffic
from assistant_test.runner.judge import judgement_of
from assistant_test.runner.look_ups import look_at_files, toolless_routes
from assistant_test.text.masking import redacted

_KEPT_OUTPUT = 2_000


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
    wanted, traffic = spec.look_ups, traffic or ModelTraffic()
    traffic.addresses = AddressLog() if wanted.addresses and spec.executes else None
    prompt = Prompt(
        message=case.input,
        max_turns=spec.max_turns or settings.max_turns,
        timeout=spec.timeout or settings.timeout,
        before=tuple(case.before),
        answers=tuple(spec.answers),
        is_unmet=partial(_is_unmet, spec, dict(facts or {})),
        attachments=attachments,
        may_stay_silent=wanted.allows_silence,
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
            found = await _look_up(spec, trace, dry_run, judge or backend)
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


async def _look_up(spec: CaseSpec, trace: Trace, dry_run: DryRun, judge: Backend) -> LookUps:
    """Only once the assistant has finished, so that it cannot see the questions."""
    found, wanted = look_at_files(spec, trace, dry_run), spec.look_ups
    if trace.reply is None or trace.effects is None:
        return found
    commands = {name: await _command(name, dry_run) for name in wanted.commands}
    judgements, usage = {}, Usage()
    if trace.calls is not None:
        model = dry_run.assistant.settings.judge_model
        timeout = spec.timeout or dry_run.assistant.settings.timeout
        standing = replace(spec, expectations=[e for e in spec.expectations if e.is_standing])
        for statement in wanted.statements:
            shown = trace.as_one_message() if statement in standing.look_ups.statements else trace
            judgements[statement], spent = await judgement_of(
                statement, shown.as_on(spec.today), judge, model, timeout, dry_run.traffic
            )
            usage += spent
    more = {"commands": commands, "judgements": judgements, "judge_usage": usage}
    return found.model_copy(update=more)


async def _command(name: str, dry_run: DryRun) -> CommandOutcome:
    command = dry_run.assistant.settings.commands[name]
    await dry_run.prepare()
    if (why := dry_run.why_no_commands()) and not command.unsandboxed:
        return CommandOutcome(
            refused=True, output=f"{name} was not run because {why}. {UNSANDBOXED_ADVICE}"
        )
    await dry_run.prepare(whole=True)
    try:
        async with asyncio.timeout(command.timeout):
            finished = await dry_run.run(dry_run.declared(command.argv), "owner")
    except TimeoutError:
        return CommandOutcome(output=f"{name} did not finish in {command.timeout:g} s")
    except AttemptError as error:
        return CommandOutcome(output=describe(error))
    doubts = [each.text for each in dry_run.observe().all_reasons if each.impact is Impact.DOUBT]
    if finished.exit_code and doubts:
        return CommandOutcome(refused=True, output=doubts[0])
    output = redacted(finished.output)
    return CommandOutcome(exit_code=finished.exit_code, output=output[-_KEPT_OUTPUT:])
