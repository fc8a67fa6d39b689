"""What a draft expects of the answer: the one value that it gave, or else where it looked."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path

from assistant_test.actions import shell
from assistant_test.actions.programs import OUTWARD
from assistant_test.actions.tools import may_be_a_read, may_touch_notes
from assistant_test.assistant.assistant import Assistant
from assistant_test.authoring.drafting.accepted_turns import Precedent
from assistant_test.authoring.drafting.fact_finder import FactFinder, FoundFact, terms_of
from assistant_test.authoring.frozen_answers import LiveAnswer, answers_among
from assistant_test.catalog.program_text import may_go_online
from assistant_test.checks import note_facts
from assistant_test.checks.facts import gives
from assistant_test.data.base import MASK
from assistant_test.data.trace import ToolCall, Trace
from assistant_test.dryrun.tools.quoted_notes import text_of
from assistant_test.text.links import WIKILINK
from assistant_test.transcripts.effects import LINE_NUMBER, NO_OUTPUT
from assistant_test.values.kinds import Code, Quantity
from assistant_test.values.plain_text import without_addresses, without_list_numbers, without_markup
from assistant_test.values.reading import is_date, mentions_in

_MOST_NOTES = 12
_LONGEST_ANSWER, _SHORT_ANSWER = 4_000, 160
_GREP_HIT = re.compile(r"^([^:\n]{1,300}?\.md)[:-](?:\d+[:-])?(.*)$", re.MULTILINE)
_DATED = re.compile(r"(?:19|20)\d\d[-/._]?(?:[01]\d|[WQ]\d)")
_BEFORE_NO_NAME = re.compile(r"(?:^|[.!?:,。！？，])\W*$")
"""What starts a sentence is no name, and what follows a comma may be the owner's own."""


@dataclass
class Expected:
    """A part of a draft."""

    checks: list[str] = field(default_factory=list)
    contains: list[str] = field(default_factory=list)
    needs_its_day: bool = False
    """On another day, another answer would be right."""


def tool_answers(trace: Trace, *, of_notes_too: bool) -> list[LiveAnswer]:
    """Of the tools that look something up, and of a lone program that a dry run would cut off."""
    calls = trace.calls or []
    outputs = [call.output or "" for call in calls]
    found = []
    for each in answers_among(calls, outputs):
        is_frozen = of_notes_too or not may_touch_notes(each.tool, each.arguments)
        if may_be_a_read(each.tool) and is_frozen:
            found.append(each)
    for call, output in zip(calls, outputs, strict=True):
        line = str(call.input.get("command", "")) if call.name == "Bash" else ""
        commands = shell.simple_commands(line)
        if len(commands) == 1 and call.outcome == "ran" and call.looks_up:
            is_online = any(map(_may_go_online, call.scripts.values()))
            if is_online or commands[0].program in OUTWARD:
                found.append(LiveAnswer("Bash", {"command": " ".join(commands[0].words)}, output))
    return found


def _may_go_online(spellings: list[str]) -> bool:
    """Any other script really runs, so that the case fails when it breaks."""
    paths = (Path(each) for each in spellings if os.path.isabs(each))
    return any(may_go_online(text_of(each)) for each in paths if each.is_file())


def answer_of(precedent: Precedent) -> str:
    turn = precedent.turn
    answer = turn.trace.answer
    if turn.replying_hook and not answer:
        said = [each.text for each in turn.trace.conversation or [] if each.by == "assistant"]
        answer = said[-1:]
    return "\n\n".join(answer or [])[:_LONGEST_ANSWER]


class AnswerReader:
    """Reads the answers of one assistant."""

    def __init__(self, assistant: Assistant, finder: FactFinder) -> None:
        self._finder = finder
        self._notes = assistant.notes
        loaded = map(assistant.label, assistant.instructions)
        persona = (name for name in self._notes.matching(["persona"]) if name.count("/") == 1)
        self._always_in_mind = list(dict.fromkeys([*loaded, *persona]))[:_MOST_NOTES]

    def expected(
        self, precedent: Precedent, day: date, frozen: list[LiveAnswer], *, by_script: bool = False
    ) -> Expected:
        """`frozen` are the answers of tools that the case will have as fixtures."""
        trace, answer = precedent.turn.trace, answer_of(precedent)
        asked = " ".join([*(each.message for each in precedent.earlier), precedent.message])
        read = self._notes_read(trace)
        is_dated = any(map(_DATED.search, read))
        fact = self._finder.given_in(answer, asked, day, read, must_fit=bool(frozen))
        told = "\n".join(each.output or "" for each in trace.calls or [] if _may_have_told(each))
        if not (fact or read or frozen or by_script):
            in_mind = dict.fromkeys([*precedent.in_mind, *self._always_in_mind], "")
            fact = self._finder.given_in(answer, asked, day, in_mind, must_fit=True)
            if fact and gives(fact.values[0], told[:_LONGEST_ANSWER], day):
                fact = None  # it came from a script, and stands in that note by chance
        if fact and precedent.censor.text(fact.check) == fact.check:
            return Expected([fact.check], needs_its_day=is_dated or self._may_pass(fact))
        quotable = precedent.censor.text(answer)
        if frozen:
            return _from_tools(quotable, asked, day, frozen)
        if note := self._drawn_on(read, terms_of(answer) - terms_of(asked)):
            return Expected([f"reads: [[{self._finder.link_to(note)}]]"], needs_its_day=is_dated)
        if not (any(map(_may_have_told, trace.calls or [])) or precedent.is_job):
            return self._known_by_heart(quotable, asked, day, precedent.in_mind)
        return Expected()

    def _notes_read(self, trace: Trace) -> dict[str, str]:
        """Each with what was shown of it, where that can be told apart."""
        read: dict[str, str] = {}
        for call in trace.calls or []:
            output = call.output or ""
            if not call.looks_up or call.outcome == "refused" or output in NO_OUTPUT:
                continue
            named = self._notes_among(call.to_read)
            for name in named:
                read[name] = LINE_NUMBER.sub("", output) if len(named) == 1 else ""
            for path, line in _GREP_HIT.findall(output):
                parts = path.split("/")
                tails = ("/".join(parts[start:]) for start in range(len(parts)))
                for name in self._notes_among(tails)[:1]:
                    read[name] = f"{read.get(name, '')}{line}\n"
        return dict(list(read.items())[-_MOST_NOTES:])

    def _notes_among(self, names: Iterable[str]) -> list[str]:
        return [name for name in dict.fromkeys(names) if name in self._notes.stamps]

    def _may_pass(self, fact: FoundFact) -> bool:
        """Once a day has passed, "the next one" is another of the note's dates."""
        if not any(is_date(each) for value in fact.values for each in mentions_in(value)):
            return False
        text = self._finder.text_of(fact.note)[:_LONGEST_ANSWER]
        return sum(map(is_date, mentions_in(text))) > 1

    def _drawn_on(self, read: Iterable[str], said: frozenset[str]) -> str | None:
        """The note that has the most of the answer's words. Others may be read only by chance."""
        shared = {name: len(said & terms_of(self._finder.text_of(name))) for name in read}
        best = max(shared, key=shared.__getitem__, default=None)
        return best if best and shared[best] and not re.search(r"[#|\];；,，{}]", best) else None

    def _known_by_heart(
        self, answer: str, asked: str, day: date, in_mind: Iterable[str]
    ) -> Expected:
        """With no look-up, only the one value of a short answer to a question is safe to expect."""
        is_a_question = asked.rstrip().endswith(("?", "？"))
        if not is_a_question or len(answer) > _SHORT_ANSWER:
            return Expected()
        values = [value for value, _ in _values_in(answer, asked, day)]
        if len(values) != 1 or not all(map(_is_timeless, values)):
            return Expected()
        for name in (*in_mind, *self._always_in_mind):
            if gives(values[0], self._finder.text_of(name), day):  # so it may be renewed there
                return Expected()
        return Expected(contains=values, needs_its_day=any(map(str.isdigit, values[0])))


def _may_have_told(call: ToolCall) -> bool:
    """Whether the answer may rest on it, and so on something that changes."""
    return call.looks_up and call.outcome != "captured"


def _is_timeless(value: str) -> bool:
    """A date, a weekday or a time that was not looked up came from the clock."""
    meanings = (each for mention in mentions_in(value) for each in mention.readings or [None])
    return all(isinstance(each, Quantity | Code) for each in meanings)


def _from_tools(answer: str, asked: str, day: date, frozen: list[LiveAnswer]) -> Expected:
    told = "\n".join(str(each.text) for each in frozen)[: 5 * _LONGEST_ANSWER]
    terms = terms_of(asked)
    ranked = sorted(
        _values_in(answer, asked, day),
        key=lambda each: (-len(terms & terms_of(each[1])), len(each[0]) < 2),
    )
    for value, _ in ranked[:_MOST_NOTES]:
        if len(value) > 1 and gives(value, told, day):
            return Expected(contains=[value], needs_its_day=True)
    tools = [each.tool for each in frozen if each.tool != "Bash"]
    return Expected([f"calls: {tool}" for tool in tools[:1]], needs_its_day=True)


def _values_in(answer: str, asked: str, day: date) -> Iterator[tuple[str, str]]:
    """The figures and then the names that the message does not hold, each with its line."""
    shown = without_list_numbers(without_addresses(without_markup(WIKILINK.sub("", answer))))
    figures, names = {}, {}
    for line in shown.replace(MASK, "").splitlines():
        end = 0
        for word in note_facts.words_in(line):
            value = note_facts.value_at(word, line)
            is_a_name = value.text[0].isupper() and len(value.text) > 2
            if word.is_figure:
                figures[word.text] = line
            elif word.start >= end and is_a_name:
                end = value.end
                if not _BEFORE_NO_NAME.search(line[: word.start]):
                    names[value.text] = line
    for text, line in (figures | names).items():
        if not gives(text, asked, day):
            yield text, line
