"""The vault's files as they were at one moment, and their hashes, each worked out at most once."""

import marshal
import os
import time
from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from assistant_test import files
from assistant_test.errors import AssistantTestError
from assistant_test.patterns import path_matcher
from assistant_test.text import digest

MISSING = "missing"
Stamp = tuple[int, int, int]
"""A file's size, its time, and that of its last change, which no sync client can set back."""
_HASHED_BYTES = 256 * files.KB
"""Beyond this, an attachment is known by its size and time."""
_SETTLED_NS = 2 * 10**9
"""Some file systems keep time so coarsely that a file this new could change again unnoticed."""


class Notes:
    """Every file of the vault that the assistant may see, by relative path."""

    def __init__(self, vault: Path, skip: Collection[Path]) -> None:
        self._vault = vault
        self._skip = skip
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

    @cached_property
    def names(self) -> list[str]:
        return sorted(self.stamps)

    @property
    def size(self) -> int:
        return sum(stamp[0] for stamp in self.stamps.values())

    def matching(self, patterns: Iterable[str]) -> list[str]:
        return list(filter(path_matcher(patterns), self.names))

    def is_settled(self, name: str) -> bool:
        """Whether any later change to it is sure to show in its stamp."""
        return self.stamps[name][2] < self._listed_at - _SETTLED_NS

    def hash(self, name: str) -> str:
        """Of the file as it was listed. If it has changed since, one that equals no other."""
        if name not in self._hashes:
            path = os.path.join(self._vault, name)
            found = hash_of(path)
            is_same = stamp_of(path) == self.stamps[name]
            self._hashes[name] = found if is_same else os.urandom(8).hex()
        return self._hashes[name]

    def hash_of_folder(self, folder: str) -> str:
        names, remembered = self.matching([folder]), self._remembered
        new = []
        for name in names:
            if (known := remembered.get(name)) and known[0] == self.stamps[name]:
                self._hashes[name] = known[1]
            elif self.hash(name) and self.is_settled(name):
                new.append(name)
        if new:
            self._remember(new)
        return digest(str([(name, self._hashes[name]) for name in names]))

    def have_changed(self) -> bool:
        """A file that was saved again as it was has not, as far as its hash is known."""
        now = Notes(self._vault, self._skip)
        return now.stamps != self.stamps and (
            now.stamps.keys() != self.stamps.keys()
            or any(
                stamp != self.stamps[name] and now.hash(name) != self._hashes.get(name)
                for name, stamp in now.stamps.items()
            )
        )

    @cached_property
    def _memory(self) -> Path:
        return files.cache_entry("hashes", str(self._vault))

    @cached_property
    def _remembered(self) -> dict[str, tuple[Stamp, str]]:
        with suppress(OSError, EOFError, ValueError, TypeError):
            return dict(marshal.loads(self._memory.read_bytes()))
        return {}

    def _remember(self, names: list[str]) -> None:
        self._remembered.update((name, (self.stamps[name], self._hashes[name])) for name in names)
        kept = {name: each for name, each in self._remembered.items() if name in self.stamps}
        with suppress(AssistantTestError):  # it only saves time
            files.write_atomically(self._memory, marshal.dumps(kept))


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
