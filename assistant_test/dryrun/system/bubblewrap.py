"""Command lines for bubblewrap, the sandbox on Linux."""

import os
import shlex
import shutil
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from assistant_test.disk import files
from assistant_test.disk.paths import PathSet
from assistant_test.dryrun.files.file_system import FileSystem
from assistant_test.dryrun.system.isolation import Access, Isolation

_RUN = Path("/run")
_SESSION_FOLDERS = ("plugins", "projects", "session-env", "shell-snapshots")
"""What Claude Code makes for this session's hooks and commands, in its throwaway folder."""


def for_command(fs: FileSystem, access: Access) -> list[str]:
    """The attempt's files and a read-only system. Only an MCP server is given `access` to more."""
    words = [*_layered(fs), *_attempt_files(fs, access.readable)]
    for path in access.writable:
        words += _bind(path, path)
    given = PathSet([*access.readable, *access.writable])
    words += _masks(each for each in fs.hidden if each in given and each not in fs.mounts.roots)
    words += _confine(fs, network=access.network)
    return [*words, *_enter(fs)]


def for_agent(fs: FileSystem, writable: Mapping[Path, Path], programs: Iterable[Path]) -> list[str]:
    """Claude Code itself: the attempt's files, and the network that its model needs.

    Root keeps its capabilities here, or it could not open the sandboxes of `for_nested`.
    """
    binds = [word for target, source in writable.items() for word in _bind(source, target)]
    for path in programs:
        if path not in fs.mounts.toolchains:
            binds += _bind(path, path, "--ro-bind")
    return [*_layered(fs), *_attempt_files(fs), *binds, *_enter(fs)]


def for_nested(fs: FileSystem) -> list[str]:
    """A command started from inside `for_agent`, whose files are already in place."""
    return [*_sandbox(root="--bind"), *_without_agent_state(fs), *_confine(fs), "--"]


def emptying(sandbox: list[str], paths: Iterable[Path], empty_file: Path) -> list[str]:
    """The same sandbox, in which these paths are empty and read-only."""
    masks: list[str] = []
    for path in paths:
        as_folder = ("--tmpfs", str(path), "--remount-ro", str(path))
        masks += as_folder if path.is_dir() else _bind(empty_file, path, "--ro-bind")
    return [*sandbox[:-1], *masks, "--"]


def bare(root: str = "--ro-bind") -> list[str]:
    """A sandbox with no files of ours, to learn whether bubblewrap works at all."""
    return [*_sandbox(root), "--unshare-net", "--"]


def _sandbox(root: str = "--ro-bind") -> list[str]:
    return [
        shutil.which("bwrap") or "bwrap",
        *(root, "/", "/", "--dev", "/dev", "--proc", "/proc"),
        # With its own process table, everything in the sandbox ends when it does.
        *("--unshare-pid", "--unshare-ipc", "--die-with-parent", "--new-session"),
    ]


def _layered(fs: FileSystem) -> list[str]:
    """Before 0.11 bubblewrap makes no overlays, so they are mounted in a namespace around it."""
    if fs.isolation is not Isolation.MOUNTED_OVERLAY:
        return _sandbox()
    options = "userxattr,lowerdir=lower,upperdir=upper,workdir=work"
    mount = f"{shlex.quote(_tool('mount'))} -n -t overlay -o {options} overlay merged"
    steps = (f"cd {shlex.quote(str(each.folder))} && {mount} && " for each in fs.overlays)
    script = ["/bin/sh", "-c", f'{"".join(steps)}exec "$@"', "sh", *_sandbox()]
    if os.geteuid() == 0:
        return [_tool("unshare"), "-m", *script]
    as_before = ["--unshare-user", "--uid", str(os.geteuid()), "--gid", str(os.getegid())]
    return [_tool("unshare"), "-Urm", *script, *as_before, "--cap-drop", "ALL"]


def _tool(name: str) -> str:
    return shutil.which(name) or shutil.which(name, path="/usr/bin:/bin") or name


def _attempt_files(fs: FileSystem, readable: Iterable[Path] = ()) -> Iterator[str]:
    mounts = fs.mounts
    for folder in mounts.private:
        yield from _bind(fs.mirror.path(folder), folder)
    for folder in (*mounts.toolchains, *readable):
        yield from _bind(folder, folder, "--ro-bind")
    for path in sorted(mounts.loose):
        if path not in mounts.private and not path.is_symlink():
            yield from _bind(fs.mirror.path(path), path)
    yield from _roots(fs)
    yield from _masks(each for each in fs.hidden if _shows_for_real(fs, each))
    for folder in fs.repositories.values():
        yield from _bind(folder, folder, "--ro-bind")
    for folder in fs.repositories:
        yield from _bind(fs.mirror.path(folder), folder)


def _roots(fs: FileSystem) -> Iterator[str]:
    for overlay in fs.overlays:
        if fs.isolation is Isolation.MOUNTED_OVERLAY:
            yield from _bind(overlay.folder / "merged", overlay.root)
            continue
        yield from ("--overlay-src", str(overlay.root))
        yield from ("--overlay", str(overlay.upper), str(overlay.work), str(overlay.root))
    if not fs.overlays:
        for root in fs.mounts.roots:
            yield from _bind(fs.mirror.path(root), root)
    for folder in fs.packages:
        yield from _bind(folder, folder, "--ro-bind")


def _without_agent_state(fs: FileSystem) -> Iterator[str]:
    """Claude Code's folder, with only what the user put there.

    Masking its state file would not do: it backs that up, and each save replaces it, mask and all.
    """
    folder = fs.mounts.claude_home
    yield from ("--tmpfs", str(folder))
    theirs = (path for path in map(Path, files.entries(folder)) if fs.locate(path))
    for name in sorted({*(path.name for path in theirs), *_SESSION_FOLDERS} - {"backups"}):
        yield from _bind(folder / name, folder / name, "--bind-try")


def _confine(fs: FileSystem, *, network: bool = False) -> Iterator[str]:
    # A read-only mount does not stop anyone connecting to a socket in it.
    sockets = (each for each in _sockets() if _shows_for_real(fs, each))
    yield from _masks(PathSet([*_folders_of_services(fs), *sockets]))
    for path in fs.masked:
        if path in fs.mounts.own or fs.mirror.path(path).exists():
            yield from _bind(Path(os.devnull), path, "--ro-bind")
    if network:  # the list of name servers often is in /run
        resolver = Path("/etc/resolv.conf").resolve()
        yield from _bind(resolver, resolver, "--ro-bind-try")
    else:
        yield "--unshare-net"
    yield from ("--cap-drop", "ALL")
    if os.geteuid() == 0:  # it may still write to notes that another user owns, as it could outside
        yield from ("--cap-add", "CAP_DAC_OVERRIDE")


def _folders_of_services(fs: FileSystem) -> list[Path]:
    """Fedora and Arch also mount removable disks in /run, and the vault may be on one."""
    if not any(root.is_relative_to(_RUN / "media") for root in fs.mounts.roots):
        return [_RUN]
    return [Path(each) for each in files.entries(_RUN) if each.name != "media"]


def _enter(fs: FileSystem) -> list[str]:
    return ["--chdir", str(fs.mounts.workdir), "--"]


def _shows_for_real(fs: FileSystem, path: Path) -> bool:
    mounts = fs.mounts
    return path not in mounts.roots and (path not in mounts.private or path in mounts.toolchains)


def _bind(source: Path, target: Path, how: str = "--bind") -> tuple[str, str, str]:
    return how, str(source), str(target)


def _masks(paths: Iterable[Path]) -> Iterator[str]:
    for path in paths:
        if os.path.islink(path) or not os.path.exists(path):
            continue
        if path.is_dir():
            yield from ("--tmpfs", str(path))
        else:
            yield from _bind(Path(os.devnull), path, "--ro-bind")


def _sockets() -> Iterator[Path]:
    for row in Path("/proc/net/unix").read_text(errors="surrogateescape").splitlines()[1:]:
        name = row.split(maxsplit=7)[-1]
        if name.startswith("/") and not name.startswith("/dev/"):
            yield Path(os.path.realpath(name))
