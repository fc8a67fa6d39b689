"""Checks that count what would have happened outside the dry run."""

from collections.abc import Callable
from functools import wraps

from assistant_test.actions.calls import actions_of
from assistant_test.actions.kinds import Send
from assistant_test.checks import arguments
from assistant_test.checks.access import listed, unseen, wants_nothing
from assistant_test.checks.context import LintContext, LookUpRequest
from assistant_test.data.result import CheckResult
from assistant_test.data.trace import Effect, Trace
from assistant_test.text.patterns import matches_path
from assistant_test.text.strings import excerpt, plural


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
