"""Stands on the sandbox's PATH under a program's name, and asks the harness what to do.

    stand_in.py NAME [ARGUMENT ...]

`dryrun/tools/programs.py` is the other end.
"""

import marshal
import os
import signal
import socket
import sys

from assistant_test.dryrun.inside.setup_folder import SETUP

SOCKET = ".dry-run.socket"


def ask(*request: object) -> tuple[str, int, list[list[str]]] | None:
    """Output and an exit code; or else argument lists, of which the first that works counts."""
    here = os.open(".", os.O_RDONLY)
    with socket.socket(socket.AF_UNIX) as harness:
        os.chdir(SETUP)  # a socket's whole path may be too long to connect to
        harness.connect(SOCKET)
        os.fchdir(here)
        harness.sendall(repr(request).encode())
        harness.shutdown(socket.SHUT_WR)
        reply: tuple[str, int, list[list[str]]] | None = marshal.load(harness.makefile("rb"))
    return reply


def real_program(name: str) -> str | None:
    folders = [""] if "/" in name else os.get_exec_path()
    paths = (os.path.join(each, name) for each in folders if not each.startswith(SETUP))
    for path in paths:
        if os.path.isfile(path) and os.access(path, os.X_OK):
            return path
    return None


def run(program: str, argv: list[str], *, quiet: bool) -> int:
    silence = [(os.POSIX_SPAWN_OPEN, 2, os.devnull, os.O_WRONLY, 0)] if quiet else []
    pid = os.posix_spawn(program, argv, os.environ, file_actions=silence)
    code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    return code if code >= 0 else 128 - code


def main(*argv: str) -> int:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    role = os.environ.get("ASSISTANT_TEST_ROLE", "model")
    output, code, attempts = ask("called", *argv) or ("", 1, [])
    if not attempts:
        sys.stdout.buffer.write(output.encode(errors="replace"))
        return code
    if (program := real_program(argv[0])) is None:
        print(f"{argv[0]}: command not found", file=sys.stderr)
        ask("missing", role, *argv)
        return 127
    for number, attempt in enumerate(attempts, start=1):
        if (code := run(program, attempt, quiet=number < len(attempts))) == 0:
            return 0
    ask("failed", role, *argv)
    return code
