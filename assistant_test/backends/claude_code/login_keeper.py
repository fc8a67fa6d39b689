"""Stands between us and Claude Code, and is the only one that ends it.

When Claude Code refreshes its login, the old token is spent at once. If it ends before it has saved
the new one, the live assistant is logged out. It ends on a signal, at the end of its input, and
when its output breaks. The SDK, a terminal and our own death can each cause those at any moment.

So this program has a session of its own, and holds Claude Code's three pipes. The end of its own
input is the only thing that it obeys. It runs as a script, and imports nothing of ours.
It starts for every attempt, so it does without `pathlib` and `typing`, which are slow to import.
"""

import io
import os
import queue
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress

_INTERRUPT = b'{"type":"control_request","request_id":"end","request":{"subtype":"interrupt"}}\n'
_SECONDS_TO_START = 15
_SECONDS_TO_EXIT = 5
_SECONDS_TO_DIE = 2
_STALE_SECONDS = 30
"""Whoever holds the lock touches it every five seconds."""
_RETRY_SECONDS = 3
"""A Claude Code that found the lock taken tries again within this time."""
_LONGEST_WAIT_SECONDS = 90
"""Claude Code gives a refresh up after 30 seconds."""


class Keeper:
    """One Claude Code process, and the lock that it holds while it refreshes its login."""

    def __init__(self, command: list[str], lock: str) -> None:
        pipe = subprocess.PIPE
        self._process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe)
        self._lock = lock
        self._has_started = threading.Event()
        # With a queue, we see the end of our input even if Claude Code has stopped reading.
        self._unread: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def run(self, tool_aliases: str) -> int:
        threading.Thread(target=self._listen, args=[tool_aliases], daemon=True).start()
        threading.Thread(target=self._feed, daemon=True).start()
        outputs = []
        for pipes in ((self._process.stdout, sys.stdout), (self._process.stderr, sys.stderr)):
            outputs.append(threading.Thread(target=self._pass_on, args=pipes, daemon=True))
            outputs[-1].start()
        code = self._process.wait()
        for thread in outputs:
            thread.join(_SECONDS_TO_DIE)  # a process that it left behind may hold the pipe
        return code if code >= 0 else 128 - code

    def _listen(self, tool_aliases: str) -> None:
        try:
            for number, line in enumerate(sys.stdin.buffer):
                if not line.endswith(b"\n"):
                    break  # we died while writing it, and Claude Code would exit on reading it
                if number == 0 and tool_aliases:
                    import json  # slow to import, and seldom needed

                    # The Python SDK has no option for these, so they go into its first request.
                    first = json.loads(line)
                    first["request"]["toolAliases"] = json.loads(tool_aliases)
                    line = f"{json.dumps(first)}\n".encode()
                self._unread.put(line)
        finally:
            self._end()

    def _feed(self) -> None:
        assert self._process.stdin
        with suppress(OSError), self._process.stdin as pipe:
            while line := self._unread.get():
                pipe.write(line)
                pipe.flush()

    def _pass_on(self, source: io.BufferedReader, target: io.TextIOWrapper) -> None:
        for line in source:
            if b'"control_response"' in line:
                self._has_started.set()
            with suppress(OSError):  # nobody listens any more, and Claude Code must not notice
                while line:
                    line = line[os.write(target.fileno(), line) :]

    def _end(self) -> None:
        self._unread.put(_INTERRUPT)  # or a turn would go on, and spend tokens
        # One that is still starting may be about to take the lock.
        self._has_started.wait(_SECONDS_TO_START)
        self._wait_for_login()
        self._unread.put(b"")
        time.sleep(_SECONDS_TO_EXIT)
        self._wait_for_login()
        self._process.terminate()
        time.sleep(_SECONDS_TO_DIE)
        self._process.kill()

    def _wait_for_login(self) -> None:
        free_at = time.monotonic()
        give_up_at = free_at + _LONGEST_WAIT_SECONDS
        while (now := time.monotonic()) < give_up_at:
            if self._is_refreshing():
                free_at = now + _RETRY_SECONDS
            elif now >= free_at:
                return
            time.sleep(0.05)

    def _is_refreshing(self) -> bool:
        try:
            return abs(time.time() - os.stat(self._lock).st_mtime) < _STALE_SECONDS
        except OSError:
            return False


def main(record: str, lock: str, tool_aliases: str, *command: str) -> int:
    """The file `record` holds our process id, for as long as there is something to wait for."""
    os.setsid()
    signal.signal(signal.SIGTERM, lambda *_: None)  # not SIG_IGN, which Claude Code would inherit
    with open(record, "w") as file:
        file.write(str(os.getpid()))
    try:
        return Keeper(list(command), lock).run(tool_aliases)
    except OSError as error:
        print(error, file=sys.stderr, flush=True)
        return 127
    finally:
        with suppress(OSError):
            os.remove(record)


if __name__ == "__main__":
    os._exit(main(*sys.argv[1:]))  # at once, since a thread may still be reading
