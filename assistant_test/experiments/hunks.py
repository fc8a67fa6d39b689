"""Splits the difference between two versions of a file into parts that can be undone one by one."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import product

_BOM = b"\xef\xbb\xbf"
_ALIKE = 0.5
_SHORT = 50
_FULL_STOP = re.compile(r"[.!?。！？]\W*$")
_NEW_BLOCK = re.compile(r"$|[-*+#>|]|\d+[.)] |[\w-]+::? ")
_MOST_PAIRED = 400
"""Pairs of lines to compare. A larger block was rewritten, and stays in one piece."""


@dataclass(frozen=True, order=True)
class Hunk:
    """Today's lines from `start` up to `end`, and the earlier ones, without their line ends."""

    start: int
    end: int
    earlier: tuple[bytes, ...]


def lines_of(content: bytes) -> list[bytes]:
    return content.removeprefix(_BOM).splitlines()


def hunks_between(
    today: bytes, earlier: bytes, *, by_line: bool, within: Hunk | None = None
) -> list[Hunk]:
    """With `by_line`, edits to lines that touch each other are told apart too."""
    new = lines_of(today)
    whole = within or Hunk(0, len(new), tuple(lines_of(earlier)))
    matcher = SequenceMatcher(None, new[whole.start : whole.end], whole.earlier, False)
    hunks: list[Hunk] = []
    for tag, start, end, first, last in matcher.get_opcodes():
        if tag != "equal":
            hunk = Hunk(whole.start + start, whole.start + end, whole.earlier[first:last])
            hunks += _whole_sentences(_line_by_line(hunk, new), new) if by_line else [hunk]
    return hunks


def _line_by_line(hunk: Hunk, today: list[bytes]) -> Iterator[Hunk]:
    """An edited line is paired with its earlier self. Lines that were lost come back together."""
    start, end, earlier = hunk.start, hunk.end, hunk.earlier
    if not earlier:
        yield from (Hunk(at, at + 1, ()) for at in range(start, end))
        return
    likeness = {}
    if (end - start) * len(earlier) <= _MOST_PAIRED:
        for at, was in product(range(start, end), range(len(earlier))):
            likeness[at, was] = SequenceMatcher(None, today[at], earlier[was]).ratio()
    if max(likeness.values(), default=0) < _ALIKE:
        yield hunk
        return
    at, was = max(likeness, key=likeness.__getitem__)
    yield from _line_by_line(Hunk(start, at, earlier[:was]), today)
    yield Hunk(at, at + 1, (earlier[was],))
    yield from _line_by_line(Hunk(at + 1, end, earlier[was + 1 :]), today)


def _whole_sentences(hunks: Iterable[Hunk], today: list[bytes]) -> list[Hunk]:
    """Joins those that share a wrapped sentence, half of which must not be undone."""
    joined: list[Hunk] = []
    for hunk in hunks:
        last = joined[-1] if joined else Hunk(0, 0, ())
        is_wrapped = _goes_on(today[last.start : last.end], today[hunk.start : hunk.end])
        if is_wrapped or _goes_on(last.earlier, hunk.earlier):
            joined[-1] = Hunk(last.start, hunk.end, last.earlier + hunk.earlier)
        else:
            joined.append(hunk)
    return joined


def _goes_on(above: Sequence[bytes], below: Sequence[bytes]) -> bool:
    if not (above and below):
        return False
    end, start = (each.decode(errors="replace").strip() for each in (above[-1], below[0]))
    return len(end) > _SHORT and not _FULL_STOP.search(end) and not _NEW_BLOCK.match(start)


def with_undone(today: bytes, hunks: Iterable[Hunk]) -> bytes:
    """The lines that come back end as the file's lines do today. No other byte changes."""
    mark = _BOM if today.startswith(_BOM) else b""
    lines = today.removeprefix(mark).splitlines(keepends=True)
    usual = _end_of(lines[0] if lines else b"") or b"\n"
    is_open_ended = bool(lines) and not _end_of(lines[-1])
    if is_open_ended:
        lines[-1] += usual
    for hunk in sorted(hunks, reverse=True):
        end = _end_of(lines[hunk.start]) if hunk.start < len(lines) else usual
        lines[hunk.start : hunk.end] = [line + end for line in hunk.earlier]
    if is_open_ended and lines:
        lines[-1] = lines[-1].rstrip(b"\r\n")
    return mark + b"".join(lines)


def is_made_of(content: bytes, today: bytes, earlier: bytes) -> bool:
    """Whether each line that one version lacks is a whole line of the other, in its order."""
    for one, other in ((today, earlier), (earlier, today)):
        known, rest = set(lines_of(one)), iter(lines_of(other))
        if not all(line in known or line in rest for line in lines_of(content)):
            return False
    return True


def _end_of(line: bytes) -> bytes:
    return line[len(line.rstrip(b"\r\n")) :]
