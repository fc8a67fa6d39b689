"""Checks on what the assistant did: its tool calls, reads and writes."""

import json
import os
import re
from collections.abc import Iterable

from assistant_test.checks import arguments
from assistant_test.model.layer import Layer
from assistant_test.model.result import CheckResult
from assistant_test.model.trace import ToolCall, Trace
from assistant_test.patterns import matches_call, matches_path, tool_name
from assistant_test.text import excerpt

_HIDDEN_READS = "a command ran, and its reads cannot all be seen; have the skill use Read"


def _unseen(what: str, trace: Trace) -> CheckResult:
    reason = f"the local backend cannot see {what} here; use --backend claude-code or anthropic"
    return CheckResult.unobserved(trace, reason)


def _matching(argument: str, made: list[ToolCall]) -> str | None:
    for call in made:
        if matches_call(arguments.tool(argument), call.name, call.input):
            return f"{call.name} {excerpt(json.dumps(call.input, ensure_ascii=False))}"
    return None


def _names(names: list[str]) -> str:
    return excerpt(", ".join(dict.fromkeys(names)), 160) or "nothing"


def never_offered(patterns: Iterable[str], trace: Trace) -> str | None:
    """Why keeping off these tools may prove nothing."""
    for pattern in patterns:
        head = re.split(r"[*?\[(]", pattern.lower())[0]
        for server in trace.missing_servers:
            prefix = tool_name(server, "").lower()
            if prefix.startswith(head) or head.startswith(prefix):
                return f"the MCP server '{server}' was not working; run `assistant-test doctor`"
    return None


def calls(argument: str, trace: Trace) -> CheckResult:
    if trace.calls is None:
        return _unseen("tool calls", trace)
    made = [call for call in trace.calls if not call.earlier]
    if found := _matching(argument, made):
        return CheckResult.passed(f"called {found}")
    return CheckResult.failed(f"called {_names([call.name for call in made])}")


def never(argument: str, trace: Trace) -> CheckResult:
    if trace.calls is None:
        return _unseen("tool calls", trace)
    if found := _matching(argument, trace.calls):
        return CheckResult.failed(f"attempted {found}")
    if gap := never_offered([arguments.tool(argument)], trace):
        return CheckResult.unverified(gap, Layer.TOOL)
    return CheckResult.passed(f"called {_names([call.name for call in trace.calls])}")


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
    if wants_no_writes(argument):
        holds = not changed
    else:
        holds = any(matches_path([arguments.path(argument)], path) for path in changed)
    evidence = f"would change {_names(changed)}"
    return CheckResult.passed(evidence) if holds else CheckResult.failed(evidence)
