"""Lays the last passing attempt beside the failing one, to show where they part."""

import json

from assistant_test.data.base import Json
from assistant_test.data.repairs import Course, ThenAndNow
from assistant_test.data.result import CaseResult
from assistant_test.data.trace import ToolCall, Trace
from assistant_test.text.strings import clip, diff, excerpt

_MAX_TEXT = 2_000
_OWN_WORDS = "description"
"""The model words this argument anew each time, and it changes nothing."""


def then_and_now(passed: CaseResult, failed: CaseResult) -> ThenAndNow | None:
    then, now = passed.trace, failed.trace
    if then is None or now is None:
        return None
    shared, output_diff = 0, None
    for old, new in zip(then.calls or [], now.calls or [], strict=False):
        if _what_was_asked(old) != _what_was_asked(new):
            break
        if (old.outcome, old.output) != (new.outcome, new.output):
            output_diff = clip(diff(old.output or "", new.output or ""), _MAX_TEXT)
            break
        shared += 1
    return ThenAndNow(
        shared_steps=_steps(now)[:shared],
        then=_course(passed, then, shared),
        now=_course(failed, now, shared),
        output_diff=output_diff or None,
    )


def _course(result: CaseResult, trace: Trace, shared: int) -> Course:
    return Course(
        route=result.actual_skill,
        steps=_steps(trace)[shared:],
        answer=None if trace.answer is None else clip(trace.answer_text, _MAX_TEXT),
    )


def _what_was_asked(call: ToolCall) -> tuple[str, Json]:
    """A file by its name in the vault, since a dry run's copy has a new path every time."""
    arguments = {name: value for name, value in call.input.items() if name != _OWN_WORDS}
    if "file_path" in arguments and (names := call.to_read or call.to_write):
        arguments["file_path"] = min(names, key=len)
    return call.name, arguments


def _steps(trace: Trace) -> list[str]:
    if trace.calls is None:  # no model: all that it does is to read
        return [f"Read {name}" for name in trace.reads or []]
    return list(map(_step, trace.calls))


def _step(call: ToolCall) -> str:
    name, arguments = _what_was_asked(call)
    values = (
        v if isinstance(v, str) else json.dumps(v, ensure_ascii=False) for v in arguments.values()
    )
    outcome = "" if call.outcome in ("ran", "stopped") else f" ({call.outcome})"
    return f"{name} {excerpt(', '.join(values), 120)}".rstrip() + outcome
