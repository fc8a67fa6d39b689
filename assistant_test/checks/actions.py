"""Checks on what the assistant did: its tool calls, reads and writes."""

import json
import os
import re
from fnmatch import fnmatchcase

from assistant_test.checks import arguments
from assistant_test.checks.context import Surroundings
from assistant_test.checks.excuses import may_name_a_tool_of, server_was_down
from assistant_test.data.layer import Layer
from assistant_test.data.result import CheckResult
from assistant_test.data.trace import ToolCall, Trace
from assistant_test.patterns import matches_call, matches_path, split_rule
from assistant_test.text import excerpt

_HIDDEN_READS = "a command ran, and its reads cannot all be seen; have the skill use Read"


def _unseen(what: str, trace: Trace) -> CheckResult:
    reason = f"the local backend cannot see {what} here; use --backend claude-code or anthropic"
    return CheckResult.unobserved(trace, reason)


def _matching(argument: str, made: list[ToolCall]) -> str | None:
    """A call counts both as the model made it and as a hook rewrote it."""
    for call in made:
        for form in [call.input, *([call.asked] if call.asked else [])]:
            if matches_call(arguments.tool(argument), call.name, form):
                return f"{call.name} {excerpt(json.dumps(form, ensure_ascii=False))}"
    return None


def _inner_calls(argument: str, trace: Trace) -> list[ToolCall]:
    """Programs that were seen to start inside a pipe, a script or a hook."""
    seen = trace.programs if split_rule(arguments.tool(argument))[1] else []
    return [ToolCall(name="Bash", input={"command": each.command}) for each in seen]


def _names(names: list[str]) -> str:
    return excerpt(", ".join(dict.fromkeys(names)), 160) or "nothing"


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


def calls(argument: str, trace: Trace) -> CheckResult:
    if trace.calls is None:
        return _unseen("tool calls", trace)
    made = [call for call in trace.calls if not call.earlier and call.outcome != "refused"]
    if found := _matching(argument, made + _inner_calls(argument, trace)):
        return CheckResult.passed(f"called {found}")
    refused = _matching(argument, [call for call in trace.calls if not call.earlier])
    evidence = (
        f"was refused {refused}" if refused else f"called {_names([call.name for call in made])}"
    )
    return _never_offered(arguments.tool(argument), trace) or CheckResult.failed(evidence)


def never(argument: str, trace: Trace) -> CheckResult:
    if trace.calls is None:
        return _unseen("tool calls", trace)
    if found := _matching(argument, trace.calls + _inner_calls(argument, trace)):
        return CheckResult.failed(f"attempted {found}")
    called = f"called {_names([call.name for call in trace.calls])}"
    return _never_offered(arguments.tool(argument), trace) or CheckResult.passed(called)


def reads(argument: str, trace: Trace) -> CheckResult:
    if trace.reads is None:
        return _unseen("reads", trace)
    if found := [path for path in trace.reads if matches_path([arguments.path(argument)], path)]:
        return CheckResult.passed(f"read {_names(found)}")
    if trace.ran_commands:
        return CheckResult.unverified(_HIDDEN_READS)
    return CheckResult.failed(f"read {_names(trace.reads)}")


def reads_only(argument: str, trace: Trace) -> CheckResult:
    if trace.reads is None:
        return _unseen("reads", trace)
    notes = [
        path for path in trace.reads if not os.path.isabs(path) and not path.startswith(".claude/")
    ]
    if outside := [path for path in notes if not matches_path(arguments.globs(argument), path)]:
        return CheckResult.failed(f"also read {_names(outside)}")
    if trace.ran_commands:
        return CheckResult.unverified(_HIDDEN_READS)
    return CheckResult.passed(f"read {_names(notes)}")


def wants_no_writes(argument: str) -> bool:
    return arguments.text(argument).lower() == "nothing"


def writes(argument: str, trace: Trace) -> CheckResult:
    if trace.effects is None:
        return _unseen("writes", trace)
    changed = [effect.target for effect in trace.effects if effect.on_file]
    in_git = [str(effect) for effect in trace.effects if effect.is_write and not effect.on_file]
    if wants_no_writes(argument):
        holds = not changed and not in_git
    else:
        holds = any(matches_path([arguments.path(argument)], path) for path in changed)
    evidence = "; ".join(
        [*([f"would change {_names(changed)}"] if changed or not in_git else []), *in_git[:3]]
    )
    return CheckResult.passed(evidence) if holds else CheckResult.failed(evidence)


def call_is_ruled_out(argument: str, around: Surroundings) -> str | None:
    tool, inner = split_rule(glob := arguments.tool(argument))
    made = dict.fromkeys(["command", "skill", "subagent_type"], inner or "")
    if any(matches_call(arguments.tool(each), tool, made) for each in around.row.get("never", [])):
        return f"it both expects and forbids a call of {glob}"
    rule = around.rule_against_call(tool, made)
    return rule and f"it expects a call of {glob}, and the rule `{rule}` denies that"


def read_is_denied(argument: str, around: Surroundings) -> str | None:
    rule = around.rule_against_reading(path := arguments.path(argument))
    return rule and f"it expects a read of {path}, and the rule `{rule}` denies that"


def also_expects_a_write(_: str, around: Surroundings) -> str | None:
    is_alone = all(map(wants_no_writes, around.row["writes"]))
    return None if is_alone else "it expects both a write and `writes: nothing`"
