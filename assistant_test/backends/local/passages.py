"""A note as passages, and a text as the terms that it is found by."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from assistant_test.router.words import grams, words

_PASSAGE_CHARACTERS = 700
_STEM = 5
_HEADING = re.compile(r"#{1,6}\s+(.*)")


@dataclass(frozen=True)
class Passage:
    """A few paragraphs of a note, with the heading that they stand under."""

    note: str
    heading: str
    text: str

    def __str__(self) -> str:
        heading = re.sub(r"[\[\]|#^]", "", self.heading)
        return f"[[{self.note.removesuffix('.md')}{f'#{heading}' if heading else ''}]]\n{self.text}"

    @property
    def terms(self) -> list[str]:
        return list(terms_of(f"{self.note} {self.heading} {self.text}"))


def terms_of(text: str) -> Iterator[str]:
    for word, unspaced in words(text):
        if unspaced:
            yield from grams(word, range(1, 3))
        else:
            yield word.removesuffix("s")[:_STEM] if word.isalpha() else word


def passages_in(note: str, text: str) -> Iterator[Passage]:
    heading, body = "", ""
    for line in text.splitlines():
        title = _HEADING.fullmatch(line)
        if title or len(body) + len(line) > _PASSAGE_CHARACTERS:
            if body.strip():
                yield Passage(note, heading, body.strip())
            body = ""
        if title:
            heading = title[1].strip()
        else:
            body += line + "\n"
    if body.strip() or not text.strip().count("\n"):
        yield Passage(note, heading, body.strip())
