"""The vault's files as they were at one moment, and their hashes, each worked out at most once."""

import marshal
import os
import re
import time
from bisect import bisect_left
from collections.abc import Collection, Iterable
from contextlib import suppress
from copy import copy
from functools import cached_property
from itertools import chain
from operator import itemgetter
from pathlib import Path
from typing import Self

from assistant_test.data.input_marks import MISSING
from assistant_test.disk import files
from assistant_test.disk.patch import Patch
from assistant_test.errors import AssistantTestError
from assistant_test.text.links import LinkIndex
from assistant_test.text.patterns import path_matcher
from assistant_test.text.strings import digest

Stamp = tuple[int, int, int]
"""A file's size, its time, and that of its last change, which no sync client can set back."""
_PLAIN = re.compile(r"[\w ./-]+", re.ASCII)
_FEW = 100
"""Files that are quicker read than looked up."""
_HASHED_BYTES = 256 * files.KB
"""Beyond this, an attachment is known by its size and time."""
_SETTLED_NS = 2 * 10**9
"""Some file systems keep time so coarsely that a file this new could change again unnoticed."""


class Notes:
    """Every file of the vault but for the tests and dot files, by relative path."""

    def __init__(self, vault: Path, skip: Collection[Path]) -> None:
        self._vault = vault
        self._skip = skip
        self._patch = Patch()
        self._listed_at = time.time_ns()
        self.stamps: dict[str, Stamp] = {}
        self.of_other_owners: list[str] = []
        """Those that belong to another user or group."""
        ours = (os.geteuid(), os.getegid()) if os.name == "posix" else (0, 0)
        for name, entry in files.walk_entries(vault, skip):
            try:
                status = entry.stat()
            except OSError:  # the live assistant has just removed it
                continue
            self.stamps[name] = status.st_size, status.st_mtime_ns, status.st_ctime_ns
            if (status.st_uid, status.st_gid) != ours:
                self.of_other_owners.append(name)
        self._hashes: dict[str, str] = {}
        self._has_recalled = False
        self.is_watched = False
        """Whoever watches will learn of a change, so a run need not look for one."""

    @cached_property
    def names(self) -> list[str]:
        return sorted(self.stamps)

    @property
    def size(self) -> int:
        return sum(stamp[0] for stamp in self.stamps.values())

    def linked(self, link: str) -> list[str]:
        return self._links.find(link)

    @cached_property
    def _links(self) -> LinkIndex:
        return LinkIndex(self.names)

    def path(self, name: str) -> Path:
        """The file to read for a note."""
        return self._patch.source(self._vault / name)

    def _name_of(self, path: Path) -> str:
        return path.relative_to(self._vault).as_posix() if self._vault in path.parents else ""

    def patched(self, patch: Patch) -> Self:
        if not patch:
            return self
        later = copy(self)
        later._patch, later.stamps, later._hashes = self._patch | patch, dict(self.stamps), {}
        for path in (*patch.removed, *patch.written, *patch.stand_ins):
            name = self._name_of(path)
            if not name or "/." in f"/{name}":
                continue
            if stamp := stamp_of(later.path(name)):
                later.stamps[name] = stamp
            else:
                for gone in [each for each in later.stamps if f"{each}/".startswith(f"{name}/")]:
                    del later.stamps[gone]
        if later.stamps.keys() != self.stamps.keys():
            for outdated in ("names", "_links"):
                vars(later).pop(outdated, None)
        return later

    def matching(self, patterns: Iterable[str]) -> list[str]:
        names = self.names
        patterns = [each.removeprefix("./").rstrip("/") for each in patterns]
        if {".", ""} & set(patterns):
            return names
        if not all(map(_PLAIN.fullmatch, patterns)):
            return list(filter(path_matcher(patterns), names))
        # The usual case: in sorted names, those of a folder stand together.
        spans = [(f"{each}/", f"{each}0") for each in patterns] + [(p, f"{p}\0") for p in patterns]
        spans += [(f"{each}.md", f"{each}.md\0") for each in patterns]
        found = (names[bisect_left(names, low) : bisect_left(names, high)] for low, high in spans)
        return sorted(set(chain.from_iterable(found)))

    def is_settled(self, name: str) -> bool:
        """Whether any later change to it is sure to show in its stamp."""
        return self.stamps[name][2] < self._listed_at - _SETTLED_NS

    def stamp_of_all(self, names: list[str]) -> str | None:
        """One for them all, which is quicker to compare. None while any of them is unsettled."""
        stamps = list(map(self.stamps.__getitem__, names))
        newest = max(map(itemgetter(2), stamps), default=0)
        is_settled = newest < self._listed_at - _SETTLED_NS
        return digest(marshal.dumps((names, stamps), 2)) if is_settled else None

    def hash(self, name: str) -> str:
        """Of the file as it was listed. If it has changed since, one that equals no other."""
        if name not in self._hashes:
            path = self.path(name) if self._patch else os.path.join(self._vault, name)
            found = hash_of(path)
            is_same = stamp_of(path) == self.stamps[name]
            self._hashes[name] = found if is_same else os.urandom(8).hex()
        return self._hashes[name]

    def hash_of_folder(self, folder: str) -> str:
        names = self.matching([folder])
        if len(names) <= _FEW:
            return self._hash_of_all(names)
        memory = files.cache_entry("hashes", f"{self._vault}\n{folder}")
        stamp = self.stamp_of_all(names)
        known = (files.text_or_none(memory) or "").split()
        if known[:1] == [stamp]:
            return known[-1]
        self._recall()
        found = self._hash_of_all(names)
        if stamp:
            with suppress(AssistantTestError):  # it only saves time
                files.write_atomically(memory, f"{stamp} {found}")
        return found

    def _hash_of_all(self, names: list[str]) -> str:
        new = [name for name in names if name not in self._hashes]
        for name in new:
            self.hash(name)
        if sum(map(self.is_settled, new)) > _FEW:
            self._remember()
        return digest(str([(name, self._hashes[name]) for name in names]))

    def after_saves(self, paths: Iterable[Path]) -> Self | None:
        """For one who watches the vault, and knows that only these were saved.

        None if that will not do, as when a note came or went.
        """
        later = copy(self)
        later.stamps, later._hashes, later.is_watched = dict(self.stamps), dict(self._hashes), True
        for path in paths:
            name = self._name_of(path)
            if name in self.stamps and (stamp := stamp_of(path)):
                later.stamps[name] = stamp
                later._hashes.pop(name, None)
            elif "/." not in f"/{name}" and not any(map(path.is_relative_to, self._skip)):
                return None
        return later

    def have_changed(self) -> bool:
        """A file that was saved again as it was has not, as far as its hash is known."""
        now = Notes(self._vault, self._skip)
        if now.stamps.keys() != self.stamps.keys():
            return True
        saved = (name for name, stamp in now.stamps.items() if stamp != self.stamps[name])
        return any(now.hash(name) != self._hashes.get(name) for name in saved)

    @cached_property
    def _memory(self) -> Path:
        return files.cache_entry("hashes", str(self._vault))

    def _recall(self) -> None:
        if not self._has_recalled:
            self._has_recalled, stamps = True, self.stamps
            with suppress(OSError, EOFError, ValueError, TypeError):
                rows = marshal.loads(self._memory.read_bytes())
                self._hashes |= {name: of for name, stamp, of in rows if stamps.get(name) == stamp}

    def _remember(self) -> None:
        settled = filter(self.is_settled, self._hashes)
        rows = [(name, self.stamps[name], self._hashes[name]) for name in settled]
        with suppress(AssistantTestError):  # it only saves time
            files.write_atomically(self._memory, marshal.dumps(rows))


def stamp_of(path: str | Path) -> Stamp | None:
    with suppress(OSError):
        status = os.stat(path)
        return status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return None


def hash_of(path: str | Path) -> str:
    stamp = stamp_of(path)
    if stamp and stamp[0] > _HASHED_BYTES and not str(path).endswith(".md"):
        return digest(str(stamp[:2]))
    with suppress(OSError), open(path, "rb") as file:
        return digest(file.read())
    return MISSING
