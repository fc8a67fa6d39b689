"""A private copy of some real paths, kept under one folder with the same shape."""

import ctypes
import errno
import os
import shutil
import stat
import sys
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from assistant_test.disk import files
from assistant_test.dryrun import slow_work

if sys.platform == "linux":
    import fcntl

_SPARE_BYTES = 20 * files.MB
_FICLONE = 0x40049409


class Signature(NamedTuple):
    """What tells that an entry has changed."""

    mode: int
    size: int = 0
    times: tuple[int, ...] = ()
    target: str = ""
    """Of a link."""

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode)


_OWN_FOLDER = Signature(stat.S_IFDIR | 0o755)


class Mirror:
    """Copies of real paths below one folder, and the record of what was copied."""

    def __init__(self, base: Path, link_to: Callable[[Path], Path]) -> None:
        """`link_to` says where the copy of a link is to lead."""
        self.base = base
        self._link_to = link_to
        self.evicted: set[str] = set()
        """The files that the copy lacks, because iCloud could not fetch them."""
        self._originals: dict[str, Signature] = {}
        self._copies: dict[str, Signature] = {}

    def path(self, real: Path | str) -> Path:
        return Path(_below(self.base, str(real)))

    def real(self, path: Path) -> Path:
        inside = path.is_relative_to(self.base)
        return Path(self.base.anchor, path.relative_to(self.base)) if inside else path

    def listing(
        self,
        sources: Collection[Path],
        skip: Iterable[Path],
        folders: Iterable[Path] = (),
        borrowed: Iterable[Path] = (),
    ) -> dict[str, Signature]:
        """`sources` with all that is in them, empty `folders`, and links to `borrowed` folders."""
        links = set(map(str, borrowed))
        named = [*sources, *map(Path, links)]
        wanted = _scan(map(str, sources), set(map(str, skip)) | links)
        for name, signature in wanted.items():
            if signature.target:
                target = self._link_to(Path(os.path.realpath(name)))
                wanted[name] = signature._replace(target=str(target))
        wanted |= {name: Signature(stat.S_IFLNK, target=name) for name in links}
        for folder in {*folders, *(each.parent for each in named)}:
            for each in map(str, (folder, *folder.parents[:-1])):
                found = wanted.get(each) or _signature(each)
                wanted[each] = found if found and found.is_folder else _OWN_FOLDER
        wanted.pop(self.base.anchor, None)
        return wanted

    def become(self, wanted: dict[str, Signature]) -> None:
        """Only what differs is copied, so a mirror that is used again costs a scan, not a copy."""
        self.base.mkdir(exist_ok=True)
        present = self._scan()
        locked = [name for name, each in present.items() if each.is_folder and ~each.mode & 0o700]
        if locked:
            for name in sorted(locked):
                files.remove(self.path(name))
            present = self._scan()
        for name, signature in sorted(present.items(), reverse=True):
            is_folder = signature.is_folder and name in wanted and wanted[name].is_folder
            is_current = wanted.get(name) == self._originals.get(name)
            is_same = is_current and signature == self._copies.get(name)
            if is_folder and not is_same:
                self._create(name, wanted[name])
            elif not is_same:
                files.remove(self.path(name))
                del present[name]
        self._copies = {name: each for name, each in self._copies.items() if name in present}
        self.evicted = set()
        self.add(wanted)

    def add(self, wanted: dict[str, Signature]) -> None:
        """Copy what has not been. What the attempt has made, changed or deleted stays as it is."""
        new = sorted(name for name in wanted if name not in self._copies)
        size = sum(wanted[name].size for name in new)
        if size > _SPARE_BYTES:
            self._check_room(size, max(new, key=lambda name: wanted[name].size))
        for done, name in enumerate(new):
            slow_work.go_on("Copying files for the dry run", done, len(new))
            if not os.path.lexists(_below(self.base, name)):
                self._create(name, wanted[name])

    def touched(self, skip: Collection[Path]) -> set[Path]:
        """Real paths of the entries that differ from how they were copied."""
        present = self._scan({_below(self.base, str(path)) for path in skip})
        return {Path(name) for name, _ in present.items() ^ self._copies.items()}

    def _scan(self, skip: Collection[str] = ()) -> dict[str, Signature]:
        found = _scan((entry.path for entry in files.entries(self.base)), skip)
        anchor, start = self.base.anchor, len(str(self.base)) + 1
        return {anchor + name[start:]: signature for name, signature in found.items()}

    def _check_room(self, size: int, sample: str) -> None:
        free, trial = shutil.disk_usage(self.base).free, self.base.with_name("trial")
        if free < size + _SPARE_BYTES and not clone(sample, str(trial)):
            lack = f"a copy needs {size // files.MB:,} MB, and {free // files.MB:,} MB are free"
            remedy = "Set TMPDIR to a folder with more room, or lower --jobs"
            raise OSError(errno.ENOSPC, f"{lack}. {remedy}", str(self.base.parents[2]))
        trial.unlink(missing_ok=True)

    def _create(self, name: str, signature: Signature) -> None:
        copy = _below(self.base, name)
        # The live assistant may have just removed it, or the attempt its folder.
        with suppress(FileNotFoundError, PermissionError, NotADirectoryError):
            if signature.is_folder:
                with suppress(FileExistsError):
                    os.mkdir(copy)
                os.chmod(copy, stat.S_IMODE(signature.mode) | 0o700)
            elif signature.target:
                os.symlink(signature.target, copy)
            elif files.is_out_of_reach(name):
                self.evicted.add(name)
            elif signature.size < 64 * files.KB or not clone(name, copy):
                shutil.copy2(name, copy)
            if made := _signature(copy):
                self._originals[name], self._copies[name] = signature, made


def _below(base: Path, name: str) -> str:
    """Where the copy of a real path is."""
    return os.path.join(base, os.path.splitdrive(name)[1][1:])


def _scan(paths: Iterable[str], skip: Collection[str]) -> dict[str, Signature]:
    found: dict[str, Signature] = {}
    pending = list(paths)
    while pending:
        path = pending.pop()
        if path not in skip and (signature := _signature(path)):
            found[path] = signature
            if signature.is_folder:
                pending += [entry.path for entry in files.entries(path)]
    return found


def _signature(path: str) -> Signature | None:
    try:
        status = os.lstat(path)
        if stat.S_ISREG(mode := status.st_mode):
            return Signature(mode, status.st_size, (status.st_mtime_ns, status.st_ctime_ns))
        if stat.S_ISLNK(mode):
            return Signature(stat.S_IFLNK, target=os.readlink(path))
    except OSError:
        return None
    return Signature(mode) if stat.S_ISDIR(mode) else None


def clone(source: str, target: str) -> bool:
    """On APFS, Btrfs and XFS. False if nothing was made."""
    if sys.platform == "darwin":
        return not ctypes.CDLL(None).clonefile(os.fsencode(source), os.fsencode(target), 0)
    if sys.platform == "linux":
        with suppress(OSError), open(source, "rb") as old, open(target, "wb") as new:
            fcntl.ioctl(new, _FICLONE, old.fileno())
            shutil.copystat(source, target)
            return True
        with suppress(OSError):
            os.unlink(target)
    return False
