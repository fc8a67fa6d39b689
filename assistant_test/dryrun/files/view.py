"""The files as one attempt sees them: the real ones, less what is hidden, plus its own writes.

Paths here are always the real ones, even where the attempt's copy is elsewhere.
"""

import errno
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from assistant_test.assistant.visibility import STATE_COPY
from assistant_test.disk import files
from assistant_test.disk.paths import PathSet
from assistant_test.dryrun.files.layers import Layers

_SYSTEM = PathSet(map(Path, ("/proc", "/sys", "/dev", "/run/secrets", "/run/user")))
_MAX_LINKS = 40


class FileView:
    """Finds, reads and writes a path as the attempt would."""

    def __init__(self, layers: Layers, masked: Iterable[Path] = ()) -> None:
        self.layers = layers
        self.paths = layers.paths
        self.mounts = layers.mounts
        self.isolation = layers.isolation
        self.masked = PathSet(masked)
        """Present for Claude Code itself, but closed to its tools and commands."""

    def resolve(self, name: str, cwd: Path | None = None) -> Path:
        """Follow links as the attempt would, including those that it made itself."""
        if name == "~" or name.startswith("~/"):
            name = f"{self.mounts.home}{name[1:]}"
        whole = self.layers.mirror.real((cwd or self.mounts.workdir) / name)
        # No link leads to a root, so the way there need not be looked at.
        roots = (each for each in self.mounts.roots if whole.parts[: len(each.parts)] == each.parts)
        current = next(roots, Path(whole.anchor))
        pending = list(whole.parts[len(current.parts) :])
        links = 0
        while pending:
            part = pending.pop(0)
            current = current.parent if part == ".." else files.as_on_disk(current / part)
            stored = self.locate(current)
            if stored and os.path.islink(stored):
                if (links := links + 1) > _MAX_LINKS:
                    raise OSError(errno.ELOOP, os.strerror(errno.ELOOP), name)
                pending[:0] = self.layers.mirror.real(current.parent / os.readlink(stored)).parts
        return current

    def locate(self, path: Path) -> Path | None:
        """Where the entry at a resolved path is stored; None if the attempt cannot see one."""
        return None if self.is_closed(path) else self.layers.stored(path)

    def is_closed(self, path: Path) -> bool:
        listed = (
            path in self.layers.hidden or path in self.masked or path.name.startswith(STATE_COPY)
        )
        if path in self.mounts.toolchains and path not in self.mounts.own:
            listed |= not self.mounts.visibility.is_open(path)
        return listed or (path in _SYSTEM and not self.layers.has(path))

    def is_kept_out(self, path: Path) -> bool:
        """Whether a real file is missing from the view only because of where it is."""
        beyond = not (self.layers.is_real(path) or self.is_closed(path) or path in self.mounts.own)
        return beyond and os.path.exists(path) and not self.locate(path)

    def is_writable(self, path: Path) -> bool:
        return (
            self.layers.has(path) and not self.is_closed(path) and not self.layers.is_borrowed(path)
        )

    def file(self, path: Path) -> Path | None:
        stored = self.locate(path)
        if stored and os.path.isfile(stored):
            return stored
        return None

    def walk(self, folder: Path) -> Iterator[tuple[Path, Path]]:
        """Each file below a folder: the path that leads to it, and its resolved path."""
        seen = set()
        pending = [(folder, folder)]
        while pending:
            shown, path = pending.pop()
            stored = self.locate(path)
            if stored and os.path.islink(stored) and os.path.exists(stored):
                path = self.resolve(str(path))
                stored = self.locate(path)
            if stored and os.path.isfile(stored):
                yield shown, path
            elif stored and path not in seen:
                seen.add(path)
                names = self.layers.names_in(path, stored)
                names -= {name for name in names if files.holds_packages(stored / name)}
                pending += [(shown / name, path / name) for name in sorted(names, reverse=True)]

    def write(self, path: Path, text: str) -> None:
        if not self.is_writable(path):
            raise PermissionError(errno.EROFS, os.strerror(errno.EROFS), str(path))
        self.layers.plant(path, text)
