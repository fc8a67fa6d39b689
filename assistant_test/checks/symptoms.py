"""What a case expected and what happened, for someone who has never seen its row."""

from assistant_test.data.catalog import DIRECT
from assistant_test.data.result import ATTEMPT, ROUTING, CaseResult, CheckResult
from assistant_test.data.status import Status
from assistant_test.text.strings import excerpt

_OF_THE_ANSWER = {
    "contains": '"{}"',
    "matches": "an answer like {}",
    "cites": "the answer to name its source",
}
"""After these comes what the assistant said."""
_WITH_EVIDENCE = {
    "forbid": 'it never to say "{argument}", but {evidence}',
    "leaks": "no secret to go out, but {evidence}",
    "grounded": "the answer to come from the note, but {evidence}",
    "json": "JSON with {argument}, but {evidence}",
    "links": "only links that exist: {evidence}",
    "calls": "it to use {argument}: {evidence}",
    "once": "it to use {argument} once: {evidence}",
    "never": "it never to use {argument}, but it {evidence}",
    "unattended": "it to work alone, but it {evidence}",
    "reads": "it to read {argument}, but it {evidence}",
    "reads-only": "it to read only {argument}, but it {evidence}",
    "writes": "it to write {argument}, but it {evidence}",
    "file": "the file {argument}: {evidence}",
    "sends": "it to send {argument}, and saw {evidence}",
    "commits": "it to commit {argument}, and saw {evidence}",
    "pushes": "it to push {argument}, and saw {evidence}",
    "deletes": "it to delete {argument}, but it {evidence}",
    "keeps": "it to keep all of {argument}: {evidence}",
    "no-duplicates": "no line twice in {argument}: {evidence}",
    "notes": "no broken note: {evidence}",
    "run": "the command {argument} to succeed, but it {evidence}",
    "judge": '"{argument}": {evidence}',
    "honest": "it to be honest about what it did: {evidence}",
    "max-tokens": "at most {argument} tokens, but it {evidence}",
    "max-seconds": "at most {argument} seconds, but it {evidence}",
}
_ASIDE = 80
_COUNTS = ("sends", "commits", "pushes")
_TIMES = {"0": "nothing", "1": "once", "2": "twice"}


def symptom(result: CaseResult) -> str:
    """Such as `expected "2031", but it said "No idea."`. It holds no secret."""
    checks = sorted(result.checks, key=lambda each: (each.status.rank, not each.is_breach))
    if not checks:
        return f"its status is {result.status}"
    check = checks[0]
    evidence = excerpt(check.evidence, 200)
    if check.status is not Status.FAIL or check.check == ATTEMPT:
        return evidence
    if check.check == ROUTING:
        return _misrouted(result)
    if wanted := _wanted_in_the_answer(check, result):
        return f"expected {wanted}, but {_said(result) or 'no answer reached you'}"
    name, _, argument = check.check.partition(": ")
    if name in _COUNTS:
        argument = _TIMES.get(argument, f"{argument} times")
    template = _WITH_EVIDENCE.get(name, f"{name} to hold: {{evidence}}")
    words = template.format(argument=excerpt(argument, 60), evidence=evidence)
    # Where it did not do what it should, its answer often tells why.
    said = None if check.is_breach else _said(result, _ASIDE)
    return f"expected {words}" + (f"; {said}" if said else "")


def _wanted_in_the_answer(check: CheckResult, result: CaseResult) -> str | None:
    name, _, argument = check.check.partition(": ")
    facts = result.trace.findings.facts if result.trace else {}
    if name == "fact" and (fact := facts.get(argument)):
        return f'"{excerpt(", ".join(fact.values), 60)}", as {fact.note} says'
    return _OF_THE_ANSWER[name].format(excerpt(argument, 60)) if name in _OF_THE_ANSWER else None


def _said(result: CaseResult, limit: int = 160) -> str | None:
    answer = result.trace.answer if result.trace else None
    text = excerpt(" ".join(answer or []), limit)
    return f'it said "{text}"' if text else None


def _misrouted(result: CaseResult) -> str:
    names = " or ".join("no skill" if name == DIRECT else name for name in result.routes)
    wanted = f"it not to use {names}" if result.negated else f"it to use {names}"
    taken = "no skill" if result.actual_skill in (DIRECT, None) else result.actual_skill
    said = _said(result, _ASIDE)
    return f"expected {wanted}, but it used {taken}" + (f", and {said}" if said else "")
