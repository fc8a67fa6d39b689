"""Where a real path is stored, for a command whose files cannot be mounted at the real paths."""

import errno
import os

from assistant_test.dryrun.inside import ptrace

Folders = tuple[str, ...]
"""Each ends with a slash."""
_MOST_LINKS = 40
_NO_LINK = (errno.EINVAL, errno.ENOENT, errno.ENOTDIR, errno.EACCES)


class Places:
    """What a table of mounts would say."""

    def __init__(self, copy: str, mounts: list[tuple[Folders, bool]]) -> None:
        """The first of the `mounts` that has a path says whether it is in the `copy`."""
        self.copy = copy
        self._mounts = mounts

    def shown(self, stored: str) -> str:
        """The name under which a command knows it."""
        if f"{stored}/".startswith(f"{self.copy}/"):
            return stored[len(self.copy) :] or "/"
        return stored

    def stored(self, path: str) -> str:
        """For a path with no link on the way."""
        name = f"{path}/"
        for folders, is_copied in self._mounts:
            if name.startswith(folders):
                return self.copy + path if is_copied else path
        if name.startswith("/proc/") and (owner := name.split("/")[2]).isdigit():
            return path if is_ours(int(owner)) else self.copy + path  # where there is nothing
        return path

    def resolve(self, pid: int, folder: int, name: str, *, follow: bool) -> tuple[str, bool]:
        """Where a process's path is stored, and whether the kernel would find it by that name."""
        start = "/" if name.startswith("/") else ptrace.folder_of(pid, folder)
        pending = self._parts(name)
        kernels = self.copy if self.shown(name) != name else start
        current, stored = self.shown(start).rstrip("/"), kernels
        is_found, links = True, 0
        while pending:
            part = pending.pop()
            if part in ("", "."):
                continue
            if current == "/proc" and part in ("self", "thread-self"):
                part = str(pid)
            current, kernels = _step(current, part), _step(stored.rstrip("/"), part)
            stored = self.stored(current)
            is_found &= stored == kernels
            if (pending or follow) and (target := _target_of(stored)):
                if (links := links + 1) > _MOST_LINKS:
                    raise OSError(errno.ELOOP, name)
                if target.startswith("/"):
                    current, stored = "", self.copy if self.shown(target) != target else ""
                else:
                    current, stored = _step(current, ".."), _step(stored, "..")
                pending += self._parts(target)
        return stored or "/", is_found

    def _parts(self, name: str) -> list[str]:
        return self.shown(name).split("/")[::-1]


def is_ours(pid: int) -> bool:
    """Whether a process is a part of this command, as we are too."""
    try:
        return pid == os.getpid() or ptrace.status(pid, b"TracerPid:") == os.getpid()
    except OSError:
        return False


def _step(folder: str, part: str) -> str:
    return folder.rpartition("/")[0] if part == ".." else f"{folder}/{part}"


def _target_of(path: str) -> str | None:
    try:
        return os.readlink(path)
    except OSError as error:
        if error.errno in _NO_LINK:
            return None
        raise
