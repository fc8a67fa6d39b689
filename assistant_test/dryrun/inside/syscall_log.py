"""Logs what a command's system calls show: reads, sends, and where the dry run was in its way.

Nothing depends on the words of an error, or on anyone printing one.
"""

import os
import sys

from assistant_test.dryrun.inside import ptrace
from assistant_test.dryrun.inside.mount_table import Folders
from assistant_test.dryrun.inside.ptrace import Call, Filter
from assistant_test.dryrun.inside.setup_folder import SETUP, log, report_no_room
from assistant_test.dryrun.inside.syscall_guard import Guard

TYPE_CHECKING = False  # `typing` is slow to import
if TYPE_CHECKING:
    from typing import Any

_FILE_CALLS = ("open", "stat", "newfstatat", "rename", "mkdir", "rmdir", "unlink")
# Programs ask these of their own accord, and do well without them.
_OPTIONAL_SOCKETS = ("nscd", "systemd", "/dev/log", ".dry-run")
_NO_NOTES = ("/.git/", "/node_modules/", "/site-packages/", "/__pycache__/")
MOST_OPENED = 200
"""After one more than this, a command is known to read widely, and its files go unlisted."""
MOST_STARTED = 100
_NO_FAULT = (0, 13, 141 << 8)
"""As `wait` tells of success, and of a program whose reader, such as `head`, had enough."""


class SyscallLog:
    """Turns the system calls of a command and all its children into lines of the log."""

    def __init__(self, plan: "dict[str, Any]", role: str, guard: Guard | None) -> None:
        """`system/command_setup.py` writes the plan."""
        self.session = os.getsid(0)
        self.filter: Filter | None = plan["filters"].get(role)
        self._guard = guard
        self._send_rules = plan["sends"]
        self._sender = plan["sender"]
        if self._send_rules:
            from assistant_test.actions.send_words import match  # `re` is slow to import

            self._match = match
        self._opened = 0 if role == "model" else MOST_OPENED + 1
        self._role = role
        self._started = 0
        self._running: dict[int, list[list[str]]] = {}
        self._areas: dict[str, Folders] = plan["areas"]
        if role == "owner":
            self._areas["denied"] = ()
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
            if status not in _NO_FAULT:
                log("crashed", *argv)
        if sought := self._seeking.pop(pid, None):
            self._log(*sought)
        if (command := self._deprived.pop(pid, None)) and status:
            self._log("failed", *command)

    def _paths_of(self, call: Call) -> list[str]:
        """Whole, and as the command knows them."""
        paths = []
        for folder, place in call.paths:
            if not (name := call.text(place)).startswith("/"):
                name = os.path.join(ptrace.folder_of(call.pid, folder), name)
            path = os.path.normpath(name)
            paths.append(self._guard.places.shown(path) if self._guard else path)
        return paths

    def _stored(self, path: str, *, follow: bool = True) -> str:
        """Where we find what the command knows by this path."""
        if self._guard is None:
            return path
        return self._guard.places.resolve(0, ptrace.AT_FDCWD, path, follow=follow)[0]

    def _exists(self, path: str, *, follow: bool = True) -> bool:
        return (os.path.exists if follow else os.path.lexists)(self._stored(path, follow=follow))

    def _real_path(self, pid: int, word: str) -> str:
        path = os.path.join(ptrace.folder_of(pid, ptrace.AT_FDCWD), word)
        if self._guard:
            return self._guard.places.shown(self._stored(path))
        return os.path.realpath(path)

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
            report_no_room()

    def cut_off(self, call: Call, address: str) -> None:
        if not any(word in address for word in _OPTIONAL_SOCKETS):
            self._log(*self._kind("cut off", call.pid), *self._command_of(call.pid))

    def see(self, call: Call) -> None:
        pid, name = call.pid, call.name
        if name.startswith(("write", "pwrite")) and (name, call.arguments[0]) != ("write", 2):
            return
        probed = self._probing.pop(pid, None)
        if name == "write":
            # dash never tries to start what it cannot find: it looks along PATH, and complains.
            if probed and os.readlink(f"/proc/{pid}/exe").endswith(("/dash", "/busybox")):
                self._log(*self._kind("missing", pid), probed)
        elif name in ("connect", "sendto"):
            for address in [] if self._guard else call.addresses():  # a guard says so itself
                if _leads_outside(address):
                    self.cut_off(call, os.fsdecode(address))
        elif name == "execve":
            self._seeking.pop(pid, None)
            [program], argv = self._paths_of(call), call.argv()
            if self._catch_a_send(call, [program, *argv[1:]]) or self._exists(program):
                self._see_start(pid, argv)
            else:
                self._seeking[pid] = [*self._kind("missing", pid), *argv]
        elif name.startswith(_FILE_CALLS):
            paths = self._paths_of(call)
            self._see_file(call, paths[0], probed)
            if "rename" in name:
                self._see_rename(pid, *paths)

    def _catch_a_send(self, call: Call, argv: list[str]) -> bool:
        """Has a process that is about to start a sending command start `sends.py` instead."""
        if not self._send_rules or any(word.startswith(SETUP) for word in argv[1:4]):
            return False
        if not self._match(self._send_rules, argv, lambda word: self._real_path(call.pid, word)):
            return False
        script, quoted = os.path.join(SETUP, f"send-{call.pid}"), argv[0].replace("'", "'\\''")
        with open(script, "wb") as file:
            file.write(
                os.fsencode(f"#!/bin/sh\nexec {self._sender} {self._role} '{quoted}' \"$@\"\n")
            )
            os.fchmod(file.fileno(), 0o700)
        call.replace(0, os.fsencode(script))
        return True

    def _see_start(self, pid: int, argv: list[str]) -> None:
        """The first is the shell that runs the command. Git's helpers nobody has asked for."""
        self._started += 1
        is_ours = any(word.startswith(SETUP) for word in argv[1:5])
        if self._role == "model" and 1 < self._started <= MOST_STARTED + 1 and argv and not is_ours:
            parent = os.path.basename(os.readlink(f"/proc/{pid}/exe"))
            if not (parent.startswith("git") or self._is_handed_on(pid, argv)):
                log("ran", *argv)
                self._running.setdefault(pid, []).append(argv)
        elif self._role == "model" and self._started == MOST_STARTED + 2:
            self._log("ran more")

    def _is_handed_on(self, pid: int, argv: list[str]) -> bool:
        """A shim, or our stand-in on the PATH, has been seen to start in this program's name."""
        is_by_a_stand_in = os.path.join(SETUP, "stand_in.py") in self._command_of(pid)
        is_running = any(argv in each for each in self._running.values())
        return is_running or (is_by_a_stand_in and "/" not in argv[0])

    def _lies_in(self, area: str, path: str) -> bool:
        return f"{path}/".startswith(self._areas[area])

    def _is_kept_out(self, path: str, needed: str) -> bool:
        is_outside = self._lies_in("private", path) and not self._lies_in("own", path)
        return is_outside and not self._exists(needed, follow=False)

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
        needed = path if removes else os.path.dirname(path)
        if self._is_kept_out(path, needed) or self._lies_in("closed", path):
            self._log("aimed", "removes" if removes else "writes", path)

    def _see_file(self, call: Call, path: str, probed: str | None) -> None:
        pid, (folder, name) = call.pid, os.path.split(path)
        looks, opens, makes = "stat" in call.name, "open" in call.name, "mkdir" in call.name
        if looks and (folder in self._path or name == probed) and not self._exists(path):
            self._probing[pid] = name
        writes = may_take_room(call)
        if writes and not makes:
            self._see_change(path, removes=not opens)
        if writes and not (makes and self._exists(path)) and self._is_read_only(path):
            self._log("wrote", path)
        elif self._lies_in("denied", path) and not looks:
            self._log("denied", path, *self._command_of(pid))
        elif self._lies_in("secret", path) or self._is_kept_out(path, path):
            command = self._deprived[ptrace.status(pid, b"Tgid:")] = self._command_of(pid)
            self._log("looked", path, *command)
        elif opens and not call.open_flags & os.O_WRONLY and self._lies_in("notes", path):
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


def may_take_room(call: Call) -> bool:
    if call.name.startswith("open"):
        return bool(call.open_flags & (os.O_WRONLY | os.O_RDWR))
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
