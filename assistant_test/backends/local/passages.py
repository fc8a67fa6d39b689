"""Finds the passages of some notes that best fit a message (BM25)."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from assistant_test.router.words import grams, words

_PASSAGE_CHARACTERS = 700
_BEST = 3
_NEAR_BEST = 0.5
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


class PassageIndex:
    """Finds the passages that share the most telling words with a message."""

    def __init__(self, notes: Mapping[str, str]) -> None:
        self.passages = [each for note, text in notes.items() for each in _split(note, text)]
        self._postings: dict[str, dict[int, int]] = defaultdict(dict)
        self._lengths = []
        for index, passage in enumerate(self.passages):
            terms = Counter(_terms(f"{passage.note} {passage.heading} {passage.text}"))
            self._lengths.append(terms.total())
            for term, count in terms.items():
                self._postings[term][index] = count

    def best(self, message: str, *, fill: bool) -> list[Passage]:
        """With `fill`, passages that match poorly or not at all make up the number."""
        scores: dict[int, float] = defaultdict(float)
        average = sum(self._lengths) / max(len(self._lengths), 1)
        for term in dict.fromkeys(_terms(message)):
            holders = self._postings.get(term, {})
            rarity = math.log(1 + (len(self.passages) - len(holders) + 0.5) / (len(holders) + 0.5))
            for index, count in holders.items():
                damping = 1.2 * (0.25 + 0.75 * self._lengths[index] / average)
                scores[index] += rarity * count / (count + damping)
        floor = _NEAR_BEST * max(scores.values(), default=0)
        pool = range(len(self.passages)) if fill else [at for at in scores if scores[at] >= floor]
        return [self.passages[at] for at in sorted(pool, key=lambda at: (-scores[at], at))[:_BEST]]


def _terms(text: str) -> Iterator[str]:
    for word, unspaced in words(text):
        if unspaced:
            yield from grams(word, range(1, 3))
        else:
            yield word.removesuffix("s")[:_STEM] if word.isalpha() else word


def _split(note: str, text: str) -> Iterator[Passage]:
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
