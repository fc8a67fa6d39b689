"""Logs what a command's system calls show: reads, sends, and where the dry run was in its way.

Nothing depends on the words of an error, or on anyone printing one. Part of the supervisor, so it
imports little.
"""

import errno
import os
import sys

from assistant_test.dryrun.inside import ptrace
from assistant_test.dryrun.inside.ptrace import Call
from assistant_test.dryrun.inside.setup_folder import SETUP

TYPE_CHECKING = False  # `typing` is slow to import
if TYPE_CHECKING:
    from collections.abc import Callable

    from assistant_test.dryrun.inside.syscall_guard import Guard

_RELATIVE_CALLS = {"openat", "mkdirat", "newfstatat", "unlinkat", "renameat", "renameat2", "statx"}
_FILE_CALLS = {*_RELATIVE_CALLS, "open", "stat", "rename", "mkdir", "rmdir", "unlink"}
# Programs ask these of their own accord, and do well without them.
_OPTIONAL_SOCKETS = ("nscd", "systemd", "/dev/log", ".dry-run")
_NO_NOTES = ("/.git/", "/node_modules/", "/site-packages/", "/__pycache__/")
MOST_OPENED = 200
"""After one more than this, a command is known to read widely, and its files go unlisted."""
MOST_STARTED = 100
NO_ROOM = (errno.ENOSPC, errno.EDQUOT)


def log(*fields: str) -> None:
    try:
        with open(os.path.join(SETUP, "log"), "ab") as file:
            file.write(os.fsencode("\x1f".join(fields)) + b"\0")
    except OSError as error:
        if error.errno not in NO_ROOM:
            raise
        _report_no_room()


def _report_no_room() -> None:
    """There may be room again when the command ends. Removing a file takes none now."""
    try:  # noqa: SIM105
        os.unlink(os.path.join(SETUP, "room"))
    except FileNotFoundError:
        pass


_NO_FAULT = (0, 13, 141 << 8)
"""As `wait` tells of success, and of a program whose reader, such as `head`, had enough."""


class SyscallLog:
    """Turns the system calls of a command and all its children into lines of the log."""

    def __init__(
        self, areas: dict[str, tuple[str, ...]], role: str, sends: "Sends", guard: "Guard | None"
    ) -> None:
        self.session = os.getsid(0)
        self._guard = guard
        self._sends = sends
        self._opened = 0 if role == "model" else MOST_OPENED + 1
        self._role = role
        self._started = 0
        self._running: dict[int, list[list[str]]] = {}
        self._areas = areas
        self._path = os.get_exec_path()
        self._seeking: dict[int, list[str]] = {}
        """Processes that have just failed to find a program, and may yet find it elsewhere."""
        self._probing: dict[int, str] = {}
        self._deprived: dict[int, list[str]] = {}
        """Processes that looked for something that we keep out."""
        self._logged: set[tuple[str, ...]] = set()

    def _log(self, *fields: str) -> None:
        if fields not in self._logged:
            self._logged.add(fields)
            log(*fields)

    def _kind(self, usual: str, pid: int) -> tuple[str, ...]:
        """Nobody waits for what a hook detaches, such as an indexer, so it supplies nothing."""
        is_detached = self._role == "owner" and os.getsid(pid) != self.session
        return ("detached",) if is_detached else (usual, self._role)

    def ended(self, pid: int, status: int) -> None:
        for argv in self._running.pop(pid, ()):
            self._log("worked" if status in _NO_FAULT else "crashed", *argv)
        if sought := self._seeking.pop(pid, None):
            self._log(*sought)
        if (command := self._deprived.pop(pid, None)) and status:
            self._log("failed", *command)

    def _path_at(self, pid: int, folder: int, address: int) -> str:
        path = ptrace.path_at(pid, folder, address)
        return self._guard.places.shown(path) if self._guard else path

    def _stored(self, path: str, *, follow: bool = True) -> str:
        """Where we find what the command knows by this path."""
        if self._guard is None:
            return path
        return self._guard.places.resolve(0, ptrace.AT_FDCWD, path, follow=follow)[0]

    def _exists(self, path: str, *, follow: bool = True) -> bool:
        return (os.path.exists if follow else os.path.lexists)(self._stored(path, follow=follow))

    def _real_path(self, pid: int, word: str) -> str:
        path = os.path.join(ptrace.folder_of(pid, ptrace.AT_FDCWD), word)
        return (
            self._guard.places.shown(self._stored(path)) if self._guard else os.path.realpath(path)
        )

    def _is_read_only(self, path: str) -> bool:
        if path.startswith(("/dev/", "/proc/", "/sys/")) or not path.startswith("/"):
            return False
        if self._guard:
            return not self._guard.may_write(self._stored(path))
        while not os.path.exists(path):
            path = os.path.dirname(path)
        return bool(os.statvfs(path).f_flag & os.ST_RDONLY)

    def ran_out_of_room(self, call: Call) -> None:
        """A device such as /dev/full says so by itself."""
        if "write" not in call.name or os.path.isfile(f"/proc/{call.pid}/fd/{call.arguments[0]}"):
            _report_no_room()

    def cut_off(self, call: Call, address: str) -> None:
        if not any(word in address for word in _OPTIONAL_SOCKETS):
            self._log(*self._kind("cut off", call.pid), *self._command_of(call.pid))

    def see(self, call: Call) -> None:
        pid, name, arguments = call.pid, call.name, call.arguments
        if name.startswith(("write", "pwrite")) and (name, arguments[0]) != ("write", 2):
            return
        probed = self._probing.pop(pid, None)
        if name == "write":
            # dash never tries to start what it cannot find: it looks along PATH, and complains.
            if probed and os.readlink(f"/proc/{pid}/exe").endswith(("/dash", "/busybox")):
                self._log(*self._kind("missing", pid), probed)
        elif name in ("connect", "sendto"):
            at, size = arguments[1:3] if name == "connect" else arguments[4:6]
            address = ptrace.memory(pid, at, min(size, 128))
            if not self._guard and _leads_outside(address):  # a guard says so itself
                self.cut_off(call, os.fsdecode(address))
        elif name == "execve":
            self._seeking.pop(pid, None)
            program = self._path_at(pid, ptrace.AT_FDCWD, arguments[0])
            is_caught = self._sends.catch(call, program, lambda word: self._real_path(pid, word))
            if is_caught or self._exists(program):
                self._see_start(pid, ptrace.strings(pid, arguments[1]))
            else:
                self._seeking[pid] = [
                    *self._kind("missing", pid),
                    *ptrace.strings(pid, arguments[1]),
                ]
        elif name in _FILE_CALLS:
            if name not in _RELATIVE_CALLS:
                second = [ptrace.AT_FDCWD] if name == "rename" else []
                arguments = [ptrace.AT_FDCWD, arguments[0], *second, arguments[1]]
            path = self._path_at(pid, *arguments[:2])
            self._see_file(pid, name, path, arguments[2], probed)
            if "rename" in name:
                self._see_rename(pid, path, self._path_at(pid, *arguments[2:4]))

    def _see_start(self, pid: int, argv: list[str]) -> None:
        """The first is the shell that runs the command. Git's helpers nobody has asked for."""
        self._started += 1
        is_ours = any(word.startswith(SETUP) for word in argv[1:5])
        if self._role == "model" and 1 < self._started <= MOST_STARTED + 1 and argv and not is_ours:
            parent = os.path.basename(os.readlink(f"/proc/{pid}/exe"))
            if not parent.startswith("git"):
                self._log("ran", *argv)
                self._running.setdefault(pid, []).append(argv)
        elif self._role == "model" and self._started == MOST_STARTED + 2:
            self._log("ran more")

    def _lies_in(self, area: str, path: str) -> bool:
        return f"{path}/".startswith(self._areas[area])

    def _see_rename(self, pid: int, old: str, new: str) -> None:
        if self._exists(old, follow=False):
            self._see_change(new, removes=False)
        is_layered = self._lies_in("layered", old) and os.path.isdir(old) and "/.git/" not in old
        if is_layered and os.path.basename(self._command_of(pid)[0]) != "mv":  # it copes by itself
            holds_a_mount = any(each.startswith(f"{old}/") for each in self._areas["denied"])
            if holds_a_mount or not _make_movable(old):
                self._log("renamed folder", old)
        elif self._guard and self._guard.holds_closed(self._stored(old, follow=False)):
            self._log("renamed folder", old)

    def _see_change(self, path: str, *, removes: bool) -> None:
        """One that cannot show in the attempt's files, as what it is aimed at is not among them."""
        is_outside = self._lies_in("private", path) and not self._lies_in("own", path)
        needed = path if removes else os.path.dirname(path)
        is_missing = is_outside and not self._exists(needed, follow=False)
        if is_missing or self._lies_in("closed", path):
            self._log("aimed", "removes" if removes else "writes", path)

    def _see_file(self, pid: int, call: str, path: str, flags: int, probed: str | None) -> None:
        def lies_in(area: str) -> bool:
            return self._lies_in(area, path)

        folder, name = os.path.split(path)
        looks = "stat" in call
        if looks and (folder in self._path or name == probed) and not self._exists(path):
            self._probing[pid] = name
        writes = flags & (os.O_WRONLY | os.O_RDWR) if "open" in call else not looks
        if writes and "mkdir" not in call:
            self._see_change(path, removes="open" not in call)
        if writes and not ("mkdir" in call and self._exists(path)) and self._is_read_only(path):
            self._log("wrote", path)
        elif lies_in("denied") and not looks:
            self._log("denied", path, *self._command_of(pid))
        elif lies_in("secret") or (
            lies_in("private") and not lies_in("own") and not self._exists(path, follow=False)
        ):
            command = self._deprived[ptrace.status(pid, b"Tgid:")] = self._command_of(pid)
            self._log("looked", path, *command)
        elif "open" in call and not flags & os.O_WRONLY and lies_in("notes"):
            self._see_reading(pid, path)

    def _see_reading(self, pid: int, path: str) -> None:
        """Git opens every note to see if it changed. grep opens what is in a folder unseen."""
        if self._opened > MOST_OPENED or any(each in path for each in _NO_NOTES):
            return
        program = os.path.basename(self._command_of(pid)[0])
        is_wanted = os.path.exists if program in ("grep", "egrep", "fgrep") else os.path.isfile
        is_new = program != "git" and ("opened", program, path) not in self._logged
        if is_new and is_wanted(self._stored(path)):
            self._opened += 1
            self._log("opened", program, path)

    def _command_of(self, pid: int) -> list[str]:
        with open(f"/proc/{pid}/cmdline", "rb") as file:
            words = os.fsdecode(file.read()).rstrip("\0").split("\0")
        if "/git-core/" in words[0]:  # one of git's helpers, which nobody typed
            return self._command_of(ptrace.status(pid, b"PPid:"))
        # A program on the PATH that is a script shows as its interpreter's argument.
        if words[1:] and os.path.dirname(words[1]) in self._path:
            return words[1:]
        return words


class Sends:
    """Has a process that is about to start a sending command start `sends.py` instead."""

    def __init__(self, rules: list[tuple[str, str, tuple[str, ...], str]], sender: str) -> None:
        self._rules = rules
        self._sender = sender
        if rules:
            from assistant_test.actions.send_words import match  # `re` is slow to import

            self._match = match

    def catch(self, call: Call, program: str, resolve: "Callable[[str], str]") -> bool:
        argv = [program, *ptrace.strings(call.pid, call.arguments[1])[1:]] if self._rules else []
        if not argv or any(word.startswith(SETUP) for word in argv[1:4]):
            return False
        if not self._match(self._rules, argv, resolve):
            return False
        script, quoted = os.path.join(SETUP, f"send-{call.pid}"), program.replace("'", "'\\''")
        with open(script, "wb") as file:
            file.write(os.fsencode(f"#!/bin/sh\nexec {self._sender} '{quoted}' \"$@\"\n"))
            os.fchmod(file.fileno(), 0o700)
        call.replace(0, os.fsencode(script))
        return True


def may_take_room(call: Call) -> bool:
    if call.name.startswith("open"):
        return bool(call.arguments[1 if call.name == "open" else 2] & (os.O_WRONLY | os.O_RDWR))
    return "stat" not in call.name and call.name not in ("execve", "connect", "sendto")


def _make_movable(folder: str) -> bool:
    """An overlay renames only the folders that were made in it, so we make this one anew."""
    import shutil  # slow to import

    aside = f"{folder}.dry-run"
    try:
        shutil.move(folder, aside)
        os.rename(aside, folder)
    except OSError:
        return False
    return True


def _leads_outside(address: bytes) -> bool:
    """Whether nothing inside the sandbox listens there, be it a port or a socket file."""
    family = int.from_bytes(address[:2], sys.byteorder)
    if family == 1:
        name = os.fsdecode(address[2:].lstrip(b"\0").partition(b"\0")[0])
        listening = (row[-1].endswith(os.path.basename(name)) for row in _sockets("unix"))
        return not any(listening)
    port = address[2:4].hex().upper()
    ports = (row[1][-4:] for row in _sockets("tcp", "tcp6", "udp", "udp6"))
    # Port 0 is the resolver, asking the kernel how it would reach an address.
    return family in (2, 10) and port != "0000" and port not in ports


def _sockets(*kinds: str) -> list[list[str]]:
    rows = []
    for path in filter(os.path.exists, (f"/proc/net/{kind}" for kind in kinds)):
        with open(path, "rb") as file:
            rows += [os.fsdecode(line).split() for line in file][1:]
    return rows
