"""Finds the `fact` check that follows a value which an answer took from a note."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property, lru_cache
from itertools import islice

import regex

from assistant_test.assistant.assistant import Assistant
from assistant_test.checks import note_facts
from assistant_test.checks.facts import gives
from assistant_test.checks.note_facts import Word
from assistant_test.data.trace import Trace
from assistant_test.dryrun.tools.quoted_notes import text_of
from assistant_test.router.words import grams, words
from assistant_test.text.masking import redacted
from assistant_test.text.strings import fold
from assistant_test.values.plain_text import simplified

_LONGEST_VALUE = 60
"""More is prose, which no reply repeats word for word."""
_MOST_LINES = MOST_NOTES = 12
_LONGEST_CHINESE_NAME = 6
_ENDS_AN_ENTRY = re.compile(r"[;；,，\"`“”{}]")
BOLD = re.compile(r"\*\*(.+?)\*\*")
_COMES_AND_GOES = re.compile(r"#|\W*\[.\] |\W*\d{4}-\d\d-\d\d")
"""A heading states nothing, a task gets done, and a log soon has another line like this one."""
_FEW = 2


@dataclass(frozen=True)
class FoundFact:
    """A fact of a note."""

    note: str
    key: str
    values: tuple[str, ...]
    heading: str = ""
    fit: int = 0
    """How many of the message's terms stand by it. Those of its key count most."""
    check: str = ""
    """The entry that follows it. Each that `FactFinder` returns has one."""

    @property
    def has_a_key(self) -> bool:
        return not note_facts.is_a_key(self.key)

    @property
    def has_a_figure(self) -> bool:
        return any(map(str.isdigit, self.values[0]))


def notes_read_in(trace: Trace) -> dict[str, str]:
    """Of an attempt, for `FactFinder.given_in`."""
    return dict.fromkeys([*(trace.reads or []), *(trace.maybe_read or [])], "")


@lru_cache(2_048)
def terms_of(text: str) -> frozenset[str]:
    """The starts of its words, so that `expires` meets `expiry`, and its pairs of characters."""
    found = set()
    for word, is_unspaced in words(simplified(text)):
        found.update(grams(word, range(2, 3)) if is_unspaced else [word[:5]])
    return frozenset(found)


class FactFinder:
    """It reads each note once."""

    def __init__(self, assistant: Assistant) -> None:
        self.assistant = assistant
        self.text_of = lru_cache(256)(self._read)

    def _read(self, name: str) -> str:
        """Nothing of a note that is gone, or that the assistant may not read."""
        assistant = self.assistant
        is_a_note = name.endswith(".md") and name in assistant.notes.stamps
        is_open = is_a_note and assistant.visibility.is_open(assistant.vault / name)
        return text_of(assistant.notes.path(name)) if is_open else ""

    @cached_property
    def always_in_mind(self) -> list[str]:
        """The notes that the assistant knows with no look-up."""
        loaded = map(self.assistant.label, self.assistant.instructions)
        persona = (e for e in self.assistant.notes.matching(["persona"]) if e.count("/") == 1)
        return list(dict.fromkeys([*loaded, *persona]))[:MOST_NOTES]

    def link_to(self, name: str) -> str:
        stem = name.rpartition("/")[2].removesuffix(".md")
        return stem if self.assistant.notes.linked(stem) == [name] else name.removesuffix(".md")

    def given_in(
        self,
        answer: str,
        message: str,
        day: date,
        read: Mapping[str, str],
        *,
        must_fit: bool = False,
    ) -> FoundFact | None:
        """The one that the message is most likely about: another wording may leave out the rest.

        `read` has each note's text as it was shown, if that is known, since the value may have
        been renewed. With `must_fit`, the message has to share a word with the fact.
        """
        asked, said = terms_of(message), terms_of(answer)
        candidates: list[FoundFact] = []
        for name, then in read.items():
            today = self.text_of(name)
            if today and (not must_fit or asked & (terms_of(name) | terms_of(today))):
                for text in dict.fromkeys([today, then]):
                    candidates += _candidates_in(name, text, message, asked, said - asked)
        bold = " | ".join(BOLD.findall(answer))

        def order(each: FoundFact) -> tuple[object, ...]:
            """A figure is likelier to be the answer than a name, and a name than a plain word."""
            value = each.values[0]
            is_plain = value.islower() and value.isalpha() and not each.has_a_key
            place = max(answer.find(value), 0)
            return value in bold, each.fit, each.has_a_figure, not is_plain, -place, each.has_a_key

        given = (
            each
            for each in sorted(candidates, key=order, reverse=True)
            if all(gives(value, answer, day) for value in each.values)
            and not any(gives(value, message, day) for value in each.values)
        )
        for each in given:
            if (found := self._checked(each)) is None:
                continue
            if each.fit or (each.values[0] in bold and not must_fit):
                return found
            # With nothing to go by, the first of many values is only a guess.
            others = {other.values for other in islice(given, _MOST_LINES)} - {each.values}
            return None if must_fit or len(others) >= _FEW else found
        return None

    def keyed_in(self, name: str) -> Iterator[FoundFact]:
        """Those that the note states under a key."""
        for stated in _stated_in(self.text_of(name)):
            if found := self._checked(FoundFact(name, stated.key, stated.values)):
                yield found

    def _checked(self, fact: FoundFact) -> FoundFact | None:
        """If the check can be written, and finds one value in the note today."""
        link = self.link_to(fact.note)
        for under in dict.fromkeys(["", fact.heading]):
            check = f"fact: [[{link}{'#' * bool(under)}{under}]] {fact.key}"
            if _ENDS_AN_ENTRY.search(check) or re.search(r"[#|\]]", link + under):
                continue
            with suppress(ValueError):
                values = note_facts.look_up(self.text_of(fact.note), fact.key, under)[0].values
                return replace(fact, check=check, values=values)
        return None


def _candidates_in(
    name: str, text: str, message: str, asked: frozenset[str], said: frozenset[str]
) -> Iterator[FoundFact]:
    """From the lines that have the most in common with the message and the answer."""
    title, lines, offset = name.rpartition("/")[2].removesuffix(".md"), [], 0
    for line in note_facts.visible_part(text).splitlines(keepends=True):
        terms = terms_of(line)
        # A figure may be spelt in another way in the answer.
        if terms & said or (said and any(map(str.isdigit, line))):
            lines.append((len(terms & asked) + len(terms & said), offset, line))
        offset += len(line)
    for _, start, line in sorted(lines, key=lambda each: -each[0])[:_MOST_LINES]:
        heading = note_facts.heading_above(start, text)
        found = [] if _COMES_AND_GOES.match(line) else list(_in_a_sentence(line, message, asked))
        for stated in _stated_in(text):
            if start <= stated.span[0] < start + len(line):
                found.append((stated.key, stated.values))
        around = len(asked & terms_of(f"{title} {heading} {line}"))
        for key, values in found:
            yield FoundFact(name, key, values, heading, fit=around + 2 * len(asked & terms_of(key)))


@lru_cache(64)
def _stated_in(text: str) -> list[note_facts.Stated]:
    """Those whose values are short."""
    filled_in = (each for each in note_facts.stated_in(text) if each.values)
    return [each for each in filled_in if max(map(len, each.values)) <= _LONGEST_VALUE]


def _in_a_sentence(
    line: str, message: str, asked: frozenset[str]
) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Its values, each with the words before it. Those must hold no secret."""
    found, safe, end = note_facts.words_in(line), redacted(line), 0
    for at, word in enumerate(found):
        key = note_facts.key_of(at, found, line)
        if word.start < end or not key or not all(each in safe for each in re.findall(r"\w+", key)):
            continue
        value = note_facts.value_at(word, line)
        is_last = at + 1 == len(found) or note_facts.starts_a_sentence(at + 1, found, line)
        # As in `Leo is allergic to peanuts`, when the message asks what Leo is allergic to.
        completes = is_last and word.text.isascii() and len(asked & terms_of(key)) > 1
        if completes or _is_a_figure_or_a_name(value, line, message):
            end = value.end
            yield key, (value.text,)


def _is_a_figure_or_a_name(value: Word, line: str, message: str) -> bool:
    if value.is_figure:
        return True
    if regex.match(r"\p{Han}", value.text):  # what is left where the message's words end
        is_next = line[value.start - 1] in message and set(value.text).isdisjoint(message)
        return is_next and 1 < len(value.text) <= _LONGEST_CHINESE_NAME
    return value.text[0].isupper() and len(value.text) > 2


def checks_instead_of(texts: Iterable[str], assistant: Assistant) -> Iterator[tuple[str, str]]:
    """For each expected text that is the value of one key in the vault, the check to follow it."""
    if not (texts := list(texts)):
        return
    finder, keyed = FactFinder(assistant), list[FoundFact]()
    for name in assistant.notes.names:
        if any(each in finder.text_of(name) for each in texts):
            keyed += finder.keyed_in(name)
    for text in texts:
        alike = {each.check for each in keyed if list(map(fold, each.values)) == [fold(text)]}
        if len(alike) == 1:
            yield text, alike.pop()
