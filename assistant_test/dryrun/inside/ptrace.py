"""Looks into a process that is stopped at a system call, and changes that call."""

import ctypes
import errno
import os
import struct
import sys

AT_FDCWD = 2**32 - 100
CONTINUE, UNTIL_RETURN, SEIZE, LISTEN, _GET_CALL = 7, 24, 0x4206, 0x4208, 0x420E
_GET_REGISTERS, _SET_REGISTERS = 0x4204, 0x4205
_GENERAL, _ARM_CALL_NUMBER = 1, 0x404
_IS_ARM = sys.platform == "linux" and os.uname().machine == "aarch64"
_ARGUMENTS = (0, 1, 2, 3, 4, 5) if _IS_ARM else (14, 13, 12, 7, 9, 8)
_RESULT, _X86_CALL_NUMBER = 0 if _IS_ARM else 10, 15
FOLLOW_CHILDREN_AND_FILTER = 0x1 | 0x2 | 0x4 | 0x8 | 0x80 | 0x100000
FILTER_EVENT, STOP_EVENT, RETURNED, ANY_THREAD = 7, 128, 0x85, 0x40000000
WATCHED = 1
"""The mark of a stop that the supervisor's log asked for, as against the guard alone."""
Filter = tuple[bytes, dict[int, str]]
"""A program from `system/seccomp.py`, and by their numbers the calls that it stops."""
_RED_ZONE, _INT = 256, 0xFFFFFFFF
_MESSAGE_SIZE, _MOST_MESSAGES = 64, 1024
_NO_FOLLOW, _LINK_FOLLOWS = 0x100, 0x400
_FLAGS = {
    "newfstatat": 3,
    "statx": 2,
    "faccessat2": 3,
    "fchownat": 4,
    "utimensat": 3,
    "execveat": 4,
}
"""Where a call has the flags that may keep it from following a link."""
_ON_THE_LINK = ("lstat", "lchown", "lgetxattr", "llistxattr", "readlink")
ON_THE_ENTRY = ("mkdir", "mknod", "rmdir", "unlink", "rename", "link", "symlink")
_libc = ctypes.CDLL(None, use_errno=True) if sys.platform == "linux" else None


def c_call(name: str, *arguments: int | bytes | None) -> int:
    """A function of the C library, whose failure is raised."""
    values = [ctypes.c_long(each) if isinstance(each, int) else each for each in arguments]
    result: int = getattr(_libc, name)(*values)
    if result == -1:
        raise OSError(ctypes.get_errno(), f"{name}: {os.strerror(ctypes.get_errno())}")
    return result


def ptrace(request: int, pid: int, address: int = 0, data: int = 0) -> int:
    return c_call("ptrace", request, pid, address, data)


def give_up_new_privileges() -> None:
    c_call("prctl", 38, 1, 0, 0, 0)


def install_filter(program: bytes) -> None:
    code = ctypes.create_string_buffer(program)
    give_up_new_privileges()
    c_call("prctl", 22, 2, struct.pack("HP", len(program) // 8, ctypes.addressof(code)))


class Call:
    """The system call that a process is about to make."""

    def __init__(self, pid: int, names: dict[int, str]) -> None:
        stack, number, *arguments, mark = struct.unpack_from("16x8QI", _state(pid))
        self._free: int = stack - _RED_ZONE
        self.pid = pid
        self.number: int = number
        self.name = names.get(number, "")
        self.arguments: list[int] = arguments
        self.is_watched = mark == WATCHED
        self.replaced: dict[int, int] = {}
        """The arguments that we changed, as they were."""

    @property
    def paths(self) -> list[tuple[int, int]]:
        """For each path: the folder that it starts from, and its place in the arguments."""
        name, arguments = self.name, self.arguments
        if name in ("rename", "link"):
            return [(AT_FDCWD, 0), (AT_FDCWD, 1)]
        if name in ("renameat", "renameat2", "linkat"):
            return [(arguments[0], 1), (arguments[2], 3)]
        if name in ("symlink", "inotify_add_watch"):
            return [(AT_FDCWD, 1)]
        if name == "symlinkat":
            return [(arguments[1], 2)]
        if name.endswith(("at", "at2", "statx")) and name not in ("stat", "lstat", "creat"):
            return [(arguments[0], 1)]
        return [(AT_FDCWD, 0)]

    @property
    def open_flags(self) -> int:
        if self.name == "creat":
            return os.O_WRONLY | os.O_TRUNC
        return self.arguments[1 if self.name == "open" else 2]

    def follows(self, place: int) -> bool:
        """Whether a link at the end of this path is followed."""
        if self.name.startswith("open"):
            flags = self.open_flags
            return not (flags & os.O_NOFOLLOW or (flags & os.O_CREAT and flags & os.O_EXCL))
        if self.name == "linkat":
            return place == 1 and bool(self.arguments[4] & _LINK_FOLLOWS)
        if self.name in _FLAGS:
            return not self.arguments[_FLAGS[self.name]] & _NO_FOLLOW
        return not self.name.startswith((*_ON_THE_LINK, *ON_THE_ENTRY))

    def text(self, place: int) -> str:
        return _string(self.pid, self.arguments[place])

    def argv(self) -> list[str]:
        """The first words of a program that is about to start."""
        return [_string(self.pid, at) for at in pointers(self.pid, self.arguments[1], 64)]

    def addresses(self) -> list[bytes]:
        """Of the sockets that it names."""
        pid, arguments = self.pid, self.arguments
        spans = [arguments[4:6] if self.name == "sendto" else arguments[1:3]]
        if self.name in ("sendmsg", "sendmmsg"):
            count = 1 if self.name == "sendmsg" else min(arguments[2] & _INT, _MOST_MESSAGES)
            headers = (memory(pid, arguments[1] + n * _MESSAGE_SIZE, 12) for n in range(count))
            spans = [list(struct.unpack("QI", each.ljust(12, b"\0"))) for each in headers]
        return [memory(pid, at, min(size & _INT, 128)) for at, size in spans if at and size]

    def store(self, data: bytes) -> int:
        """Puts it in the free space below the stack, and returns its address."""
        self._free = (self._free - len(data) - 1) & ~15
        _write(self.pid, self._free, data + b"\0")
        return self._free

    def replace(self, place: int, data: bytes) -> None:
        self.set(place, self.store(data))

    def set(self, place: int, value: int) -> None:
        self.replaced.setdefault(place, self.arguments[place])
        self.arguments[place] = value
        _set_registers(self.pid, {_ARGUMENTS[place]: value})

    def answer(self, result: int) -> None:
        """The kernel skips the call. An error is its number, made negative."""
        if _IS_ARM:
            _transfer(_SET_REGISTERS, self.pid, _ARM_CALL_NUMBER, (ctypes.c_int32 * 1)(-1))
        _set_registers(self.pid, {_RESULT: result} | ({} if _IS_ARM else {_X86_CALL_NUMBER: -1}))

    def answer_with(self, place: int, text: bytes) -> None:
        """Fills the buffer at this place in the arguments. The result is the length."""
        _write(self.pid, self.arguments[place], text)
        self.answer(len(text))

    def finish(self) -> int:
        """As it returns: its result. The program counts on its registers being as they were."""
        result: int = struct.unpack_from("24xq", _state(self.pid))[0]
        is_new_program = self.name.startswith("execve") and result == 0
        if self.replaced and not is_new_program:
            before = {_ARGUMENTS[place]: value for place, value in self.replaced.items()}
            _set_registers(self.pid, before | {_RESULT: result})
        return result


def _state(pid: int) -> bytes:
    info = ctypes.create_string_buffer(88)
    ptrace(_GET_CALL, pid, len(info), ctypes.addressof(info))
    return info.raw


def _set_registers(pid: int, values: dict[int, int]) -> None:
    registers = (ctypes.c_int64 * (34 if _IS_ARM else 27))()
    _transfer(_GET_REGISTERS, pid, _GENERAL, registers)
    for place, value in values.items():
        registers[place] = value
    _transfer(_SET_REGISTERS, pid, _GENERAL, registers)


def _transfer(request: int, pid: int, kind: int, registers: "ctypes._CData") -> None:
    span = (ctypes.c_uint64 * 2)(ctypes.addressof(registers), ctypes.sizeof(registers))
    ptrace(request, pid, kind, ctypes.addressof(span))


def memory(pid: int, address: int, size: int) -> bytes:
    descriptor = os.open(f"/proc/{pid}/mem", os.O_RDONLY)
    try:
        return os.pread(descriptor, size, address)
    finally:
        os.close(descriptor)


def _write(pid: int, address: int, data: bytes) -> None:
    """Not through /proc, which Landlock keeps read-only for us too."""
    ours = ctypes.create_string_buffer(data)
    spans = (struct.pack("QQ", at, len(data)) for at in (ctypes.addressof(ours), address))
    if c_call("process_vm_writev", pid, next(spans), 1, next(spans), 1, 0) < len(data):
        raise OSError(errno.EFAULT, "no room in its memory")


def _string(pid: int, address: int) -> str:
    return os.fsdecode(memory(pid, address, 4096).partition(b"\0")[0])


def pointers(pid: int, address: int, most: int) -> list[int]:
    """The start of a list that ends in a null pointer."""
    table = memory(pid, address, 8 * most)
    found = [*struct.unpack_from(f"{len(table) // 8}Q", table), 0]
    return found[: found.index(0)]


def folder_of(pid: int, descriptor: int) -> str:
    """Where a relative path starts."""
    descriptor &= _INT
    return os.readlink(f"/proc/{pid}/" + ("cwd" if descriptor == AT_FDCWD else f"fd/{descriptor}"))


def status(thread: int, field: bytes, base: int = 10) -> int:
    with open(f"/proc/{thread}/status", "rb") as file:
        return next(int(line.split()[1], base) for line in file if line.startswith(field))
