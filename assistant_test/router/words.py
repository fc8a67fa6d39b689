"""Splitting text into words, in scripts with and without spaces."""

import unicodedata
from collections.abc import Iterator

import regex

from assistant_test.text.strings import fold

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}"
_WORD = regex.compile(rf"([{_UNSPACED}]+)|([[\p{{L}}\p{{M}}\p{{N}}]--[{_UNSPACED}]]+)", regex.V1)

# English articles, pronouns, auxiliaries and the commonest prepositions. A catalog is too small
# for their frequency alone to show that they mean nothing.
_FUNCTION_WORDS = frozenset(
    """a an the this that these those i me my you your we our it its
    am is are was were be been do does did have has had can could will would should
    to of for and or please s t m""".split()  # noqa: SIM905
)


def words(text: str) -> Iterator[tuple[str, bool]]:
    """Each word, and whether it is a run of a script that has no spaces."""
    for run, word in _WORD.findall(fold(text)):
        if word not in _FUNCTION_WORDS:
            yield run or word, bool(run)


def grams(word: str, sizes: range) -> list[str]:
    return [word[at : at + size] for size in sizes for at in range(len(word) - size + 1)]


def scripts(text: str) -> list[str]:
    """The script of each letter, such as LATIN or CJK."""
    return [unicodedata.name(each, "?").split()[0] for each in fold(text) if each.isalpha()]


def foreign_script(text: str, known: set[str]) -> str | None:
    """A script that makes up a good part of the text, but is not among the known ones."""
    used = scripts(text)
    foreign = [script for script in used if script not in known]
    if foreign and len(foreign) >= len(used) / 4:
        return foreign[0]
    return None
