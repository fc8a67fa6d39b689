"""Answers what the checks ask once an attempt is over: of its files, commands and the judge."""

import asyncio
from dataclasses import replace
from datetime import datetime

from assistant_test.actions.rules import CONNECTORS, Rule
from assistant_test.assistant.assistant import Assistant
from assistant_test.backends.base import Backend, Completion
from assistant_test.checks import arguments, judge
from assistant_test.checks.calls import unknown_argument
from assistant_test.checks.case_spec import CaseSpec
from assistant_test.data.catalog import DIRECT
from assistant_test.data.look_ups import CommandOutcome, Judgement, LookUps
from assistant_test.data.reason import Impact
from assistant_test.data.trace import Trace
from assistant_test.data.usage import Usage
from assistant_test.dryrun.dry_run import UNSANDBOXED_ADVICE, DryRun
from assistant_test.errors import AttemptError, describe
from assistant_test.replay.traffic import ModelTraffic, Player
from assistant_test.runner.file_inspection import FilesAfter
from assistant_test.text import links
from assistant_test.text.masking import redacted
from assistant_test.text.strings import nearest

_KEPT_OUTPUT = 2_000
_SOMETIMES_OFFERED = (
    *("Agent", "AskUserQuestion", "Glob", "Grep", "LS", "MultiEdit", "NotebookEdit", "PowerShell"),
    *("SlashCommand", "Task", "TaskCreate", "TaskUpdate", "TodoWrite", "ToolSearch"),
)
"""Claude Code has these in some versions or modes, so a rule that names one is not a slip."""


async def judgement_of(
    statement: str,
    trace: Trace,
    backend: Backend,
    model: str | None,
    timeout: float,
    traffic: ModelTraffic,
    now: datetime | None,
) -> tuple[Judgement, Usage]:
    """`now` is a pinned time, or that of a real conversation. It is never the machine's clock."""
    # The conversation has been compared already, and it holds all else that the judge is shown.
    texts = [statement, *(trace.said or []), *(f"{e}\n{e.detail}" for e in trace.effects or [])]
    asked = {"role": "user", "content": "\n".join(texts)}
    recorded = {"model": f"judge {model or ''}", "system": judge.INSTRUCTIONS, "messages": [asked]}
    usage = Usage()
    try:
        if isinstance(traffic, Player):
            given = traffic.answer(recorded)
            done = Completion(given["text"], Usage(**given["usage"]), given["stop_reason"])
        else:
            request = judge.request(statement, trace, now)
            async with asyncio.timeout(timeout):
                done = await backend.complete(judge.INSTRUCTIONS, request, judge.Opinion, model)
            spent = done.usage.model_dump()
            traffic.add(
                recorded, {"text": done.text, "usage": spent, "stop_reason": done.stop_reason}
            )
        usage = done.usage
        opinion = done.parse(judge.Opinion)
    except (TimeoutError, AttemptError) as error:
        return Judgement(verdict="error", reason=describe(error), model=model), usage
    is_quoted = judge.is_quoted(opinion.quote, trace)
    return Judgement(**opinion.model_dump(), is_quoted=is_quoted, model=model), usage


async def look_up(spec: CaseSpec, trace: Trace, dry_run: DryRun, judge: Backend) -> LookUps:
    """Only once the assistant has finished, so that it cannot see the questions."""
    found = look_at_files(spec, trace, dry_run)
    if trace.reply is None or trace.effects is None:
        return found
    names = map(arguments.text, spec.arguments_of("run"))
    commands = {name: await _command(name, dry_run) for name in names}
    judgements, usage = {}, Usage()
    if trace.calls is not None:
        model, now = dry_run.assistant.settings.judge_model, dry_run.assistant.settings.now
        timeout = spec.timeout or dry_run.assistant.settings.timeout
        standing = replace(spec, expectations=[e for e in spec.expectations if e.is_standing])
        for statement in spec.statements:
            shown = trace.as_one_message() if statement in standing.statements else trace
            judgements[statement], spent = await judgement_of(
                statement, shown.as_on(spec.today), judge, model, timeout, dry_run.traffic, now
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
    reasons = dry_run.observe(output=finished.output).all_reasons
    doubts = [each.text for each in reasons if each.impact is Impact.DOUBT]
    if finished.exit_code and doubts:
        return CommandOutcome(refused=True, output=doubts[0])
    output = redacted(finished.output)
    return CommandOutcome(exit_code=finished.exit_code, output=output[-_KEPT_OUTPUT:])


def look_at_files(spec: CaseSpec, trace: Trace, dry_run: DryRun) -> LookUps:
    """All that can be looked up without running anything."""
    if trace.reply is None:
        return LookUps()
    after, answer = FilesAfter(trace, dry_run, spec.today), trace.as_one_message().answer_text
    linked = after.links_in(answer) if "valid" in spec.links else None
    if trace.effects is None:  # nothing was carried out, so the files say nothing about the skill
        return LookUps(links=linked)
    texts: dict[str, list[str]] = {}
    shapes = {}
    for path, verb, values in map(arguments.file, spec.arguments_of("file")):
        texts.setdefault(path, []).extend(values if verb == "contains" else ())
        if verb in ("is", "under") and path not in shapes:
            shapes[path] = after.shapes_of(path)
    shown, addresses = dry_run.traffic.addresses, None
    if shown and shown.is_whole and trace.calls is not None:
        addresses = {each: shown.has_shown(each) for each in links.web_addresses_in(answer)}
    rules = list(map(Rule.parse, spec.tools))
    return LookUps(
        files={path: after.state_of(path, texts[path]) for path in texts},
        shapes=shapes,
        inspections={str(each): after.inspect(each) for each in spec.inspections},
        links=linked,
        addresses=addresses,
        unknown_tools=_unknown_tools(rules, trace, dry_run.assistant),
        unknown_arguments=_unknown_arguments(rules, trace),
        toolless_routes=toolless_routes(spec, trace, dry_run.assistant),
    )


def _unknown_arguments(rules: list[Rule], trace: Trace) -> dict[str, str]:
    """A tool also has whatever it was called with, which is all that is known of a connector."""
    known = {tool: set(names) for tool, names in trace.unsaved.arguments.items()}
    for call in trace.calls or []:
        if call.name.startswith("mcp__") and call.outcome != "refused":
            known.setdefault(call.name, set()).update(call.input)
    faults = {str(rule): unknown_argument(rule, known) for rule in rules}
    return {rule: fault for rule, fault in faults.items() if fault}


def toolless_routes(spec: CaseSpec, trace: Trace, assistant: Assistant) -> list[str]:
    """The case's built-in routes that neither a tool nor a note of this assistant could show."""
    tools, found = trace.unsaved.tools, []
    for route in filter(None, map(assistant.catalog.find, spec.case.routes if tools else [])):
        has_tool = any(Rule.parse(text).names(tool) for text in route.calls for tool in tools)
        has_note = route.writes and (route.offered or assistant.notes.matching(route.writes))
        is_shown = has_tool or has_note or route.servers or route.name == DIRECT
        if route.kind == "built-in" and not is_shown:
            found.append(route.name)
    return found


def _unknown_tools(rules: list[Rule], trace: Trace, assistant: Assistant) -> dict[str, str | None]:
    """One that the owner denies is not offered, but is worth a case all the same."""
    offered, unknown = trace.unsaved.tools, {}
    has_servers = any(name.lower().startswith("mcp__") for name in offered)
    for rule in rules if offered else ():
        # With no server there is none to misspell. A login's connectors may be missing.
        if rule.tool.startswith("mcp__") and not (has_servers or rule.tool.startswith(CONNECTORS)):
            continue
        is_known = any(map(rule.names, (*offered, *_SOMETIMES_OFFERED)))
        if not is_known and not assistant.permissions.against_tool(rule.tool):
            unknown[rule.tool] = nearest(rule.tool, offered)
    return unknown
