"""The command line for sandbox-exec, the sandbox on macOS."""

import json
import re
from collections.abc import Iterable
from pathlib import Path

from assistant_test.dryrun.files.view import FileView

PROGRAM = "/usr/bin/sandbox-exec"
_SERVICES = (
    "com.apple.bsd.dirhelper",
    "com.apple.logd",
    "com.apple.system.logger",
    "com.apple.system.notification_center",
    "com.apple.system.opendirectoryd.libinfo",
    "com.apple.system.opendirectoryd.membership",
)
"""What ordinary programs need to start: user names, time zones, logging. Calendar, Reminders,
Shortcuts, the keychain and Apple events are all reached through services that are not listed."""
_DEVICES = ("/dev/null", "/dev/zero", "/dev/tty", "/dev/stdout", "/dev/stderr", "/dev/dtracehelper")


def for_command(view: FileView, denied: Iterable[Path] = ()) -> list[str]:
    mounts = view.mounts
    own = _under([view.mirror.base])
    services = " ".join(f'(global-name "{name}")' for name in _SERVICES)
    devices = " ".join(f'(literal "{name}")' for name in _DEVICES)
    closed = [view.inside(path) for path in (*view.masked, *denied)]
    rules = [  # the last rule that matches wins
        "(version 1) (deny default)",
        "(allow process-exec process-fork sysctl-read ipc-posix-sem file-read*)",
        "(allow signal process-info* (target same-sandbox))",
        '(allow ipc-posix-shm-read* (ipc-posix-name-prefix "apple."))',
        f"(allow mach-lookup {services})",
        # The one socket that a command may reach is that of the stand-ins, in its own folder.
        "(allow system-socket (socket-domain AF_UNIX))",
        f"(allow network-outbound (remote unix-socket {own}))",
        f'(allow file-write* file-ioctl {own} {devices} (subpath "/dev/fd"))',
        f"(deny file-read-data {_under([mounts.home, *mounts.roots])})",
        f"(allow file-read-data {_under([*mounts.toolchains, *view.packages])} {own})",
        f"(deny file-read-data {_under([*view.hidden, *mounts.denied])})",
        f"(allow file-read-data {_under(view.histories)} {own})",
        *([f"(deny file-read-data {_under(closed)})"] if closed else []),
        r'(deny file-read-data (regex #"/\.claude\.json"))',  # its backups too
    ]
    return [PROGRAM, "-p", "\n".join(rules)]


def temporary_file(arguments: list[str], folder: Path) -> list[str]:
    """Arguments for `mktemp`, which on macOS ignores TMPDIR and so would be refused."""
    flags = [word for word in arguments if word.startswith("-")]
    names = [word for word in arguments if not word.startswith("-")]
    if names and not any(re.fullmatch(r"-\w*t", flag) for flag in flags):
        return arguments
    kept = [flag.removesuffix("t") for flag in flags if flag != "-t"]
    return [*kept, str(folder / f"{names[0] if names else 'tmp'}.XXXXXXXX")]


def _under(paths: Iterable[Path]) -> str:
    return " ".join(f"(subpath {json.dumps(str(path), ensure_ascii=False)})" for path in paths)
