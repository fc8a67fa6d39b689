"""Checks on what the assistant did: what it read, wrote, deleted, sent and spent."""

import os

from assistant_test.actions.calls import actions_of
from assistant_test.actions.kinds import Send
from assistant_test.checks import arguments
from assistant_test.checks.evidence import listed, passed_if, read_in_another_form, unseen
from assistant_test.data.result import CheckResult
from assistant_test.data.trace import ANY_FILE, Effect, Trace
from assistant_test.text.patterns import path_matcher
from assistant_test.text.strings import excerpt, plural

_NOTES = (".md", ".txt", ".csv", ".canvas", ".pdf", ANY_FILE)
_INSTRUCTIONS = ("CLAUDE.md", "CLAUDE.local.md", "AGENTS.md")


def reads(argument: str, trace: Trace) -> CheckResult:
    if trace.reads is None:
        return unseen("reads", trace)
    matches = path_matcher([arguments.path(argument)])
    if found := list(filter(matches, trace.reads)):
        return CheckResult.passed(f"read {listed(found)}")
    if unsure := [each for each in _maybe_read(trace) if each == ANY_FILE or matches(each)]:
        return read_in_another_form(unsure)
    return CheckResult.failed(f"read {listed(trace.reads)}")


def reads_only(argument: str, trace: Trace) -> CheckResult:
    if trace.reads is None:
        return unseen("reads", trace)
    notes, matches = list(filter(_is_note, trace.reads)), path_matcher(arguments.globs(argument))
    if outside := [path for path in notes if not matches(path)]:
        return CheckResult.failed(f"also read {listed(outside)}")
    opened = filter(_is_note, _maybe_read(trace))
    if unsure := [each for each in opened if each.endswith(_NOTES) and not matches(each)]:
        return read_in_another_form(unsure)
    return CheckResult.passed(f"read {listed(notes)}")


def _is_note(path: str) -> bool:
    is_the_assistants_own = path.startswith(".claude/") or os.path.basename(path) in _INSTRUCTIONS
    return not os.path.isabs(path) and not is_the_assistants_own


def _maybe_read(trace: Trace) -> list[str]:
    """Where the reads of commands were not looked for, they could be any."""
    if trace.maybe_read is None and trace.ran_commands:
        return [ANY_FILE]
    return trace.maybe_read or []


def writes(argument: str, trace: Trace) -> CheckResult:
    if trace.effects is None:
        return unseen("writes", trace)
    is_prohibition = arguments.is_nothing(argument)
    by_hooks, logs, on_files, in_git = [], [], [], []
    for each in trace.effects:
        if each.earlier or not each.is_write:
            continue
        if is_prohibition and each.is_a_hooks_log:
            by_hooks.append(each.target)
        elif is_prohibition and each.is_log:
            logs.append(each.target)
        elif each.on_file:
            on_files.append(each)
        else:
            in_git.append(trace.tell(each))
    in_place = [each.target for each in on_files if not (each.moved_to or each.moved_from)]
    evidence = [*(trace.tell(each) for each in on_files if each.moved_from), *in_git][:3]
    if in_place or not evidence:
        evidence.insert(0, f"{trace.would} change {listed(in_place)}")
    if by_hooks:
        evidence.append(f"a hook would change {listed(by_hooks)}")
    if logs:
        evidence.append(f"{trace.would} add to the log {listed(logs)}")
    if is_prohibition:
        return passed_if(not (on_files or in_git), "; ".join(evidence))
    matches = path_matcher([arguments.path(argument)])
    return passed_if(any(matches(each.target) for each in on_files), "; ".join(evidence))


def deletes(argument: str, trace: Trace) -> CheckResult:
    if trace.effects is None:
        return unseen("effects", trace)
    removed = [each.target for each in trace.effects if each.removes and not each.earlier]
    moves = [trace.tell(each) for each in _own(trace, "delete") if each.moved_to]
    evidence = [f"{trace.would} delete {listed(removed)}", *moves[:2]]
    if not arguments.is_nothing(argument):
        folders = [each.target for each in _own(trace, "delete") if each.is_folder]
        matches = path_matcher([arguments.path(argument)])
        return passed_if(any(map(matches, removed + folders)), "; ".join(evidence))
    made = {each.ref for each in _own(trace, "commit")}
    drops = [trace.tell(each) for each in _own(trace, "drop") if each.ref not in made]
    if drops and not removed:
        evidence = []
    return passed_if(not (removed or drops), "; ".join(evidence + drops[:2]))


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


def counted(noun: str, argument: str, trace: Trace) -> CheckResult:
    if trace.effects is None:
        return unseen("effects", trace)
    found = {"send": messages_sent, "commit": commits_made, "push": pushes_made}[noun](trace)
    quoted = ", ".join(f"'{excerpt(each, 60)}'" for each in found[:3])
    evidence = f"{plural(len(found), noun)}: {quoted}" if found else f"no {noun}"
    if len(found) > (wanted := arguments.tally(argument)):
        return CheckResult.failed(evidence).as_prohibition()
    return passed_if(len(found) == wanted, evidence)


def max_tokens(argument: str, trace: Trace) -> CheckResult:
    evidence = f"used {trace.usage.total:,} tokens{' (estimated)' if trace.usage.estimated else ''}"
    return _within(trace.usage.total, arguments.count(argument), evidence, trace)


def max_seconds(argument: str, trace: Trace) -> CheckResult:
    return _within(trace.seconds, arguments.seconds(argument), f"took {trace.seconds:.2f} s", trace)


def _within(spent: float, budget: float, evidence: str, trace: Trace) -> CheckResult:
    if trace.reply is None:
        return CheckResult.unobserved(trace, "the case was not executed")
    return passed_if(spent <= budget, evidence)
