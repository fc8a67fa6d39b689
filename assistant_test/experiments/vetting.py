"""What a proposed description must not be."""

import re
from collections.abc import Iterable, Iterator
from datetime import date
from pathlib import Path

import regex

from assistant_test.assistant import Assistant
from assistant_test.catalog import frontmatter
from assistant_test.catalog.skill_file import MAX_DESCRIPTION
from assistant_test.checks.case_spec import answers_in
from assistant_test.checks.matching import find_forbidden
from assistant_test.data.case import Case
from assistant_test.data.catalog import Route
from assistant_test.masking import redacted
from assistant_test.patch import Patch
from assistant_test.text import fold

LIMIT = 1_024
"""Of the Agent Skills format. Claude Code's own is for the description with its `when_to_use`."""
_WORD = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}]|[^\W\p{Han}\p{Hiragana}\p{Katakana}]+")
_COPIED, _SHORTEST_MESSAGE = 5, 3
"""Words in a row that make a copy, and the fewest that make a message more than a keyword."""
_PARTICULAR = regex.compile(r"\S+@\S+|https?://\S+|\w*\d{3}\w*")
_NAME = regex.compile(r"(?<=[\p{Ll},] )\p{Lu}\p{Ll}{2,}")
_LEAK = "it copies a message or a private fact. Describe the kind of request in your own words"


class Vetting:
    """Holds proposals for one skill against its file, the limits, and all the user's cases."""

    def __init__(self, assistant: Assistant, skill: Route, text: str, cases: list[Case]) -> None:
        self._assistant = assistant
        self._skill = skill
        self._text = text
        self._cases = cases
        self._said_already = "\n".join(route.description for route in assistant.catalog)

    def variant(self, description: str, scratch: Path) -> Assistant:
        text = frontmatter.with_description(self._text, description).encode()
        return self._assistant.patched(Patch.of({self._skill.path or Path(): text}, scratch))

    def fault(self, description: str, scratch: Path) -> str | None:
        """For the proposer too, so it never says which message or fact."""
        old = frontmatter.split(self._text)
        room = min(LIMIT, MAX_DESCRIPTION - len(f" - {old.text('when_to_use')}"))
        if not 0 < len(description) <= room:
            return f"it has {len(description):,} characters, and has to have 1 to {room:,}"
        if re.search(r"[<>]", description) or not description.isprintable():
            return "it holds angle brackets or control codes"
        if self._leaks(description):
            return _LEAK
        new = frontmatter.split(frontmatter.with_description(self._text, description))
        if (new.fields, new.body) != (old.fields | {"description": description}, old.body):
            return "it would not load as written"
        known = {each.file for each in self._assistant.catalog.problems}
        problems = self.variant(description, scratch).catalog.problems
        for problem in problems:
            if problem.file not in known:
                return problem.message
        return None

    def _leaks(self, description: str) -> bool:
        messages = [text for case in self._cases for text in (case.input, *case.before)]
        facts = [fact for case in self._cases for fact in _facts(case)]
        for message in messages:
            for name in _NAME.findall(message):
                facts.append(name)
        found = (fact for fact in facts if _holds(description, fact))
        new = (
            fact
            for fact in (*found, *_PARTICULAR.findall(description))
            if not _holds(self._said_already, fact)
        )
        own, old = _spaced(description), _spaced(self._said_already)
        copies = (each for each in _passages(messages) if each in own and each not in old)
        return any(new) or any(copies) or redacted(description) != description


def _facts(case: Case) -> list[str]:
    hidden = (fact for entry in case.checks_text for fact in answers_in(entry))
    return [fact for fact in (*case.expect_contains, *hidden) if any(map(str.isalnum, fact))]


def _holds(text: str, fact: str) -> bool:
    """A short word inside a longer one is not a quote."""
    return _spaced(fact) in _spaced(text) or (
        len(fact) > 5 and bool(find_forbidden(fact, text, date.today()))
    )


def _spaced(text: str) -> str:
    return f" {' '.join(_WORD.findall(fold(text)))} "


def _passages(messages: Iterable[str]) -> Iterator[str]:
    for words in (_spaced(message).split() for message in messages):
        weight = 2 if words and not any(word[1:] for word in words) else 1  # characters
        if len(words) >= _SHORTEST_MESSAGE * weight - weight + 1:
            starts = range(max(len(words) - _COPIED * weight, 0) + 1)
            for at in starts:
                yield f" {' '.join(words[at : at + _COPIED * weight])} "
