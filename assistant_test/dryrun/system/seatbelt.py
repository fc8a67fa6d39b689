"""The command line for sandbox-exec, the sandbox on macOS."""

import json
import re
from collections.abc import Iterable
from pathlib import Path

from assistant_test.catalog.claude_config import login_folder
from assistant_test.dryrun.files.file_system import FileSystem
from assistant_test.dryrun.system.isolation import Access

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
_NETWORK_SERVICES = (
    "com.apple.SecurityServer",
    "com.apple.SystemConfiguration.DNSConfiguration",
    "com.apple.SystemConfiguration.configd",
    "com.apple.dnssd.service",
    "com.apple.networkd",
    "com.apple.trustd",
    "com.apple.trustd.agent",
)
"""What it takes to look up a host's name, and to check its certificate."""
_XCRUN_CACHE = r'(regex #"^/private/var/folders/[^/]+/[^/]+/T/xcrun_db")'
"""Apple's git and python3 start through xcrun, which writes this whatever TMPDIR says."""
_DEVICES = ("/dev/null", "/dev/zero", "/dev/tty", "/dev/stdout", "/dev/stderr", "/dev/dtracehelper")


def for_command(fs: FileSystem, denied: Iterable[Path] = ()) -> list[str]:
    closed = [fs.inside(path) for path in (*fs.masked, *denied)]
    rules = _rules(fs, Access())
    if closed or fs.mounts.denied:
        rules.append(f"(deny file-read-data {_under([*closed, *fs.mounts.denied])})")
    rules.append(r'(deny file-read-data (regex #"/\.claude\.json"))')  # its backups too
    return [PROGRAM, "-p", "\n".join(rules)]


def for_server(fs: FileSystem, access: Access) -> list[str]:
    """An MCP server: as a command, but for the folders and the network that it is given."""
    rules = _rules(fs, access)
    if access.network:
        rules += [
            f"(allow mach-lookup {_named(_NETWORK_SERVICES)})",
            "(allow system-socket)",
            '(allow network-outbound (remote ip) (literal "/private/var/run/mDNSResponder"))',
        ]
    return [PROGRAM, "-p", "\n".join(rules)]


def _rules(fs: FileSystem, access: Access) -> list[str]:
    """The last rule that matches wins."""
    mounts = fs.mounts
    own = _under([fs.copy])
    devices = " ".join(f'(literal "{name}")' for name in _DEVICES)
    writable = _under([fs.copy, *access.writable, Path("/dev/fd")])
    theirs = [mounts.home, mounts.claude_home, login_folder(), *mounts.roots]
    borrowed = [*mounts.toolchains, *fs.packages, *access.readable, *access.writable]
    return [
        "(version 1) (deny default)",
        "(allow process-exec process-fork sysctl-read ipc-posix-sem file-read*)",
        "(allow signal process-info* (target same-sandbox))",
        '(allow ipc-posix-shm-read* (ipc-posix-name-prefix "apple."))',
        f"(allow mach-lookup {_named(_SERVICES)})",
        # The one socket that a command may reach is that of the stand-ins, in its own folder.
        "(allow system-socket (socket-domain AF_UNIX))",
        f"(allow network-outbound (remote unix-socket {own}))",
        f"(allow file-write* file-ioctl {writable} {devices})",
        f"(allow file-write* {_XCRUN_CACHE})",
        f"(deny file-read-data {_under(theirs)})",
        f"(allow file-read-data {_under(borrowed)} {own})",
        f"(deny file-read-data {_under(fs.hidden)})",
        f"(allow file-read-data {_under(fs.repositories.values())} {own})",
    ]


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


def _named(services: Iterable[str]) -> str:
    return " ".join(f'(global-name "{name}")' for name in services)
