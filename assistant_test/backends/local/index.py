"""A full-text index of some notes, kept in the cache folder and brought up to date by file."""

import math
import os
import re
import sqlite3
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

from assistant_test.disk import files
from assistant_test.disk.notes import Notes
from assistant_test.errors import AssistantTestError
from assistant_test.router.words import grams, scripts, words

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
        elif word.isalpha():
            yield word.removesuffix("s")[:_STEM]
        else:
            yield word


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


_BEST = 3
_NEAR_BEST = 0.5
_CANDIDATES = 300
_COMMON = 2_000
"""A term that more passages hold only ranks candidates, unless the message has no rarer one."""
_SCHEMA = """
PRAGMA synchronous = OFF;
CREATE TABLE IF NOT EXISTS notes (
    name BLOB PRIMARY KEY, stamp INT, scripts TEXT, fault BLOB, first INT, count INT, length INT
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS whole (stamp TEXT, count INT, length INT);
CREATE VIRTUAL TABLE IF NOT EXISTS passages USING fts5(
    terms, note UNINDEXED, place UNINDEXED, tokenize = ascii
);
"""
VERSION = 1
"""Changes with the schema, or with how notes are cut into passages and terms."""


class PassageIndex:
    """Finds the passages that share the rarest words with a message (BM25)."""

    def __init__(self, notes: Notes, stored: Path | None) -> None:
        """With nowhere to be `stored`, it lasts for one run."""
        self._notes = notes
        self._stored = stored
        self._db = sqlite3.connect(stored or ":memory:", timeout=600, check_same_thread=False)
        self._count = 0
        self._average = 1.0

    def start_from(self, stored: Path) -> None:
        """For a variant's notes, which must not get into the lasting index."""
        with suppress(sqlite3.DatabaseError), closing(sqlite3.connect(stored)) as lasting:
            lasting.backup(self._db)

    def close(self) -> None:
        self._db.close()

    def update(self, names: list[str], go_on: Callable[[int, int], None]) -> None:
        """`go_on` is told how many notes are done, and of how many."""
        try:
            self._update(names, go_on)
        except sqlite3.DatabaseError:  # damaged, or its disk is full; the next run starts afresh
            self.close()
            if self._stored:
                self._stored.unlink(missing_ok=True)
            self._db = sqlite3.connect(":memory:", check_same_thread=False)
            self._update(names, go_on)

    def _update(self, names: list[str], go_on: Callable[[int, int], None]) -> None:
        db = self._db
        db.executescript(_SCHEMA)
        with db:
            db.execute("BEGIN IMMEDIATE")
            stamp = self._notes.stamp_of_all(names)
            if not db.execute("SELECT 1 FROM whole WHERE stamp = ?", [stamp]).fetchone():
                self._update_by_file(names, go_on)
                db.execute("DELETE FROM whole")
                db.execute(
                    "INSERT INTO whole SELECT ?, total(count), total(length) FROM notes", [stamp]
                )
            self._count, length = db.execute("SELECT count, length FROM whole").fetchone()
        self._average = length / max(self._count, 1) or 1

    def _update_by_file(self, names: list[str], go_on: Callable[[int, int], None]) -> None:
        db, notes = self._db, self._notes
        wanted = {os.fsencode(name): hash(notes.stamps[name]) for name in names}
        known = dict(db.execute("SELECT name, stamp FROM notes"))
        for name, stamp in known.items():
            if name in wanted and wanted[name] == stamp:  # an unsettled note has no stamp
                continue
            span = db.execute("SELECT first, first + count - 1 FROM notes WHERE name = ?", [name])
            db.execute("DELETE FROM passages WHERE rowid BETWEEN ? AND ?", span.fetchone())
            db.execute("DELETE FROM notes WHERE name = ?", [name])
        new = [name for name, stamp in wanted.items() if known.get(name) != stamp]
        [last] = db.execute("SELECT coalesce(max(first + count), 1) FROM notes").fetchone()
        for done, name in enumerate(new, start=1):
            stamp = wanted[name] if notes.is_settled(os.fsdecode(name)) else None
            last += self._add(name, stamp, last)
            go_on(done, len(new))

    def _add(self, name: bytes, stamp: int | None, first: int) -> int:
        """A note that cannot be read is found by its name alone."""
        note, text, fault = os.fsdecode(name), "", None
        try:
            text = files.read_text(self._notes.path(note))
        except AssistantTestError as error:
            fault = os.fsencode(str(error))
        terms = [passage.terms for passage in passages_in(note, text)]
        self._db.executemany(
            "INSERT INTO passages (rowid, terms, note, place) VALUES (?, ?, ?, ?)",
            [(first + at, " ".join(each), name, at) for at, each in enumerate(terms)],
        )
        used = " ".join(sorted(set(scripts("".join(set(text))))))
        row = (name, stamp, used, fault, first, len(terms), sum(map(len, terms)))
        self._db.execute("INSERT INTO notes VALUES (?, ?, ?, ?, ?, ?, ?)", row)
        return len(terms)

    @property
    def scripts(self) -> set[str]:
        rows = self._db.execute("SELECT DISTINCT scripts FROM notes")
        return {script for (each,) in rows for script in each.split()}

    @property
    def unreadable(self) -> dict[str, str]:
        """The notes that could not be read, each with why."""
        rows = self._db.execute("SELECT name, fault FROM notes WHERE fault IS NOT NULL")
        return {os.fsdecode(name): os.fsdecode(fault) for name, fault in rows}

    def best(self, message: str, *, fill: bool) -> list[Passage]:
        """With `fill`, passages that match poorly or not at all make up the number."""
        scores = dict(self._scores(message))
        floor = _NEAR_BEST * max(scores.values(), default=0)
        if fill:
            rest = "SELECT note, place FROM passages ORDER BY note, place LIMIT ?"
            scores = dict.fromkeys(self._db.execute(rest, [_BEST]), 0.0) | scores
        pool = [each for each in scores if fill or scores[each] >= floor]
        best = sorted(pool, key=lambda each: (-scores[each], each))[:_BEST]
        found = []
        for note, at in best:
            name = os.fsdecode(note)
            text = files.text_or_none(self._notes.path(name)) or ""
            found += list(passages_in(name, text))[at : at + 1]
        return found

    def _scores(self, message: str) -> Iterator[tuple[tuple[bytes, int], float]]:
        """SQLite's BM25 only picks candidates: in a few notes, it finds every word worthless."""
        count = "SELECT count(*) FROM passages WHERE passages MATCH ?"
        terms = filter(None, dict.fromkeys(terms_of(message)))
        holders = {term: self._db.execute(count, [f'"{term}"']).fetchone()[0] for term in terms}
        present = [term for term in holders if holders[term]]
        if not present:
            return
        rare = [term for term in present if holders[term] <= _COMMON] or present
        search = (
            "SELECT note, place, terms FROM passages WHERE passages MATCH ? ORDER BY rank LIMIT ?"
        )
        query = " OR ".join(f'"{term}"' for term in rare)
        for note, place, text in self._db.execute(search, [query, _CANDIDATES]).fetchall():
            counts = Counter(text.split(" "))
            damping = 1.2 * (0.25 + 0.75 * counts.total() / self._average)
            gains = (self._rarity(holders[t]) * counts[t] / (counts[t] + damping) for t in present)
            yield (note, place), sum(gains)

    def _rarity(self, holders: int) -> float:
        return math.log(1 + (self._count - holders + 0.5) / (holders + 0.5))
