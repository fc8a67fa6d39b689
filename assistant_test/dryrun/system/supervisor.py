"""Runs inside the sandbox as the parent of each command, and follows its system calls.

    supervisor.py model|owner PROGRAM [ARGUMENT ...]

It starts for every command, so it imports little.
"""

import errno
import marshal
import os
import signal
import time

from assistant_test.dryrun.system import tracee
from assistant_test.dryrun.system.gate import CutOffError, Gate
from assistant_test.dryrun.system.kit_folder import KIT
from assistant_test.dryrun.system.tracee import Call
from assistant_test.dryrun.system.watcher import NO_ROOM, Sends, Watcher, log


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
            pid, status = os.waitpid(-1, tracee.ANY_THREAD)
            if os.WIFSTOPPED(status):
                try:  # noqa: SIM105
                    self._stopped(pid, status >> 16, os.WSTOPSIG(status))
                except (ProcessLookupError, FileNotFoundError):  # it has just been killed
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
        watcher = self._watcher if call.is_watched else None
        try:
            if watcher:
                watcher.see(call)
        except (OSError, OverflowError):  # it has just been killed, or passed nonsense
            pass
        try:
            if self._gate:
                self._gate.decide(call)
        except (OSError, OverflowError) as error:  # what cannot be checked is refused
            call.answer(-(getattr(error, "errno", None) or errno.EFAULT))
            if self._watcher and isinstance(error, CutOffError):
                self._watcher.cut_off(call.pid, error.strerror or "")
        return bool(call.replaced or (watcher and watcher.may_run_out_of_room(call)))


def run(
    command: list[str],
    variables: dict[str, str],
    names: dict[int, str],
    filters: list[bytes],
    watcher: Watcher | None,
    gate: Gate | None,
) -> int:
    """Returns the exit code, which is negative for a signal. All that it started ends with us."""
    if gate:  # of two filters that stop a call, the last one marks it
        names, filters = gate.names, [gate.filter, *filters]
    ready, signal_ready = os.pipe()
    if (child := os.fork()) == 0:
        os.close(signal_ready)
        try:
            _enter(filters if os.read(ready, 1) == b"1" else [], gate)
            _become(command, variables)
        except OSError as error:
            if watcher:
                log("unstartable", f"{command[0]}: {error.strerror}")
            else:
                os.write(2, os.fsencode(f"{command[0]}: {error.strerror}\n"))
        finally:
            os._exit(127)
    try:
        is_traced = bool(filters) and _seize(child)
    except OSError as error:
        if gate:
            raise SystemExit(error.strerror) from None
        is_traced = False
    os.write(signal_ready, b"1" if is_traced else b"0")
    if not is_traced:
        log("unwatched")
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if watcher and gate:
        watcher.session = child
    return os.waitstatus_to_exitcode(Tracer(names, watcher, gate).follow(child))


def _seize(child: int) -> bool:
    return tracee.ptrace(tracee.SEIZE, child, 0, tracee.FOLLOW_CHILDREN_AND_FILTER) == 0


def _enter(filters: list[bytes], gate: Gate | None) -> None:
    if gate:
        if not filters:
            os._exit(127)
        os.setsid()  # away from the terminal, and from the group of whoever started us
    try:
        for program in filters:
            tracee.install_filter(program)
    except OSError:
        if gate:
            raise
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
    code = run(command, variables, plan["calls"], filters, watcher, gate)
    if tells:
        ask("command ends")
    log("ended", role, str(code))
    return code if code >= 0 else 128 - code
