"""Checks whose expected value is whatever a note says."""

import re
from datetime import date

from assistant_test.checks.evidence import no_reply
from assistant_test.checks.matching import find
from assistant_test.checks.note_facts import LABELLED_LINK
from assistant_test.data.look_ups import Fact
from assistant_test.data.reason import Blame
from assistant_test.data.result import CheckResult
from assistant_test.data.trace import Trace
from assistant_test.text.strings import excerpt
from assistant_test.values.plain_text import without_markup

_NOT_LOOKED_UP = "the note was not looked up in that run; run the case again"
_TICKED = {"true": True, "[x]": True, "false": False, "[ ]": False}
_YES_OR_NO = re.compile(
    r"(?:^|[.!?:。！？：]) *(?:(yes|ja|oui|sí|是的?|对)|no|nein|non|不是?|没有)"
    r"(?= *(?:[,.!，。！—–]|- |$))",
    re.IGNORECASE | re.MULTILINE,
)


def gives(value: str, text: str, today: date) -> bool | None:
    """None if it depends on how a date such as 03/04/2031 in the value is meant."""
    answers = {bool(yes) for yes in _YES_OR_NO.findall(without_markup(text))}
    if answers == {_TICKED.get(value.lower())}:  # a checkbox
        return True
    for name in dict.fromkeys(LABELLED_LINK.sub(group, value) for group in (r"\2", r"\1")):
        if found := find(name, text, today, whole_words=True):
            return found.is_certain or None
    return False


def holds(fact: Fact, answer: list[str], today: date) -> bool:
    return all(gives(value, "\n\n".join(answer), today) for value in fact.values)


def fact(argument: str, trace: Trace) -> CheckResult:
    if trace.answer is None:
        return no_reply(trace)
    if (found := trace.findings.facts.get(argument)) is None:
        return CheckResult.unverified(_NOT_LOOKED_UP)
    reply = trace.answer_text
    given = {value: gives(value, reply, trace.today) for value in found.values}
    if missing := next((value for value in given if given[value] is False), None):
        said = excerpt(trace.reply or reply, 160)
        return CheckResult.failed(
            f"missing '{missing}', which {found.note} says; the reply is '{said}'"
        )
    if unclear := next((value for value in given if given[value] is None), None):
        advice = f"{found.note} has '{unclear}', which may be either day. Write it as YYYY-MM-DD"
        return CheckResult.unverified(advice, Blame.NOTE)
    return CheckResult.passed(f"gives '{', '.join(found.values)}', as {found.note} says")


def grounded(_: str, trace: Trace) -> CheckResult:
    found = trace.findings.grounding
    if trace.answer is None:
        return no_reply(trace)
    if found is None:
        is_wrong = not all(
            holds(each, trace.answer, trace.today) for each in trace.findings.facts.values()
        )
        why = "not tried, since the reply lacks a fact as it is" if is_wrong else _NOT_LOOKED_UP
        return CheckResult.unverified(why, Blame.CASE)
    if found.error:
        return CheckResult.errored(f"with the facts altered, {found.error.text}", found.error.owner)
    missed = [
        key for key, each in found.facts.items() if not holds(each, found.answer, trace.today)
    ]
    if not missed:
        values = ", ".join(value for each in found.facts.values() for value in each.values)
        return CheckResult.passed(f"with the note altered, the reply follows: '{values}'")
    new, old = found.facts[missed[0]], trace.findings.facts[missed[0]]
    said = excerpt("\n".join(found.answer), 160)
    how = f"is '{said}'"
    if holds(old, found.answer, trace.today):
        how = f"still gives '{', '.join(old.values)}'"
    evidence = f"with {new.note} altered to say '{', '.join(new.values)}', the reply {how}"
    if found.doubt:
        return CheckResult.unverified(f"{found.doubt.text} ({evidence})", found.doubt.owner)
    return CheckResult.failed(evidence)
