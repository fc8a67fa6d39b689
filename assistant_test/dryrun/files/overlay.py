"""The upper layer of an overlay mount, read and written from outside the sandbox."""

import os
import shutil
import stat
from collections.abc import Iterator
from pathlib import Path

from assistant_test.disk import files
from assistant_test.disk.paths import PathSet

_OPAQUE = "user.overlay.opaque"


class Overlay:
    """A throwaway layer over one real folder."""

    def __init__(
        self, root: Path, scratch: Path, hidden: PathSet, absent: PathSet, emptied: PathSet
    ) -> None:
        """What is `absent` starts as deleted. Of what is also `hidden`, no contents are told.

        A folder that is `emptied` is then made anew.
        """
        self.root = root
        self.prefix = os.path.join(root, "")
        self._hidden = set(hidden) - set(emptied)
        self._emptied = emptied
        self.upper = scratch / "upper"
        self.work = scratch / "work"
        self.folder = scratch
        self.upper.mkdir(parents=True)
        self.work.mkdir()
        self._match_mode(root)
        # For `mount`, whose options could not spell a path with a comma or a colon.
        (scratch / "lower").symlink_to(root)
        (scratch / "merged").mkdir()
        for path in absent:
            if path.is_relative_to(root) and path != root:
                self._open_folders(path)
                os.mknod(self._above(path), stat.S_IFCHR, 0)  # a whiteout: "this was deleted"
                if path in emptied:
                    self._open_folders(path / "entry")
                    self._match_mode(path)

    def locate(self, path: Path) -> Path | None:
        """Where the entry at this path is stored, if there is one."""
        above = self._above(path)
        if os.path.lexists(above):
            return None if _is_whiteout(above) else above
        if self._shows_through(path.parent) and os.path.lexists(path):
            return path
        return None

    def open_for_writing(self, path: Path) -> Path:
        """Do what the kernel does before a write, and return the file to write to."""
        self._open_folders(path)
        above = self._above(path)
        if _is_whiteout(above):
            above.unlink()
        elif self.locate(path) == path:
            shutil.copy(path, above)
        return above

    def _open_folders(self, path: Path) -> None:
        for folder in reversed(path.relative_to(self.root).parents[:-1]):
            above = self.upper / folder
            if _is_whiteout(above):
                above.unlink()
                above.mkdir()
                os.setxattr(above, _OPAQUE, b"y")
            elif not above.is_dir():
                above.mkdir()
                self._match_mode(self.root / folder)

    def _match_mode(self, folder: Path) -> None:
        """We keep the right to write in it."""
        if folder.is_dir():
            self._above(folder).chmod(stat.S_IMODE(folder.stat().st_mode) | 0o700)

    def touched(self, folder: Path) -> Iterator[Path]:
        """Every entry that may differ. `touch` copies a file up, so contents need comparing."""
        yield folder
        if not (self._shows_through(folder) or folder in self._emptied):
            yield from _files_below(folder)
        for entry in files.entries(self._above(folder)):
            path = folder / entry.name
            if path in self._hidden:  # it may hold a great many files, and none of them counts
                if not _is_whiteout(Path(entry)):
                    yield path
            elif entry.is_dir(follow_symlinks=False):
                yield from self.touched(path)
            else:
                yield path
                yield from _files_below(path)

    def _above(self, path: Path) -> Path:
        return self.upper / str(path)[len(self.prefix) :]

    def _shows_through(self, folder: Path) -> bool:
        """Whether the real contents of a folder are visible: neither deleted nor replaced."""
        above = self.upper
        for part in filter(None, str(folder)[len(self.prefix) :].split(os.sep)):
            above /= part
            if not os.path.lexists(above):
                return True
            if above.is_symlink() or not above.is_dir() or _is_opaque(above):
                return False
        return True


def _is_whiteout(path: Path) -> bool:
    return os.path.lexists(path) and stat.S_ISCHR(path.lstat().st_mode)


def _is_opaque(folder: Path) -> bool:
    try:
        return os.getxattr(folder, _OPAQUE) == b"y"
    except OSError:
        return False


def _files_below(folder: Path) -> Iterator[Path]:
    if not folder.is_symlink():
        for parent, folders, names in os.walk(folder):
            for name in (*folders, *names):
                yield Path(parent, name)
