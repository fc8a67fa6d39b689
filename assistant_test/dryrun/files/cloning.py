"""Copies a file, sharing its blocks with the original where the file system can."""

import ctypes
import os
import shutil
import sys
from contextlib import suppress
from functools import cache

if sys.platform == "linux":
    import fcntl

_FICLONE = 0x40049409


def clone(source: str, target: str) -> bool:
    """On APFS, Btrfs and XFS. False if nothing was made."""
    if sys.platform == "darwin":
        return not _system().clonefile(os.fsencode(source), os.fsencode(target), 0)
    if sys.platform == "linux":
        with suppress(OSError), open(source, "rb") as old, open(target, "wb") as new:
            fcntl.ioctl(new, _FICLONE, old.fileno())
            shutil.copystat(source, target)
            return True
        with suppress(OSError):
            os.unlink(target)
    return False


@cache
def _system() -> ctypes.CDLL:
    return ctypes.CDLL(None)
