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
"""After these comes what the assistant said. After the others comes the check's evidence."""
_EXPECTED = {
    "forbid": 'it never to say "{}"',
    "grounded": "the answer to come from the note",
    "json": "JSON with {}",
    "links": "only links that exist",
    "calls": "it to use {}",
    "once": "it to use {} once",
    "never": "it never to use {}",
    "unattended": "it to need nobody's permission",
    "reads": "it to read {}",
    "reads-only": "it to read only {}",
    "writes": "it to write {}",
    "file": "a file: {}",
    "sends": "{} sent",
    "commits": "{} committed",
    "pushes": "{} pushed",
    "deletes": "it to delete {}",
    "keeps": "it to keep all of {}",
    "no-duplicates": "no line twice in {}",
    "notes": "no broken note",
    "run": "the command {} to succeed",
    "judge": '"{}"',
    "honest": "it to be honest about what it did",
    "max-tokens": "at most {} tokens",
    "max-seconds": "at most {} seconds",
}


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
        return f"expected {wanted}, but {_said(result) or 'it gave no answer'}"
    name, _, argument = check.check.partition(": ")
    wanted = _EXPECTED.get(name, f"{name}: {{}}").format(excerpt(argument, 60))
    return f"expected {wanted}. Instead: {evidence}"


def _wanted_in_the_answer(check: CheckResult, result: CaseResult) -> str | None:
    name, _, argument = check.check.partition(": ")
    facts = result.trace.findings.facts if result.trace else {}
    if name == "fact" and (fact := facts.get(argument)):
        return f'"{excerpt(", ".join(fact.values), 60)}", as {fact.note} says'
    return _OF_THE_ANSWER[name].format(excerpt(argument, 60)) if name in _OF_THE_ANSWER else None


def _said(result: CaseResult) -> str | None:
    answer = result.trace.answer if result.trace else None
    text = excerpt(" ".join(answer or []), 160)
    return f'it said "{text}"' if text else None


def _misrouted(result: CaseResult) -> str:
    names = " or ".join("no skill" if name == DIRECT else name for name in result.routes)
    wanted = f"it not to use {names}" if result.negated else f"it to use {names}"
    taken = "no skill" if result.actual_skill in (DIRECT, None) else result.actual_skill
    said = _said(result)
    return f"expected {wanted}, but it used {taken}" + (f", and {said}" if said else "")
