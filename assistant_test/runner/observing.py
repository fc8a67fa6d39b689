"""One attempt: the backend gets the message, and then what the checks ask about is looked up."""

import asyncio
import os
import posixpath
import re
import time
from pathlib import Path

from assistant_test import files
from assistant_test.backends.base import Backend, Prompt
from assistant_test.checks.calls import names_any
from assistant_test.checks.case_spec import CaseSpec
from assistant_test.checks.phrases import expected_in
from assistant_test.checks.reply import wikilinks
from assistant_test.data.layer import Layer
from assistant_test.data.look_ups import CommandOutcome, FileState, LookUps
from assistant_test.data.reason import Impact, Reason
from assistant_test.data.trace import AtHand, Trace
from assistant_test.data.usage import Usage
from assistant_test.dryrun.dry_run import UNSANDBOXED_ADVICE, DryRun
from assistant_test.dryrun.sandbox import Sandbox
from assistant_test.errors import AssistantTestError, AttemptError, describe
from assistant_test.replay.tape import Tape
from assistant_test.runner.judging import judgement_of
from assistant_test.text import fold, nearest

_KEPT_OUTPUT = 2_000
_IS_OWN_SERVER = re.compile("mcp__(?!claude_ai_)")
_LET_GO = {"at_hand": AtHand()}


async def observe(
    spec: CaseSpec,
    sandbox: Sandbox,
    backend: Backend,
    tape: Tape | None = None,
    judge: Backend | None = None,
    attachments: tuple[Path, ...] = (),
) -> Trace:
    """The backend judges too, unless another `judge` is given."""
    settings, case = sandbox.assistant.settings, spec.case
    prompt = Prompt(
        message=case.input,
        max_turns=spec.max_turns or settings.max_turns,
        timeout=spec.timeout or settings.timeout,
        before=tuple(case.before),
        answers=tuple(spec.answers),
        attachments=attachments,
        tape=tape or Tape(),
    )
    start = time.monotonic()
    try:
        if not spec.executes:
            return _timed(await backend.route(prompt), start).model_copy(update=_LET_GO)
        with sandbox.dry_run() as dry_run:
            trace = await backend.execute(prompt, dry_run)
            trace = _timed(trace, start, dry_run.clock.seconds)
            found = await _look_up(spec, trace, dry_run, judge or backend)
        return trace.model_copy(update={"findings": found} | _LET_GO)
    except (OSError, UnicodeError) as error:  # such as a full disk under the dry run
        reason = Reason.of(Impact.ERROR, Layer.SET_UP, f"the dry run failed: {describe(error)}")
        return _timed(Trace(reasons=[reason]), start)


def _timed(trace: Trace, start: float, clocked: float | None = None) -> Trace:
    """By the attempt's own clock, if the backend has used it."""
    seconds = trace.seconds or clocked or time.monotonic() - start
    return trace.model_copy(update={"seconds": round(seconds, 3)})


async def _look_up(spec: CaseSpec, trace: Trace, dry_run: DryRun, judge: Backend) -> LookUps:
    """Only once the assistant has finished, so that it cannot see the questions."""
    if trace.reply is None:
        return LookUps()
    questions = spec.questions
    links = _links(trace, dry_run) if questions.links else None
    if trace.effects is None:  # nothing was carried out, so the files say nothing about the skill
        return LookUps(links=links)
    found_files = {path: _file(path, texts, dry_run) for path, texts in questions.files.items()}
    commands = {name: await _command(name, dry_run) for name in questions.commands}
    judgements, usage = {}, Usage()
    for statement in questions.statements if trace.calls is not None else ():
        judgements[statement], spent = await judgement_of(statement, spec, trace, dry_run, judge)
        usage += spent
    return LookUps(
        files=found_files,
        commands=commands,
        links=links,
        unknown_tools=_unknown_tools(questions.tools, trace, dry_run),
        judgements=judgements,
        judge_usage=usage,
    )


def _unknown_tools(globs: list[str], trace: Trace, dry_run: DryRun) -> dict[str, str | None]:
    """One that the owner denies is not offered, but is worth a case all the same."""
    offered = {name.casefold(): name for name in trace.at_hand.tools}
    has_servers = any(name.startswith("mcp__") for name in offered)
    # With no server at all there is none to misspell, but a login's connectors may be missing.
    globs = [each for each in globs if has_servers or not _IS_OWN_SERVER.match(each)]
    return {
        glob: offered.get(nearest(glob, offered) or "")
        for glob in (globs if offered else [])
        if not names_any(glob, offered) and not dry_run.assistant.permissions.against_tool(glob)
    }


def _file(name: str, texts: list[str], dry_run: DryRun) -> FileState:
    """With a glob, any file that matches will do."""
    states = [_state(name, stored, texts) for stored in dry_run.files_matching(name)]
    holds = {text: any(each.holds.get(text) for each in states) for text in texts}
    unreadable = next((each.unreadable for each in states if each.unreadable), None)
    if not states or (unreadable and not all(holds.values())):
        return FileState(exists=bool(states), unreadable=unreadable)
    return FileState(exists=True, holds=holds)


def _state(name: str, stored: Path, texts: list[str]) -> FileState:
    if not os.path.isfile(stored):
        return FileState(exists=True, unreadable=f"{name} is not a regular file")
    try:
        content = files.read_text(stored) if texts else ""
    except AssistantTestError as error:
        return FileState(exists=True, unreadable=str(error).replace(str(stored), name))
    return FileState(exists=True, holds={text: bool(expected_in(text, content)) for text in texts})


def _links(trace: Trace, dry_run: DryRun) -> dict[str, bool]:
    """As in Obsidian, a link may give a note's name alone or any tail of its path."""
    changes = {each.target: each.kind for each in trace.effects or [] if each.on_file}
    names = (
        each
        for each in (*dry_run.assistant.notes.stamps, *changes)
        if changes.get(each) != "delete"
    )
    notes = fold("/" + "\0/".join(names) + "\0")  # one text, which is quick to search

    def resolves(link: str) -> bool:
        tail = fold(posixpath.normpath(f"/{link.lstrip('/')}"))
        return f"{tail}\0" in notes or f"{tail}.md\0" in notes

    return {link: resolves(link) for link in wikilinks("\n".join(trace.answer or []))}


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
    doubts = [each.text for each in dry_run.observe().reasons if each.impact is Impact.DOUBT]
    if finished.exit_code and doubts:
        return CommandOutcome(refused=True, output=doubts[0])
    return CommandOutcome(exit_code=finished.exit_code, output=finished.output[-_KEPT_OUTPUT:])
