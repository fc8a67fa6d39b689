"""Runs inside the sandbox as the parent of each command, and logs where the dry run was in its way.

    supervisor.py model|owner PROGRAM [ARGUMENT ...]

It watches system calls, so nothing depends on the words of an error, or on anyone printing one.
It starts for every command, so it is a script that imports little, and nothing of ours.
"""

import ctypes
import marshal
import os
import signal
import struct
import sys

KIT = os.path.dirname(os.path.abspath(__file__))
# For each machine: its audit code, and the numbers of the calls that we watch.
_MACHINES = {
    "x86_64": (
        0xC000003E,
        "write=1 open=2 stat=4 connect=42 sendto=44 execve=59 rename=82 mkdir=83 unlink=87 "
        "openat=257 mkdirat=258 fstatat=262 unlinkat=263 renameat=264 renameat2=316 statx=332",
    ),
    "aarch64": (
        0xC00000B7,
        "mkdirat=34 unlinkat=35 renameat=38 openat=56 write=64 fstatat=79 connect=203 sendto=206 "
        "execve=221 renameat2=276 statx=291",
    ),
}
_RELATIVE_CALLS = {"openat", "mkdirat", "fstatat", "unlinkat", "renameat", "renameat2", "statx"}
_AT_FDCWD = 2**32 - 100
_CONTINUE, _SEIZE, _LISTEN, _GET_CALL = 7, 0x4206, 0x4208, 0x420E
_GET_REGISTERS, _SET_REGISTERS = 0x4204, 0x4205
_FIRST_ARGUMENT = {"x86_64": 14, "aarch64": 0}
_FOLLOW_CHILDREN_AND_FILTER = 0x2 | 0x4 | 0x8 | 0x80 | 0x100000
_FILTER_EVENT, _STOP_EVENT, _ANY_THREAD = 7, 128, 0x40000000
# Programs ask these of their own accord, and do well without them.
_OPTIONAL_SOCKETS = ("nscd", "systemd", "/dev/log", ".dry-run")
_NO_NOTES = ("/.git/", "/node_modules/", "/site-packages/", "/__pycache__/")
MOST_OPENED = 200
"""After one more than this, a command is known to read widely, and its files go unlisted."""
_libc = ctypes.CDLL(None)


def log(*fields: str) -> None:
    with open(os.path.join(KIT, "log"), "ab") as file:
        file.write(os.fsencode("\x1f".join(fields)) + b"\0")


def _ptrace(request: int, pid: int, address: int = 0, data: int = 0) -> int:
    return int(_libc.ptrace(*map(ctypes.c_long, (request, pid, address, data))))


def _install_filter(audit: int, calls: dict[int, str], every_open: bool) -> None:
    """Has the kernel stop at our calls alone, so that all others run at full speed."""
    load, if_equal, give = 0x20, 0x15, 0x06
    allow, stop = (give, 0, 0, 0x7FFF0000), (give, 0, 0, 0x7FF00000)
    # Each is an argument's place, a value, and whether it has to be equal for the call to stop.
    # Tools that walk a whole vault use a folder's descriptor or lstat, and so are not slowed.
    by_path, follows_links = (0, _AT_FDCWD, True), (3, 0, True)
    conditions = {
        "write": [(0, 2, True)],
        "sendto": [(4, 0, False)],
        "fstatat": [by_path, follows_links],
        "statx": [by_path],
        "openat": [] if every_open else [by_path],
    }
    program = [(load, 0, 0, 4), (if_equal, 1, 0, audit), allow, (load, 0, 0, 0)]
    for number, name in calls.items():
        body = []
        for place, value, equal in conditions.get(name, []):
            test = (if_equal, int(equal), int(not equal), value)
            body += [(load, 0, 0, 16 + 8 * place), test, allow]
        program += [(if_equal, 0, len(body) + 1, number), *body, stop]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *s) for s in [*program, allow]))
    header = struct.pack("HP", len(program) + 1, ctypes.addressof(code))
    no_new_privileges, set_filter = (38, 1, 0, 0, 0), (22, 2)
    _libc.prctl(*map(ctypes.c_ulong, no_new_privileges))
    if _libc.prctl(*map(ctypes.c_ulong, set_filter), header):
        log("unwatched")


class Watcher:
    """Turns the system calls of a command and all its children into lines of the log."""

    def __init__(
        self, calls: dict[int, str], areas: dict[str, tuple[str, ...]], role: str, sends: "Sends"
    ) -> None:
        self._calls = calls
        self._sends = sends
        self._opened = 0 if role == "model" else MOST_OPENED + 1
        self._role = role
        self._areas = areas
        self._path = os.get_exec_path()
        self._seeking: dict[int, list[str]] = {}
        """Processes that have just failed to find a program, and may yet find it elsewhere."""
        self._probing: dict[int, str] = {}
        self._deprived: dict[int, list[str]] = {}
        """Processes that looked for something that we keep out."""
        self._logged: set[tuple[str, ...]] = set()

    def watch(self, child: int) -> int:
        while True:
            pid, status = os.waitpid(-1, _ANY_THREAD)
            if not os.WIFSTOPPED(status):
                self._ended(pid, status)
                if pid == child:
                    return status
                continue
            event, number = status >> 16, os.WSTOPSIG(status)
            if event == _FILTER_EVENT:
                try:  # noqa: SIM105
                    self._see(pid)
                except (OSError, OverflowError):  # it has just been killed, or passed nonsense
                    pass
            is_paused = event == _STOP_EVENT and number != signal.SIGTRAP
            _ptrace(_LISTEN if is_paused else _CONTINUE, pid, 0, 0 if event else number)

    def _log(self, *fields: str) -> None:
        if fields not in self._logged:
            self._logged.add(fields)
            log(*fields)

    def _kind(self, usual: str, pid: int) -> str:
        """Nobody waits for what a hook detaches, such as an indexer, so it supplies nothing."""
        is_detached = self._role == "owner" and os.getsid(pid) != os.getsid(0)
        return "detached" if is_detached else usual

    def _ended(self, pid: int, status: int) -> None:
        if sought := self._seeking.pop(pid, None):
            self._log(*sought)
        if (command := self._deprived.pop(pid, None)) and status:
            self._log("failed", *command)

    def _see(self, pid: int) -> None:
        info = ctypes.create_string_buffer(88)
        _ptrace(_GET_CALL, pid, len(info), ctypes.addressof(info))
        stack, number, *arguments = struct.unpack_from("16x8Q", info)
        name, probed = self._calls.get(number, ""), self._probing.pop(pid, None)
        if name == "write":
            # dash never tries to start what it cannot find: it looks along PATH, and complains.
            if probed and os.readlink(f"/proc/{pid}/exe").endswith(("/dash", "/busybox")):
                self._log(self._kind("missing", pid), probed)
        elif name in ("connect", "sendto"):
            at, size = arguments[1:3] if name == "connect" else arguments[4:6]
            if _leads_outside(_memory(pid, at, min(size, 128))):
                self._log(self._kind("cut off", pid), *self._command_of(pid))
        elif name == "execve":
            self._seeking.pop(pid, None)
            program = _path_at(pid, _AT_FDCWD, arguments[0])
            is_caught = self._sends.catch(pid, program, arguments[1], stack)
            if not is_caught and not os.path.exists(program):
                self._seeking[pid] = [self._kind("missing", pid), *_strings(pid, arguments[1])]
        elif name:
            folder, at, flags = (arguments if name in _RELATIVE_CALLS else [_AT_FDCWD, *arguments])[
                :3
            ]
            self._see_file(pid, name, _path_at(pid, folder, at), flags, probed)

    def _see_file(self, pid: int, call: str, path: str, flags: int, probed: str | None) -> None:
        def lies_in(area: str) -> bool:
            return f"{path}/".startswith(self._areas[area])

        folder, name = os.path.split(path)
        looks = "stat" in call
        if looks and (folder in self._path or name == probed) and not os.path.exists(path):
            self._probing[pid] = name
        writes = flags & (os.O_WRONLY | os.O_RDWR) if "open" in call else not looks
        if writes and not ("mkdir" in call and os.path.exists(path)) and _is_read_only(path):
            self._log("wrote", path)
        elif lies_in("denied") and not looks:
            self._log("denied", path, *self._command_of(pid))
        elif lies_in("secret") or (
            lies_in("private") and not lies_in("own") and not os.path.lexists(path)
        ):
            command = self._deprived[_status(pid, b"Tgid:")] = self._command_of(pid)
            self._log("looked", path, *command)
        elif "open" in call and not flags & os.O_WRONLY and lies_in("notes"):
            self._see_reading(pid, path)

    def _see_reading(self, pid: int, path: str) -> None:
        """Git opens every note to see if it changed. grep opens what is in a folder unseen."""
        if self._opened > MOST_OPENED or any(each in path for each in _NO_NOTES):
            return
        program = os.path.basename(self._command_of(pid)[0])
        is_wanted = os.path.exists if program in ("grep", "egrep", "fgrep") else os.path.isfile
        if program != "git" and is_wanted(path) and ("opened", program, path) not in self._logged:
            self._opened += 1
            self._log("opened", program, path)

    def _command_of(self, pid: int) -> list[str]:
        with open(f"/proc/{pid}/cmdline", "rb") as file:
            words = os.fsdecode(file.read()).rstrip("\0").split("\0")
        if "/git-core/" in words[0]:  # one of git's helpers, which nobody typed
            return self._command_of(_status(pid, b"PPid:"))
        # A program on the PATH that is a script shows as its interpreter's argument.
        return words[1:] if words[1:] and os.path.dirname(words[1]) in self._path else words


class Sends:
    """Has a process that is about to start a sending command start `sends.py` instead."""

    def __init__(self, rules: list[object], sender: str) -> None:
        self._rules = rules
        self._sender = sender
        if rules:
            import runpy

            self._match = runpy.run_path(os.path.join(KIT, "sends.py"))["match"]

    def catch(self, pid: int, program: str, argv_at: int, stack: int) -> bool:
        argv = [program, *_strings(pid, argv_at)[1:]] if self._rules else []
        if not argv or any(word.startswith(KIT) for word in argv[1:4]):
            return False
        here = os.readlink(f"/proc/{pid}/cwd")
        if not self._match(self._rules, argv, lambda w: os.path.realpath(os.path.join(here, w))):
            return False
        script, quoted = os.path.join(KIT, f"send-{pid}"), program.replace("'", "'\\''")
        with open(script, "wb") as file:
            file.write(os.fsencode(f"#!/bin/sh\nexec {self._sender} '{quoted}' \"$@\"\n"))
        os.chmod(script, 0o700)
        _set_path(pid, os.fsencode(script), stack)
        return True


def _set_path(pid: int, path: bytes, stack: int) -> None:
    """Puts it in the free space below the stack, and makes that the call's first argument."""
    address = stack - 256 - len(path)
    with open(f"/proc/{pid}/mem", "r+b", buffering=0) as memory:
        os.pwrite(memory.fileno(), path + b"\0", address)
    registers = (ctypes.c_uint64 * 64)()
    span = (ctypes.c_uint64 * 2)(ctypes.addressof(registers), ctypes.sizeof(registers))
    _ptrace(_GET_REGISTERS, pid, 1, ctypes.addressof(span))
    registers[_FIRST_ARGUMENT[os.uname().machine]] = address
    _ptrace(_SET_REGISTERS, pid, 1, ctypes.addressof(span))


def _memory(pid: int, address: int, size: int) -> bytes:
    descriptor = os.open(f"/proc/{pid}/mem", os.O_RDONLY)
    try:
        return os.pread(descriptor, size, address)
    finally:
        os.close(descriptor)


def _string(pid: int, address: int) -> str:
    return os.fsdecode(_memory(pid, address, 4096).partition(b"\0")[0])


def _strings(pid: int, address: int) -> list[str]:
    table = _memory(pid, address, 8 * 64)
    pointers = [*struct.unpack_from(f"{len(table) // 8}Q", table), 0]
    return [_string(pid, pointer) for pointer in pointers[: pointers.index(0)]]


def _path_at(pid: int, folder: int, address: int) -> str:
    name, folder = _string(pid, address), folder & 0xFFFFFFFF
    if not name.startswith("/"):
        start = os.readlink(f"/proc/{pid}/" + ("cwd" if folder == _AT_FDCWD else f"fd/{folder}"))
        name = os.path.join(start, name)
    return os.path.normpath(name)


def _status(thread: int, field: bytes) -> int:
    with open(f"/proc/{thread}/status", "rb") as file:
        return next(int(line.split()[1]) for line in file if line.startswith(field))


def _is_read_only(path: str) -> bool:
    if path.startswith(("/dev/", "/proc/", "/sys/")) or not path.startswith("/"):
        return False
    while not os.path.exists(path):
        path = os.path.dirname(path)
    return bool(os.statvfs(path).f_flag & os.ST_RDONLY)


def _leads_outside(address: bytes) -> bool:
    """Whether nothing inside the sandbox listens there, be it a port or a socket file."""
    family = int.from_bytes(address[:2], sys.byteorder)
    if family == 1:
        name = os.fsdecode(address[2:].lstrip(b"\0").partition(b"\0")[0])
        listening = (row[-1].endswith(os.path.basename(name)) for row in _sockets("unix"))
        return not any(word in name for word in _OPTIONAL_SOCKETS) and not any(listening)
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


def _become(command: list[str], variables: dict[str, str]) -> None:
    # Python ignores some signals, and so does Claude Code's launcher. A command should not.
    for number in (signal.SIGPIPE, signal.SIGXFSZ, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execvpe(command[0], command, os.environ | variables)
    except OSError as error:
        log("unstartable", f"{command[0]}: {error.strerror}")
    os._exit(127)


def main(role: str, *words: str) -> int:
    with open(os.path.join(KIT, "plan"), "rb") as file:
        plan = marshal.load(file)
    log("started", role)
    command, areas = list(words), plan["areas"] | ({} if role == "model" else {"denied": ()})
    if plan["real_paths"]:  # the attempt's files lie elsewhere, and a hook does not know that
        import re

        command[1:] = [re.sub(plan["real_paths"], lambda _: plan["copy"], w) for w in command[1:]]
    audit, table = _MACHINES.get(os.uname().machine, (0, ""))
    calls = {int(number): name for name, number in (each.split("=") for each in table.split())}
    ready, signal_ready = os.pipe()
    if (child := os.fork()) == 0:
        if os.read(ready, 1) == b"1":
            _install_filter(audit, calls, every_open=bool(areas["denied"]))
        _become(command, plan["variables"] | {"ASSISTANT_TEST_ROLE": role})
    watching = (
        plan["watch"] and calls and not _ptrace(_SEIZE, child, 0, _FOLLOW_CHILDREN_AND_FILTER)
    )
    if not watching:
        log("unwatched")
    os.write(signal_ready, b"1" if watching else b"0")
    watcher = Watcher(calls, areas, role, Sends(plan["sends"], f"{plan['sender']} {role}"))
    status = watcher.watch(child) if watching else os.waitpid(child, 0)[1]
    code = os.waitstatus_to_exitcode(status)
    log("ended", role, str(code))
    return code if code >= 0 else 128 - code


if __name__ == "__main__":
    os._exit(main(*sys.argv[1:]))
