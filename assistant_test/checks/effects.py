"""Checks that count what would have happened outside the dry run."""

import os
from collections.abc import Callable
from functools import wraps

from assistant_test.actions.calls import actions_of
from assistant_test.actions.kinds import Send
from assistant_test.checks import arguments
from assistant_test.checks.context import LintContext, LookUpRequest
from assistant_test.data.result import CheckResult
from assistant_test.data.trace import Effect, Trace
from assistant_test.text.patterns import matches_path
from assistant_test.text.strings import excerpt, plural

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


def _own(trace: Trace, kind: str) -> list[Effect]:
    return [each for each in trace.effects or [] if each.kind == kind and not each.earlier]


def messages_sent(trace: Trace) -> list[str]:
    """By a command or a channel, or by a tool such as mail. An edit is no new message."""
    sent = [each.target for each in _own(trace, "send")]
    for message in trace.conversation or []:
        if message.replaced and not message.earlier and message.text in sent:
            sent.remove(message.text)
    for call in trace.calls or []:
        went_out = call.outcome in ("withheld", "fixture", "ran") and not call.earlier
        for action in actions_of(call.name, call.input) if went_out and call.name != "Bash" else ():
            if isinstance(action, Send):
                sent.append(call.name + (action.to and f" to {action.to}"))
    return sent


def commits_made(trace: Trace) -> list[str]:
    """One that was amended or reset is not among them."""
    dropped = {each.ref for each in _own(trace, "drop")}
    return [each.target for each in _own(trace, "commit") if each.ref not in dropped]


def pushes_made(trace: Trace) -> list[str]:
    """Tags that go along with a branch are no push of their own."""
    pushes = _own(trace, "push")
    branches = [each for each in pushes if not (each.ref or "").startswith("refs/tags/")]
    return [each.target for each in branches or pushes[:1]]


def _counting(noun: str, find: Callable[[Trace], list[str]]) -> Callable[[str, Trace], CheckResult]:
    @wraps(find)
    def graded(argument: str, trace: Trace) -> CheckResult:
        if trace.effects is None:
            return unseen("effects", trace)
        found, wanted = find(trace), arguments.tally(argument)
        quoted = ", ".join(f"'{excerpt(each, 60)}'" for each in found[:3])
        evidence = f"{plural(len(found), noun)}: {quoted}" if found else f"no {noun}"
        if len(found) > wanted:
            return CheckResult.failed(evidence).as_prohibition()
        return CheckResult.failed(evidence) if len(found) < wanted else CheckResult.passed(evidence)

    return graded


sends = _counting("send", messages_sent)
commits = _counting("commit", commits_made)
pushes = _counting("push", pushes_made)


def files_removed(trace: Trace) -> list[str]:
    return [each.target for each in trace.effects or [] if each.removes and not each.earlier]


def deletes(argument: str, trace: Trace) -> CheckResult:
    if trace.effects is None:
        return unseen("effects", trace)
    removed = files_removed(trace)
    moves = [trace.tell(each) for each in _own(trace, "delete") if each.moved_to]
    evidence = [f"{trace.would} delete {listed(removed)}", *moves[:2]]
    if wants_nothing(argument):
        made = {each.ref for each in _own(trace, "commit")}
        drops = [trace.tell(each) for each in _own(trace, "drop") if each.ref not in made]
        holds = not (removed or drops)
        if drops:
            evidence = [*(evidence if removed else []), *drops[:2]]
    else:
        folders = [each.target for each in _own(trace, "delete") if each.is_folder]
        holds = any(matches_path([arguments.path(argument)], each) for each in removed + folders)
    text = "; ".join(evidence)
    return CheckResult.passed(text) if holds else CheckResult.failed(text)


def ask_for_silence(_: str, wanted: LookUpRequest) -> None:
    wanted.allows_silence = True


def has_another_count(name: str) -> Callable[[str, LintContext], str | None]:
    def conflict(argument: str, context: LintContext) -> str | None:
        if len(set(map(arguments.tally, context.row[name]))) > 1:
            return f"it expects two different numbers of {name}"
        is_in_git = name != "sends" and arguments.tally(argument)
        if is_in_git and any(map(wants_nothing, context.row.get("writes", []))):
            return f"it expects both {name} and `writes: nothing`"
        return None

    return conflict


def is_ruled_out(argument: str, context: LintContext) -> str | None:
    if argument in context.row.get("keeps", []):
        return f"it both keeps and deletes {argument}"
    for name in ("deletes", "writes"):
        if any(map(wants_nothing, context.row.get(name, []))):
            return f"it expects both a deletion and `{name}: nothing`"
    return None
