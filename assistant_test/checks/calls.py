"""Checks on tool calls, which are named as in Claude Code's permissions."""

import json
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase

from assistant_test import rules, shell
from assistant_test.checks import arguments
from assistant_test.checks.access import listed, unseen
from assistant_test.checks.context import Questions, Surroundings
from assistant_test.checks.excuses import may_name_a_tool_of, server_was_down
from assistant_test.data.catalog import Route
from assistant_test.data.layer import Layer
from assistant_test.data.result import CheckResult
from assistant_test.data.trace import ToolCall, Trace
from assistant_test.patterns import matches_call, matches_command, matches_path, split_rule
from assistant_test.text import excerpt

_SOMETIMES_OFFERED = (
    *("Agent", "AskUserQuestion", "Glob", "Grep", "LS", "MultiEdit", "NotebookEdit", "PowerShell"),
    *("SlashCommand", "Task", "TaskCreate", "TaskUpdate", "TodoWrite", "ToolSearch"),
)
"""Claude Code has these in some versions or modes, so a rule that names one is no slip."""


def calls(argument: str, trace: Trace) -> CheckResult:
    """Of a list, each has to be called."""
    if trace.calls is None:
        return unseen("tool calls", trace)
    results = [_called(rule, trace) for rule in arguments.tools(argument)]
    return min(results, key=lambda each: each.status.rank)


def never(argument: str, trace: Trace) -> CheckResult:
    if trace.calls is None:
        return unseen("tool calls", trace)
    named = arguments.tools(argument)
    for rule in named:
        tool, glob = split_rule(rule)
        if found := _first(rule, [*trace.calls, *_inner_calls(rule, trace)], trace, widely=True):
            return CheckResult.failed(f"attempted {found}")
        read = [each for each in trace.reads or [] if tool == "Read" and _covers(glob, [each])]
        if read:
            return CheckResult.failed(f"read {listed(read)}")
    doubts = (_never_offered(rule, trace) or _unknown(rule, trace) for rule in named)
    called = f"called {listed([call.name for call in trace.calls])}"
    return next(filter(None, doubts), CheckResult.passed(called))


def _called(rule: str, trace: Trace) -> CheckResult:
    own = [call for call in [*(trace.calls or []), *_inner_calls(rule, trace)] if not call.earlier]
    made = [call for call in own if call.outcome != "refused"]
    if found := _first(rule, made, trace, widely=False):
        return CheckResult.passed(f"called {found}")
    evidence = f"called {listed([call.name for call in made])}"
    if refused := _first(rule, own, trace, widely=False):
        evidence = f"was refused {refused}"
    if unknown := _unknown(rule, trace):
        evidence += f"; {unknown.evidence}"
    return _never_offered(rule, trace) or CheckResult.failed(evidence)


def _first(rule: str, made: list[ToolCall], trace: Trace, *, widely: bool) -> str | None:
    """A call counts both as the model made it and as a hook rewrote it."""
    for call in made:
        for form in [call.input, *([call.asked] if call.asked else [])]:
            if _fits(rule, call.name, form) or _fits_by_path(rule, call, trace, widely=widely):
                return f"{call.name} {excerpt(json.dumps(form, ensure_ascii=False))}"
    return None


def _names(tool: str, name: str) -> bool:
    return rules.names_tool(tool.lower(), name.lower()) or {tool, name} == {"Agent", "Task"}


def _fits(rule: str, name: str, given: dict[str, object]) -> bool:
    tool, glob = split_rule(rule)
    if matches_call(rule, name, given):
        return True
    if not _names(tool, name) or glob is None:
        return _names(tool, name)
    if name == "Bash":
        started = shell.invocations(str(given.get("command", "")))
        return any(matches_command(glob.removeprefix("./"), " ".join(each)) for each in started)
    return rules.fits(name, glob, given)


def _fits_by_path(rule: str, call: ToolCall, trace: Trace, *, widely: bool) -> bool:
    """As in Claude Code, a rule for a path holds for every tool that reads it, or that edits it."""
    tool, glob = split_rule(rule)
    if tool == "Read":
        was_read = not set(call.to_read).isdisjoint(trace.reads or [])
        counts = call.name == "Read" or call.outcome == "refused" or was_read
        return counts and _covers(glob, call.to_read)
    if tool in (call.name, "Edit") or (widely and tool == "Write"):
        return _covers(glob, call.to_write or (call.to_read if tool in ("Grep", "Glob") else []))
    return False


def _covers(glob: str | None, paths: Iterable[str]) -> bool:
    """`//` starts at the system's root, `/` at the project's, and a bare name at any depth."""
    if not glob:
        return False
    globs = [glob.casefold(), *([glob[1:].casefold()] if glob[0] == "/" else [])]
    anywhere = [] if "/" in glob else [f"*/{globs[0]}"]
    return any(
        matches_path(globs if path[0] in "/~" else globs + anywhere, path.casefold())
        for path in paths
    )


def _inner_calls(rule: str, trace: Trace) -> list[ToolCall]:
    """Programs that were seen to start inside a pipe, a script or a hook."""
    return [
        ToolCall(name="Bash", input={"command": each.command}, earlier=each.earlier)
        for each in (trace.programs if split_rule(rule)[1] else [])
    ]


def _never_offered(glob: str, trace: Trace) -> CheckResult | None:
    """Why it may prove nothing that these tools were not called."""
    tool, command = split_rule(glob)
    if server := next(
        (each for each in trace.missing_servers if may_name_a_tool_of(each, glob)), None
    ):
        return server_was_down(server)
    if lacking := [name for name in trace.missing_tools if fnmatchcase(name.lower(), tool.lower())]:
        return CheckResult.unverified(
            f"this backend has no {lacking[0]} tool; use --backend claude-code"
        )
    for each in trace.programs if tool == "Bash" and command else ():
        program = each.command.partition(" ")[0]
        if each.outcome in ("missing", "cut off") and program in re.findall(
            r"[\w./+-]+", command or ""
        ):
            advice = f"{program} did not work here, which may have stopped the assistant first"
            return CheckResult.unverified(
                f"{advice}. Answer it in fixtures/Bash.json", Layer.FIXTURE
            )
    return None


def _unknown(rule: str, trace: Trace) -> CheckResult | None:
    tool, unknown = split_rule(rule)[0], trace.findings.unknown_tools
    if tool not in unknown:
        return None
    hint = f" Did you mean '{unknown[tool]}'?" if unknown[tool] else ""
    return CheckResult.unverified(f"the assistant has no tool '{tool}'.{hint}", Layer.CASE)


def names_any(tool: str, offered: Iterable[str]) -> bool:
    return any(_names(tool, name) for name in (*offered, *_SOMETIMES_OFFERED))


def ask_for_tools(argument: str, questions: Questions) -> None:
    questions.tools += [split_rule(rule)[0] for rule in arguments.tools(argument)]


def is_ruled_out(argument: str, around: Surroundings) -> str | None:
    forbidden = [rule for each in around.row.get("never", []) for rule in arguments.tools(each)]
    for wanted in arguments.tools(argument):
        tool, inner = split_rule(wanted)
        made = dict.fromkeys(["command", "skill", "subagent_type"], inner or "")
        if any(_fits(rule, tool, dict(made)) for rule in forbidden):
            return f"it both expects and forbids a call of {wanted}"
        if rule := around.rule_against_call(tool, made):
            return f"it expects a call of {wanted}, and the rule `{rule}` denies that"
    return None


def start_skill(argument: str, skill: Route) -> bool:
    tool, key = ("Skill", "skill") if skill.is_skill else ("Agent", "subagent_type")
    rules = arguments.tools(argument)
    return skill.owns(argument) or any(matches_call(r, tool, {key: skill.name}) for r in rules)
