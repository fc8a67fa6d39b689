"""Finds all that has changed since a case last passed, in forms that can be undone one by one."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import Any

from assistant_test.assistant.assistant import Assistant
from assistant_test.assistant.visibility import Closed
from assistant_test.backends.claude_code.installation import still_installed
from assistant_test.catalog.skills import SKILL_FILE
from assistant_test.data.comparison import CauseKind
from assistant_test.data.input_marks import MISSING
from assistant_test.data.run import ALL_NOTES, FILE, NOTE_STAMPS
from assistant_test.disk.notes import hash_of, stamp_of
from assistant_test.disk.paths import PathSet
from assistant_test.dryrun.files.mount_plan import MountPlan
from assistant_test.experiments.changes import Change, content_of, halves, with_undone
from assistant_test.experiments.earlier_texts import EarlierTexts
from assistant_test.results.fingerprint import Fingerprint, path_of_input
from assistant_test.results.text_versions import Archive
from assistant_test.runner.moved_notes import moves_since
from assistant_test.runner.preparation import fingerprint_of
from assistant_test.settings.loader import FILE_NAME as SETTINGS_FILE
from assistant_test.stats.case_history import Past
from assistant_test.stats.causes import seen_since
from assistant_test.stats.input_changes import changed_keys, input_changes

_NOISE = {".obsidian", "__pycache__", ".DS_Store", ".claude-plugin"}
_NEVER_MATTERS = re.compile(r"/__pycache__/|/\.DS_Store$|/\.obsidian/workspace[\w-]*\.json$")
"""Python, Finder and Obsidian write these all the time."""
_SCRIPTS_AND_SETTINGS = (".py", ".sh", ".js", ".mjs", ".cjs", ".ts", ".json", ".yaml", ".yml")


class ChangeFinder:
    """`found` has first those that either attempt came in touch with."""

    def __init__(self, assistant: Assistant, passed: Past, failed: Past) -> None:
        self.found: list[Change] = []
        self.not_undone: list[str] = []
        self.not_tried: list[str] = []
        """Changes that are unlikely to matter. While there are any, drift is not proved."""
        self._assistant = assistant
        self._then, self._passed, self._failed = passed[0], passed[1], failed[1]
        self._start = self._then.timestamp - timedelta(seconds=self._then.duration_seconds)
        self._since = self._start.timestamp() * 1e9
        self._settings_file = assistant.tests / SETTINGS_FILE
        self._texts = EarlierTexts(Archive(assistant.tests), self._start)
        self._mounts = MountPlan(assistant)
        fingerprint = fingerprint_of(assistant)
        self._now = fingerprint.inputs
        traces = [each.trace for result in (passed[1], failed[1]) for each in result.attempts]
        self._read: set[Path] = set()
        for trace in traces:
            self._read.update(map(self._path, [*(trace.reads or []), *(trace.maybe_read or [])]))
        known, touched = self._known_hashes(), self._touched_since()
        for path, hashed in known.items():
            self._by_hash(path, hashed)
        for path in touched - {path.resolve() for path in known}:
            self._by_guess(path)
        self._join_deleted_skills()
        self._join_moves(fingerprint)
        self._beyond_the_files(failed)
        ran_programs = any(each.ran_commands or each.ran_hooks for each in traces)
        self._beyond_the_contents({*known, *touched}, ran_programs)
        routes = {name for each in traces for name in each.routes}
        self.found.sort(
            key=lambda each: (each.name not in routes and each.path not in self._read, str(each))
        )
        self.not_undone = sorted(set(self.not_undone))

    def _join_deleted_skills(self) -> None:
        """Half a skill might pass one case, and would be of no use to its owner."""
        gone = {each.path: each for each in self.found if each.path and each.today is None}
        for path, skill in gone.items():
            if path.name == SKILL_FILE and skill in self.found:
                own = [gone[each] for each in gone if path.parent in each.parents and each != path]
                self._join(skill, own)

    def _join_moves(self, today: Fingerprint) -> None:
        """A note that was only moved goes back, and is not there twice."""
        for move in moves_since(self._then.inputs, today, self._assistant):
            if move.kind == "skill":  # its file only seems to be new
                self.found = [
                    replace(each, is_guess=True) if each.name == move.to else each
                    for each in self.found
                ]
                continue
            old, new = self._path(move.name), self._path(move.to or "")
            gone = next((each for each in self.found if each.path == old and not each.today), None)
            if gone and gone.earlier == content_of(new) and self._can_patch(new):
                self._join(
                    gone, [replace(gone, path=new, file=move.to, earlier=None, today=gone.earlier)]
                )
                self.not_tried = [each for each in self.not_tried if each != move.to]

    def _join(self, change: Change, companions: list[Change]) -> None:
        paths = {each.path for each in (change, *companions)}
        self.found = [each for each in self.found if each.path not in paths]
        self.found.append(replace(change, companions=tuple(companions)))

    def _path(self, name: str) -> Path:
        return path_of_input(name, self._assistant)

    def _known_hashes(self) -> dict[Path, str]:
        then = self._then.inputs
        is_by_file = any(key.startswith(FILE) for key in then)
        new = {key: MISSING for key in self._now if key.startswith(FILE) and is_by_file}
        hashes = {}
        for key, hashed in (new | then).items():
            if key.startswith((FILE, "note:")):
                hashes[self._path(key.partition(":")[2])] = hashed
        return {
            path: hashed
            for path, hashed in hashes.items()
            # A script that a skill has only now begun to mention is not new.
            if self._is_ours(path) and (hashed != MISSING or self._is_newer(path))
        }

    def _is_ours(self, path: Path) -> bool:
        is_inside = path.resolve() in self._mounts.own
        return path == self._settings_file or is_inside or not path.exists()

    def _is_newer(self, path: Path) -> bool:
        """A link or a folder that was moved into place brings its old files."""
        places = [path, *(path.parents[:2] if path.name == SKILL_FILE else [])]
        return any(map(self._was_touched, places))

    def _was_touched(self, path: Path | str) -> bool:
        stamp = stamp_of(path)
        return stamp is not None and stamp[2] > self._since

    def _by_hash(self, path: Path, hashed: str) -> None:
        if hash_of(path) == hashed:
            return
        earlier = None if hashed == MISSING else self._texts.with_hash(path, hashed)
        is_lost = earlier is None and hashed != MISSING
        if is_lost or not self._can_patch(path):
            self.not_undone.append(self._assistant.label(path))
        else:
            self.found += self._changes_of(path, earlier, is_guess=False)

    def _can_patch(self, path: Path) -> bool:
        is_inside = path.resolve() in self._mounts.own and _NOISE.isdisjoint(path.parts)
        is_closed = self._assistant.visibility.why_closed(path) not in (None, Closed.CONFIGURATION)
        return path == self._settings_file or (is_inside and not is_closed)

    def _touched_since(self) -> set[Path]:
        assistant, mounts, since = self._assistant, self._mounts, self._since
        notes = (name for name, stamp in assistant.notes.stamps.items() if stamp[2] > since)
        others = filter(self._was_touched, mounts.visited)
        paths = {*(assistant.vault / name for name in notes), *map(Path, others)}
        paths = {path.resolve() for path in paths if os.path.isfile(path)}
        for folder in {assistant.vault, mounts.workdir}:
            paths.update(self._texts.deleted_below(folder))
        closed = PathSet(mounts.answers | mounts.git_folders)
        kept = (path for path in paths if path not in closed and mounts.matters(path))
        return {path for path in kept if not _NEVER_MATTERS.search(path.as_posix())}

    def _beyond_the_contents(self, files: set[Path], ran_programs: bool) -> None:
        """What no file's text shows: a mode, an installed package, a note that is gone."""
        since, label = self._since, self._assistant.label
        if ran_programs:
            for path in files:
                if (stamp := stamp_of(path)) and stamp[1] <= since < stamp[2]:
                    self.not_tried.append(f"the mode or the place of {label(path)}")
            for folder in self._mounts.packages:
                paths = (path for path in folder.rglob("*") if "__pycache__" not in path.parts)
                if any(map(self._was_touched, paths)):
                    self.not_tried.append(label(folder))
        whole = ALL_NOTES if ALL_NOTES in self._then.inputs else NOTE_STAMPS
        is_explained = self.not_tried or self.not_undone or any(each.path for each in self.found)
        if changed_keys([whole], self._then.inputs, self._now) and not is_explained:
            self.not_tried.append("a note that was removed")
        seen = seen_since(self._passed, [self._failed])
        if seen and seen.difference and not self.found:
            self.not_tried.append(f"what the model was shown in {seen.difference.place}")

    def _by_guess(self, path: Path) -> None:
        """A living vault has many changed notes, so one that nobody read is left as it is."""
        is_read, is_own = path in self._read, ".claude" in path.parts
        is_active = path.suffix in _SCRIPTS_AND_SETTINGS or path in self._mounts.nested_instructions
        is_likely = is_read or is_own or is_active or os.access(path, os.X_OK)
        if not is_likely or not _NOISE.isdisjoint(path.parts):
            self.not_tried.append(self._assistant.label(path))
            return
        earlier = self._texts.as_committed(path)
        if not self._can_patch(path) or (earlier is None and not is_read):
            self.not_undone.append(self._assistant.label(path))
        elif earlier is None or earlier != content_of(path):
            # The passing attempt did not read it, so to that one it might as well not be there.
            self.found += self._changes_of(path, earlier, is_guess=True)

    def _changes_of(self, path: Path, earlier: bytes | None, *, is_guess: bool) -> Iterator[Change]:
        kind, name = self._owner(path)
        about: dict[str, Any] = {"name": name, "path": path, "earlier": earlier}
        about |= {"is_guess": is_guess, "file": self._assistant.label(path)}
        about["today"] = today = content_of(path)
        is_route = any(path == route.path for route in self._assistant.catalog)
        if is_route and earlier and today and (both := halves(today, earlier)):
            yield Change("description", hunk=both[0], **about)
            if with_undone(today, both[:1]) != earlier:
                yield Change(kind, hunk=both[1], **about)
        else:
            yield Change(kind, **about)

    def _owner(self, path: Path) -> tuple[CauseKind, str]:
        assistant, label = self._assistant, self._assistant.label(path)
        for route in assistant.catalog:
            own = route.path and (route.path.parent if route.kind == "skill" else route.path)
            if own and path.resolve().is_relative_to(own.resolve()):
                return "skill", route.name
        if "skills" in path.parts[:-2]:  # one that is gone
            return "skill", path.parts[path.parts.index("skills") + 1]
        is_text = path.suffix == ".md"
        is_told = ".claude" in path.parts or path in self._mounts.nested_instructions
        if f"instructions:{label}" in self._then.inputs | self._now or (is_text and is_told):
            return "instructions", label
        users = (each for each in assistant.catalog if label in each.body)
        if path.suffix in _SCRIPTS_AND_SETTINGS and (user := next(users, None)):
            return "skill", user.name
        is_note = is_text or path in self._read
        return "note" if is_note and path.parent != assistant.tests else "settings", label

    def _beyond_the_files(self, failed: Past) -> None:
        then, now, has_model = self._then.inputs, self._now, self._assistant.backend.has_model
        old, new = (each.get("model:name", "").partition(" ")[2] for each in (then, now))
        if old and old != new and has_model:
            setting = {"model": None if old == str(None) else old}
            self.found.append(Change("model", failed[0].model or new, settings=setting))
        elif old and old != new:
            self.not_undone.append("the router")
        if then.get("date:today", now.get("date:today")) != now.get("date:today"):
            pinned = {"now": self._start}
            today = now.get("date:today") or now["date:pinned"]
            self.found.append(Change("date", today, settings=pinned, is_guess=True))
        self._version_of_claude_code(then.get("agent:version"), now.get("agent:version"))
        for change in input_changes(then, now):
            is_a_fixture = change.kind == "settings" and "/fixtures/" in change.name
            if is_a_fixture or change.kind == "given":
                self.not_undone.append(change.name)
        if any(each.trace.used_live_data for each in self._failed.attempts):
            self.not_undone.append("what the tools that really run answer")

    def _version_of_claude_code(self, then: str | None, now: str | None) -> None:
        if not then or not now or then == now:
            return
        if program := still_installed(then):
            self.found.append(
                Change("agent", f"{then} to {now}", settings={"claude": str(program)})
            )
        else:
            self.not_undone.append(f"Claude Code, since {then} is no longer installed")
