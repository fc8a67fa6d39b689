"""The first difference between two requests, as a place and a short diff."""

import re
from collections.abc import Hashable, Sequence
from difflib import SequenceMatcher
from itertools import takewhile
from operator import eq

from assistant_test.data.comparison import Difference
from assistant_test.replay.request_texts import OUTPUT, ShownText
from assistant_test.text.masking import redacted
from assistant_test.text.strings import clip, diff, excerpt

_MAX_DIFF = 2_000
_WORDS_BEFORE = 2
_FILE_OF_LINE = re.compile(r"(?:\./)?([^\s:][^:\n]*\.\w{1,6}):(?:\d+:)?")
_FILE_ABOVE = re.compile(r"⟦\w+⟧/[^\s:()]+")
_PLACES = re.compile(r"⟦(?:vault|project)⟧/")


def first_difference(old: list[ShownText], new: list[ShownText]) -> Difference:
    i1, i2, j1, j2 = _first_change(old, new)
    place = (new[j1:j2] or old[i1:i2])[0].place
    before, after = ("\n".join(part.text for part in each) for each in (old[i1:i2], new[j1:j2]))
    was, now = before.split("\n"), after.split("\n")
    i1, i2, j1, j2 = _first_change(was, now)
    gone, come = (_readable("\n".join(lines)) for lines in (was[i1:i2], now[j1:j2]))
    if not place.startswith(OUTPUT):
        above = _FILE_ABOVE.findall("\n".join(now[:j1]))
        place += f", {above[-1]}" if above and above[-1].endswith((".md", ".yaml", ".yml")) else ""
    elif "," not in place and (named := _FILE_OF_LINE.match(come or gone)):
        place += f", {named[1]}"
        gone, come = (re.sub(rf"^{re.escape(named[0])}", "", each) for each in (gone, come))
    return Difference(
        place=_readable(place),
        change=_in_short(gone, come),
        diff=clip(_readable(diff(before, after)), _MAX_DIFF),
    )


def _first_change(old: Sequence[Hashable], new: Sequence[Hashable]) -> tuple[int, ...]:
    changes = SequenceMatcher(None, old, new).get_opcodes()
    for change in changes:
        if change[0] != "equal":
            return change[1:]
    return (0, len(old), 0, len(new))


def _readable(text: str) -> str:
    return _PLACES.sub("", text).replace("⟦home⟧", "~")


def _in_short(gone: str, come: str) -> str:
    """The words that changed, after a few that did not."""
    if gone != come and redacted(gone) == redacted(come):
        return "a password changed"
    was, now = (re.findall(r"\s*(?:[\x21-\x7e]+|\S)", redacted(each)) for each in (gone, come))
    start = _in_common(was, now)
    end = _in_common(was[start:][::-1], now[start:][::-1])
    start = max(start - _WORDS_BEFORE, 0)
    sides = ["".join(words[start : len(words) - end]).strip() for words in (was, now)]
    if sides[0][-1:] == sides[1][-1:]:
        sides = [text.rstrip(".,;") for text in sides]
    shown = [sign + excerpt(text, 60) for sign, text in zip("-+", sides, strict=True) if text]
    return " ".join(shown) or "its spacing changed"


def _in_common(one: list[str], other: list[str]) -> int:
    return sum(takewhile(bool, map(eq, one, other)))
