"""Tries a sandbox live, before any command is trusted to it."""

import logging
import os
import shlex
import socket
import subprocess
import threading
import uuid

from assistant_test.dryrun.files.view import FileView
from assistant_test.text.strings import excerpt

HELD = "a write stayed inside, the cases were hidden, and the network was closed"
_PATIENCE = 60
_log = logging.getLogger(__name__)


class SelfCheck:
    """What trying the sandbox showed, once for a whole run."""

    def __init__(self, no_sandbox: str | None) -> None:
        self.no_sandbox = no_sandbox
        """Why there is none to try."""
        self._trying = threading.Lock()
        self.faults: list[str] | None = None
        """None until it has been tried."""

    def carry_out(
        self, confinement: list[str], view: FileView, environment: dict[str, str]
    ) -> None:
        with self._trying:
            if self.faults is None:
                self.faults = _faults_of(confinement, view, environment)
                _log.debug("faults of the sandbox: %s", self.faults)

    @property
    def why_no_commands(self) -> str | None:
        return self.no_sandbox or self.failure

    @property
    def failure(self) -> str | None:
        faults = "; ".join(self.faults or [])
        return (
            f"the sandbox failed its self-check: {faults}. Please report this" if faults else None
        )


def _faults_of(confinement: list[str], view: FileView, environment: dict[str, str]) -> list[str]:
    """`sandbox` is what goes before a command. Nothing is aimed at but what we set up here."""
    mounts = view.mounts
    canary = mounts.vault / f".proof-{uuid.uuid4().hex}"
    inside, real, cases = (
        shlex.quote(str(path)) for path in (view.paths.inside(canary), canary, mounts.cases)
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
    for stored in filter(None, [canary if escaped else None, view.locate(canary)]):
        stored.unlink(missing_ok=True)
    if "finished" not in said:
        return [f"a command could not run in it ({excerpt(done.stderr, 160)})"]
    faults = {
        "a command could not write in the dry run": "wrote" not in said
        and os.access(mounts.vault, os.W_OK),
        "a command had no temporary folder": "temporary" not in said,
        "a write reached the real vault": escaped,
        "the cases could be read": "read" in said,
        "the network was open": "connected" in said,
        # With a process table of its own, our number may be that of the command itself.
        "other programs could be signalled": "signalled" in said
        and not view.isolation.at_real_paths,
    }
    return [fault for fault, seen in faults.items() if seen]
