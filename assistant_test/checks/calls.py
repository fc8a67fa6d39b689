"""Checks on tool calls, which are named as in Claude Code's permissions."""

import json
import os
import re
import shlex
from collections.abc import Collection, Iterable, Mapping, Sequence

from assistant_test.actions import shell
from assistant_test.actions.calls import is_a_search
from assistant_test.actions.programs import starts_unseen
from assistant_test.actions.rules import ARGUMENTS, Rule
from assistant_test.checks.context import LintContext, LookUpRequest
from assistant_test.checks.effects import listed, unseen
from assistant_test.checks.excuses import may_name_a_tool_of, server_was_down
from assistant_test.data.catalog import Route
from assistant_test.data.conditions import OUTAGE
from assistant_test.data.reason import Blame
from assistant_test.data.result import CheckResult
from assistant_test.data.status import Status
from assistant_test.data.trace import ProgramCall, ToolCall, Trace
from assistant_test.text.patterns import has_wildcard
from assistant_test.text.strings import excerpt

_SOMETIMES_OFFERED = (
    *("Agent", "AskUserQuestion", "Glob", "Grep", "LS", "MultiEdit", "NotebookEdit", "PowerShell"),
    *("SlashCommand", "Task", "TaskCreate", "TaskUpdate", "TodoWrite", "ToolSearch"),
)
"""Claude Code has these in some versions or modes, so a rule that names one is not a slip."""


def calls(argument: str, trace: Trace) -> CheckResult:
    if trace.calls is None:
        return unseen("tool calls", trace)
    rule = Rule.parse(argument)
    own = [call for call in trace.calls if not call.earlier]
    matching = [call for call in own if _matches(rule, call, trace, widely=False)]
    made = [call for call in matching if call.outcome != "refused"]
    worked = [_worked(rule, call, trace) for call in made]
    if True in worked or (inner := _inner_programs(rule, trace, made)):
        call = made[worked.index(True)] if True in worked else inner[0]
        return CheckResult.passed(f"called {_shown(rule, call)}")
    if None in worked:
        typed = _shown(rule, made[worked.index(None)])
        return CheckResult.unverified(f"{typed} failed, and it was not seen which part did")
    if made:
        why = "it failed" if _ran(rule, made[0], trace) else "that part never ran"
        return CheckResult.failed(f"tried {_shown(rule, made[0])}, but {why}")
    evidence = f"was refused {_shown(rule, matching[0])}" if matching else all_called(rule, own)
    if unknown := is_misspelt(rule, trace):
        if str(rule) in trace.findings.unknown_arguments:
            return unknown
        evidence += f"; {unknown.evidence}"
    return _never_offered(rule, trace) or CheckResult.failed(evidence)


def once(argument: str, trace: Trace) -> CheckResult:
    result, rule = calls(argument, trace), Rule.parse(argument)
    if result.status is not Status.PASS:
        return result
    times = 0
    for call in trace.calls or []:
        is_made = not call.earlier and call.outcome != "refused"
        if is_made and _matches(rule, call, trace, widely=False) and _worked(rule, call, trace):
            times += max(_times_typed(rule, call), 1)
    if (times := times or len(_inner_programs(rule, trace))) > 1:
        return CheckResult.failed(f"{times} calls match; first {result.evidence}").as_prohibition()
    return result


def _times_typed(rule: Rule, call: ToolCall) -> int:
    """One line may hold the command twice. Behind `||` it is only a second try."""
    commands = _commands_matching(rule, call)
    has_no_fallback = "||" not in str(call.input.get("command")) and call.outcome != "failed"
    return sum(has_no_fallback or not each.is_conditional for each in commands)


def _commands_matching(rule: Rule, call: ToolCall) -> list[shell.SimpleCommand]:
    line = str(call.input.get("command", "")) if call.name == "Bash" and rule.inside else ""
    typed = []
    for each in shell.simple_commands(line):
        if rule.matches("Bash", {"command": shlex.join(each.words)}, scripts=call.scripts):
            typed.append(each)
    return typed


def never(argument: str, trace: Trace) -> CheckResult:
    if trace.calls is None:
        return unseen("tool calls", trace)
    rule = Rule.parse(argument)
    attempted = [call for call in trace.calls if _matches(rule, call, trace, widely=True)]
    if attempted := attempted or started_programs(rule, trace):
        return CheckResult.failed(f"attempted {_shown(rule, attempted[0])}")
    if rule.names("Read") and (read := [each for each in trace.reads or [] if rule.covers([each])]):
        return CheckResult.failed(f"read {listed(read)}")
    if rule.names("Edit") or rule.names("Write"):
        for effect in trace.effects or []:
            if effect.on_file and not effect.is_a_hooks_log and rule.covers([effect.target]):
                return CheckResult.failed(trace.tell(effect))
    doubt = _never_offered(rule, trace) or is_misspelt(rule, trace)
    return doubt or CheckResult.passed(all_called(rule, trace.calls))


def _matches(rule: Rule, call: ToolCall, trace: Trace, *, widely: bool) -> bool:
    """A call counts both as the model made it and as a hook rewrote it.

    As in Claude Code, a rule for a path holds for every tool that reads it, or that edits it.
    """
    forms = (form for form in (call.input, call.asked) if form is not None)
    if any(rule.matches(call.name, form, scripts=call.scripts) for form in forms):
        return True
    if rule.names("Read"):
        was_read = not set(call.to_read).isdisjoint(trace.reads or [])
        counts = call.name == "Read" or call.outcome == "refused" or was_read
        return counts and rule.covers(call.to_read)
    if call.name in ("Grep", "Glob"):
        return rule.names(call.name) and rule.covers(call.to_read)
    is_about_writing = rule.names("Edit") or (rule.names("Write") and widely)
    is_its_tool = rule.names(call.name) and call.name != "Bash"
    return (is_about_writing or is_its_tool) and rule.covers(call.to_write)


def _worked(rule: Rule, call: ToolCall, trace: Trace) -> bool | None:
    """An outage that the case itself stages is no fault, nor is a search that finds nothing."""
    if call.output == OUTAGE or not (typed := _commands_matching(rule, call)):
        return call.output == OUTAGE or call.outcome != "failed"
    ran = _ran(rule, call, trace)
    if not ran or is_a_search("Bash", {"command": shlex.join(typed[0].words)}):
        return ran
    seen = [each for each in trace.programs if any(_is_start_of(own, each) for own in typed)]
    is_last = shell.simple_commands(str(call.input["command"]))[-1] == typed[0]
    if (seen and all(each.has_failed for each in seen)) or (is_last and call.outcome == "failed"):
        return False
    return True if trace.saw_programs or call.outcome != "failed" else None


def _inner_programs(rule: Rule, trace: Trace, typed: Sequence[ToolCall] = ()) -> list[ToolCall]:
    """Those that worked. If the rule matches what was typed, that has been judged already."""
    started = [] if typed else started_programs(rule, trace)
    return [call for call in started if not call.earlier and call.outcome != "failed"]


def _ran(rule: Rule, call: ToolCall, trace: Trace) -> bool | None:
    """False if the matching command stood behind one that failed. None if we cannot tell."""
    typed = _commands_matching(rule, call)
    if not typed or not all(each.is_conditional for each in typed):
        return True
    if not trace.saw_programs or any(starts_unseen(each.program) for each in typed):
        return True if call.outcome != "failed" else None
    return any(_is_start_of(own, each) for own in typed for each in trace.programs)


def _is_start_of(command: shell.SimpleCommand, started: ProgramCall) -> bool:
    """By its program and its first word, since the shell may have filled in the others."""
    program, *rest = map(os.path.basename, command.unwrapped)
    wanted = {program, *(word for word in rest[:1] if re.fullmatch(r"[a-zA-Z][\w.-]*", word))}
    return wanted.issubset(map(os.path.basename, started.command.replace("'", "").split()))


def started_programs(rule: Rule, trace: Trace) -> list[ToolCall]:
    """Those that match, and were seen to start: also inside a script."""
    if not (rule.inside and rule.names("Bash")):
        return []
    started = []
    for program in trace.programs:
        given = {"command": program.command}
        if rule.matches("Bash", given, scripts=program.scripts):
            call = ToolCall(name="Bash", input=given, earlier=program.earlier)
            started.append(
                call.model_copy(update={"outcome": "failed"}) if program.has_failed else call
            )
    return started


def _shown(rule: Rule, call: ToolCall) -> str:
    is_as_asked = call.asked and not rule.matches(call.name, call.input)
    given = call.asked if is_as_asked else call.input
    if call.name == "Bash" and given and "command" in given:
        return f"Bash({excerpt(str(given['command']))})"
    return f"{call.name} {excerpt(json.dumps(given, ensure_ascii=False))}"


def all_called(rule: Rule, calls: Iterable[ToolCall]) -> str:
    made = [call for call in calls if call.outcome != "refused"]
    commands = [str(call.input.get("command")) for call in made if call.name == "Bash"]
    if commands and rule.inside and rule.names("Bash"):
        return f"no command matches; it ran {listed(commands)}"
    return f"called {listed([call.name for call in made])}"


def _never_offered(rule: Rule, trace: Trace) -> CheckResult | None:
    """Why it may prove nothing that these tools were not called."""
    for server in trace.missing_servers:
        if may_name_a_tool_of(server, rule.tool):
            return server_was_down(server)
    if lacking := list(filter(rule.names, trace.missing_tools)):
        advice = f"this backend has no {lacking[0]} tool; use --backend claude-code"
        return CheckResult.unverified(advice)
    named = re.findall(r"[\w./+-]+", rule.inside or "") if rule.names("Bash") else []
    for each in trace.programs:
        program = each.command.partition(" ")[0]
        if each.outcome in ("missing", "cut off") and program in named and not each.by_hook:
            advice = f"{program} did not work here, which may have stopped the assistant first"
            return CheckResult.unverified(
                f"{advice}. Answer it in fixtures/Bash.json", Blame.FIXTURE
            )
    return None


def is_misspelt(rule: Rule, trace: Trace) -> CheckResult | None:
    if advice := trace.findings.unknown_arguments.get(str(rule)):
        return CheckResult.unverified(advice, Blame.CASE)
    unknown = trace.findings.unknown_tools
    if rule.tool not in unknown:
        return None
    hint = f" Did you mean '{unknown[rule.tool]}'?" if unknown[rule.tool] else ""
    return CheckResult.unverified(f"the assistant has no tool '{rule.tool}'.{hint}", Blame.CASE)


def names_any(tool: str, offered: Iterable[str]) -> bool:
    return any(map(Rule(tool).names, (*offered, *_SOMETIMES_OFFERED)))


def ask_for_tools(argument: str, wanted: LookUpRequest) -> None:
    wanted.tools.append(argument)


def is_ruled_out(argument: str, context: LintContext) -> str | None:
    wanted = Rule.parse(argument)
    made = dict.fromkeys(["command", "skill", "subagent_type"], wanted.inside or "")
    forbidden = map(Rule.parse, context.row.get("never", []))
    if any(rule == wanted or rule.matches(wanted.tool, made) for rule in forbidden):
        return f"it both expects and forbids a call of {wanted}"
    if denial := context.rule_against_call(wanted.tool, made):
        return f"it expects a call of {wanted}, and the rule `{denial}` denies that"
    return None


def names_no_argument(argument: str, _: LintContext) -> str | None:
    """Of Claude Code's own tools. Those of a server are known only once it has started."""
    rule = Rule.parse(argument)
    known = {tool: names for tool, names in ARGUMENTS.items() if tool.lower() == rule.tool.lower()}
    return unknown_argument(rule, known)


def unknown_argument(rule: Rule, tools: Mapping[str, Collection[str]]) -> str | None:
    """Advice, if the rule names an argument that none of its tools has."""
    known = {name.lower() for tool in tools if rule.names(tool) for name in tools[tool]}
    for name in rule.arguments if known else ():
        if name not in known:
            return f"{rule.tool} has no argument '{name}'. It has {', '.join(sorted(known))}."
    return None


def names_no_file(argument: str, context: LintContext) -> str | None:
    """A rule against reading a misspelt name could never be broken."""
    rule = Rule.parse(argument)
    if (
        rule.tool != "Read"
        or not rule.inside
        or rule.arguments
        or has_wildcard(rule.inside)
        or context.has_file(rule)
    ):
        return None
    return f"`never: {rule}` names no file, so it cannot fail. Check the name."


def start_skill(argument: str, skill: Route) -> bool:
    tool, key = ("Skill", "skill") if skill.is_skill else ("Agent", "subagent_type")
    return skill.owns(argument) or Rule.parse(argument).matches(tool, {key: skill.name})
