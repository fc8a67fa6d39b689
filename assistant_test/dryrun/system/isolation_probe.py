"""Finds the best isolation by trying: what works depends on the kernel, the user and the disks."""

import logging
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from assistant_test.assistant.assistant import Assistant
from assistant_test.dryrun.files.view import FileView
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
    assistant: Assistant, view_for: Callable[[Isolation], FileView], *, nested: bool
) -> tuple[Isolation, str | None]:
    """With why there is no sandbox, if there is none. `nested` needs one inside another."""
    remedy = "On Linux install bubblewrap"
    if shutil.which("bwrap"):
        inner = bubblewrap.bare("--bind") if nested else []
        if not _has_unmapped_files(assistant):
            for isolation in list(Isolation)[:2]:
                if _overlay_works(view_for(isolation), inner):
                    return isolation, None
        if not (failure := _failure_of([*bubblewrap.bare(), *inner])):
            return Isolation.BUBBLEWRAP, None
        remedy = _blocked(failure)
    if os.path.exists(seatbelt.PROGRAM):
        failure = _failure_of(seatbelt.for_command(view_for(Isolation.SEATBELT)))
        why = f"there is no sandbox here: sandbox-exec does not start ({failure})"
        return (Isolation.COPY, why) if failure else (Isolation.SEATBELT, None)
    if sys.platform == "win32":
        return Isolation.COPY, "there is no sandbox here. Windows has none, so use WSL"
    if sys.platform != "linux":
        return Isolation.COPY, f"there is no sandbox here. {remedy}"
    if not (lack := landlock.what_is_lacking()):
        view = view_for(Isolation.LANDLOCK)
        if not (failure := _failure_of(landlock.command_line(view, Access()))):
            return Isolation.LANDLOCK, None
        lack = f"Landlock does not start ({failure})"
    return Isolation.COPY, f"there is no sandbox here: {lack}. {remedy}"


def _has_unmapped_files(assistant: Assistant) -> bool:
    """An ordinary user may write to another user's or group's file, but not through an overlay."""
    names = assistant.notes.of_other_owners if os.geteuid() else []
    return any(os.access(assistant.vault / name, os.W_OK) for name in names)


def _overlay_works(view: FileView, nested: list[str]) -> bool:
    try:
        view.layers.start()
    except OSError:  # this file system takes no whiteouts
        return False
    outer = bubblewrap.for_agent(view, {}, []) if nested else bubblewrap.for_command(view)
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


def _kernel_setting(name: str) -> str | None:
    with suppress(OSError):
        return Path("/proc/sys", *name.split(".")).read_text().strip()
    return None
