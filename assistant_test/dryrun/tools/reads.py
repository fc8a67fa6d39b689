"""Which notes an attempt read, which folders it searched, and which calls were look-ups."""

import json
import os
import re
from collections.abc import Iterable
from pathlib import Path

from assistant_test.actions import programs, shell
from assistant_test.actions.calls import paths_read
from assistant_test.data.trace import ANY_FILE, Effect, ToolCall
from assistant_test.disk import files
from assistant_test.dryrun.dry_run import DryRun
from assistant_test.dryrun.inside.syscall_log import MOST_OPENED
from assistant_test.dryrun.tools.observations import Observations
from assistant_test.dryrun.tools.quoted_notes import NoteIndex, Quoting, text_of

_MENTION = re.compile(r"(?<![^\s。，、？！])@(?:\"([^\"]+)\"|([\w~./][^\s`]*\w))")
_CODE_FILES = (".sh", ".bash", ".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl")


def mentions_in(text: str) -> list[str]:
    """The files that a message or a skill names as `@path`."""
    return list(dict.fromkeys(quoted or bare for quoted, bare in _MENTION.findall(text)))


class ReadTracker:
    """A note is read when its text reaches the model, by whatever tool."""

    def __init__(self, dry_run: DryRun, index: NoteIndex) -> None:
        self.read: list[str] = []
        self.searched: list[str] = []
        self._dry_run = dry_run
        self._quoting = Quoting(index, lambda name: text_of(self._stored(name)))
        self._maybe: set[str] = set()
        self._fresh: dict[str, str] = {}
        """What commands have opened since the last output, each with the program."""
        self._older: set[str] = set()
        self._unlisted = False
        """Whether they may have opened more than that."""

    @property
    def maybe_read(self) -> list[str]:
        return sorted(self._maybe.difference(self.read))

    @property
    def notes_opened(self) -> list[str]:
        """By the commands whose output has not been taken in yet."""
        return list(self._notes_among(self._fresh))

    def attached(self, text: str) -> None:
        """Claude Code shows the model each file that this mentions."""
        self.read += self._files(mentions_in(text))
        for path in filter(None, map(self._dry_run.resolve_word, mentions_in(text))):
            for each in (path, *map(Path, files.entries(path))):  # of a folder, the names
                self._dry_run.fs.fetch(each)

    def looked_at(self, name: str, path: Path) -> None:
        if name != "Read" and not self._dry_run.fs.file(path):
            self.searched.append(self._dry_run.note_name(path))
        elif not self._dry_run.fs.locate(path):  # it may appear later
            self.searched.append(self._dry_run.note_name(path.parent))

    def opened(self, seen: Observations) -> None:
        dry_run = self._dry_run
        self._unlisted |= len(seen.opened) > MOST_OPENED
        self._unlisted |= "model" in seen.roles and not seen.is_watched
        for program, word in seen.opened[:MOST_OPENED]:
            if (path := dry_run.resolve_word(word)) and dry_run.fs.file(path):
                self._fresh[dry_run.note_name(path)] = program
            elif path:
                self.searched.append(folder := dry_run.note_name(path))
                inside = dry_run.assistant.notes.matching([folder])
                self._unlisted |= len(inside) > MOST_OPENED
                self._fresh |= dict.fromkeys(inside if len(inside) <= MOST_OPENED else [], program)

    def returned(self, call: ToolCall, output: str) -> list[str]:
        """Take in what the model is shown. Returns the files that the call read or set out to."""
        named = self._files(paths_read(call.name, call.input))
        if call.name == "Read" and call.outcome == "ran":
            # A scratch file may hold what a command has copied there.
            shown = named + (self._quoted(output, "") if any(map(os.path.isabs, named)) else [])
        elif call.name == "Bash":
            shown = self._printed(str(call.input.get("command", "")), output, named)
        elif call.name == "Grep" or call.name.startswith("mcp__"):
            shown = self._quoted(output, json.dumps(call.input, ensure_ascii=False))
        else:
            shown = []
        self.read += shown
        return [*named, *shown]

    def inlined(self, skill_text: str | None) -> None:
        """A skill's inline commands have run. None if we are not shown what became of its text."""
        if not self._fresh and not self._unlisted:
            return
        if skill_text is not None:
            self.read += self._printed(None, skill_text, [])
            return
        for name, program in self._notes_among(self._fresh).items():
            (self.read.append if programs.prints_every_line(program) else self._maybe.add)(name)
        if self._unlisted:
            self._maybe.add(ANY_FILE)
        self._fresh, self._unlisted = {}, False

    def _quoted(self, output: str, asked: str) -> list[str]:
        return self._quoting.find(output, asked, [], self._older, wide=False).notes

    def _printed(self, line: str | None, output: str, named: list[str]) -> list[str]:
        commands = shell.simple_commands(line or "")
        fresh, unlisted = dict.fromkeys(named, "cat") | self._fresh, self._unlisted
        self._fresh, self._unlisted = {}, False
        started = {*(each.unwrapped for each in commands), *((each,) for each in fresh.values())}
        may_alter = any(programs.alters_text(each) for each in started if each[0] != "bash")
        may_read = may_alter or line is None or any(programs.prints_files(e[0]) for e in started)
        quotes = self._quoting.find(
            output, line or "", fresh, self._older, wide=unlisted and may_read
        )
        notes = self._notes_among(fresh)
        scripts = fresh.keys() - notes.keys()
        self._older |= notes.keys()
        if not (quotes.either & scripts):
            self._maybe |= quotes.either
        if quotes.has_unplaced_lines and may_alter:
            self._maybe |= {*notes, *([ANY_FILE] if unlisted else [])}
        return [name for name in quotes.notes if name not in scripts and self._stored(name)]

    def _notes_among(self, opened: dict[str, str]) -> dict[str, str]:
        """Less the scripts that were run, which hold the words that they print."""

        def is_run(name: str, program: str) -> bool:
            is_code = name.endswith(_CODE_FILES) or not Path(name).suffix
            return is_code and not programs.prints_files(program)

        return {name: program for name, program in opened.items() if not is_run(name, program)}

    def _files(self, words: Iterable[str]) -> list[str]:
        paths = filter(None, map(self._dry_run.resolve_word, words))
        return [self._dry_run.note_name(path) for path in paths if self._visible(path)]

    def _stored(self, name: str) -> Path | None:
        return self._visible(self._dry_run.fs.resolve(name, self._dry_run.assistant.vault))

    def _visible(self, path: Path) -> Path | None:
        is_closed = self._dry_run.assistant.visibility.why_closed_as_named(path)
        return None if is_closed else self._dry_run.fs.file(path)


class LookUpCalls:
    """The calls that reported something. Only the end shows which of them did no more.

    What the assistant said before the last of them may be a guess.
    """

    def __init__(self) -> None:
        self._notes: dict[str, list[str]] = {}
        """By call, the notes that it read. Empty for a search or a server's answer."""
        self._scripts: list[str] = []

    def read(self, call_id: str, notes: list[str]) -> None:
        self._notes[call_id] = notes

    def reported(self, call_id: str, call: ToolCall, notes: list[str]) -> None:
        """As far as its words tell. What was observed comes first."""
        if call_id not in self._notes:
            self._notes[call_id] = notes
            if call.scripts and not notes:
                self._scripts.append(call_id)

    def marked(self, calls: dict[str, ToolCall], effects: list[Effect]) -> list[ToolCall]:
        """Reading a note in order to change it is no look-up, nor is a script that keeps a log."""
        own = [each for each in effects if each.on_file and not each.earlier]
        changed = {each.target for each in own}
        found = {key for key, notes in self._notes.items() if not notes or set(notes) - changed}
        named = {name for call in calls.values() for name in call.to_write}
        if any(not each.by_hook and each.target not in named for each in own):
            found -= set(self._scripts[-1:])  # one of them wrote, and a log comes last
        return [
            call.model_copy(update={"looks_up": True}) if key in found else call
            for key, call in calls.items()
        ]
