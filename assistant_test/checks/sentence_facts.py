"""A fact in a sentence or in a table's row, which is known by the words before it.

In `The engineer is from Nordheat.`, the key `engineer is from …` has the value `Nordheat`.
Markup and punctuation do not count. An earlier `…` in a key stands for another value.
"""

from collections.abc import Iterator
from typing import NamedTuple

import regex

from assistant_test.text.strings import fold
from assistant_test.values.reading import mentions_in

GAP = "…"
_LETTER = r"[[\p{L}\p{M}\d]--\p{Han}]"
_WORD = regex.compile(rf"{GAP}|\p{{Han}}|{_LETTER}+(?:[-_'’@.]{_LETTER}+)*", regex.V1)
_MORE_OF_A_NAME = regex.compile(rf"(?: \p{{Lu}}{_LETTER}+)*", regex.V1)
_CHINESE = regex.compile(r"\p{Han}+")
_END_OF_A_SENTENCE = regex.compile(r"(?<!\b\p{Lu}\p{Ll}{1,2})\.\s|[!?。！？;；]")
"""Not the dot of `Dr.`"""
_LONGEST_KEY = 5
_LONGEST_LINE = 2_000


class Word(NamedTuple):
    """A word, a Chinese character, or a whole value such as `11 February 2027`."""

    start: int
    end: int
    text: str
    is_figure: bool


def words_in(line: str) -> list[Word]:
    line = line[:_LONGEST_LINE]
    values = [(each.start, each.end, True) for each in mentions_in(line)]
    plain = [(*each.span(), any(map(str.isdigit, each[0]))) for each in _WORD.finditer(line)]
    words: list[Word] = []
    for start, end, is_figure in sorted([*values, *plain]):
        if words and start < words[-1].end:
            last = words.pop()
            start, end, is_figure = last.start, max(end, last.end), is_figure or last.is_figure
        words.append(Word(start, end, line[start:end], is_figure))
    return words


def is_a_key(key: str) -> bool:
    return key.endswith((GAP, "..."))


def value_at(word: Word, line: str) -> Word:
    """A name may have several words, and Chinese runs on to the next mark."""
    more = None
    if word.text[0].isupper() and not word.is_figure:
        more = _MORE_OF_A_NAME.match(line, word.end)
    elif _CHINESE.fullmatch(word.text) and not word.is_figure:
        more = _CHINESE.match(line, word.end)
    end = more.end() if more else word.end
    return Word(word.start, end, line[word.start : end], word.is_figure)


def starts_a_sentence(at: int, words: list[Word], line: str) -> bool:
    return not at or bool(_END_OF_A_SENTENCE.search(line, words[at - 1].end, words[at].start))


def key_of(at: int, words: list[Word], line: str) -> str | None:
    """The key that gives the value at that place. It holds no figure, since those get renewed."""
    first = at
    while at - first < _LONGEST_KEY and not starts_a_sentence(first, words, line):
        first -= 1
    while first < at and words[first].is_figure:
        first += 1
    if first == at:
        return None
    key = " ".join(GAP if each.is_figure else each.text for each in words[first:at])
    return regex.sub(r"(?<=\p{Han}) (?=\p{Han})", "", f"{key} {GAP}")


def values_after(key: str, text: str) -> Iterator[Word]:
    """Each value that the key fits, with its place in the text."""
    lead = words_in(key.replace("...", GAP))[:-1]
    offset = 0
    for line in text.splitlines(keepends=True) if lead else ():
        folded = fold(line)
        if all(each.text == GAP or fold(each.text) in folded for each in lead):
            words = words_in(line)
            for at in range(len(lead), len(words)):
                if all(map(_fits, lead, words[at - len(lead) : at])):
                    value = value_at(words[at], line)
                    yield value._replace(start=offset + value.start, end=offset + value.end)
        offset += len(line)


def _fits(wanted: Word, word: Word) -> bool:
    return word.is_figure if wanted.text == GAP else fold(wanted.text) == fold(word.text)
