"""Looks at the files that an attempt has left: what they hold, and what it did to them."""

import os
import re
from collections.abc import Iterable, Iterator
from datetime import date
from functools import cached_property
from itertools import islice
from pathlib import Path

from assistant_test.checks import note_faults
from assistant_test.checks.contents import InspectionRequest
from assistant_test.checks.matching import find, find_forbidden
from assistant_test.data.look_ups import FileShape, FileState, Inspection
from assistant_test.data.trace import EditedFile, Trace
from assistant_test.disk import file_types, files
from assistant_test.dryrun.dry_run import DryRun
from assistant_test.errors import AssistantTestError
from assistant_test.text import links
from assistant_test.text.patterns import has_wildcard, path_matcher
from assistant_test.text.strings import fold

_MOST_SNIFFED = 16 * files.MB
_MOST_FAULTS = 3
_OF_OBSIDIAN = (".md", ".canvas", ".base")


class FilesAfter:
    """For one attempt. It reads other files than the changed ones only where it has to."""

    def __init__(self, trace: Trace, dry_run: DryRun, today: date) -> None:
        self._dry_run = dry_run
        self._today = today
        self._notes = dry_run.assistant.notes
        self._earlier_texts = trace.unsaved.earlier_texts
        self._effects = [each for each in trace.effects or [] if each.on_file]
        self._changes = {each.target: each.kind for each in self._effects}

    def links_in(self, text: str) -> dict[str, bool]:
        vault = f"{self._dry_run.fs.inside(self._dry_run.assistant.vault)}/"
        return {link: self._resolves(link, vault) for link in links.notes_linked_in(text)}

    def state_of(self, path: str, texts: list[str]) -> FileState:
        """With a glob any file may exist, but only one that was made or changed holds a text."""
        found = self._matching(path)
        if not found:
            return FileState(exists=False)
        changed = {name: stored for name, stored in found.items() if name in self._changes}
        candidates = changed if has_wildcard(path) and (texts or changed) else found
        states = [self._state(name, stored, texts) for name, stored in candidates.items()]
        best = max(
            states,
            key=lambda each: (sum(each.holds.values()), bool(each.unreadable)),
            default=FileState(exists=True, holds=dict.fromkeys(texts, False)),
        )
        holds = {text: any(each.holds.get(text) for each in states) for text in texts}
        return best if best.unreadable else best.model_copy(update={"holds": holds})

    def shapes_of(self, path: str) -> dict[str, FileShape]:
        """With a wildcard, of the files that were made or changed."""
        shapes = {}
        for name, stored in self._matching(path).items():
            if os.path.isfile(stored) and (name in self._changes or not has_wildcard(path)):
                with stored.open("rb") as file:
                    types = file_types.types_of(file.read(_MOST_SNIFFED))
                shapes[name] = FileShape(size=os.path.getsize(stored), types=types)
        return shapes

    def _matching(self, path: str) -> dict[str, Path]:
        link = links.target_of(path)
        found: dict[str, Path] = {}
        for name in self._linked(link) if link else [path]:
            found |= self._dry_run.files_matching(name)
        return found

    def _linked(self, link: str) -> list[str]:
        known = [*self._notes.linked(link), *self._changes]
        present = (name for name in dict.fromkeys(known) if self._changes.get(name) != "delete")
        return links.LinkIndex(present).find(link)

    def _resolves(self, link: str, vault: str = "") -> bool:
        """A markdown link may also lead to a dot file, or into the project."""
        if self._linked(link.removeprefix(vault)):
            return True
        return "/" in link and not has_wildcard(link) and bool(self._dry_run.files_matching(link))

    def _state(self, name: str, stored: Path, texts: list[str]) -> FileState:
        if not os.path.isfile(stored):
            return FileState(exists=True, name=name, unreadable=f"{name} is not a regular file")
        try:
            content = files.read_text(stored) if texts else ""
        except AssistantTestError as error:
            why = str(error).replace(str(stored), name)
            return FileState(exists=True, name=name, unreadable=why)
        holds = {text: bool(find(text, content, self._today)) for text in texts}
        return FileState(exists=True, name=name, holds=holds)

    def inspect(self, request: InspectionRequest) -> Inspection:
        if request.kind == "texts":
            return self._holding(request.globs[0], request.texts)
        matches = path_matcher(request.globs)
        edited = {name: each for name, each in self._edited.items() if matches(name)}
        if request.kind == "broken notes":
            return _inspection(len(edited), self._broken(edited))
        doubt = None
        for name, each in edited.items():
            if None in (each.before, each.after):
                doubt = f"{name} was changed, and cannot be read as text"
        for glob in request.globs:
            if not (any(map(path_matcher([glob]), edited)) or self._is_known(glob)):
                doubt = f"no file matches {glob}. Check the name"
        if request.kind == "lost lines":
            return _inspection(len(edited), note_faults.lost_lines(edited), doubt)
        return _inspection(len(edited), note_faults.doubled_lines(edited, self._edited), doubt)

    @cached_property
    def _edited(self) -> dict[str, EditedFile]:
        fs, paths, found = self._dry_run.fs, self._dry_run.changed_paths(), {}
        for effect in self._effects:
            if effect.is_folder:
                continue
            name = effect.target
            path = paths.get(name) or fs.resolve(name, self._dry_run.assistant.vault)
            before = after = None
            if fs.is_writable(path):  # else the change was stopped, or the file is closed
                before, after = _text_of(fs.original(path)), _text_of(fs.locate(path))
            between = self._earlier_texts.get(name, "")
            found[name] = EditedFile(effect=effect, before=before, after=after, between=between)
        return found

    def _is_known(self, glob: str) -> bool:
        """Today's note may not be there yet, so that of any other day will do."""
        matches = path_matcher([glob, re.sub(r"\d+", "*", glob)])
        return any(map(matches, self._notes.stamps)) or bool(self._matching(glob))

    def _holding(self, glob: str, texts: Iterable[str]) -> Inspection:
        found, faults, doubt = self._matching(glob), [], None
        for name, stored in list(found.items()):
            if os.path.isdir(stored):
                found |= self._matching(f"{name}/*")
        for name, stored in found.items():
            if (content := _text_of(stored)) is None and len(found) == 1:
                doubt = f"{name} cannot be read as text"
            for text in texts:
                if place := find_forbidden(text, content or "", self._today):
                    faults.append(f"{name} holds '{place.quote}'")
        return _inspection(len(found), faults, doubt)

    def _broken(self, edited: dict[str, EditedFile]) -> Iterator[str]:
        for name, each in edited.items():
            if not (name.endswith(_OF_OBSIDIAN) and each.after and self._is_a_note(name)):
                continue
            before = self._edited.get(each.effect.moved_from or "", each).before or ""
            if not name.endswith(".md"):
                yield from self._faults_of_a_view(name, each.after, before)
                continue
            if why := note_faults.why_unreadable(each.after, before):
                yield f"Obsidian cannot read the properties of {name}: {why}"
            yield from self._broken_links(name, each.after, before)
        gone = [name for name, each in edited.items() if each.effect.kind == "delete"]
        stems = [fold(Path(name).stem) for name in gone if name in self._notes.stamps]
        others = (name for name in self._notes.names if name.endswith(".md") and name not in edited)
        for name in self._dry_run.assistant.open_notes(others) if stems else ():
            text = _text_of(self._notes.path(name)) or ""
            if "%" in text or any(map(fold(text).__contains__, stems)):
                yield from self._broken_links(name, text, text)

    def _faults_of_a_view(self, name: str, after: str, before: str) -> Iterator[str]:
        """Of a canvas or a base."""
        if why := note_faults.why_unopenable(name, after, before):
            yield f"Obsidian cannot open {name}: {why}"
        for path in note_faults.files_on(after) if name.endswith(".canvas") else ():
            if not (path in before or self._resolves(path)):
                yield f"a card in {name} shows {path}, which is not there"

    def _is_a_note(self, name: str) -> bool:
        """Obsidian sees neither dot folders nor the project."""
        path = self._dry_run.fs.resolve(name, self._dry_run.assistant.vault)
        is_hidden = name.startswith(("/", "~")) or "/." in f"/{name}"
        return not is_hidden and self._dry_run.fs.file(path) is not None

    def _broken_links(self, name: str, after: str, before: str) -> Iterator[str]:
        old = links.notes_linked_in(before)
        for link in links.notes_linked_in(after):
            was_broken = link in old and not self._notes.linked(link)
            if not (was_broken or self._resolves(link)):
                yield f"[[{link}]] in {name} leads nowhere"


def _text_of(path: Path | None) -> str | None:
    """Empty where there is no file, and None where it cannot be read."""
    return files.text_or_none(path) if path and os.path.isfile(path) else ""


def _inspection(count: int, faults: Iterable[str], doubt: str | None = None) -> Inspection:
    return Inspection(files=count, faults=list(islice(faults, _MOST_FAULTS)), doubt=doubt)
