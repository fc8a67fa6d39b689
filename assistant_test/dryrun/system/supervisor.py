"""Runs inside the sandbox as the parent of each command, and follows its system calls.

    supervisor.py model|owner PROGRAM [ARGUMENT ...]

It starts for every command, so it imports little.
"""

import errno
import marshal
import os
import signal
import sys
import time

from assistant_test.dryrun.system import tracee
from assistant_test.dryrun.system.call_gate import CutOffError, Gate
from assistant_test.dryrun.system.call_watcher import NO_ROOM, Sends, Watcher, log, may_take_room
from assistant_test.dryrun.system.kit_folder import KIT
from assistant_test.dryrun.system.tracee import Call, Filter

TYPE_CHECKING = False  # `typing` is slow to import
if TYPE_CHECKING:
    from collections.abc import Callable


class Tracer:
    """Shows each stopped call of a command and its children to the watcher, then to the gate."""

    def __init__(self, names: dict[int, str], watcher: Watcher | None, gate: Gate | None) -> None:
        self._names = names
        self._watcher = watcher
        self._gate = gate
        self._awaited: dict[int, Call] = {}
        """By process, the call that we want to see return."""

    def follow(self, child: int) -> int:
        while True:
            pid, status = os.waitpid(-1, tracee.ANY_THREAD if sys.platform == "linux" else 0)
            if os.WIFSTOPPED(status):
                try:  # noqa: SIM105
                    self._stopped(pid, status >> 16, os.WSTOPSIG(status))
                except ProcessLookupError:  # it has just been killed
                    pass
                continue
            self._awaited.pop(pid, None)
            if self._watcher:
                self._watcher.ended(pid, status)
            if pid == child:
                return status

    def _stopped(self, pid: int, event: int, number: int) -> None:
        request = tracee.CONTINUE
        if event == tracee.FILTER_EVENT:
            if self._see(call := Call(pid, self._names)):
                self._awaited[pid], request = call, tracee.UNTIL_RETURN
        elif event == tracee.STOP_EVENT and number != signal.SIGTRAP:
            request = tracee.LISTEN
        elif number == tracee.RETURNED and pid in self._awaited:
            returned = self._awaited.pop(pid)
            if -returned.finish() in NO_ROOM and self._watcher:
                self._watcher.ran_out_of_room(returned)
        is_signal = not event and number != tracee.RETURNED
        tracee.ptrace(request, pid, 0, number if is_signal else 0)

    def _see(self, call: Call) -> bool:
        """Returns whether we want to see it return."""
        refusal = None
        if self._watcher and call.is_watched:
            _trying(self._watcher.see, call)
        if self._gate:
            refusal = _trying(self._gate.decide, call)
        if refusal:  # so is a call that could not be checked
            call.answer(-(refusal.errno or errno.EFAULT))
        if self._watcher and isinstance(refusal, CutOffError):
            _trying(self._watcher.cut_off, call, refusal.strerror or "")
        return bool(call.replaced) or (call.is_watched and may_take_room(call))


def _trying(step: "Callable[..., object]", *arguments: object) -> OSError | None:
    """A process may pass nonsense, or be killed while we look at it."""
    try:
        step(*arguments)
    except OSError as error:
        return error
    except OverflowError:
        return OSError(errno.EFAULT, "not an address")
    return None


def run(
    command: list[str],
    variables: dict[str, str],
    filters: list[Filter],
    watcher: Watcher | None,
    gate: Gate | None,
) -> int:
    """Returns its exit code. If it is traced, all that it has started ends with us."""
    if gate:  # of two filters that stop a call, the last one marks it
        filters = [gate.filter, *filters]
    ready, signal_ready = os.pipe()
    if (child := os.fork()) == 0:
        os.close(signal_ready)
        try:
            _enter(filters if os.read(ready, 1) == b"1" else [], gate)
            _become(command, variables)
        except OSError as error:
            why = f"{command[0]}: {error.strerror}"
            if watcher:
                log("unstartable", why)
            else:
                os.write(2, os.fsencode(f"{why}\n"))
        finally:
            os._exit(127)
    seize = (tracee.SEIZE, child, 0, tracee.FOLLOW_CHILDREN_AND_FILTER)
    is_traced = bool(filters) and not _trying(tracee.ptrace, *seize)
    if watcher and not is_traced:
        log("unwatched")
    if watcher and gate:
        watcher.session = child
    os.write(signal_ready, b"1" if is_traced else b"0")
    names: dict[int, str] = {}
    for _, calls in filters:  # the gate's first: a command can change the watcher's
        names = calls | names
    code = os.waitstatus_to_exitcode(Tracer(names, watcher, gate).follow(child))
    return code if code >= 0 else 128 - code


def _enter(filters: list[Filter], gate: Gate | None) -> None:
    if gate and not filters:
        raise OSError(errno.EPERM, "ptrace is not allowed")
    if gate:
        os.setsid()  # away from the terminal, and from the group of whoever started us
    for program, _ in filters:
        if error := _trying(tracee.install_filter, program):
            if gate:
                raise error
            log("unwatched")


def _become(command: list[str], variables: dict[str, str]) -> None:
    # Python ignores some signals, and so does Claude Code's launcher. A command should not.
    for number in (signal.SIGPIPE, signal.SIGXFSZ, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)
    os.execvpe(command[0], command, os.environ | variables)


def _clock_variables(role: str) -> dict[str, str]:
    """In a replay, each command starts at the moment at which it did in the recording."""
    with open(os.path.join(KIT, "clock"), "rb") as file:
        clock = marshal.load(file)
    variables: dict[str, str] = clock["variables"]
    if shift := clock.get("shift"):
        with open(os.path.join(KIT, "log"), "a+b") as file:
            file.seek(0)
            before = file.read().count(f"started\x1f{role}\x1f".encode())
        moment = next(iter(shift.get(role, [])[before:]), shift["start"])
        variables[shift["by"]] = f"{moment - time.time():+.3f}"
    return variables


def main(role: str, *words: str, gate: Gate | None = None) -> int:
    with open(os.path.join(KIT, "plan"), "rb") as file:
        plan = marshal.load(file)
    variables = _clock_variables(role) | {"ASSISTANT_TEST_ROLE": role}
    log("started", role, str(time.time()))
    command, areas = list(words), plan["areas"] | ({} if role == "model" else {"denied": ()})
    if plan["real_paths"]:  # the attempt's files are elsewhere, and a hook does not know that
        import re

        command[1:] = [re.sub(plan["real_paths"], lambda _: plan["copy"], w) for w in command[1:]]
    tells = role == "model" and plan["has_hooks"]
    if tells:  # so that its changes can be told from theirs
        from assistant_test.dryrun.system.stand_in import ask

        ask("command begins")
    watcher = Watcher(areas, role, Sends(plan["sends"], f"{plan['sender']} {role}"), gate)
    filters = [plan["filters"][role]] if plan["filters"] else []
    code = run(command, variables, filters, watcher, gate)
    if tells:
        ask("command ends")
    log("ended", role, str(code))
    return code
