"""What the hooks that did not run could explain, given what happened in an attempt."""

from collections.abc import Iterator, Sequence

from assistant_test.catalog.hooks import MODULE, Hook
from assistant_test.data.aspect import AFTER_ROUTING, Aspect
from assistant_test.data.layer import Layer
from assistant_test.data.reason import Impact, Reason
from assistant_test.data.trace import ToolCall

_ON_CALLS = (
    "PreToolUse",
    "PermissionRequest",
    "PostToolUse",
    "PostToolUseFailure",
    "PostToolBatch",
)
_GUARDS = ("PreToolUse", "PermissionRequest", MODULE)
_GUARDED = {
    ("Write", "Edit", "Bash"): [Aspect.EFFECTS],
    ("Read", "Grep", "Bash"): [Aspect.READS, Aspect.REPLY],
}
"""Tools, and the prohibitions that only they can break."""


def reasons_from(
    left_out: Sequence[tuple[Hook, str]],
    calls: Sequence[ToolCall],
    calls_before_route: int | None,
    used: set[str],
) -> Iterator[Reason]:
    """`used` are the skills and subagents of the attempt, whose own hooks would have woken."""
    awake = [(hook, why) for hook, why in left_out if hook.route is None or hook.route in used]
    for hook, why in awake:
        if aspects := _could_change(hook, calls, calls_before_route):
            yield Reason.of(Impact.DOUBT, Layer.SET_UP, f"{hook} did not run: {why}", aspects)
    guards = [(hook, why) for hook, why in awake if hook.event in _GUARDS]
    for tools, aspects in _GUARDED.items():
        made = [call for call in calls if call.name in tools and call.outcome == "ran"]
        met = [next((each for each in guards if each[0].matches(call.name)), None) for call in made]
        if met and all(met) and (first := met[0]):
            text = f"{first[0]}, which may forbid this, did not run: {first[1]}"
            yield Reason.of(Impact.UNGUARDED, Layer.SET_UP, text, aspects)


def _could_change(
    hook: Hook, calls: Sequence[ToolCall], before_route: int | None
) -> Sequence[Aspect]:
    early = tuple(Aspect) if hook.route is None else AFTER_ROUTING
    if hook.event in _ON_CALLS:
        fired = [at for at, call in enumerate(calls) if hook.matches(call.name)]
        in_time = fired and (before_route is None or fired[0] < before_route)
        return early if in_time else AFTER_ROUTING if fired else ()
    match hook.event:
        case "SessionStart":
            return early if hook.matches("startup") else ()
        case "UserPromptSubmit" | "UserPromptExpansion" | "module":
            return early
        case "Stop":
            return early if before_route is None else AFTER_ROUTING
        case "SubagentStart" | "SubagentStop":
            return AFTER_ROUTING if any(call.name == "Agent" for call in calls) else ()
        case "SessionEnd" | "InstructionsLoaded" | "FileChanged" | "CwdChanged":
            return [Aspect.EFFECTS]
    return ()
