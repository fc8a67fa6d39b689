"""A private copy of some real paths, kept under one folder with the same shape."""

import os
import shutil
import stat
from collections.abc import Callable, Iterable
from pathlib import Path

from assistant_test import files

_FOLDER = "folder"
Signature = tuple[int, int] | str
"""A file's size and time, a link's target, or `_FOLDER`."""


class Mirror:
    """Copies of real paths below one folder, and the record of what was copied."""

    def __init__(self, base: Path) -> None:
        self.base = base
        self._expected: dict[str, Signature] = {}

    def path(self, real: Path | str) -> Path:
        return Path(self.base, *Path(real).parts[1:])

    def real(self, path: Path) -> Path:
        inside = path.is_relative_to(self.base)
        return Path(self.base.anchor, path.relative_to(self.base)) if inside else path

    def sync(
        self,
        sources: Iterable[Path],
        folders: Iterable[Path],
        skip: Iterable[Path],
        link_to: Callable[[Path], Path],
        borrowed: Iterable[Path] = (),
    ) -> None:
        """Make the mirror hold `sources`, empty `folders`, and links to `borrowed` folders.

        Only what differs is copied, so a mirror that is used again costs a scan, not a copy.
        """
        sources, links = list(sources), set(map(str, borrowed))
        wanted = _scan(map(str, sources), set(map(str, skip)) | links)
        for name, signature in wanted.items():
            if isinstance(signature, str) and signature != _FOLDER:
                wanted[name] = str(link_to(Path(os.path.realpath(name))))
        for folder in {*folders, *(source.parent for source in sources)}:
            wanted |= {str(each): _FOLDER for each in (folder, *folder.parents[:-1])}
        wanted |= {name: name for name in links}
        self.base.mkdir(exist_ok=True)
        present = self._scan()
        for name in sorted(present, reverse=True):
            if present[name] != wanted.get(name):
                remove(self.path(name))
        for name in sorted(wanted):
            if present.get(name) != wanted[name]:
                self._create(name, wanted[name])
        self._expected = wanted

    def touched(self) -> list[Path]:
        """Real paths of the files that differ from what `sync` left."""
        present = self._scan()
        return [
            Path(name)
            for name in present.keys() | self._expected.keys()
            if present.get(name) != self._expected.get(name)
            and {present.get(name), self._expected.get(name)} != {_FOLDER, None}
        ]

    def _scan(self) -> dict[str, Signature]:
        found = _scan((entry.path for entry in files.entries(self.base)), set())
        return {
            str(self.base.anchor) + name[len(str(self.base)) + 1 :]: found[name] for name in found
        }

    def _create(self, name: str, signature: Signature) -> None:
        copy = self.path(name)
        if signature == _FOLDER:
            copy.mkdir(exist_ok=True)
        elif isinstance(signature, str):
            copy.symlink_to(signature)
        elif os.access(name, os.R_OK):  # the live assistant may have just removed it
            shutil.copy2(name, copy)


def _scan(paths: Iterable[str], skip: set[str]) -> dict[str, Signature]:
    found: dict[str, Signature] = {}
    pending = list(paths)
    while pending:
        path = pending.pop()
        if path in skip:
            continue
        try:
            status = os.lstat(path)
        except OSError:
            continue
        if stat.S_ISDIR(status.st_mode):
            found[path] = _FOLDER
            pending += [entry.path for entry in files.entries(path)]
        elif stat.S_ISLNK(status.st_mode):
            found[path] = os.path.join(os.path.dirname(path), os.readlink(path))
        elif stat.S_ISREG(status.st_mode) and os.access(path, os.R_OK):
            found[path] = (status.st_size, status.st_mtime_ns)
    return found


def remove(path: Path) -> None:
    """Remove a file or a tree, including folders that a command or the kernel locked."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    path.chmod(0o700)
    for child in path.iterdir():
        remove(child)
    path.rmdir()
