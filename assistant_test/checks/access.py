"""Checks on the files that the assistant read and wrote."""

import os

from assistant_test.checks import arguments
from assistant_test.checks.context import LintContext
from assistant_test.data.result import CheckResult
from assistant_test.data.trace import Trace
from assistant_test.text.patterns import matches_path
from assistant_test.text.strings import excerpt

_ANY_FILE = "."
_NOTES = (".md", ".txt", ".csv", ".canvas", ".pdf", _ANY_FILE)
_INSTRUCTIONS = ("CLAUDE.md", "CLAUDE.local.md", "AGENTS.md")


def unseen(what: str, trace: Trace) -> CheckResult:
    reason = f"the local backend cannot see {what} here; use --backend claude-code or anthropic"
    return CheckResult.unobserved(trace, reason)


def listed(names: list[str]) -> str:
    return excerpt(", ".join(dict.fromkeys(names)), 160) or "nothing"


def reads(argument: str, trace: Trace) -> CheckResult:
    if trace.reads is None:
        return unseen("reads", trace)
    globs = [arguments.path(argument)]
    if found := [path for path in trace.reads if matches_path(globs, path)]:
        return CheckResult.passed(f"read {listed(found)}")
    unsure = (each for each in _maybe_read(trace) if each == _ANY_FILE or matches_path(globs, each))
    return _in_another_form(list(unsure)) or CheckResult.failed(f"read {listed(trace.reads)}")


def reads_only(argument: str, trace: Trace) -> CheckResult:
    if trace.reads is None:
        return unseen("reads", trace)
    notes, globs = list(filter(_is_note, trace.reads)), arguments.globs(argument)
    if outside := [path for path in notes if not matches_path(globs, path)]:
        return CheckResult.failed(f"also read {listed(outside)}")
    unsure = [each for each in _maybe_read(trace) if _is_note(each) and each.endswith(_NOTES)]
    outside = [each for each in unsure if not matches_path(globs, each)]
    return _in_another_form(outside) or CheckResult.passed(f"read {listed(notes)}")


def _is_note(path: str) -> bool:
    is_the_assistants_own = path.startswith(".claude/") or os.path.basename(path) in _INSTRUCTIONS
    return not os.path.isabs(path) and not is_the_assistants_own


def _maybe_read(trace: Trace) -> list[str]:
    """Where the reads of commands were not looked for, they could be any."""
    unknown = [_ANY_FILE] if trace.ran_commands else []
    return unknown if trace.maybe_read is None else trace.maybe_read


def _in_another_form(names: list[str]) -> CheckResult | None:
    if not names:
        return None
    opened = "may have opened any note" if _ANY_FILE in names else f"opened {listed(names)}"
    return CheckResult.unverified(
        f"a command {opened}, and printed something that is not a note's own text"
    )


def wants_nothing(argument: str) -> bool:
    return arguments.text(argument).lower() in ("nothing", "none", "0")


def writes(argument: str, trace: Trace) -> CheckResult:
    if trace.effects is None:
        return unseen("writes", trace)
    own = [each for each in trace.effects if each.is_write and not each.earlier]
    aside = [each for each in own if each.is_a_hooks_log or each.is_log]
    aside = aside if wants_nothing(argument) else []
    effects = [each for each in own if each not in aside]
    changed = [effect.target for effect in effects if effect.on_file]
    in_git = [trace.tell(effect) for effect in effects if not effect.on_file]
    if wants_nothing(argument):
        holds = not changed and not in_git
    else:
        holds = any(matches_path([arguments.path(argument)], path) for path in changed)
    others = [*(trace.tell(each) for each in effects if each.moved_from), *in_git]
    in_place = [e.target for e in effects if e.on_file and not (e.moved_to or e.moved_from)]
    first = [f"{trace.would} change {listed(in_place)}"] if in_place or not others else []
    allowed = []
    if by_hooks := [each.target for each in aside if each.is_a_hooks_log]:
        allowed.append(f"a hook would change {listed(by_hooks)}")
    if logs := [each.target for each in aside if not each.is_a_hooks_log]:
        allowed.append(f"{trace.would} add to the log {listed(logs)}")
    evidence = "; ".join([*first, *others[:3], *allowed])
    return CheckResult.passed(evidence) if holds else CheckResult.failed(evidence)


def read_is_denied(argument: str, context: LintContext) -> str | None:
    rule = context.rule_against_reading(path := arguments.path(argument))
    return rule and f"it expects a read of {path}, and the rule `{rule}` denies that"


def also_expects_a_write(_: str, context: LintContext) -> str | None:
    is_alone = all(map(wants_nothing, context.row["writes"]))
    return None if is_alone else "it expects both a write and `writes: nothing`"
