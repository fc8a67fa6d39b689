"""Confines itself with Landlock, and runs a command behind the guard.

    confine.py RULES PROGRAM [ARGUMENT ...]

`system/landlock.py` writes the rules. This makes Landlock's three calls itself, since the library
takes longer to import than a command to run.
"""

import marshal
import os
import signal
import stat
import struct

from assistant_test.dryrun.inside import ptrace, supervisor
from assistant_test.dryrun.inside.mount_table import Places
from assistant_test.dryrun.inside.setup_folder import SETUP
from assistant_test.dryrun.inside.syscall_guard import Guard

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_ON_PARENTS_DEATH = 1
_CAPABILITIES_VERSION, _DAC_OVERRIDE = 0x20080522, 1 << 1


def main(rules_file: str, *words: str) -> int:
    with open(rules_file, "rb") as file:
        rules = marshal.load(file)
    ptrace.c_call("prctl", _ON_PARENTS_DEATH, signal.SIGKILL)
    _drop_powers()
    _restrict(rules["handled"], rules["allowed"], rules["rights_of_files"])
    guard = Guard(Places(**rules["places"]), **rules["guard"])
    copy = guard.places.copy

    def as_real(text: str) -> str:
        """Those who start a command know its files by the names of their copies."""
        return SETUP.join(part.replace(copy, "") for part in text.split(SETUP))

    for name, value in os.environ.items():
        os.environ[name] = as_real(value)
    command = list(map(as_real, words))
    # A process has one tracer, so the guard and the supervisor share it.
    if command[3:4] != [os.path.join(SETUP, "supervisor.py")]:
        return supervisor.Supervisor(None, guard).run(command, {})
    if command[4] == "owner" and not stat.S_ISCHR(os.fstat(0).st_mode):  # a hook's input
        with open(0, "rb", closefd=False) as given, open(os.memfd_create("input"), "w+b") as new:
            new.write(os.fsencode(as_real(os.fsdecode(given.read()))))
            new.seek(0)
            os.dup2(new.fileno(), 0)
    return supervisor.main(*command[4:], guard=guard)


def _drop_powers() -> None:
    """Root may still write to notes that another user owns, as it could outside."""
    ptrace.give_up_new_privileges()
    kept = ptrace.status(os.getpid(), b"CapEff:", base=16) & _DAC_OVERRIDE
    header = struct.pack("Ii", _CAPABILITIES_VERSION, 0)
    ptrace.c_call("capset", header, struct.pack("6I", kept, kept, 0, 0, 0, 0))


def _restrict(handled: bytes, allowed: list[tuple[str, int]], rights_of_files: int) -> None:
    ruleset = ptrace.c_call("syscall", _CREATE_RULESET, handled, len(handled), 0)
    for path, rights in allowed:
        try:
            descriptor = os.open(path, os.O_PATH | os.O_NOFOLLOW)
        except OSError:  # it has gone, and so stays closed
            continue
        if not stat.S_ISDIR(os.fstat(descriptor).st_mode):
            rights &= rights_of_files
        if rights:
            rule = struct.pack("=Qi", rights, descriptor)
            ptrace.c_call("syscall", _ADD_RULE, ruleset, 1, rule, 0)
        os.close(descriptor)
    ptrace.c_call("syscall", _RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)
