"""Checks on what the assistant did: its tool calls, reads and writes."""

import json
import os

from assistant_test.checks import arguments
from assistant_test.model.result import CheckResult
from assistant_test.model.trace import ToolCall, Trace
from assistant_test.patterns import matches_call, matches_path
from assistant_test.text import excerpt

_HIDDEN_READS = "a command ran, and its reads cannot all be seen; have the skill use Read"


def _unseen(what: str, trace: Trace) -> CheckResult:
    reason = f"the local backend cannot see {what} here; use --backend claude-code or anthropic"
    return CheckResult.unverified(trace.gap or reason)


def _matching(argument: str, made: list[ToolCall]) -> str | None:
    for call in made:
        if matches_call(arguments.tool(argument), call.name, call.input):
            return f"{call.name} {excerpt(json.dumps(call.input, ensure_ascii=False))}"
    return None


def _names(names: list[str]) -> str:
    return excerpt(", ".join(dict.fromkeys(names)), 160) or "nothing"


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
