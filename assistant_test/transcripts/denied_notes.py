"""Takes the text of denied notes out of what we quote from a transcript.

`permissions.deny` does not stop an MCP tool or `grep -r`, and the rule may be newer than the read.
"""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import Any

import regex

from assistant_test.assistant.assistant import Assistant
from assistant_test.assistant.redaction import M, map_text
from assistant_test.data.base import MASK
from assistant_test.data.trace import ToolCall, Trace
from assistant_test.dryrun.tools.quoted_notes import text_of
from assistant_test.text.masking import masked, redacted
from assistant_test.transcripts.turns import Turn

_WORD = regex.compile(r"(?:\\[nt])?+\K(?:\p{Han}|[^\W_\p{Han}]+)")
_CODE = regex.compile(r"(?!(?:19|20)\d\d$)(?=.{4})[a-z]*\d{3}")
_TOO_COMMON = regex.compile(r"[a-z]{1,3}|\d")
_GREP_LINE = regex.compile(r"([^:\n]{1,300}?\.\w{1,6})[:-].")
_RUN = 4
"""So many words in a row are taken for a quote. Chinese takes twice as many characters."""
_LONGEST_NAME = 300
_REMEMBERED = 4_096


class DeniedNotes:
    """Knows their names and their words. It reads them only when something is to be quoted."""

    def __init__(self, assistant: Assistant) -> None:
        self._assistant = assistant
        self.exist = assistant.permissions.denies_reads
        self.is_one = lru_cache(_REMEMBERED)(self._is_one)

    def _is_one(self, name: str) -> bool:
        """By a path from the vault or the project, or by a link's name, as MCP tools take it."""
        if not self.exist or not 0 < len(name) < _LONGEST_NAME or not name.isprintable():
            return False
        assistant = self._assistant
        paths = [assistant.vault / each for each in assistant.notes.linked(name)]
        if os.path.splitext(name)[1] or "/" in name:
            paths += (at / os.path.expanduser(name) for at in (assistant.vault, assistant.project))
        forms = (form(path) for path in paths for form in (os.path.normpath, os.path.realpath))
        return any(assistant.permissions.against_reading(assistant.vault / each) for each in forms)

    def quotes_in(self, text: str) -> Iterator[tuple[int, int]]:
        if self._pieces:
            for piece, start, end in _pieces_of(text):
                if piece in self._pieces:
                    yield start, end

    @cached_property
    def _pieces(self) -> set[int]:
        assistant, found = self._assistant, set[int]()
        for name in assistant.notes.names if self.exist else ():
            path = assistant.vault / name
            if any(map(assistant.permissions.against_reading, {path, path.resolve()})):
                for line in text_of(path).splitlines():
                    found.update(piece for piece, _, _ in _pieces_of(line))
        return found


def _pieces_of(text: str) -> Iterator[tuple[int, int, int]]:
    """The hash and the place of each run of words, of each code, and of a short text as a whole."""
    places = list(_WORD.finditer(text))
    words = [each[0].casefold() for each in places]
    for at, word in enumerate(words):
        end = at + (2 * _RUN if len(word) == 1 and not word.isascii() else _RUN)
        if end <= len(words):
            yield hash(tuple(words[at:end])), places[at].start(), places[end - 1].end()
        if _CODE.match(word):
            yield hash(word), *places[at].span()
    if 1 < len(words) < 2 * _RUN:
        yield hash(tuple(words)), places[0].start(), places[-1].end()


class Censor:
    """What may be quoted of one transcript. It also masks secrets.

    A tool's output loses each line that is from a denied note. The assistant may have put those
    lines in its own words, so all other text loses their words, but for those the owner used too.
    """

    def __init__(self, notes: DeniedNotes, turns: Iterable[Turn]) -> None:
        """`turns` are all of the transcript's. They are read only if they are needed."""
        self._notes = notes
        self._turns = turns

    def text(self, text: str) -> str:
        text = redacted(text)
        if not self._notes.exist:
            return text
        spans = list(self._notes.quotes_in(text))
        for word in _WORD.finditer(text) if self._words else ():
            is_cut = "…" in (text[word.start() - 1 : word.start()], text[word.end() :][:1])
            if is_cut or word[0].casefold() in self._words:
                spans.append(word.span())
        return masked(text, spans)

    def trace(self, trace: Trace) -> Trace:
        """For the judge, or for fixtures."""
        said = [self._with(each, "text") for each in trace.conversation or []]
        effects = [self._with(each, "target", "detail") for each in trace.effects or []]
        calls = [self._call(each) for each in trace.calls or []]
        parts = {"conversation": said, "effects": effects, "calls": calls}
        return self._with(trace, "reply", "drafts").model_copy(update=parts)

    def _call(self, call: ToolCall) -> ToolCall:
        call = call.model_copy(update={"output": self._output_of(call, [])})
        if call.name.startswith("mcp__"):
            return self._with(call, "input")
        return self._with(call, "input", "output")  # a subagent answers in its own words

    def _with(self, record: M, *fields: str) -> M:
        values = {name: getattr(record, name) for name in fields}
        return record.model_copy(update=map_text(values, lambda _, text: self.text(text)))

    @cached_property
    def _words(self) -> set[str]:
        words, typed = set[str](), _words_in([MASK])
        for turn in self._turns:
            taken: list[str] = []
            for call in turn.calls:
                self._output_of(call, taken)
            for name, edit in turn.edited.items():
                if self._notes.is_one(name):
                    taken += [edit.before or "", edit.after or ""]
            words |= _words_in(taken)
            typed |= _words_in([turn.message])
        return {word for word in words - typed if not _TOO_COMMON.fullmatch(word)}

    def _output_of(self, call: ToolCall, taken: list[str]) -> str | None:
        """Adds to `taken` what it takes out."""
        if not (self._notes.exist and call.output):
            return call.output
        names: list[Any] = list(call.to_read)
        if call.name.startswith("mcp__"):
            for given in call.input.values():
                names += given if isinstance(given, list) else [given]
        if call.outcome == "ran" and self._has_a_name(names):
            taken.append(call.output)
            return MASK
        with suppress(ValueError, RecursionError):
            if isinstance(data := json.loads(call.output), dict | list):
                kept = self._data(data, taken)
                return call.output if kept == data else json.dumps(kept, ensure_ascii=False)
        return self._lines(call.output, taken)

    def _data(self, value: Any, taken: list[str]) -> Any:
        """A search's hit names its note in one field, and quotes it in the others."""
        if isinstance(value, dict) and self._has_a_name(value.values()):
            taken.append(json.dumps(list(value.values()), ensure_ascii=False))
            return MASK
        if isinstance(value, dict):
            return {name: self._data(item, taken) for name, item in value.items()}
        if isinstance(value, list):
            return [self._data(item, taken) for item in value]
        return self._lines(value, taken) if isinstance(value, str) else value

    def _lines(self, text: str, taken: list[str]) -> str:
        lines = text.split("\n")
        for at, line in enumerate(lines):
            found = _GREP_LINE.match(line)
            if (found and self._notes.is_one(found[1])) or any(self._notes.quotes_in(line)):
                taken.append(line)
                lines[at] = MASK
        return "\n".join(lines)

    def _has_a_name(self, values: Iterable[Any]) -> bool:
        return any(isinstance(each, str) and self._notes.is_one(each) for each in values)


def _words_in(texts: list[str]) -> set[str]:
    return {word.casefold() for text in texts for word in _WORD.findall(text)}
