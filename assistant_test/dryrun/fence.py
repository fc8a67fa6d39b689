"""What the dry runs of one run share: the survey, the kind of isolation, and the servers."""

import itertools
import os
import shutil
import subprocess
import tempfile
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path

from assistant_test.assistant import Assistant
from assistant_test.dryrun import bubblewrap, seatbelt
from assistant_test.dryrun.dry_run import DryRun
from assistant_test.dryrun.fixtures import Fixtures
from assistant_test.dryrun.isolation import Isolation
from assistant_test.dryrun.mcp_pool import McpPool
from assistant_test.dryrun.mirror import remove
from assistant_test.dryrun.survey import Survey
from assistant_test.dryrun.view import View

AGENT_FILES = ("settings.json", ".claude.json")
"""What Claude Code is given in its private configuration folder. Both may hold keys."""


class Fence:
    def __init__(self, assistant: Assistant, scratch: Path) -> None:
        self.assistant = assistant
        self.survey = Survey(assistant)
        self.fixtures = Fixtures(assistant.tests)
        self.servers = McpPool(assistant, self._server_view)
        self._scratch = (scratch / str(number) for number in itertools.count())
        self._idle: list[DryRun] = []
        self.isolation = self._best_isolation()

    @contextmanager
    def dry_run(self) -> Iterator[DryRun]:
        """A dry run that starts from the real files. Copies are kept and brought up to date."""
        dry_run = (
            self._idle.pop() if self._idle else DryRun(self.assistant, self._view(self.isolation))
        )
        try:
            yield dry_run
        finally:
            dry_run.view.reset()
            self._idle.append(dry_run)

    def _view(self, isolation: Isolation) -> View:
        survey = self.survey
        hidden, masked = survey.answers | survey.secrets, set(survey.configs)
        if self.assistant.backend.starts_agent:
            masked |= {survey.claude_home / name for name in AGENT_FILES}
        else:
            hidden, masked = hidden | masked, set()
        return View(survey, isolation, next(self._scratch), hidden, masked)

    def _server_view(self) -> View:
        return View(self.survey, self.isolation, next(self._scratch), self.survey.answers)

    def _best_isolation(self) -> Isolation:
        """Found by trying: what works depends on the kernel, the user and the file systems."""
        if shutil.which("bwrap"):
            nested = bubblewrap.bare("--bind") if self.assistant.backend.starts_agent else []
            if self._overlay_works(nested):
                return Isolation.OVERLAY
            if _works([*bubblewrap.bare(), *nested]):
                return Isolation.BUBBLEWRAP
        if os.path.exists(seatbelt.PROGRAM) and _works(
            seatbelt.for_command(self._view(Isolation.SEATBELT))
        ):
            return Isolation.SEATBELT
        return Isolation.COPY

    def _overlay_works(self, nested: list[str]) -> bool:
        view = self._view(Isolation.OVERLAY)
        try:
            view.start()
        except OSError:  # this file system takes no whiteouts
            return False
        return _works(
            [*bubblewrap.for_agent(view, {}, []), *nested]
            if nested
            else bubblewrap.for_command(view)
        )


def _works(sandbox: list[str]) -> bool:
    try:
        probe = subprocess.run([*sandbox, "/bin/sh", "-c", ":"], capture_output=True, timeout=20)
    except (OSError, subprocess.TimeoutExpired):
        return False
    return probe.returncode == 0


@asynccontextmanager
async def open_fence(assistant: Assistant) -> AsyncIterator[Fence]:
    scratch = Path(tempfile.mkdtemp(prefix="assistant-test-")).resolve()
    try:
        fence = Fence(assistant, scratch)
        try:
            yield fence
        finally:
            await fence.servers.close()
    finally:
        remove(scratch)
