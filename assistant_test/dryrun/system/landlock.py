"""Command lines for Landlock and seccomp, the sandbox on Linux where there are no namespaces.

Landlock keeps files closed, and `inside/syscall_guard.py` decides on what Landlock does not govern.
"""

import marshal
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from assistant_test.disk import files
from assistant_test.disk.paths import PathSet
from assistant_test.dryrun.files.file_system import FileSystem
from assistant_test.dryrun.system import command_setup, seccomp
from assistant_test.dryrun.system.isolation import Access
from assistant_test.text.strings import digest

if sys.platform == "linux":
    from py_landlock import AccessFs, AccessNet, LandlockError, RulesetAttr, Scope, get_abi_version

_OLDEST = 2
"""Before it, no file can be moved to another folder."""
_SOCKET_FILES = 1 << 16
"""The right to connect to one, which the library does not know yet."""
_DEVICES = ("null", "zero", "full", "random", "urandom")
_EMPTIED = (Path("/run"), Path("/dev/shm"))


def version() -> int:
    """Of the kernel's Landlock; 0 if it has none."""
    try:
        return int(get_abi_version())
    except LandlockError:
        return 0


def what_is_lacking() -> str | None:
    if version() < _OLDEST:
        return "the kernel lacks the Landlock of Linux 5.19"
    if not seccomp.can_watch_system_calls():
        return "libseccomp is not installed"
    return None


def command_line(fs: FileSystem, access: Access, denied: Iterable[Path] = ()) -> list[str]:
    """Our own programs lie outside the copy, where no command can change them."""
    folder = fs.scratch / "confine"
    if not folder.exists():
        command_setup.install_programs(folder, fs.inside(fs.mounts.setup_folder))
        (folder / "empty").mkdir()
        (folder / "empty.file").touch()
    closed = [*fs.masked, *denied, fs.mounts.claude_home / "backups"]
    rules = marshal.dumps(_rules(fs, access, closed, folder))
    if not (path := folder / digest(rules)).exists():
        path.write_bytes(rules)
    return [*command_setup.PYTHON, str(folder / "confine.py"), str(path)]


def _rules(fs: FileSystem, access: Access, closed: list[Path], ours: Path) -> dict[str, Any]:
    mounts, copy = fs.mounts, fs.copy
    # Both are real. What is `lent` gives way to the attempt's own files, and what lies `over` not.
    over = [*fs.packages, *fs.repositories.values(), *access.writable, ours]
    lent = [*mounts.toolchains, *access.readable]
    if access.network:  # the list of name servers often is in /run
        lent.append(Path("/etc/resolv.conf").resolve())
    emptied = [*mounts.private, *_EMPTIED]
    hidden = [path for path in fs.hidden if path != fs.scratch.parent]
    kept_out = [*hidden, *mounts.own]
    _make_way(fs, [*over, *lent], PathSet(emptied))

    every_right, handled = _handled(network=access.network)
    reading = AccessFs.READ_FILE | AccessFs.EXECUTE
    writing = every_right & ~int(AccessFs.MAKE_CHAR | AccessFs.MAKE_BLOCK)
    # A right holds for all that is below. To list / and /opt, only the guard can hide other names.
    allowed: list[tuple[Path, int]] = [(Path("/"), AccessFs.READ_DIR), (copy, writing)]
    for part in _parts(Path("/"), [*kept_out, *emptied, Path("/dev"), fs.scratch]):
        allowed.append((part, reading))
    for path in lent:
        allowed += [(part, reading) for part in _parts(path, kept_out)]
    for path in over:
        rights = writing & ~_SOCKET_FILES if path in access.writable else reading
        inner = [each for each in hidden if each.is_relative_to(path)]
        allowed += [(part, rights) for part in _parts(path, inner)]
    for name in _DEVICES:
        allowed.append((Path("/dev", name), AccessFs.READ_FILE | AccessFs.WRITE_FILE))
    return {
        "handled": handled,
        "allowed": [(str(path), int(rights)) for path, rights in allowed],
        "rights_of_files": int(reading | AccessFs.WRITE_FILE | AccessFs.TRUNCATE),
        "places": {
            "copy": str(copy),
            "mounts": [
                (_folders(hidden), True),
                (_folders(over), False),
                (_folders(mounts.own), True),
                (_folders(lent), False),
                (_folders(emptied), True),
            ],
        },
        "guard": {
            "seccomp": seccomp.for_the_guard(),
            "writable": _folders([copy, *access.writable]),
            "closed": _folders(map(fs.inside, closed)),
            "empty": str(ours / "empty"),
            "network": access.network,
        },
    }


def _make_way(fs: FileSystem, lent: list[Path], emptied: PathSet) -> None:
    """The folders that bubblewrap would make to mount on. Programs look at each on their way."""
    for path in [*lent, fs.scratch, *_EMPTIED]:
        if path in emptied and path not in fs.mounts.own:
            with suppress(OSError):
                folder = path if path.is_dir() else path.parent
                fs.mirror.path(folder).mkdir(parents=True, exist_ok=True)


def _handled(*, network: bool) -> tuple[int, bytes]:
    """The rights to files that this kernel knows, and all that it is to refuse unless allowed."""
    known, rights = version(), (AccessFs.REFER << 1) - 1
    for since, right in {3: AccessFs.TRUNCATE, 9: _SOCKET_FILES}.items():
        if known >= since:
            rights |= int(right)
    ports = AccessNet.BIND_TCP | AccessNet.CONNECT_TCP if known >= 4 and not network else 0
    scopes = Scope.SIGNAL | Scope.ABSTRACT_UNIX_SOCKET if known >= 6 else 0
    return rights, bytes(RulesetAttr(rights, ports, scopes))


def _parts(path: Path, without: list[Path]) -> Iterator[Path]:
    """Landlock can only allow. So a folder that holds something closed is allowed by its parts."""
    prefix = os.path.join(path, "")
    if path in PathSet(without):
        return
    below = [each for each in without if str(each).startswith(prefix)]
    if not below:
        yield path
        return
    for entry in files.entries(path):
        if not entry.is_symlink():
            yield from _parts(Path(entry), below)


def _folders(paths: Iterable[Path]) -> tuple[str, ...]:
    return tuple(f"{path}/" for path in paths)
