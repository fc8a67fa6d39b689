"""Checks whose expected value is whatever a note says, and how `grounded` alters that."""

import re
from datetime import date, timedelta
from functools import reduce

import regex

from assistant_test.checks.evidence import no_reply
from assistant_test.checks.matching import find
from assistant_test.checks.note_facts import LABELLED_LINK, Stated
from assistant_test.data.look_ups import Fact
from assistant_test.data.reason import Blame
from assistant_test.data.result import CheckResult
from assistant_test.data.trace import Trace
from assistant_test.text.strings import excerpt
from assistant_test.values.kinds import Day, Mention
from assistant_test.values.plain_text import without_markup
from assistant_test.values.reading import mentions_in

_NOT_LOOKED_UP = "the note was not looked up in that run; run the case again"
_TICKED = {"true": True, "[x]": True, "false": False, "[ ]": False}
_YES_OR_NO = re.compile(
    r"(?:^|[.!?:。！？：]) *(?:(yes|ja|oui|sí|是的?|对)|no|nein|non|不是?|没有)"
    r"(?= *(?:[,.!，。！—–]|- |$))",
    re.IGNORECASE | re.MULTILINE,
)
_TIME = re.compile(r"\b\d\d?(?=:\d\d)")
_OPPOSITES = {
    "true": "false",
    "false": "true",
    "yes": "no",
    "no": "yes",
    "[x]": "[ ]",
    "[ ]": "[x]",
}
_UNMISTAKABLE = 4
"""A value this long is taken to mean the same wherever it stands in its note."""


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
    found, stated, today = trace.findings.grounding, trace.findings.facts, trace.today
    if trace.answer is None:
        return no_reply(trace)
    if found is None:
        if all(holds(each, trace.answer, today) for each in stated.values()):
            return CheckResult.unverified(_NOT_LOOKED_UP, Blame.CASE)
        why = "not tried, since the reply lacks a fact as it is"
        return CheckResult.unverified(why, Blame.CASE)
    if found.error:
        return CheckResult.errored(f"with the facts altered, {found.error.text}", found.error.owner)
    missed = [key for key, each in found.facts.items() if not holds(each, found.answer, today)]
    if not missed:
        values = ", ".join(value for each in found.facts.values() for value in each.values)
        return CheckResult.passed(f"with the note altered, the reply follows: '{values}'")
    new, old = found.facts[missed[0]], stated[missed[0]]
    said = excerpt("\n".join(found.answer), 160)
    how = f"is '{said}'"
    if holds(old, found.answer, today):
        how = f"still gives '{', '.join(old.values)}'"
    evidence = f"with {new.note} altered to say '{', '.join(new.values)}', the reply {how}"
    if found.doubt:
        return CheckResult.unverified(f"{found.doubt.text} ({evidence})", found.doubt.owner)
    return CheckResult.failed(evidence)


def altered(text: str, places: list[Stated]) -> str:
    """The note with another value, also where it repeats that one. The same one every time."""
    values = [name for each in places[0].values for name in _names_in(each)]
    local = [each for each in values if len(each) < _UNMISTAKABLE or each.lower() in _OPPOSITES]
    for start, end in sorted((each.span for each in places), reverse=True):
        text = text[:start] + reduce(_with_other, local, text[start:end]) + text[end:]
    for value in (each for each in values if each not in local):
        if whole := [day for each, day in _dates_in(value).items() if each.text == value]:
            text = _with_later_dates(text, only=whole[0])
        else:
            text = _with_other(text, value)
    return text


def _names_in(value: str) -> tuple[str, ...]:
    link = LABELLED_LINK.search(value)
    return link.groups() if link else (value,)


def _with_other(text: str, value: str) -> str:
    words = r"\s+".join(map(re.escape, value.split()))
    alone = rf"(?<![a-zA-Z\d]){words}(?![a-zA-Z\d]|[.,]\d|\s*::)"
    return re.sub(alone, lambda _: _another(value), text)


def _dates_in(text: str) -> dict[Mention, date]:
    """Those that have a day, a month and a year."""
    found = {}
    for each in mentions_in(text):
        match each.readings + each.guesses:
            case (Day(int(year), int(month), int(day)), *_):
                found[each] = date(year, month, day)
    return found


def _with_later_dates(text: str, only: date | None = None) -> str:
    for each, day in reversed(_dates_in(text).items()):
        if only in (None, day):
            later = _spelt_like(each.text, day + timedelta(days=400))
            text = text[: each.start] + later + text[each.end :]
    return text


def _spelt_like(other: str, day: date) -> str:
    if "年" in other:
        return f"{day.year}年{day.month}月{day.day}日"
    is_named = any(map(str.isalpha, other))
    return f"{day.day} {day:%B %Y}" if is_named else str(day)


def _another(value: str) -> str:
    """Of the same form, so that a model has no cause to doubt it."""
    if _dates_in(value):
        return _with_later_dates(value)
    if hour := _TIME.search(value):
        other = int(hour[0]) - 1 if int(hour[0]) > 1 else int(hour[0]) + 1
        return f"{value[: hour.start()]}{other:0{len(hour[0])}}{value[hour.end() :]}"
    if re.search("[0-9]", value):
        return re.sub("[0-9]", lambda digit: str((int(digit[0]) + 2) % 9 + 1), value, count=1)
    if value.lower() in _OPPOSITES:
        return _OPPOSITES[value.lower()]
    if regex.search(r"\p{Han}", value):
        return regex.sub(r"\p{Han}{1,2}", "白桦" if "紫荆" in value else "紫荆", value, count=1)
    word = max(re.findall(r"\w+", value), key=len, default=value)
    return value.replace(word, "Ashgrove" if word.lower() == "marlowe" else "Marlowe")
