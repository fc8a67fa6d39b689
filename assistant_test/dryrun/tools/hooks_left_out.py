"""What the hooks that did not run could explain, given what happened in an attempt."""

from collections.abc import Iterator, Sequence

from assistant_test.assistant.assistant import Assistant
from assistant_test.catalog.hooks import MODULE, Hook
from assistant_test.data.problem import Problem
from assistant_test.data.reason import AFTER_ROUTING, Aspect, Blame, Impact, Reason
from assistant_test.data.trace import ToolCall
from assistant_test.text.strings import plural

_GUARDS = ("PreToolUse", "PermissionRequest", MODULE)
_GUARDED = {
    ("Write", "Edit", "Bash"): [Aspect.EFFECTS],
    ("Read", "Grep", "Bash"): [Aspect.READS, Aspect.REPLY],
}
"""Tools, and the prohibitions that only they can break."""


def hooks_left_out(assistant: Assistant, why_no_commands: str | None) -> list[tuple[Hook, str]]:
    """The hooks that would affect a model and cannot run, each with the reason."""
    settings, why = assistant.settings, why_no_commands
    if not settings.hooks or not assistant.backend.has_model:
        return []
    if not assistant.runs_hooks:
        why = f"the {settings.backend} backend runs no hooks. Use --backend claude-code"
    return [(hook, text) for hook in assistant.hooks if (text := why or hook.uncontainable)]


def hook_warnings(assistant: Assistant, why_no_commands: str | None) -> Iterator[Problem]:
    by_cause: dict[tuple[str, str], list[str]] = {}
    for hook, why in hooks_left_out(assistant, why_no_commands):
        by_cause.setdefault((hook.source, why), []).append(str(hook))
    for (file, why), hooks in by_cause.items():
        yield Problem.warning(file, None, f"left out {', '.join(hooks)}: {why}.")
    if assistant.hooks and assistant.backend.has_model and not assistant.settings.hooks:
        text = f"`hooks: false` left out {plural(len(assistant.hooks), 'hook')}."
        yield Problem.warning("settings.md", None, text)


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
            yield Reason.of(Impact.DOUBT, Blame.SET_UP, f"{hook} did not run: {why}", aspects)
    guards = [(hook, why) for hook, why in awake if hook.event in _GUARDS]
    for tools, aspects in _GUARDED.items():
        made = [call for call in calls if call.name in tools and call.outcome == "ran"]
        met = []
        for call in made:
            met.append(next((each for each in guards if each[0].matches(call.name)), None))
        if met and all(met) and (first := met[0]):
            text = f"{first[0]}, which may forbid this, did not run: {first[1]}"
            yield Reason.of(Impact.UNGUARDED, Blame.SET_UP, text, aspects)


def _could_change(
    hook: Hook, calls: Sequence[ToolCall], before_route: int | None
) -> Sequence[Aspect]:
    """A trace does not show whether the events that are named here came to pass."""
    if hook.event in ("SessionEnd", "InstructionsLoaded", "FileChanged", "CwdChanged"):
        return [Aspect.EFFECTS]
    fired = -1 if hook.event == "UserPromptExpansion" else hook.fires_after([c.name for c in calls])
    if fired is None:
        return ()
    in_time = before_route is None or fired < before_route
    return tuple(Aspect) if in_time and hook.route is None else AFTER_ROUTING
