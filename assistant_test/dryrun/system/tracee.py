"""Looks into a process that is stopped at a system call, and chooses the calls that it stops at.

Part of the supervisor, so it imports little.
"""

import ctypes
import os
import struct

# For each machine: its audit code, and the numbers of the calls that we watch.
MACHINES = {
    "x86_64": (
        0xC000003E,
        "write=1 open=2 stat=4 connect=42 sendto=44 execve=59 rename=82 mkdir=83 rmdir=84 "
        "unlink=87 openat=257 mkdirat=258 fstatat=262 unlinkat=263 renameat=264 renameat2=316 "
        "statx=332",
    ),
    "aarch64": (
        0xC00000B7,
        "mkdirat=34 unlinkat=35 renameat=38 openat=56 write=64 fstatat=79 connect=203 sendto=206 "
        "execve=221 renameat2=276 statx=291",
    ),
}
AT_FDCWD = 2**32 - 100
CONTINUE, SEIZE, LISTEN, _GET_CALL = 7, 0x4206, 0x4208, 0x420E
_GET_REGISTERS, _SET_REGISTERS = 0x4204, 0x4205
_FIRST_ARGUMENT = {"x86_64": 14, "aarch64": 0}
FOLLOW_CHILDREN_AND_FILTER = 0x2 | 0x4 | 0x8 | 0x80 | 0x100000
FILTER_EVENT, STOP_EVENT, ANY_THREAD = 7, 128, 0x40000000
_libc = ctypes.CDLL(None)


def ptrace(request: int, pid: int, address: int = 0, data: int = 0) -> int:
    return int(_libc.ptrace(*map(ctypes.c_long, (request, pid, address, data))))


def install_filter(audit: int, calls: dict[int, str], every_open: bool) -> bool:
    """Has the kernel stop at our calls alone, so that all others run at full speed."""
    load, if_equal, give = 0x20, 0x15, 0x06
    allow, stop = (give, 0, 0, 0x7FFF0000), (give, 0, 0, 0x7FF00000)
    # Each is an argument's place, a value, and whether it has to be equal for the call to stop.
    # Tools that walk a whole vault use a folder's descriptor or lstat, and so are not slowed.
    by_path, follows_links = (0, AT_FDCWD, True), (3, 0, True)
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
    return not _libc.prctl(*map(ctypes.c_ulong, set_filter), header)


def set_path(pid: int, path: bytes, stack: int) -> None:
    """Puts it in the free space below the stack, and makes that the call's first argument."""
    address = stack - 256 - len(path)
    with open(f"/proc/{pid}/mem", "r+b", buffering=0) as memory:
        os.pwrite(memory.fileno(), path + b"\0", address)
    registers = (ctypes.c_uint64 * 64)()
    span = (ctypes.c_uint64 * 2)(ctypes.addressof(registers), ctypes.sizeof(registers))
    ptrace(_GET_REGISTERS, pid, 1, ctypes.addressof(span))
    registers[_FIRST_ARGUMENT[os.uname().machine]] = address
    ptrace(_SET_REGISTERS, pid, 1, ctypes.addressof(span))


def memory(pid: int, address: int, size: int) -> bytes:
    descriptor = os.open(f"/proc/{pid}/mem", os.O_RDONLY)
    try:
        return os.pread(descriptor, size, address)
    finally:
        os.close(descriptor)


def _string(pid: int, address: int) -> str:
    return os.fsdecode(memory(pid, address, 4096).partition(b"\0")[0])


def strings(pid: int, address: int) -> list[str]:
    table = memory(pid, address, 8 * 64)
    pointers = [*struct.unpack_from(f"{len(table) // 8}Q", table), 0]
    return [_string(pid, pointer) for pointer in pointers[: pointers.index(0)]]


def path_at(pid: int, folder: int, address: int) -> str:
    name, folder = _string(pid, address), folder & 0xFFFFFFFF
    if not name.startswith("/"):
        start = os.readlink(f"/proc/{pid}/" + ("cwd" if folder == AT_FDCWD else f"fd/{folder}"))
        name = os.path.join(start, name)
    return os.path.normpath(name)


def status(thread: int, field: bytes) -> int:
    with open(f"/proc/{thread}/status", "rb") as file:
        return next(int(line.split()[1]) for line in file if line.startswith(field))


def call_of(pid: int) -> tuple[int, int, list[int]]:
    """Its stack pointer, the call's number, and its arguments."""
    info = ctypes.create_string_buffer(88)
    ptrace(_GET_CALL, pid, len(info), ctypes.addressof(info))
    stack, number, *arguments = struct.unpack_from("16x8Q", info)
    return stack, number, arguments
