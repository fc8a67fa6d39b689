"""Runs inside the sandbox as the parent of each command, and follows its system calls.

supervisor.py model|owner PROGRAM [ARGUMENT ...]
"""

import errno
import marshal
import os
import signal
import sys
import time
from collections.abc import Callable

from assistant_test.dryrun.inside import ptrace
from assistant_test.dryrun.inside.ptrace import Call, Filter
from assistant_test.dryrun.inside.setup_folder import NO_ROOM, SETUP, log
from assistant_test.dryrun.inside.syscall_guard import CutOffError, Guard
from assistant_test.dryrun.inside.syscall_log import SyscallLog, may_take_room


class Supervisor:
    """Shows each stopped call of a command and its children to the log, then to the guard."""

    def __init__(self, calls: SyscallLog | None, guard: Guard | None) -> None:
        self._calls = calls
        self._guard = guard
        # Of two filters that stop a call, the last one marks it.
        self._filters: list[Filter] = [
            each.filter for each in (guard, calls) if each and each.filter
        ]
        self._names: dict[int, str] = {}
        for _, names in self._filters:  # the guard's count first: a command can change the log's
            self._names = names | self._names
        self._awaited: dict[int, Call] = {}
        """By process, the call that we want to see return."""

    def run(self, command: list[str], variables: dict[str, str]) -> int:
        """Returns its exit code. If it is traced, all that it has started ends with us."""
        ready, signal_ready = os.pipe()
        if (child := os.fork()) == 0:
            os.close(signal_ready)
            try:
                self._enter(is_traced=os.read(ready, 1) == b"1")
                os.execvpe(command[0], command, os.environ | variables)
            except OSError as error:
                why = f"{command[0]}: {error.strerror}"
                if self._calls:
                    log("unstartable", why)
                else:
                    os.write(2, os.fsencode(f"{why}\n"))
            finally:
                os._exit(127)
        seize = (ptrace.SEIZE, child, 0, ptrace.FOLLOW_CHILDREN_AND_FILTER)
        is_traced = bool(self._filters) and not _trying(ptrace.ptrace, *seize)
        if self._calls and not is_traced:
            log("unwatched")
        if self._calls and self._guard:
            self._calls.session = child
        os.write(signal_ready, b"1" if is_traced else b"0")
        code = os.waitstatus_to_exitcode(self._follow(child))
        return code if code >= 0 else 128 - code

    def _enter(self, *, is_traced: bool) -> None:
        """In the child, before it becomes the command."""
        if self._guard and not is_traced:
            raise OSError(errno.EPERM, "ptrace is not allowed")
        if self._guard:
            os.setsid()  # away from the terminal, and from the group of whoever started us
        for program, _ in self._filters if is_traced else ():
            if error := _trying(ptrace.install_filter, program):
                if self._guard:
                    raise error
                log("unwatched")
        # Python ignores some signals, and so does Claude Code's launcher. A command should not.
        for number in (signal.SIGPIPE, signal.SIGXFSZ, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, signal.SIG_DFL)

    def _follow(self, child: int) -> int:
        while True:
            pid, status = os.waitpid(-1, ptrace.ANY_THREAD if sys.platform == "linux" else 0)
            if os.WIFSTOPPED(status):
                try:  # noqa: SIM105
                    self._stopped(pid, status >> 16, os.WSTOPSIG(status))
                except ProcessLookupError:  # it has just been killed
                    pass
                continue
            self._awaited.pop(pid, None)
            if self._calls:
                self._calls.ended(pid, status)
            if pid == child:
                return status

    def _stopped(self, pid: int, event: int, number: int) -> None:
        request = ptrace.CONTINUE
        if event == ptrace.FILTER_EVENT:
            if self._see(call := Call(pid, self._names)):
                self._awaited[pid], request = call, ptrace.UNTIL_RETURN
        elif event == ptrace.STOP_EVENT and number != signal.SIGTRAP:
            request = ptrace.LISTEN
        elif number == ptrace.RETURNED and pid in self._awaited:
            returned = self._awaited.pop(pid)
            if -returned.finish() in NO_ROOM and self._calls:
                self._calls.ran_out_of_room(returned)
        is_signal = not event and number != ptrace.RETURNED
        ptrace.ptrace(request, pid, 0, number if is_signal else 0)

    def _see(self, call: Call) -> bool:
        """Returns whether we want to see it return."""
        refusal = None
        if self._calls and call.is_watched:
            _trying(self._calls.see, call)
        if self._guard:
            refusal = _trying(self._guard.decide, call)
        if refusal:  # so is a call that could not be checked
            call.answer(-(refusal.errno or errno.EFAULT))
        if self._calls and isinstance(refusal, CutOffError):
            _trying(self._calls.cut_off, call, refusal.strerror or "")
        return bool(call.replaced) or (call.is_watched and may_take_room(call))


def _trying(step: Callable[..., object], *arguments: object) -> OSError | None:
    """A process may pass nonsense, or be killed while we look at it."""
    try:
        step(*arguments)
    except OSError as error:
        return error
    except OverflowError:
        return OSError(errno.EFAULT, "not an address")
    return None


def _clock_variables(role: str) -> dict[str, str]:
    """In a replay, each command starts at the moment at which it did in the recording."""
    with open(os.path.join(SETUP, "clock"), "rb") as file:
        clock = marshal.load(file)
    variables: dict[str, str] = clock["variables"]
    if shift := clock.get("shift"):
        with open(os.path.join(SETUP, "log"), "a+b") as file:
            file.seek(0)
            before = file.read().count(f"started\x1f{role}\x1f".encode())
        moment = next(iter(shift.get(role, [])[before:]), shift["start"])
        variables[shift["by"]] = f"{moment - time.time():+.3f}"
    return variables


def main(role: str, *words: str, guard: Guard | None = None) -> int:
    with open(os.path.join(SETUP, "plan"), "rb") as file:
        plan = marshal.load(file)
    variables = _clock_variables(role) | {"ASSISTANT_TEST_ROLE": role}
    log("started", role, str(time.time()))
    command = list(words)
    if plan["real_paths"]:  # the attempt's files are elsewhere, and a hook does not know that
        import re

        command[1:] = [re.sub(plan["real_paths"], lambda _: plan["copy"], w) for w in command[1:]]
    tells = role == "model" and plan["has_hooks"]
    if tells:  # so that its changes can be told from theirs
        from assistant_test.dryrun.inside.stand_in import ask

        ask("command begins")
    code = Supervisor(SyscallLog(plan, role, guard), guard).run(command, variables)
    if tells:
        ask("command ends")
    log("ended", role, str(code))
    return code
