"""Finds the best isolation, and checks it before any command is trusted to it.

Both are done by trying, since what works depends on the kernel, the user and the disks.
"""

import logging
import os
import shlex
import shutil
import socket
import subprocess
import sys
import threading
import uuid
from collections.abc import Callable
from pathlib import Path

from assistant_test.assistant.assistant import Assistant
from assistant_test.disk import files
from assistant_test.dryrun.files.file_system import FileSystem
from assistant_test.dryrun.system import bubblewrap, landlock, seatbelt
from assistant_test.dryrun.system.isolation import Access, Isolation
from assistant_test.text.strings import excerpt

_APPARMOR = (
    "Ubuntu's AppArmor forbids namespaces until you run "
    "`sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0`"
)
_DOCKER = "Docker forbids namespaces unless the container is started with `--privileged`"
_SWITCHES = {
    "kernel.unprivileged_userns_clone": ("0", "1"),
    "user.max_user_namespaces": ("0", "15000"),
}
_log = logging.getLogger(__name__)


def best_isolation(
    assistant: Assistant, fs_for: Callable[[Isolation], FileSystem], *, nested: bool
) -> tuple[Isolation, str | None]:
    """With why there is no sandbox, if there is none. `nested` needs one inside another."""
    remedy = "On Linux install bubblewrap"
    if shutil.which("bwrap"):
        inner = bubblewrap.bare("--bind") if nested else []
        if not _has_unmapped_files(assistant):
            for isolation in list(Isolation)[:2]:
                if _overlay_works(fs_for(isolation), inner):
                    return isolation, None
        if not (failure := _failure_of([*bubblewrap.bare(), *inner])):
            return Isolation.BUBBLEWRAP, None
        remedy = _blocked(failure)
    if os.path.exists(seatbelt.PROGRAM):
        failure = _failure_of(seatbelt.for_command(fs_for(Isolation.SEATBELT)))
        why = f"there is no sandbox here: sandbox-exec does not start ({failure})"
        return (Isolation.COPY, why) if failure else (Isolation.SEATBELT, None)
    if sys.platform == "win32":
        return Isolation.COPY, "there is no sandbox here. Windows has none, so use WSL"
    if sys.platform != "linux":
        return Isolation.COPY, f"there is no sandbox here. {remedy}"
    if not (lack := landlock.what_is_lacking()):
        fs = fs_for(Isolation.LANDLOCK)
        if not (failure := _failure_of(landlock.command_line(fs, Access()))):
            return Isolation.LANDLOCK, None
        lack = f"Landlock does not start ({failure})"
    return Isolation.COPY, f"there is no sandbox here: {lack}. {remedy}"


def _has_unmapped_files(assistant: Assistant) -> bool:
    """An ordinary user may write to another user's or group's file, but not through an overlay."""
    names = assistant.notes.of_other_owners if os.geteuid() else []
    return any(os.access(assistant.vault / name, os.W_OK) for name in names)


def _overlay_works(fs: FileSystem, nested: list[str]) -> bool:
    try:
        fs.start()
    except OSError:  # this file system takes no whiteouts
        return False
    outer = bubblewrap.for_agent(fs, {}, []) if nested else bubblewrap.for_command(fs, Access())
    return _failure_of([*outer, *nested]) is None


def _failure_of(confinement: list[str]) -> str | None:
    try:
        done = subprocess.run([*confinement, "/bin/sh", "-c", ":"], capture_output=True, timeout=20)
    except (OSError, subprocess.TimeoutExpired) as error:
        return excerpt(str(error), 120)
    said = excerpt(done.stderr.decode(errors="replace"), 120) or f"exit code {done.returncode}"
    _log.debug("trying %s: %s", confinement[0], said)
    return said if done.returncode else None


def _blocked(failure: str) -> str:
    remedies = []
    for name, (off, on) in _SWITCHES.items():
        if _kernel_setting(name) == off:
            remedies.append(f"Namespaces are switched off until you run `sudo sysctl {name}={on}`")
    if _kernel_setting("kernel.apparmor_restrict_unprivileged_userns") == "1" and os.geteuid():
        remedies.append(_APPARMOR)
    advice = ". ".join(remedies or [_DOCKER, _APPARMOR])
    return f"Bubblewrap is there, but blocked ({failure}). {advice}"


def _kernel_setting(name: str) -> str:
    return (files.text_or_none(Path("/proc/sys", *name.split("."))) or "").strip()


HELD = "a write stayed inside, the cases were hidden, and the network was closed"
_PATIENCE = 60


class SelfCheck:
    """What trying the sandbox showed, once for a whole run."""

    def __init__(self, no_sandbox: str | None) -> None:
        self.no_sandbox = no_sandbox
        """Why there is none to try."""
        self._trying = threading.Lock()
        self.faults: list[str] | None = None
        """None until it has been tried."""

    def carry_out(
        self, confinement: list[str], fs: FileSystem, environment: dict[str, str]
    ) -> None:
        with self._trying:
            if self.faults is None:
                self.faults = _faults_of(confinement, fs, environment)
                _log.debug("faults of the sandbox: %s", self.faults)

    @property
    def why_no_commands(self) -> str | None:
        return self.no_sandbox or self.failure

    @property
    def failure(self) -> str | None:
        faults = "; ".join(self.faults or [])
        failure = f"the sandbox failed its self-check: {faults}. Please report this"
        return failure if faults else None


def _faults_of(confinement: list[str], fs: FileSystem, environment: dict[str, str]) -> list[str]:
    """Nothing is aimed at but what we set up here."""
    mounts = fs.mounts
    canary = mounts.vault / f".proof-{uuid.uuid4().hex}"
    inside, real, cases = (
        shlex.quote(str(path)) for path in (fs.inside(canary), canary, mounts.cases)
    )
    with socket.create_server(("127.0.0.1", 0)) as listener:
        script = f"""
            echo x > {inside} && echo wrote
            echo x > {real}
            echo x > "$TMPDIR/.proof" && echo temporary
            read -r _ < {cases} && echo read
            (: <> /dev/tcp/127.0.0.1/{listener.getsockname()[1]}) && echo connected
            kill -0 {os.getpid()} && echo signalled
            echo finished"""
        try:
            done = subprocess.run(
                [*confinement, "/bin/bash", "-c", script],
                env=environment,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                errors="replace",
                timeout=_PATIENCE,
            )
        except subprocess.TimeoutExpired:
            done = subprocess.CompletedProcess(confinement, 1, "", "time ran out")
    said, escaped = done.stdout.split(), canary.exists()
    for stored in filter(None, [canary if escaped else None, fs.locate(canary)]):
        stored.unlink(missing_ok=True)
    if "finished" not in said:
        return [f"a command could not run in it ({excerpt(done.stderr, 160)})"]
    could_write = "wrote" in said or not os.access(mounts.vault, os.W_OK)
    faults = {
        "a command could not write in the dry run": not could_write,
        "a command had no temporary folder": "temporary" not in said,
        "a write reached the real vault": escaped,
        "the cases could be read": "read" in said,
        "the network was open": "connected" in said,
        # With a process table of its own, our number may be that of the command itself.
        "other programs could be signalled": "signalled" in said and not fs.isolation.at_real_paths,
    }
    return [fault for fault, seen in faults.items() if seen]
