"""Finds the files from which a bot takes its prompt, so that a run can follow an edit."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path

from assistant_test.assistant.assistant import Assistant
from assistant_test.catalog import frontmatter, program_text
from assistant_test.catalog.bot import BODY
from assistant_test.disk import files
from assistant_test.settings.launch_note import PromptPart
from assistant_test.text.masking import redacted
from assistant_test.text.patterns import matches_path

_LARGEST = 256 * files.KB
_SHORTEST = 20
"""A shorter text may stand in a file by chance."""
_RUN = 5
"""So many words in a row do not."""
_WORD = re.compile(r"\\[nrt]|([\u3040-\u30ff\u3400-\u9fff]|[^\W\u3040-\u30ff\u3400-\u9fff]+)")
_TEXTS = (".md", ".txt", ".prompt", ".tmpl", ".j2", ".xml")
_STARTS_CLAUDE = re.compile(
    r"claude.(?:agent|code).sdk|@anthropic-ai/claude-code|-system-prompt|stream-json"
    r"|claude\W{1,6}-(?:p|-print)\b"
)
_NOT_THE_BOTS = {".git", ".obsidian", ".trash", ".stversions", ".smart-env", ".cache", ".venv"}


class Sources:
    """The assistant's files, held against one conversation."""

    def __init__(self, assistant: Assistant, started: datetime) -> None:
        self.holders: set[str] = set()
        """The files that hold words of the texts that were traced."""
        self.unknown: list[str] = []
        """Their words that stand in no file."""
        self._assistant = assistant
        self._started = started

    def trace(self, text: str) -> list[PromptPart]:
        """The text in parts. Each that is a whole file, or a whole string, names its source."""
        candidates = [each for name in self._texts for each in self._passages_of(name, text)]
        candidates.sort(key=lambda each: (-len(each.text), -self._likelihood(each)))
        parts = [PromptPart(text=text)] if text else []
        for candidate in candidates:
            parts = [piece for part in parts for piece in self._split(part, candidate)]
        rest = "\n".join(each.text for each in parts if not each.file)
        self.unknown += self._unknown_words(redacted(rest))
        return parts

    @property
    def has_unknown_text(self) -> bool:
        """A few words may only join the others."""
        return len(self.unknown) >= _RUN

    def is_written_down(self, line: str) -> bool:
        words = " ".join(_words(line))
        return any(words in " ".join(_words(self._texts[name])) for name in self.holders)

    def launchers(self, signs: list[str]) -> list[str]:
        """The programs that start Claude Code. A job's has none of the bot's `signs`."""
        starting = [name for name, text in self._programs.items() if _STARTS_CLAUDE.search(text)]
        signed = {*self.holders, *self.programs_with(signs)}
        return [name for name in starting if name in signed or len(starting) == 1]

    def programs_with(self, signs: list[str]) -> list[str]:
        return [name for name, text in self._programs.items() if any(s in text for s in signs)]

    def changed_after(self, name: str, moment: datetime) -> bool:
        with suppress(OSError):
            return self._assistant.bot_files.path_of(name).stat().st_mtime > moment.timestamp()
        return True

    def _split(self, part: PromptPart, candidate: PromptPart) -> list[PromptPart]:
        if part.file:
            is_a_twin = part.text == candidate.text and part.file != candidate.file
            if is_a_twin and (self._likelihood(candidate) or not self._likelihood(part)):
                self.holders.add(str(candidate.file))  # either may be the one that counts
            return [part]
        before, found, after = part.text.partition(candidate.text)
        if not found:
            return [part]
        if candidate.after not in (None, BODY):
            self.holders.add(str(candidate.file))
        pieces = [PromptPart(text=before), candidate, PromptPart(text=after)]
        return [each for each in pieces if each.text]

    def _passages_of(self, name: str, text: str) -> Iterator[PromptPart]:
        source = self._texts[name]
        forms: dict[str | None, str] = {None: source.strip()}
        if program_text.has_strings(Path(name)):
            forms.update(program_text.strings_of(source).items())
        elif source.startswith(BODY) and source.strip()[-_SHORTEST:] in text:
            forms[BODY] = frontmatter.split(source).body.strip()
        for after, form in forms.items():
            if len(form) >= _SHORTEST and (after is None or len(_words(form)) >= _RUN):
                if form in text:
                    yield PromptPart(file=name, after=after, text=form)
                elif after is None and (earlier := self._earlier_form(name, text)):
                    yield PromptPart(file=name, text=earlier)

    def _earlier_form(self, name: str, text: str) -> str | None:
        """A note such as the memory may have been added to since the conversation began."""
        if name in self._programs or not self.changed_after(name, self._started):
            return None
        own = [line.strip() for line in self._texts[name].splitlines() if line.strip()]
        lines = text.split("\n")
        shared = [at for at, line in enumerate(lines) if line.strip() in own]
        if 2 * len(shared) < len(own) or not shared or re.search(r"\{\{|\$\{", self._texts[name]):
            return None
        start, end = shared[0], shared[-1] + 1
        new = [line for line in own if line not in text]
        start -= bool(start and get_close_matches(lines[start - 1], new, 1))
        end += bool(end < len(lines) and get_close_matches(lines[end], new, 1))
        block = "\n".join(lines[start:end]).strip()
        is_close = 2 * len(shared) >= sum(bool(line.strip()) for line in lines[start:end])
        return block if is_close and len(block) >= _SHORTEST else None

    def _unknown_words(self, text: str) -> list[str]:
        """The files that hold the most of the other words become `holders`."""
        words = _words(text)
        unknown = set(range(len(words)))
        lines = {line.strip() for line in text.splitlines() if len(line) >= _SHORTEST}
        covers = {}
        for name, source in self._texts.items() if len(words) >= _RUN else ():
            is_code = program_text.has_strings(Path(name))
            if is_code or not lines.isdisjoint(source.splitlines()) or self._is_named(name):
                covers[name] = _covered(words, _words(source))
        # A README may quote the prompt, so programs and the files that they name come first.
        for names in ([n for n in covers if n in self._programs or self._is_named(n)], covers):
            while (most := max((len(covers[n] & unknown) for n in names), default=0)) >= _RUN:
                best = [name for name in names if len(covers[name] & unknown) >= 0.8 * most]
                self.holders.update(best)
                unknown -= {place for name in best for place in covers[name]}
        # Short pieces, such as a heading, may be in a file that holds the rest or starts the bot.
        for name in {*self.holders, *self.launchers([])}:
            unknown -= _covered(words, _words(self._texts[name]), 2)
        return [words[place] for place in sorted(unknown) if not words[place].isdigit()]

    def _likelihood(self, passage: PromptPart) -> int:
        """A file that a program names, then a program itself, then any other file."""
        if passage.file in self._programs:
            return 1
        return 2 if self._is_named(str(passage.file)) else 0

    def _is_named(self, name: str) -> bool:
        return os.path.basename(name) in self._names_in_programs

    @cached_property
    def _names_in_programs(self) -> set[str]:
        return set(re.findall(r"[\w-]+(?:\.\w+)+", "\n".join(self._programs.values())))

    @cached_property
    def _programs(self) -> dict[str, str]:
        return {n: text for n, text in self._texts.items() if program_text.is_program(Path(n))}

    @cached_property
    def _texts(self) -> dict[str, str]:
        assistant, texts = self._assistant, {}
        for path in dict.fromkeys(self._paths()):
            is_log = matches_path(assistant.settings.logs, assistant.label(path))
            is_text = path.suffix in _TEXTS or program_text.has_strings(path)
            may_be_read = is_text and not is_log and assistant.visibility.is_open(path)
            if may_be_read and (text := files.text_or_none(path, _LARGEST)) is not None:
                texts[assistant.bot_files.name_of(path)] = text
        return texts

    def _paths(self) -> Iterator[Path]:
        assistant = self._assistant
        for top in dict.fromkeys([assistant.project, assistant.vault, *assistant.extra_folders]):
            if Path.home().resolve().is_relative_to(top.resolve()):
                yield from (Path(each) for each in files.entries(top) if each.is_file())
                continue
            hidden = [Path(each) for each in files.entries(top) if each.name[0] == "."]
            for folder in (top, *(each for each in hidden if each.name not in _NOT_THE_BOTS)):
                yield from (folder / name for name in files.walk(folder, [assistant.tests]))


def _words(text: str) -> list[str]:
    """The same for a text and for the source that spells it, with quotes and escapes."""
    return list(filter(None, _WORD.findall(text)))


def _covered(words: list[str], source: list[str], run: int = _RUN) -> set[int]:
    runs = set(zip(*(source[at:] for at in range(run)), strict=False))
    starts = (at for at in range(len(words)) if tuple(words[at : at + run]) in runs)
    return {place for at in starts for place in range(at, at + run)}
