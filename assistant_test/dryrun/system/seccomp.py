"""The seccomp filters: which system calls stop for the supervisor, and which fail at once."""

import errno
import os
import platform
import re
import sys
from functools import cache
from types import ModuleType

from assistant_test.dryrun.inside.ptrace import WATCHED, Filter

Condition = tuple[int, int, int | None]
"""An argument's place, a mask, and what the masked bits must be. None is for any but zero."""
Rule = tuple[str | int, list[Condition]]
_INT, _AT_FDCWD = 2**32 - 1, 2**32 - 100
_BY_PATH: Condition = (0, _INT, _AT_FDCWD)

_WATCHED = "open stat connect execve rename renameat renameat2 mkdir mkdirat rmdir unlink unlinkat"
_TAKING_ROOM = """write writev pwrite64 pwritev pwritev2 fallocate copy_file_range sendfile splice
    creat link linkat symlink symlinkat truncate chmod fchmodat"""
"""Watched for their results. An overlay copies a whole file to change its mode."""
_GUARDED = """open creat openat stat lstat newfstatat statx statfs access faccessat faccessat2 chdir
    getcwd readlink readlinkat execve execveat mkdir mkdirat mknod mknodat rmdir unlink unlinkat
    rename renameat renameat2 link linkat symlink symlinkat inotify_add_watch
    getxattr lgetxattr listxattr llistxattr
    chmod fchmod fchmodat chown lchown fchown fchownat utimensat truncate
    socket connect bind listen sendto sendmsg sendmmsg
    kill tkill tgkill rt_sigqueueinfo rt_tgsigqueueinfo fcntl setpriority ioprio_set
    prlimit64 sched_setaffinity sched_setscheduler sched_setparam sched_setattr"""
_REFUSED = {
    # Each would get round the guard. Programs know how to do without, as on an old kernel.
    errno.ENOSYS: """openat2 clone3 io_uring_setup pidfd_send_signal utime utimes futimesat
        shmget shmat shmctl semget semop semtimedop semctl msgget msgsnd msgrcv msgctl
        mq_open mq_unlink add_key keyctl request_key""",
    errno.EPERM: "ptrace process_vm_readv process_vm_writev pidfd_getfd unshare setns",
    errno.EOPNOTSUPP: "setxattr lsetxattr fsetxattr removexattr lremovexattr fremovexattr",
}
_NEWER_CALLS = range(452, 512)
"""Those after Linux 6.5, and those to come. Several change a file's attributes."""
_REFUSED_IOCTLS = (0x5412, 0x8901, 0x8902, 0x40086602, 0x401C5820, 0x40087602, 0x40806685)
"""To type into a terminal, to aim a socket's signals, and to set a file's flags."""
_F_SETOWN, _F_SETOWN_EX, _SET_DUMPABLE = 8, 15, 4
_CLONE_UNTRACED, _CLONE_NEWUSER, _NEW_LISTENER = 0x800000, 0x10000000, 8


@cache
def _library() -> ModuleType | None:
    try:
        import pyseccomp  # it looks for libseccomp as it is imported
    except (RuntimeError, OSError):
        return None
    library: ModuleType = pyseccomp
    return library


@cache
def can_watch_system_calls() -> bool:
    """The supervisor needs PTRACE_GET_SYSCALL_INFO, of Linux 5.3, and knows two processors."""
    version = tuple(map(int, re.findall(r"\d+", platform.release())[:2]))
    is_known = sys.platform == "linux" and platform.machine() in ("x86_64", "aarch64")
    return is_known and version >= (5, 3) and _library() is not None


@cache
def for_watching(*, every_open: bool) -> Filter:
    """Tools that walk a whole vault use a folder's descriptor or lstat, and so are not slowed."""
    rules: list[Rule] = [(name, []) for name in f"{_WATCHED} {_TAKING_ROOM}".split()]
    rules += [
        ("sendto", [(4, 0, None)]),
        ("newfstatat", [_BY_PATH, (3, _INT, 0)]),
        ("statx", [_BY_PATH]),
        ("openat", [] if every_open else [_BY_PATH]),
        ("openat", [(2, os.O_WRONLY, os.O_WRONLY)]),
        ("openat", [(2, os.O_RDWR, os.O_RDWR)]),
    ]
    return _compiled(rules, WATCHED, {})


@cache
def for_the_guard() -> Filter:
    """What Landlock does not govern, in some version of it, and whatever takes a path."""
    only_if: dict[str, list[Condition]] = {
        "sendto": [(4, 0, None)],
        "newfstatat": [_BY_PATH],
        "statx": [_BY_PATH],
        "fcntl": [(1, _INT, _F_SETOWN)],
        "prlimit64": [(0, 0, None)],
    }
    refused: dict[int, list[Rule]] = {}
    for code, names in _REFUSED.items():
        refused[code] = [(name, []) for name in names.split()]
    refused[errno.ENOSYS] += [(number, []) for number in _NEWER_CALLS]
    refused[errno.EPERM] += [("ioctl", [(1, _INT, request)]) for request in _REFUSED_IOCTLS]
    refused[errno.EPERM] += [
        ("fcntl", [(1, _INT, _F_SETOWN_EX)]),
        ("clone", [(0, _CLONE_UNTRACED, _CLONE_UNTRACED)]),
        ("clone", [(0, _CLONE_NEWUSER, _CLONE_NEWUSER)]),
        ("seccomp", [(1, _NEW_LISTENER, _NEW_LISTENER)]),  # a listener would be asked before us
    ]
    refused[0] = [("prctl", [(0, _INT, _SET_DUMPABLE)])]  # we could no longer look into it
    return _compiled([(name, only_if.get(name, [])) for name in _GUARDED.split()], 0, refused)


def _compiled(stopping: list[Rule], mark: int, refused: dict[int, list[Rule]]) -> Filter:
    seccomp = _library()
    assert seccomp
    program = seccomp.SyscallFilter(seccomp.ALLOW)
    # A 32-bit program has other numbers for its calls.
    program.set_attr(seccomp.Attr.ACT_BADARCH, seccomp.KILL_PROCESS if refused else seccomp.ALLOW)
    actions = {seccomp.ERRNO(code): rules for code, rules in refused.items()}
    for action, rules in [(seccomp.TRACE(mark), stopping), *actions.items()]:
        for name, conditions in rules:
            tests = []
            for place, mask, value in conditions:
                if value is None:
                    tests.append(seccomp.Arg(place, seccomp.NE, 0))
                else:
                    tests.append(seccomp.Arg(place, seccomp.MASKED_EQ, mask, value))
            program.add_rule(action, name, *tests)
    names = {seccomp.resolve_syscall(seccomp.Arch.NATIVE, name): str(name) for name, _ in stopping}
    with open(os.memfd_create("filter"), "w+b") as file:
        program.export_bpf(file)
        file.seek(0)
        return file.read(), names
