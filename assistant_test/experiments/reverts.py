"""What undoing some changes makes of the files, and which revert stands proved for a case."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from assistant_test.data.base import Record, grouped
from assistant_test.disk import files
from assistant_test.errors import AssistantTestError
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


class ProvedRevert(Record):
    """A proof that found its culprits. It holds no text of the owner's, only hashes."""

    summary: str
    parts: list[str]

    def among(self, changes: list[Change]) -> list[Change] | None:
        """None if one of its files is no longer as it was in the proof."""
        known = {key_of(each): each for whole in changes for each in (whole, *parts_of(whole))}
        return [known[key] for key in self.parts] if known.keys() >= set(self.parts) else None


def key_of(change: Change) -> str:
    about = [change.kind, change.name, change.hunk]
    texts = [(each.path, each.today, each.earlier) for each in with_companions([change])]
    return digest(repr([about, texts]))


def recall(subject: str) -> ProvedRevert | None:
    return files.read_state(files.cache_entry("proofs", subject), ProvedRevert)


def keep(subject: str, proved: ProvedRevert | None) -> None:
    with suppress(OSError, AssistantTestError):  # it only saves proving again
        if proved:
            files.write_atomically(files.cache_entry("proofs", subject), proved.model_dump_json())
        else:
            files.cache_entry("proofs", subject).unlink()
