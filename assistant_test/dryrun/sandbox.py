"""What the dry runs of one run share: the mount plan, the kind of isolation, and the servers."""

import itertools
import logging
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from assistant_test.assistant.assistant import Assistant
from assistant_test.assistant.redaction import Redactor, known_secrets
from assistant_test.data.problem import Problem
from assistant_test.disk import files
from assistant_test.disk.patch import Patch
from assistant_test.disk.paths import PathSet
from assistant_test.dryrun.dry_run import AttemptClock, DryRun
from assistant_test.dryrun.files.file_system import FileSystem
from assistant_test.dryrun.files.mount_plan import MountPlan
from assistant_test.dryrun.git.repository import Repositories
from assistant_test.dryrun.scratch import scratch_folder
from assistant_test.dryrun.system.isolation import Isolation
from assistant_test.dryrun.system.probes import SelfCheck, best_isolation
from assistant_test.dryrun.tools.fixtures import Fixtures
from assistant_test.dryrun.tools.hooks_left_out import hook_warnings
from assistant_test.dryrun.tools.mcp_pool import McpPool
from assistant_test.dryrun.tools.policy import SharedTools
from assistant_test.dryrun.tools.programs import Programs
from assistant_test.dryrun.tools.quoted_notes import NoteIndex

_MANY_FILES, _MANY_BYTES = 2_000, 50 * files.MB
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class AgentFiles:
    """What a backend needs of the files, if it starts a program of its own in the dry run."""

    replaced: dict[Path, str]
    """Files that it is given in another form."""
    read_unasked: Callable[[], list[Path]]
    """Lists what it reads without a tool call. A copy has to hold that from the start."""
    configuration: set[Path]
    """Files that it has to read, and that its tools must not."""


class Sandbox:
    """The containment of one run. It makes a dry run for each attempt."""

    def __init__(
        self, assistant: Assistant, scratch: Path, mounts: MountPlan, agent: AgentFiles | None
    ) -> None:
        self.assistant = assistant
        self.mounts = mounts
        self.redactor = Redactor(known_secrets(assistant))
        self._agent = agent
        self._scratch = (scratch / str(number) for number in itertools.count())
        self._idle: list[DryRun] = []
        self._reported: list[Problem] = []
        self.isolation, no_sandbox = best_isolation(assistant, self._fs, nested=bool(agent))
        _log.debug("isolation: %s (%s)", self.isolation.value, no_sandbox or "sandboxed")
        self._self_check = SelfCheck(no_sandbox)
        fixtures = Fixtures(assistant)
        self.tools = SharedTools(
            fixtures,
            McpPool(assistant, mounts, self._server_fs, no_sandbox),
            Programs(assistant, fixtures, self.isolation, self.redactor),
            NoteIndex(assistant),
        )
        rewritten = list(agent.replaced) if agent else []
        if not self.isolation.is_overlay:
            rewritten += mounts.links  # a copy points them elsewhere, which is not a change for git
        self._repositories = Repositories(
            mounts, scratch / "git", assistant.patch, rewritten, self.redactor
        )

    @contextmanager
    def dry_run(self) -> Iterator[DryRun]:
        """A dry run that starts from the real files. Copies are kept and brought up to date."""
        if self._idle:
            dry_run = self._idle.pop()
            dry_run.clock = AttemptClock()
        else:
            dry_run = DryRun(
                self.assistant,
                self._fs(self.isolation),
                self.tools.programs,
                self._repositories,
                self._self_check,
                self._needed,
            )
        try:
            if self.assistant.patch:  # else the real files will do, until something is written
                dry_run.fs.start(self._needed)
            yield dry_run
        finally:
            dry_run.reset()
            self._idle.append(dry_run)

    @cached_property
    def _needed(self) -> list[Path]:
        if self._agent and not self.isolation.is_overlay:
            return self._agent.read_unasked()
        return []

    def sensible_jobs(self, wanted: int) -> int:
        """With no model to wait for, another copy of a large vault costs more than it saves."""
        if self.isolation.is_overlay or self.assistant.backend.has_model:
            return wanted
        notes = self.assistant.notes
        if len(notes.stamps) > _MANY_FILES or notes.size > _MANY_BYTES:
            return 1
        return wanted

    def report(self, problems: Iterable[Problem]) -> None:
        """Add to what the run will say of its dry runs."""
        self._reported += problems

    @property
    def problems(self) -> list[Problem]:
        """What the dry runs have lacked of the real assistant."""
        assistant, found = self.assistant, []
        for name, text in self.tools.servers.warnings():
            file = assistant.label(assistant.servers[name].source)
            found.append(Problem.warning(file, None, f"{text}."))
        for text in self._repositories.failures:
            found.append(Problem.warning(".git", None, f"{text}."))
        if failure := self._self_check.failure:
            text = f"commands were refused, because {failure}."
            found.append(Problem.warning("settings.md", None, text))
        found += hook_warnings(assistant, self._self_check.why_no_commands)
        return list(dict.fromkeys(map(self.redactor.record, [*found, *self._reported])))

    def _fs(self, isolation: Isolation) -> FileSystem:
        mounts, agent = self.mounts, self._agent
        hidden = mounts.answers | mounts.secrets | mounts.git_folders
        if agent is None:
            hidden |= mounts.configs
        fs = FileSystem(mounts, isolation, next(self._scratch), self.assistant.patch, hidden)
        if agent:
            fs.masked = PathSet(mounts.configs | agent.configuration)
            fs.replacements = agent.replaced
        return fs

    def _server_fs(self, changes: Patch) -> FileSystem:
        mounts, patch = self.mounts, self.assistant.patch | changes
        return FileSystem(mounts, self.isolation, next(self._scratch), patch, mounts.answers)


@asynccontextmanager
async def open_sandbox(
    assistant: Assistant, mounts: MountPlan, agent: AgentFiles | None
) -> AsyncIterator[Sandbox]:
    with scratch_folder() as scratch:
        sandbox = Sandbox(assistant, scratch, mounts, agent)
        try:
            yield sandbox
        finally:
            await sandbox.tools.servers.close()
