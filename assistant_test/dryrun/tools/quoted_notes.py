"""Which notes a tool's output quotes."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from assistant_test.assistant.assistant import Assistant
from assistant_test.disk import files
from assistant_test.text.strings import fold

_GUTTER = re.compile(r"[+-] ?|\d+[:\- ] ?")
"""What a diff, `grep -n` or `cat -n` puts before a line."""
_EXTENSION = re.compile(r"\.\w{1,6}\b")
_NAME_START = re.compile(r"^|(?<=[\s\"'`:=(\[/])")
_CODE = re.compile(r"\b(?!(?:19|20)\d\d\b)(?=\w{4})[a-z]*\d{3}\w*", re.ASCII)
"""A number or an id that is unlikely to be in two places by chance, as a year might."""
_STATUS = re.compile(r"exit code \d+|\(.*no output\)")
_SHORTEST_INSIDE = 8


def lines_of(text: str) -> list[str]:
    """Folded. A line break may be spelled out, as in JSON."""
    lines = dict.fromkeys(map(fold, re.split(r"\n|\\n", text)))
    return [line for line in lines if any(map(str.isalnum, line))]


def text_of(stored: Path | None) -> str:
    return (stored and files.text_or_none(stored)) or ""


def _forms(line: str) -> set[str]:
    return {line, line[gutter.end() :] if (gutter := _GUTTER.match(line)) else line}


def _is_distinctive(line: str) -> bool:
    """More than a word that any program might print."""
    return len(line) >= 4 and not (line.isascii() and line.rstrip(".!").isalpha())


class NoteIndex:
    """The vault's notes by name and by line. Each is built when a run first needs it."""

    def __init__(self, assistant: Assistant) -> None:
        self._assistant = assistant

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for note in self._assistant.notes.names:
            found[fold(os.path.basename(note))].append(note)
        return found

    @cached_property
    def folders(self) -> set[str]:
        folders = set(map(os.path.dirname, self._assistant.notes.names))
        return {fold(name) for each in folders for name in (each, *each.split("/"))}

    @cached_property
    def _by_line(self) -> dict[int, tuple[str, ...]]:
        """Two notes are enough to know that a line tells nothing."""
        found: dict[int, tuple[str, ...]] = {}
        for note in self._assistant.notes.names:
            if note.endswith((".md", ".txt")):
                for key in map(hash, lines_of(text_of(self._assistant.notes.path(note)))):
                    found[key] = (*found.get(key, ())[:1], note)
        return found

    def holding(self, line: str) -> set[str]:
        forms = filter(_is_distinctive, _forms(line))
        return {note for form in forms for note in self._by_line.get(hash(form), ())}

    def named_in(self, line: str) -> Iterator[tuple[list[str], int]]:
        """For each name in a folded line, the notes that it may mean, and where it ends."""
        for extension in _EXTENSION.finditer(line):
            head = line[: extension.end()]
            starts = _NAME_START.finditer(head, max(head.rfind("/"), len(head) - 255, 0))
            notes = next(filter(None, (self._by_name.get(head[at.end() :]) for at in starts)), [])
            if notes:
                in_full = [each for each in notes if head.endswith(fold(each))]
                yield [max(in_full, key=len)] if in_full else notes, extension.end()


@dataclass
class Quotes:
    """What one output has shown."""

    notes: list[str]
    either: set[str]
    """Notes that share a line of it, and have no other there."""
    has_unplaced_lines: bool


class Quoting:
    """Holds an attempt's outputs against the notes. `load` gives a file's text as it is now."""

    def __init__(self, index: NoteIndex, load: Callable[[str], str]) -> None:
        self._index = index
        self._load = load
        self._texts: dict[str, tuple[str, set[str]]] = {}

    def find(
        self,
        output: str,
        asked: str,
        opened: Collection[str],
        older: Collection[str],
        *,
        wide: bool,
    ) -> Quotes:
        """`asked` is the call's own input, and `opened` what it is known to have opened.

        Of those a fragment will do. Of what was opened before, or is merely named, it takes a whole
        line; and so of any note, if the call is `wide`: it may have opened files unseen.
        """
        self._texts, asked = {}, fold(asked)
        named = {*older, *(each for notes, _ in self._index.named_in(asked) for each in notes)}
        owners: list[set[str]] = []
        rest = []
        for line in lines_of(output):
            names = list(self._index.named_in(line))
            named |= {note for notes, _ in names for note in notes}
            if names and (behind_name := self._behind_name(line, *names[0])) is not None:
                owners.append(behind_name)
            elif not (names and names[-1][1] == len(line)) and not self._is_no_quote(line, asked):
                rest.append(line)
        placed = [self._owners(line, opened, named, wide=wide) for line in rest]
        owners += placed
        sure = list(dict.fromkeys(note for each in owners if len(each) == 1 for note in each))
        either = {note for each in owners if each.isdisjoint(sure) for note in each}
        return Quotes(sure, either, not all(placed))

    def _is_no_quote(self, line: str, asked: str) -> bool:
        is_folder = line.strip("./:") in self._index.folders
        is_count = re.fullmatch(r"\d{1,2}( total)?", line)
        return bool(is_folder or is_count or _STATUS.fullmatch(line)) or line in asked

    def _behind_name(self, line: str, notes: list[str], end: int) -> set[str] | None:
        """For a line such as `kb/bike.md:2:text`. None if it is no such line."""
        if not (parts := re.fullmatch(r"[:-](?:\d+[:-])? ?(.*)", line[end:])):
            return None
        if re.fullmatch(r"\d{0,2}", parts[1]):  # a count
            return set()
        return {note for note in notes if parts[1] in self._text(note)[0]} or None

    def _owners(
        self, line: str, opened: Collection[str], named: Collection[str], *, wide: bool
    ) -> set[str]:
        forms = _forms(line)
        distinctive = set(filter(_is_distinctive, forms))
        return (
            {note for note in opened if forms & self._text(note)[1]}
            or {note for note in named if distinctive & self._text(note)[1]}
            or (self._index.holding(line) if wide else set())
            or {note for note in opened if self._overlaps(forms, note)}
        )

    def _overlaps(self, forms: set[str], note: str) -> bool:
        whole, lines = self._text(note)
        line = max(forms, key=len)
        pieces = [each for each in forms if len(each) >= 4 or not each.isascii()]
        return (
            any(each in whole for each in pieces)
            or any(len(each) >= _SHORTEST_INSIDE and each in line for each in lines)
            or any(code in whole for code in _CODE.findall(line))
        )

    def _text(self, note: str) -> tuple[str, set[str]]:
        if note not in self._texts:
            text = self._load(note)
            self._texts[note] = fold(text), set(lines_of(text))
        return self._texts[note]
