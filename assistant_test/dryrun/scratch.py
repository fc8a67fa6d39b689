"""A run's temporary folder, and sweeping up those that a killed run left."""

import errno
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from assistant_test.disk import files, patch

if sys.platform != "win32":
    import fcntl

_PREFIX = "assistant-home-"
"""In a copy of the files the model sees this in every path, so it says nothing of a test."""
_LOCKED = "locked"
"""A file that says that the folder's lock tells whether its run is alive."""
_ABANDONED_SECONDS = 86_400
_LEAST_ROOM, _PLENTY = 256 * files.KB, 100 * files.MB


@contextmanager
def scratch_folder() -> Iterator[Path]:
    _sweep()
    folder = Path(tempfile.mkdtemp(prefix=_PREFIX)).resolve()
    with _holding(folder) as is_held:
        try:
            if is_held:
                (folder / _LOCKED).touch()
            yield folder
        finally:
            files.remove(folder)


def is_full(folder: Path, *, unwatched: bool) -> bool:
    """A write that was `unwatched` may have failed and freed its room, unless there is plenty."""
    if shutil.disk_usage(folder).free < (_PLENTY if unwatched else _LEAST_ROOM):
        return True
    try:  # that count shows neither a quota nor a lack of inodes
        with tempfile.TemporaryFile(dir=folder) as first, tempfile.TemporaryFile(dir=folder):
            first.write(bytes(_LEAST_ROOM))
    except OSError as error:
        return error.errno in (errno.ENOSPC, errno.EDQUOT)
    return False


def _sweep() -> None:
    for entry in files.entries(tempfile.gettempdir()):
        with suppress(OSError):
            if not (entry.name.startswith(_PREFIX) and _is_ours(entry)):
                continue
            folder, is_old = Path(entry), entry.stat().st_mtime < time.time() - _ABANDONED_SECONDS
            if is_old or (folder / _LOCKED).exists():
                with _holding(folder) as is_held:
                    if is_held or (is_old and sys.platform == "win32"):
                        files.remove(folder)


def _is_ours(entry: os.DirEntry[str]) -> bool:
    """By its owner, and by a name and contents that nobody's own folder would have."""
    is_own = os.name != "posix" or entry.stat(follow_symlinks=False).st_uid == os.geteuid()
    if not (is_own and entry.is_dir(follow_symlinks=False) and len(entry.name) == len(_PREFIX) + 8):
        return False
    usual = (_LOCKED, "git", "tree", "index", patch.FOLDER)
    return all(each.name.isdigit() or each.name in usual for each in files.entries(entry.path))


@contextmanager
def _holding(folder: Path) -> Iterator[bool]:
    """The system lets go of the lock however the process ends."""
    if sys.platform == "win32":
        yield False
        return
    descriptor, is_held = os.open(folder, os.O_RDONLY), False
    try:
        with suppress(OSError):
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            is_held = True
        yield is_held
    finally:
        os.close(descriptor)
