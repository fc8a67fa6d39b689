"""The facts that a note states: as properties, as `KEY: value` lines, or in a sentence.

In `The engineer is from Nordheat.`, the key `engineer is from …` has the value `Nordheat`.
Markup and punctuation do not count there. An earlier `…` in a key stands for another value.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import regex
import yaml

from assistant_test.checks.matching import items_of
from assistant_test.text.links import CODE_SPAN, without_code_blocks
from assistant_test.text.strings import fold
from assistant_test.values.plain_text import without_addresses, without_markup
from assistant_test.values.reading import mentions_in

_PROPERTIES = re.compile(r"\ufeff?---[ \t]*\r?\n(.*?)^---[ \t]*\r?$", re.DOTALL | re.MULTILINE)
_COMMENT_OR_STRUCK_OUT = re.compile(r"%%.*?%%|<!--.*?-->|~~[^~\n]+~~", re.DOTALL)
_HEADING = re.compile(r"^(#{1,6})[ \t]+(.*?)[ \t]*\r?$", re.MULTILINE)
_LINE = re.compile(
    r"^[> \t]*(?:(?:[-*+]|\d+[.)])[ \t]+)?(?:\[.\] )?"
    r"(?P<key>[^\s:：#|(][^\n:：|]{0,80}?)[ \t]*"
    r"(?P<colon>::|：|(?<!\d):(?!/)|:(?!\d))(?:\*\*|__)?[ \t]*(?P<value>[^\r\n]*)",
    re.MULTILINE,
)
_INLINE = regex.compile(
    r"(?|\[(?P<key>[^\n:\[\]()]+)(?P<colon>::)[ \t]*"
    r"(?P<value>(?:[^\n\[\]]|\[(?:[^\n\[\]]|\[[^\n\[\]]*\])*\])*+)\]"
    r"|\((?P<key>[^\n:\[\]()]+)(?P<colon>::)[ \t]*(?P<value>(?:[^\n()]|\([^\n()]*\))*+)\))"
)
"""Dataview's `[key:: value]` and `(key:: value)`. A value may have brackets of its own."""
LABELLED_LINK = re.compile(r"\[\[(?:[^\]|]*/)?([^\]|#]+)[^\]|]*\|([^\]]+)\]\]")
"""Its groups are the name of the note, and the label."""
_EMOJI = r"[\p{Extended_Pictographic}\p{Emoji_Modifier}\p{Regional_Indicator}\ufe0f\u200d]"
_NOT_THE_VALUE = regex.compile(
    rf"^(?:\[.\] |{_EMOJI}+ ?)(?=.*\w)|(?<=\w.*){_EMOJI}+$"
    r"|(?<=\S)(?: \([^()]*\)|（[^（）]*）)(?=[.。]?$|[,，、;；]| and )"
    r"|(?<=\d-\d\d)[T ]00:00(?::00(?:\.0+)?)?(?:Z|\+00:?00)$|\[\^\w+\]|(?: #\p{L}[\w/-]*)+$"
)
"""A checkbox, an emoji, a remark in brackets, the midnight of a date, a footnote, and tags."""
_LONGEST_LIST = 100
GAP = "…"
_LETTER = r"[[\p{L}\p{M}\d]--\p{Han}]"
_WORD = regex.compile(rf"{GAP}|\p{{Han}}|{_LETTER}+(?:[-_'’@.]{_LETTER}+)*", regex.V1)
_MORE_OF_A_NAME = regex.compile(rf"(?: \p{{Lu}}{_LETTER}+)*", regex.V1)
_CHINESE = regex.compile(r"\p{Han}+")
_END_OF_A_SENTENCE = regex.compile(r"(?<!\b\p{Lu}\p{Ll}{1,2})\.\s|[!?。！？;；]")
"""Not the dot of `Dr.`"""
_LONGEST_KEY = 5
_LONGEST_LINE = 2_000


@dataclass(frozen=True)
class Stated:
    """One key of a note, with its values and where it stands."""

    key: str
    values: tuple[str, ...]
    """Several for a list."""
    span: tuple[int, int]
    is_property: bool = False


def stated_in(text: str) -> Iterator[Stated]:
    start = 0
    if head := _PROPERTIES.match(text):
        with suppress(yaml.YAMLError, RecursionError):  # its lines are then read as lines
            yield from _properties(head[1], head.start(1))
            start = head.end()
    visible = re.sub(r"[^\r\n]", " ", text[:start]) + visible_part(text[start:])
    examples = [each.span() for each in CODE_SPAN.finditer(visible)]
    for found in (*_LINE.finditer(_INLINE.sub(_blanked, visible)), *_INLINE.finditer(visible)):
        if not any(left < found.start("colon") < right for left, right in examples):
            key = _as_read(without_addresses(without_markup(found["key"]))).strip("_")
            yield Stated(key, _values_in(found["value"]), found.span("value"))


def _blanked(found: Any) -> str:
    return re.sub(r"[^\r\n]", " ", found[0])


def _properties(head: str, offset: int) -> Iterator[Stated]:
    """As they are written, so that 0123 and a date stay text."""
    root = yaml.compose(head, yaml.SafeLoader)
    if isinstance(root, yaml.MappingNode):
        for key, node in root.value:
            values = tuple(value for each in _scalars(node) for value in _values_in(each))
            span = offset + node.start_mark.index, offset + node.end_mark.index
            yield Stated(str(key.value), values, span, is_property=True)


def _scalars(node: yaml.Node, depth: int = 0) -> Iterator[str]:
    """To YAML, a `[[link]]` with no quotes is a list in a list."""
    if isinstance(node, yaml.ScalarNode) and not node.tag.endswith("null"):
        if depth >= 2:
            yield f"[[{node.value}]]"
        else:
            yield node.value
    elif isinstance(node, yaml.SequenceNode) and depth < 3:
        for item in node.value[:_LONGEST_LIST]:
            yield from _scalars(item, depth + 1)


def _values_in(written: str) -> tuple[str, ...]:
    value = _as_read(written)
    return tuple(map(_as_read, items_of(value))) if value else ()


def _as_read(value: str) -> str:
    """A link with a label stays a link, since either of its names gives the value."""
    value = " ".join(re.sub(r"\s\^[\w-]+\s*$", "", value).split())
    if not LABELLED_LINK.search(value):
        value = without_addresses(value)
    return _NOT_THE_VALUE.sub("", value).rstrip(".。").strip('*`="“” ').rstrip(".。")


def look_up(text: str, key: str, heading: str) -> list[Stated]:
    """Each place where the note states it. ValueError if there is none, or they disagree."""
    start, end = _section(text, heading) if heading else (0, len(text))
    in_sentences = _in_sentences(key, text) if is_a_key(key) else ()
    if found := [each for each in in_sentences if start <= each.span[0] <= end]:
        return _if_they_agree(found, key)
    known = [each for each in stated_in(text) if start <= each.span[0] <= end]
    # Dataview calls `Mei expiry` mei-expiry.
    found = [each for each in known if fold(each.key) == fold(key)] or [
        each for each in known if _loosely(each.key) == _loosely(key)
    ]
    filled = [each for each in found if each.values]
    if not filled:
        keys = ", ".join(dict.fromkeys(each.key for each in known[:12] if each.values))
        remedy = f"It has: {keys}" if keys else f"Add a property, or a line `{key}:: VALUE`"
        if is_a_key(key):
            remedy = "Put those words back, or change the check"
        lack = f"has no value for '{key}'" if found else f"has no '{key}'"
        raise ValueError(f"{lack}. {remedy}")
    return _if_they_agree([each for each in filled if each.is_property] or filled, key)


def visible_part(text: str) -> str:
    """With blanks in the place of code blocks, comments, and what is struck out."""
    return _COMMENT_OR_STRUCK_OUT.sub(_blanked, without_code_blocks(text))


def heading_above(place: int, text: str) -> str:
    above = [each[2] for each in _HEADING.finditer(without_code_blocks(text), 0, place)]
    return above[-1] if above else ""


def _if_they_agree(places: list[Stated], key: str) -> list[Stated]:
    if len({fold(str(each.values)) for each in places}) > 1:
        raise ValueError(f"gives '{key}' different values. Name a heading, as in [[note#heading]]")
    return places


def _loosely(key: str) -> str:
    return re.sub(r"[\s_-]+", "-", fold(_as_read(key)))


def _section(text: str, title: str) -> tuple[int, int]:
    headings = list(_HEADING.finditer(without_code_blocks(text)))
    for spelt in (fold, _bare_words):  # Obsidian leaves some marks out of a link to a heading
        for at, heading in enumerate(headings):
            if spelt(heading[2]) == spelt(title):
                later = (each.start() for each in headings[at + 1 :] if each[1] <= heading[1])
                return heading.end(), next(later, len(text))
    raise ValueError(f"has no heading '{title}'")


def _bare_words(title: str) -> str:
    return re.sub(r"[\W_]+", "", fold(title))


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


def _in_sentences(key: str, text: str) -> Iterator[Stated]:
    lead = words_in(key.replace("...", GAP))[:-1]
    offset = 0
    for line in visible_part(text).splitlines(keepends=True) if lead else ():
        folded = fold(line)
        if all(each.text == GAP or fold(each.text) in folded for each in lead):
            words = words_in(line)
            for at in range(len(lead), len(words)):
                if all(map(_fits, lead, words[at - len(lead) : at])):
                    value = value_at(words[at], line)
                    yield Stated(key, (value.text,), (offset + value.start, offset + value.end))
        offset += len(line)


def _fits(wanted: Word, word: Word) -> bool:
    return word.is_figure if wanted.text == GAP else fold(wanted.text) == fold(word.text)
