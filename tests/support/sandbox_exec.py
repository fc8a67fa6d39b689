"""Stands in for macOS's sandbox-exec on Linux: sandbox_exec.py BWRAP -p PROFILE COMMAND...

Landlock applies the profile's rules for files and signals. As on a Mac, a closed file can be
seen but not opened, and there is no process table of its own. Landlock cannot close a file
inside an open folder, so bubblewrap covers those, and takes the network away. Mach services
have no counterpart here.
"""

import ctypes
import json
import os
import re
import struct
import sys

READ_FILE, READ_FOLDER, WRITE_FILE = 0b101, 0b1000, 0b10 | 1 << 14
WRITE = WRITE_FILE | 0b11_1111_1111_0000
SIGNALS = 2
libc = ctypes.CDLL(None, use_errno=True)


def landlock_version():
    return libc.syscall(444, 0, 0, 1) if sys.platform == "linux" else 0


def rules_for(operation, profile):
    """Each is whether it allows, and its filters. The last that matches wins."""
    rules = []
    for line in profile.splitlines():
        found = re.match(r"\((allow|deny) ([^()]*)(.*)", line)
        if found and any(
            re.fullmatch(each.replace("*", ".*"), operation) for each in found[2].split()
        ):
            filters = re.findall(r'\((subpath|literal|regex) #?("(?:[^"\\]|\\.)*")\)', found[3])
            filters = [
                (kind, text[1:-1] if kind == "regex" else json.loads(text))
                for kind, text in filters
            ]
            rules.append((found[1] == "allow", filters))
    return rules


def is_below(path, folder):
    return f"{path}/".startswith(folder.rstrip("/") + "/")


def allows(rules, path):
    for is_allowed, filters in reversed(rules):
        fitting = (
            re.search(text, path) if kind == "regex" else is_below(path, text)
            for kind, text in filters
        )
        if not filters or any(fitting):
            return is_allowed
    return False


def paths_in(rules):
    return [text for _, filters in rules for kind, text in filters if kind != "regex"]


def readable(rules, writable, path="/"):
    """The largest trees that may be read, each with its rights."""
    is_split = any(each != path and is_below(each, path) for each in paths_in(rules))
    if path in writable or not is_split:
        if allows(rules, path):
            yield path, READ_FILE | READ_FOLDER
        return
    for entry in os.scandir(path) if os.access(path, os.R_OK) and os.path.isdir(path) else ():
        if not entry.is_symlink():
            yield from readable(rules, writable, entry.path)


def restrict(profile):
    writable = paths_in(rules_for("file-write-data", profile))
    scope = SIGNALS if "(allow signal process-info* (target same-sandbox))" in profile else 0
    handled = struct.pack("QQQ", READ_FILE | READ_FOLDER | WRITE, 0, scope)
    ruleset = libc.syscall(444, handled, len(handled), 0)
    granted = list(readable(rules_for("file-read-data", profile), writable))
    for path, rights in granted + [(path, WRITE) for path in writable]:
        try:
            descriptor = os.open(path, os.O_PATH)
        except OSError:  # such as the temporary folder of another test, which has just ended
            continue
        rights &= ~0 if os.path.isdir(path) else READ_FILE | WRITE_FILE
        libc.syscall(445, ruleset, 1, struct.pack("=Qi", rights, descriptor), 0)
        os.close(descriptor)
    libc.prctl(38, 1, 0, 0, 0)
    assert libc.syscall(446, ruleset, 0) == 0, os.strerror(ctypes.get_errno())


def covers(profile):
    reading = rules_for("file-read-data", profile)
    for top in paths_in(rules_for("file-write-data", profile)):
        for folder, _, names in os.walk(top) if not top.startswith("/dev") else ():
            for path in (os.path.join(folder, name) for name in names):
                if not allows(reading, path) and not os.path.islink(path):
                    yield from ("--ro-bind", "/dev/null", path)


if __name__ == "__main__":
    bwrap, _, profile, *command = sys.argv[1:]
    if bwrap == "inside":
        restrict(profile)
        os.execvp(command[0], command)
    network = [] if "(remote ip)" in profile else ["--unshare-net"]
    again = [sys.executable, "-I", "-S", __file__, "inside", "-p", profile, *command]
    os.execv(bwrap, [bwrap, "--dev-bind", "/", "/", *network, *covers(profile), "--", *again])
