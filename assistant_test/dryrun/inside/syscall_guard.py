"""Decides on the system calls that Landlock does not govern, and leads real paths into the copy.

With it, a command finds what bubblewrap would show.
"""

import errno
import os
import stat
import struct
import sys

from assistant_test.dryrun.inside import ptrace
from assistant_test.dryrun.inside.mount_table import Folders, Places, is_ours
from assistant_test.dryrun.inside.ptrace import AT_FDCWD, ON_THE_ENTRY, Call, Filter

_ATTRIBUTES = ("chmod", "fchmod", "chown", "lchown", "fchown", "utimensat", "truncate")
_ON_A_PROCESS = ("kill", "tkill", "tgkill", "rt_", "fcntl", "prlimit", "sched_", "setpri", "ioprio")
_ON_A_SOCKET = ("socket", "connect", "bind", "listen", "sendto", "sendm")
_UNIX, _INTERNET, _NETLINK = 1, (2, 10), 16
_TCP_AND_UDP = ((1, 0), (1, 6), (2, 0), (2, 17))
_MOST_ARGUMENTS = 2**18


class CutOffError(OSError):
    """A call that would have reached something outside the sandbox."""


class Guard:
    """Lets a call through, changes its paths, or answers it in the kernel's place."""

    def __init__(
        self,
        places: Places,
        seccomp: Filter,
        writable: Folders,
        closed: Folders,
        empty: str,
        network: bool,
    ) -> None:
        """`closed` is in the copy, where Landlock cannot leave a part out.

        The folder `empty` stands in for it, or the file of that name that ends in `.file`.
        """
        self.places = places
        self.filter = seccomp
        self._writable = writable
        self._closed = closed
        self._empty = empty
        self._network = network

    def decide(self, call: Call) -> None:
        """Raises the error that the call is to fail with."""
        if call.number not in self.filter[1]:
            return
        if call.name.startswith(_ON_A_PROCESS):
            _keep_to_the_command(call)
        elif call.name.startswith(_ON_A_SOCKET):
            self._keep_inside(call)
        elif call.name == "getcwd":
            name = os.fsencode(self.places.shown(ptrace.folder_of(call.pid, AT_FDCWD))) + b"\0"
            if len(name) > call.arguments[1]:
                raise OSError(errno.ERANGE, "no room for the name")
            call.answer_with(0, name)
        elif call.name.startswith(_ATTRIBUTES):
            self._set_attribute(call)
        else:
            for folder, place in call.paths:
                self._lead(call, folder, place)

    def may_write(self, stored: str) -> bool:
        return f"{stored}/".startswith(self._writable) and not self._is_closed(stored)

    def _is_closed(self, stored: str) -> bool:
        is_state = "/.claude.json." in stored  # Claude Code's backups, under ever new names
        return is_state or f"{stored}/".startswith(self._closed)

    def holds_closed(self, stored: str) -> bool:
        holds = any(each.startswith(f"{stored}/") for each in self._closed)
        return holds and os.path.isdir(stored)

    def _lead(self, call: Call, folder: int, place: int) -> None:
        name = call.text(place)
        if not name:  # the call is about the descriptor itself
            return
        stored, is_found = self.places.resolve(call.pid, folder, name, follow=call.follows(place))
        path = stored
        if call.name.startswith(("open", "creat")):
            path = self._to_open(stored, call.open_flags)
        elif call.name.startswith("readlink"):
            if name not in ("/proc/self", "/proc/thread-self"):
                target = os.fsencode(self.places.shown(os.readlink(stored)))
                call.answer_with(place + 1, target[: call.arguments[place + 2]])
            return
        elif call.name.startswith(ON_THE_ENTRY):
            self._keep_closed_in_place(call, stored)
            if call.name.startswith("symlink"):
                self._aim_at_the_copy(call, stored)
        elif "stat" in call.name and self._is_closed(stored):
            path = self._emptied(stored)
        elif call.name == "execve" and self._start_script(call, name, stored, is_found):
            return
        if path != stored or not is_found:
            call.replace(place, os.fsencode(path + "/" * name.endswith("/")))

    def _to_open(self, stored: str, flags: int) -> str:
        writes = flags & (os.O_WRONLY | os.O_RDWR | os.O_TRUNC)
        if self._is_closed(stored):
            if writes:
                raise OSError(errno.EROFS, stored)
            return self._emptied(stored)
        if flags & os.O_TRUNC and not self.may_write(stored) and os.path.isfile(stored):
            raise OSError(errno.EROFS, stored)  # Landlock lets this through before Linux 6.2
        if stored.endswith("/ptmx"):  # with it, Landlock would open the owner's terminals too
            raise CutOffError(errno.EACCES, stored)
        return stored

    def _emptied(self, stored: str) -> str:
        return self._empty if stat.S_ISDIR(os.stat(stored).st_mode) else f"{self._empty}.file"

    def _aim_at_the_copy(self, call: Call, link: str) -> None:
        """Claude Code is not behind the guard, and would follow a link to the real file."""
        target, copy = call.text(0), self.places.copy
        if not link.startswith(f"{copy}/"):
            return
        folder = os.path.dirname(link)
        if not f"{os.path.normpath(os.path.join(folder, target))}/".startswith(f"{copy}/"):
            path = os.path.normpath(os.path.join(self.places.shown(folder), target))
            call.replace(0, os.fsencode(copy + path))

    def _keep_closed_in_place(self, call: Call, stored: str) -> None:
        """Under another name it would be open."""
        if self._is_closed(stored) and not call.name.startswith("mkdir"):
            raise OSError(errno.EBUSY, stored)
        if call.name.startswith("rename") and self.holds_closed(stored):
            raise OSError(errno.EXDEV, stored)

    def _start_script(self, call: Call, name: str, stored: str, is_found: bool) -> bool:
        """The kernel would tell a script the name of its copy, and seek the real interpreter."""
        if not (os.path.isfile(stored) and os.access(stored, os.R_OK | os.X_OK)):
            return False
        with open(stored, "rb") as file:
            line = file.readline(256)
        if not line.startswith(b"#!") or not (words := line[2:].strip(b" \t\n").split(None, 1)):
            return False
        interpreter, has_its_name = self.places.resolve(
            call.pid, AT_FDCWD, os.fsdecode(words[0]), follow=True
        )
        if is_found and has_its_name:
            return False
        theirs = ptrace.pointers(call.pid, call.arguments[1], _MOST_ARGUMENTS)[1:]
        argv = [*map(call.store, [*words, os.fsencode(name)]), *theirs, 0]
        call.replace(0, os.fsencode(interpreter))
        call.replace(1, struct.pack(f"{len(argv)}Q", *argv))
        return True

    def _set_attribute(self, call: Call) -> None:
        """We make the change ourselves, to a file that we hold open, so none can be swapped in."""
        [(folder, place)] = call.paths
        has_a_path = call.name not in ("fchmod", "fchown") and call.arguments[place]
        if has_a_path and (name := call.text(place)):
            stored, _ = self.places.resolve(call.pid, folder, name, follow=call.follows(place))
            descriptor = os.open(stored, os.O_PATH | os.O_NOFOLLOW)
        else:
            descriptor = os.open(f"/proc/{call.pid}/fd/{call.arguments[0]}", os.O_PATH)
        try:
            held, (first, second) = f"/proc/self/fd/{descriptor}", call.arguments[place + 1 :][:2]
            if not self.may_write(stored := os.readlink(held)):
                raise OSError(errno.EROFS, stored)
            if call.name == "utimensat":
                times = ptrace.memory(call.pid, first, 32) if first else None
                ptrace.c_call("utimensat", AT_FDCWD, os.fsencode(held), times, 0)
            elif "chown" in call.name:
                ptrace.c_call("chown", os.fsencode(held), first, second)
            else:
                ptrace.c_call("chmod" if "chmod" in call.name else "truncate", held.encode(), first)
        finally:
            os.close(descriptor)
        call.answer(0)

    def _keep_inside(self, call: Call) -> None:
        """A socket may be made, so that a program fails only where it would reach out."""
        if call.name == "socket":
            family, kind, protocol = map(_signed, call.arguments[:3])
            is_usual = family in _INTERNET and (kind & 0xF, protocol) in _TCP_AND_UDP
            if not (is_usual or family == _UNIX or (family, protocol) == (_NETLINK, 0)):
                refusal = CutOffError if family in _INTERNET else OSError
                raise refusal(errno.EACCES, "")
        elif call.name == "listen":
            label = os.getxattr(f"/proc/{call.pid}/fd/{call.arguments[0]}", "system.sockprotoname")
            if not (self._network or label.startswith(b"UNIX")):
                raise CutOffError(errno.EACCES, "")
        else:
            for address in call.addresses():
                self._check_address(call, address)

    def _check_address(self, call: Call, address: bytes) -> None:
        family = int.from_bytes(address[:2], sys.byteorder)
        if family == _UNIX:
            name = os.fsdecode(address[2:].partition(b"\0")[0])
            stored, is_found = self.places.resolve(call.pid, AT_FDCWD, name, follow=True)
            is_there = call.name == "bind" or os.path.exists(stored)
            if not (name and is_there and stored.startswith(f"{self.places.copy}/")):
                raise CutOffError(errno.ENOENT, os.fsdecode(address[2:]))
            if not is_found:
                self._readdress(call, address[:2], stored)
        elif family != _NETLINK and not self._network:
            has_port = any(address[2:4])
            if has_port:
                raise CutOffError(errno.ENETUNREACH, "")
            if call.name != "bind":  # the resolver asks how it would reach an address
                raise OSError(errno.ENETUNREACH, "")

    def _readdress(self, call: Call, family: bytes, stored: str) -> None:
        address = family + os.fsencode(stored)
        if call.name not in ("bind", "connect") or len(address) > 110:
            raise CutOffError(errno.ENAMETOOLONG, stored)
        call.replace(1, address)
        call.set(2, len(address))


def _keep_to_the_command(call: Call) -> None:
    """As with a process table of its own, there are no other processes."""
    target = _signed(call.arguments[2 if call.name == "fcntl" else 0])
    if call.name in ("setpriority", "ioprio_set"):
        if target != (call.name == "ioprio_set"):  # a whole group, or all that a user runs
            raise OSError(errno.EPERM, "not one process")
        target = _signed(call.arguments[1])
    if target < -1:  # a group, which cannot hold processes of another session
        members = (int(each) for each in os.listdir("/proc") if each.isdigit())
        is_allowed = any(is_ours(each) and os.getpgid(each) == -target for each in members)
    else:
        is_allowed = target == 0 or is_ours(target)
    if not is_allowed:
        raise OSError(errno.ESRCH, "not a part of the command")


def _signed(argument: int) -> int:
    return (argument + 2**31) % 2**32 - 2**31
