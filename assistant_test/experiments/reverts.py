"""What undoing some changes makes of the files."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from assistant_test.data.base import grouped
from assistant_test.experiments.changes import Change
from assistant_test.experiments.hunks import hunks_between, with_undone
from assistant_test.text.strings import diff, digest

_PROSE = (".md", ".txt")
"""In a program, lines that were edited together are seldom of use apart."""


def with_companions(changes: Iterable[Change]) -> Iterator[Change]:
    for change in changes:
        yield from (change, *change.companions)


def undone(changes: Iterable[Change]) -> dict[Path, bytes | None]:
    """By path, what the file then holds; None for one that is taken away."""
    by_path = grouped(with_companions(changes), lambda each: each.path)
    return {path: _content(own) for path, own in by_path.items() if path}


def _content(changes: list[Change]) -> bytes | None:
    today, earlier = changes[0].today, changes[0].earlier
    hunks = [each.hunk for each in changes if each.hunk]
    is_whole = len(hunks) < len(changes)
    return earlier if today is None or is_whole else with_undone(today, hunks)


def parts_of(change: Change) -> list[Change]:
    """Each edit in the file as a change of its own, so that the innocent ones can stay."""
    earlier = undone([change])[change.path] if change.path else None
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
