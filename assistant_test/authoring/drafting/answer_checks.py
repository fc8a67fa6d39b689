"""What a draft expects of the answer: the one value that it gave, or else where it looked."""

import re
from collections.abc import Container, Iterable
from dataclasses import dataclass, field
from datetime import date

from assistant_test.authoring.drafting.accepted_turns import LONGEST_ANSWER, AcceptedTurn
from assistant_test.authoring.drafting.fact_finder import (
    BOLD,
    MOST_NOTES,
    FactFinder,
    FoundFact,
    terms_of,
)
from assistant_test.authoring.frozen_answers import LiveAnswer
from assistant_test.checks import note_facts
from assistant_test.checks.facts import gives
from assistant_test.data.base import MASK
from assistant_test.data.trace import ToolCall
from assistant_test.text.links import WIKILINK
from assistant_test.transcripts.effects import LINE_NUMBER, NO_OUTPUT
from assistant_test.values.kinds import Code, Quantity
from assistant_test.values.plain_text import without_addresses, without_list_numbers, without_markup
from assistant_test.values.reading import is_date, mentions_in

_MOST_VALUES, _SUGGESTED = 12, 3
_SHORT_ANSWER = 160
_GREP_HIT = re.compile(r"^([^:\n]{1,300}?\.md)[:-](?:\d+[:-])?(.*)$", re.MULTILINE)
_DATED = re.compile(r"(?:19|20)\d\d[-/._]?(?:[01]\d|[WQ]\d)")
_STARTS_A_SENTENCE = re.compile(r"(?:^|[.!?。！？])\W*$")
_STARTS_A_CLAUSE = re.compile(r"(?:^|[.!?:,。！？，])\W*$")
"""What starts a sentence is no name, and what follows a comma may be the owner's own."""


@dataclass
class Expected:
    """What a draft expects of the answer, or of what was done."""

    checks: list[str] = field(default_factory=list)
    contains: list[str] = field(default_factory=list)
    given: dict[str, str] = field(default_factory=dict)
    """By note, the text that the case starts from."""
    needs_its_day: bool = False
    """On another day, another answer would be right."""


def expected_answer(
    real: AcceptedTurn, finder: FactFinder, frozen: list[LiveAnswer], *, by_script: bool = False
) -> Expected:
    """`frozen` are the answers of tools that the case will have as fixtures."""
    answer, asked, day = real.answer, " ".join(real.messages), real.day
    calls = real.turn.trace.calls or []
    # The answer may rest on these, and so on something that changes.
    told = [each.output or "" for each in calls if each.looks_up and each.outcome != "captured"]
    read = _notes_read(calls, finder.assistant.notes.stamps)
    in_mind = dict.fromkeys([*real.in_mind, *finder.always_in_mind], "")
    is_dated = any(map(_DATED.search, read))
    fact = finder.given_in(answer, asked, day, read, must_fit=bool(frozen))
    if not (read or frozen or by_script):
        fact = finder.given_in(answer, asked, day, in_mind, must_fit=True)
        if fact and gives(fact.values[0], "\n".join(told)[:LONGEST_ANSWER], day):
            fact = None  # it came from a script, and stands in that note by chance
    if fact and real.censor.text(fact.check) == fact.check:
        return Expected([fact.check], needs_its_day=is_dated or _may_pass(fact, finder))
    quotable = real.censor.text(answer)
    if frozen:
        return _from_tools(quotable, asked, day, frozen)
    if note := _drawn_on(read, terms_of(answer) - terms_of(asked), finder):
        return Expected([f"reads: [[{finder.link_to(note)}]]"], needs_its_day=is_dated)
    if told or real.is_job:
        return Expected()
    return _known_by_heart(quotable, asked, day, map(finder.text_of, in_mind))


def _notes_read(calls: list[ToolCall], notes: Container[str]) -> dict[str, str]:
    """Each with what was shown of it, where that can be told apart."""
    read: dict[str, str] = {}
    for call in calls:
        output = call.output or ""
        if not call.looks_up or call.outcome == "refused" or output in NO_OUTPUT:
            continue
        named = [name for name in dict.fromkeys(call.to_read) if name in notes]
        for name in named:
            read[name] = LINE_NUMBER.sub("", output) if len(named) == 1 else ""
        for name, line in _GREP_HIT.findall(output):
            while name and name not in notes:
                name = name.partition("/")[2]
            if name:
                read[name] = f"{read.get(name, '')}{line}\n"
    return dict(list(read.items())[-MOST_NOTES:])


def _may_pass(fact: FoundFact, finder: FactFinder) -> bool:
    """Once a day has passed, "the next one" is another of the note's dates."""
    if not any(is_date(each) for value in fact.values for each in mentions_in(value)):
        return False
    return sum(map(is_date, mentions_in(finder.text_of(fact.note)[:LONGEST_ANSWER]))) > 1


def _drawn_on(read: Iterable[str], said: frozenset[str], finder: FactFinder) -> str | None:
    """The note that has the most of the answer's words. Others may be read only by chance."""
    shared = {name: len(said & terms_of(finder.text_of(name))) for name in read}
    best = max(shared, key=shared.__getitem__, default=None)
    return best if best and shared[best] and not re.search(r"[#|\];；,，{}]", best) else None


def _known_by_heart(answer: str, asked: str, day: date, in_mind: Iterable[str]) -> Expected:
    """With no look-up, only the one value of a short answer to a question is safe to expect."""
    if not asked.rstrip().endswith(("?", "？")) or len(answer) > _SHORT_ANSWER:
        return Expected()
    values = _values_in(answer, asked, day)
    if len(values) != 1 or not _is_timeless(values[0]):
        return Expected()
    if any(gives(values[0], text, day) for text in in_mind):  # so it may be renewed there
        return Expected()
    return Expected(contains=values, needs_its_day=any(map(str.isdigit, values[0])))


def _is_timeless(value: str) -> bool:
    """A date, a weekday or a time that was not looked up came from the clock."""
    meanings = (each for mention in mentions_in(value) for each in mention.readings or [None])
    return all(isinstance(each, Quantity | Code) for each in meanings)


def _from_tools(answer: str, asked: str, day: date, frozen: list[LiveAnswer]) -> Expected:
    told = "\n".join(str(each.text) for each in frozen)[: 5 * LONGEST_ANSWER]
    for value in _values_in(answer, asked, day)[:_MOST_VALUES]:
        if len(value) > 1 and gives(value, told, day):
            return Expected(contains=[value], needs_its_day=True)
    tools = [each.tool for each in frozen if each.tool != "Bash"]
    return Expected([f"calls: {tool}" for tool in tools[:1]], needs_its_day=True)


def suggest_facts(answer: str, asked: str, day: date) -> list[str]:
    """For the owner to choose from, so a name may also follow a colon or a comma."""
    bold = [each for each in BOLD.findall(answer) if not (each.endswith(":") or len(each) > 40)]
    found = dict.fromkeys([*_values_in(answer, asked, day, _STARTS_A_SENTENCE), *bold])
    return [each for each in found if len(each) > 1 and not gives(each, asked, day)][:_SUGGESTED]


def _values_in(
    answer: str, asked: str, day: date, before_no_name: re.Pattern[str] = _STARTS_A_CLAUSE
) -> list[str]:
    """The figures and the names that the message does not hold, from the lines most like it."""
    shown = without_list_numbers(without_addresses(without_markup(WIKILINK.sub("", answer))))
    figures, names = {}, {}
    for line in shown.replace(MASK, "").splitlines():
        end, fit = 0, len(terms_of(asked) & terms_of(line))
        for word in note_facts.words_in(line):
            value = note_facts.value_at(word, line)
            if word.is_figure:
                figures[word.text] = fit
            elif word.start >= end and value.text[0].isupper() and len(value.text) > 2:
                end = value.end
                if not before_no_name.search(line[: word.start]):
                    names[value.text] = fit
    fits = figures | names
    new = (each for each in fits if not gives(each, asked, day))
    return sorted(new, key=lambda each: (-fits[each], len(each) < 2))
