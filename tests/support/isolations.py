"""PATHs on which the product finds each kind of isolation, as far as this machine has it."""

import shutil
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

BWRAP = shutil.which("bwrap")
NAMES = {
    "overlay": "overlay",
    "old bubblewrap": "overlay",
    "no overlays": "copy+bubblewrap",
    "no namespaces": "copy+landlock",
    "none": "copy",
}
"""What each kind of machine reports as its isolation."""
_OLD = 'for word; do [ "$word" = --overlay-src ] && exit 1; done\nexec {} "$@"'
_BLOCKED = "echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1"


@cache
def bubblewrap_works():
    probe = [BWRAP, "--ro-bind", "/", "/", "--proc", "/proc", "--unshare-pid", "--unshare-net"]
    return BWRAP and subprocess.run([*probe, "true"], capture_output=True).returncode == 0


def path_for(kind, folder, usual):
    """`folder` is for the programs that stand in; `usual` is the PATH so far."""
    folder.mkdir(exist_ok=True)
    if kind == "none":
        for name in ("sh", "bash", "cat", "git", "env", "sleep"):
            (folder / name).symlink_to(shutil.which(name))
        (folder / "python3").symlink_to(Path(sys.executable).resolve())
        return str(folder)
    scripts = {} if kind == "overlay" else {"bwrap": _OLD.format(BWRAP)}
    scripts |= {"unshare": "exit 1"} if kind == "no overlays" else {}
    scripts |= {"bwrap": _BLOCKED} if kind == "no namespaces" else {}
    for name, code in scripts.items():
        (folder / name).write_text(f"#!/bin/sh\n{code}\n")
        (folder / name).chmod(0o755)
    return f"{folder}:{usual}"


def overlays_can_be_mounted(folder):
    """Not so in a container whose own files are on an overlay, or with an old kernel."""
    mount = "mount -t overlay -o userxattr,lowerdir=a,upperdir=b,workdir=c overlay a"
    with tempfile.TemporaryDirectory(dir=folder) as trial:
        command = ["/usr/bin/unshare", "-Urm", "sh", "-c", f"mkdir a b c && {mount}"]
        done = subprocess.run(command, cwd=trial, capture_output=True)
        subprocess.run(["chmod", "-R", "u+rwx", trial], check=True)
    return done.returncode == 0
