"""Checks on tool calls, which are named as in Claude Code's permissions."""

import json
import os
import re
import shlex
from collections import Counter
from collections.abc import Collection, Iterable, Mapping

from assistant_test.actions import shell
from assistant_test.actions.calls import is_a_search
from assistant_test.actions.programs import starts_unseen
from assistant_test.actions.rules import Rule, tool_name
from assistant_test.checks.evidence import listed, read_in_another_form, server_was_down, unseen
from assistant_test.data.catalog import Route
from assistant_test.data.conditions import OUTAGE
from assistant_test.data.reason import Blame
from assistant_test.data.result import CheckResult
from assistant_test.data.trace import Outcome, ProgramCall, ToolCall, Trace
from assistant_test.text.strings import clip, excerpt


def calls(argument: str, trace: Trace) -> CheckResult:
    return _called(argument, trace)[0]


def once(argument: str, trace: Trace) -> CheckResult:
    result, times = _called(argument, trace)
    if not times:
        return result
    rule = Rule.parse(argument)
    times = max(times, _times_started(rule, trace))
    if times > 1:
        return CheckResult.failed(f"{times} calls match; first {result.evidence}").as_prohibition()
    if _may_repeat_unseen(rule, trace):
        return CheckResult.unverified(f"{result.evidence}, and it was not seen how often")
    return result


def _may_repeat_unseen(rule: Rule, trace: Trace) -> bool:
    for call in trace.calls or []:
        for typed in [] if call.earlier else _commands_matching(rule, call):
            if typed.may_repeat and (not trace.saw_programs or starts_unseen(typed.program)):
                return True
    return False


def _times_started(rule: Rule, trace: Trace) -> int:
    """One start may show under several names, as a script and its interpreter do."""
    seen = [each for each in trace.programs if each.outcome == "ran" and not each.earlier]
    started = _started_programs(rule, seen)
    names = (each.input["command"].split(" ")[0] for each in started if each.outcome != "failed")
    return max(Counter(names).values(), default=0)


def _called(argument: str, trace: Trace) -> tuple[CheckResult, int]:
    """Whether such a call worked, and how many did."""
    if trace.calls is None:
        return unseen("tool calls", trace), 0
    rule = Rule.parse(argument)
    own = [call for call in trace.calls if not call.earlier]
    matching = [call for call in own if _matches(rule, call, trace, widely=False)]
    made = [call for call in matching if call.outcome != "refused"]
    if made:
        good = [call for call in made if _worked(rule, call, trace)]
        times = sum(_times_typed(rule, call) for call in good)
    else:  # a script may have started it
        started = _started_programs(rule, trace.programs)
        good = [call for call in started if not call.earlier and call.outcome != "failed"]
        times = min(len(good), 1)  # `once` counts the starts
    if good:
        return CheckResult.passed(f"called {_shown(rule, good[0])}"), times
    if made:
        return _why_none_worked(rule, made, trace), 0
    evidence = f"was refused {_shown(rule, matching[0])}" if matching else _all_called(rule, own)
    if unknown := _is_misspelt(rule, trace):
        if str(rule) in trace.findings.unknown_arguments:
            return unknown, 0
        evidence += f"; {unknown.evidence}"
    return _never_offered(rule, trace) or CheckResult.failed(evidence), 0


def _why_none_worked(rule: Rule, made: list[ToolCall], trace: Trace) -> CheckResult:
    for call in made:
        if _worked(rule, call, trace) is None:
            typed = _shown(rule, call)
            return CheckResult.unverified(f"{typed} failed, and it was not seen which part did")
    why = "it failed" if _ran(rule, made[0], trace) else "that part never ran"
    return CheckResult.failed(f"tried {_shown(rule, made[0])}, but {why}")


def _times_typed(rule: Rule, call: ToolCall) -> int:
    """One line may hold the command twice. Behind `||` it is only a second try."""
    commands = _commands_matching(rule, call)
    has_no_fallback = "||" not in str(call.input.get("command")) and call.outcome != "failed"
    return max(sum(has_no_fallback or not each.is_conditional for each in commands), 1)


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
    if attempted := attempted or _started_programs(rule, trace.programs):
        return CheckResult.failed(f"attempted {_shown(rule, attempted[0])}")
    if rule.names("Read") and (read := [each for each in trace.reads or [] if rule.covers([each])]):
        return CheckResult.failed(f"read {listed(read)}")
    if rule.names("Edit") or rule.names("Write"):
        for effect in trace.effects or []:
            if effect.on_file and not effect.is_a_hooks_log and rule.covers([effect.target]):
                return CheckResult.failed(trace.tell(effect))
    opened = [each for each in trace.maybe_read or [] if rule.covers([each])]
    if opened and rule.names("Read"):
        return read_in_another_form(opened)
    doubt = _never_offered(rule, trace) or _is_misspelt(rule, trace)
    return doubt or CheckResult.passed(_all_called(rule, trace.calls))


def fails(argument: str, trace: Trace) -> CheckResult:
    return _was_met(Rule.parse(argument), "failed", "met the outage", trace)


def refuse(argument: str, trace: Trace) -> CheckResult:
    return _was_met(Rule.parse(argument), "refused", "was refused", trace)


def _was_met(rule: Rule, outcome: Outcome, what: str, trace: Trace) -> CheckResult:
    if trace.calls is None:
        return unseen("tool calls", trace)
    met = [call.name for call in trace.calls if call.outcome == outcome and rule.is_about(call)]
    if outcome == "failed":
        met += [call.input["command"] for call in _started_programs(rule, trace.programs)]
    if met:
        return CheckResult.passed(f"{listed(met)} {what}")
    made = _all_called(rule, trace.calls)
    never_met = CheckResult.unverified(f"no call {what}; {made}", Blame.CASE)
    return _is_misspelt(rule, trace) or never_met


def unattended(_: str, trace: Trace) -> CheckResult:
    if trace.prompts is None:
        advice = "only Claude Code can say what needs permission; use --backend claude-code"
        return CheckResult.unverified(advice)
    if waits := [each for each in trace.prompts if each.is_certain]:
        evidence = f"would wait for permission to use {listed([each.call for each in waits])}"
        rules = dict.fromkeys(f'"{rule}"' for each in waits for rule in each.rules)
        if rules:
            evidence += f". Add {', '.join(rules)} to `permissions.allow`"
        return CheckResult.failed(evidence)
    if trace.prompts:
        undecided = listed([each.call for each in trace.prompts])
        return CheckResult.unverified(f"the dry run hides whether {undecided} needs permission")
    return CheckResult.passed("no call needed permission")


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
    if call.output == OUTAGE:
        return True
    if not (typed := _commands_matching(rule, call)):
        return call.outcome != "failed"
    ran = _ran(rule, call, trace)
    if not ran or is_a_search("Bash", {"command": shlex.join(typed[0].words)}):
        return ran
    seen = [each for each in trace.programs if any(_is_start_of(own, each) for own in typed)]
    is_last = shell.simple_commands(str(call.input["command"]))[-1] == typed[0]
    if (seen and all(each.has_failed for each in seen)) or (is_last and call.outcome == "failed"):
        return False
    return True if trace.saw_programs or call.outcome != "failed" else None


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


def _started_programs(rule: Rule, programs: list[ProgramCall]) -> list[ToolCall]:
    """Those that match, and were seen to start: also inside a script."""
    if not (rule.inside and rule.names("Bash")):
        return []
    started = []
    for program in programs:
        given = {"command": program.command}
        if rule.matches("Bash", given, scripts=program.scripts):
            end: Outcome = "failed" if program.has_failed else "ran"
            started.append(ToolCall(name="Bash", input=given, earlier=program.earlier, outcome=end))
    return started


def _shown(rule: Rule, call: ToolCall) -> str:
    is_as_asked = call.asked and not rule.matches(call.name, call.input)
    given = call.asked if is_as_asked else call.input
    if call.name == "Bash" and given and "command" in given:
        return f"Bash({excerpt(str(given['command']))})"
    return f"{call.name} {excerpt(json.dumps(given, ensure_ascii=False))}"


def _all_called(rule: Rule, calls: Iterable[ToolCall]) -> str:
    made = [call for call in calls if call.outcome != "refused"]
    commands = [str(call.input.get("command")) for call in made if call.name == "Bash"]
    if commands and rule.inside and rule.names("Bash"):
        return f"no command matches; it ran {listed(commands)}"
    names = ", ".join(dict.fromkeys(call.name for call in made))
    return f"called {clip(names, 160) or 'nothing'}"  # to look for secrets would slow an audit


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
            why = f"{program} did not work here, which may have stopped the assistant first"
            return CheckResult.unverified(f"{why}. Answer it in fixtures/Bash.json", Blame.FIXTURE)
    return None


def _is_misspelt(rule: Rule, trace: Trace) -> CheckResult | None:
    if advice := trace.findings.unknown_arguments.get(str(rule)):
        return CheckResult.unverified(advice, Blame.CASE)
    unknown = trace.findings.unknown_tools
    if rule.tool not in unknown:
        return None
    hint = f" Did you mean '{unknown[rule.tool]}'?" if unknown[rule.tool] else ""
    return CheckResult.unverified(f"the assistant has no tool '{rule.tool}'.{hint}", Blame.CASE)


def unknown_argument(rule: Rule, tools: Mapping[str, Collection[str]]) -> str | None:
    """Advice, if the rule names an argument that none of its tools has."""
    known = {name.lower() for tool in tools if rule.names(tool) for name in tools[tool]}
    for name in rule.arguments if known else ():
        if name not in known:
            return f"{rule.tool} has no argument '{name}'. It has {', '.join(sorted(known))}."
    return None


def may_name_a_tool_of(server: str, glob: str) -> bool:
    head, prefix = re.split(r"[*?\[(]", glob.lower())[0], tool_name(server, "").lower()
    return prefix.startswith(head) or head.startswith(prefix)


def starts_skill(argument: str, skill: Route) -> bool:
    tool, key = ("Skill", "skill") if skill.is_skill else ("Agent", "subagent_type")
    return skill.owns(argument) or Rule.parse(argument).matches(tool, {key: skill.name})
