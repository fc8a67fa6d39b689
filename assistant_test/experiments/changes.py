"""A change since a case last passed: its parts, and what undoing them leaves."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher
from itertools import product
from pathlib import Path
from typing import Any

from assistant_test.catalog import frontmatter
from assistant_test.data.base import grouped
from assistant_test.data.comparison import CauseKind
from assistant_test.text.strings import diff, digest

_BOM = b"\xef\xbb\xbf"
_PROSE = (".md", ".txt")
"""In a program, lines that were edited together are seldom of use apart."""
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


@dataclass(frozen=True)
class Change:
    """One file, one half of a skill's file, or one setting, that is no longer as it was."""

    kind: CauseKind
    name: str
    path: Path | None = None
    earlier: bytes | None = None
    """The whole file as it was; None if it was not there."""
    today: bytes | None = None
    hunk: Hunk | None = None
    """Only these lines are meant."""
    companions: tuple["Change", ...] = ()
    """Undone with it: the other files of a deleted skill, or a moved note in its new place."""
    settings: dict[str, Any] = field(default_factory=dict)
    is_guess: bool = False
    """The run kept no hash by which to know that this is how it was."""
    file: str | None = None

    def __str__(self) -> str:
        if self.kind == "description":
            return f"the description of {self.name}"
        if self.kind == "agent":
            return f"Claude Code ({self.name})"
        if self.kind == "skill":
            return f"the skill {self.name} ({self.file})"
        return self.name if self.path else f"the {self.kind}"


def with_companions(changes: Iterable[Change]) -> Iterator[Change]:
    for change in changes:
        yield from (change, *change.companions)


def contents_after(changes: Iterable[Change]) -> dict[Path, bytes | None]:
    """By path, what the file holds once they are undone; None for one that is taken away."""
    by_path = grouped(with_companions(changes), lambda each: each.path)
    return {path: _content(own) for path, own in by_path.items() if path}


def _content(changes: list[Change]) -> bytes | None:
    today, earlier = changes[0].today, changes[0].earlier
    hunks = [each.hunk for each in changes if each.hunk]
    is_whole = len(hunks) < len(changes)
    return earlier if today is None or is_whole else with_undone(today, hunks)


def parts_of(change: Change) -> list[Change]:
    """Each edit in the file as a change of its own, so that the innocent ones can stay."""
    earlier = contents_after([change])[change.path] if change.path else None
    if not (change.path and change.today and earlier):
        return [change]
    is_prose = change.path.suffix in _PROSE
    hunks = hunks_between(change.today, earlier, by_line=is_prose, within=change.hunk)
    is_whole = len(hunks) == 1 and with_undone(change.today, hunks) == earlier
    return [change] if is_whole or not hunks else [replace(change, hunk=each) for each in hunks]


def diff_of(before: bytes | None, after: bytes | None) -> str:
    return diff(*((each or b"").decode("utf-8-sig", "replace") for each in (before, after)))


def key_of(change: Change) -> str:
    about = [change.kind, change.name, change.hunk]
    texts = [(each.path, each.today, each.earlier) for each in with_companions([change])]
    return digest(repr([about, texts]))


def content_of(path: Path) -> bytes | None:
    with suppress(OSError):
        return path.read_bytes()
    return None


def halves(today: bytes, earlier: bytes) -> list[Hunk]:
    """The lines above and below the end of the frontmatter, if the description has changed.

    There are none unless both versions have that end, and the two halves undo the whole edit.
    """
    new, old = (
        len(lines_of(os.fsencode(frontmatter.head_as_written(os.fsdecode(each)))))
        for each in (today, earlier)
    )
    if not (new and old) or _description(earlier) == _description(today):
        return []
    lines = tuple(lines_of(earlier))
    both = [Hunk(0, new - 1, lines[: old - 1]), Hunk(new, len(lines_of(today)), lines[old:])]
    return both if with_undone(today, both) == earlier else []


def _description(content: bytes) -> list[str]:
    document = frontmatter.split(content.decode(errors="replace"))
    return [document.text("description"), document.text("when_to_use")]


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
