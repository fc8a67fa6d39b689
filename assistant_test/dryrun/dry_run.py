"""One attempt's dry run: its files, and the commands that run in it."""

import asyncio
import os
import re
import time
from collections import Counter
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from assistant_test.assistant.assistant import Assistant
from assistant_test.data.reason import Blame
from assistant_test.data.trace import Effect
from assistant_test.disk import files
from assistant_test.disk.notes import hash_of
from assistant_test.disk.paths import PathSet
from assistant_test.dryrun import slow_work
from assistant_test.dryrun.files.effects import CommandChanges, file_effects
from assistant_test.dryrun.files.file_system import FileSystem
from assistant_test.dryrun.git.effects import git_effects
from assistant_test.dryrun.git.repository import Repositories
from assistant_test.dryrun.scratch import is_full
from assistant_test.dryrun.system import bubblewrap, landlock, process, seatbelt
from assistant_test.dryrun.system.command_setup import CommandSetup, Role
from assistant_test.dryrun.system.isolation import Access, Isolation
from assistant_test.dryrun.system.probes import SelfCheck
from assistant_test.dryrun.system.process import Finished
from assistant_test.dryrun.tools.observations import Observations, hindered
from assistant_test.dryrun.tools.programs import Programs
from assistant_test.errors import AttemptError
from assistant_test.replay.traffic import ModelTraffic
from assistant_test.text.patterns import matches_path
from assistant_test.text.strings import excerpt, with_variables


class AttemptClock:
    """Times an attempt and bounds it. It stands still while the harness does its own work."""

    def __init__(self) -> None:
        self.seconds: float | None = None
        """None until it has run."""
        self._limit: asyncio.Timeout | None = None
        self._stops = 0
        self._stopped_at = 0.0
        self._stood_still = 0.0
        self._left = 0.0

    @asynccontextmanager
    async def running(self, limit: float) -> AsyncIterator[None]:
        start, self._stood_still = time.monotonic(), 0.0
        try:
            async with asyncio.timeout(limit) as self._limit:
                yield
        finally:
            self._limit = None
            self.seconds = max(time.monotonic() - start - self._stood_still, 0)

    @contextmanager
    def stopped(self) -> Iterator[None]:
        """Calls that are made together may each stop it."""
        self._stops += 1
        if self._stops == 1:
            self._stopped_at = time.monotonic()
            if self._limit and not self._limit.expired():
                self._left = (self._limit.when() or 0) - asyncio.get_running_loop().time()
                self._limit.reschedule(None)
        try:
            yield
        finally:
            self._stops -= 1
            if self._stops == 0:
                self._stood_still += time.monotonic() - self._stopped_at
                if self._limit and self._limit.when() is None:
                    self._limit.reschedule(asyncio.get_running_loop().time() + self._left)


UNSANDBOXED_ADVICE = (
    "Or set `unsandboxed: true` on it, if it writes only through HOME, VAULT_PATH and relative "
    "paths, and sends nothing"
)
_REMEDY = "Answer it in fixtures/Bash.json, or set what is no key in Claude Code's `env`"


class DryRun:
    """Where one attempt reads, writes and runs commands. Nothing that it does there is real."""

    def __init__(
        self,
        assistant: Assistant,
        fs: FileSystem,
        programs: Programs,
        repositories: Repositories,
        self_check: SelfCheck,
        needed: list[Path],
    ) -> None:
        """`needed` is what a copy has to hold from the start."""
        self.assistant = assistant
        self.clock = AttemptClock()
        self.traffic = ModelTraffic()
        self.command_changes = CommandChanges(self._changes_with_git)
        self._needed = needed
        self._made_at = self._began_at = time.time()
        self._is_installed = False
        self._preparing = asyncio.Lock()
        self.fs = fs
        self.redactor = programs.redactor
        self.setup = CommandSetup(assistant, fs)
        self.senders = assistant.senders(fs.seen_by_commands)
        self._programs = programs
        self.repositories = repositories
        self.self_check = self_check
        self._serving: asyncio.Task[None] | None = None

    async def prepare(self, *, whole: bool = False) -> None:
        """Make ready for commands, in our own time. To run one, the files must be `whole`."""
        if self._serving and (self.fs.is_whole or not whole):
            return
        with self.clock.stopped():
            async with self._preparing:
                await slow_work.run(partial(self._prepare, whole=whole))
        if not self._serving:
            self._serving = self._programs.serve(
                self.setup, lambda: self.traffic, self.command_changes
            )

    def _prepare(self, *, whole: bool) -> None:
        if not self._is_installed:
            self.fs.start(self._needed)
            self.repositories.install(self.fs)
            self.setup.install(self._programs.stand_ins, self.senders.rules, self.senders.names)
            self.setup.set_clock(self.traffic.timeline)
            self._is_installed = True
        if self.fs.isolation.sandboxed and self.self_check.faults is None:
            self.self_check.carry_out(self.confinement("owner"), self.fs, self.setup.environment())
        if whole:
            self.fs.complete()

    async def prepare_for_commands(self) -> None:
        """Copies nothing for commands that are going to be refused."""
        if self.fs.isolation.sandboxed:
            await self.prepare()
            await self.prepare(whole=not self.why_no_commands())

    def attach(self, traffic: ModelTraffic) -> None:
        """For the attempt that is about to begin."""
        self.traffic, self._began_at = traffic, time.time()
        if self._is_installed:
            self.setup.set_clock(traffic.timeline)
        traffic.copy = "" if self.fs.isolation.at_real_paths else str(self.fs.copy)

    def reset(self) -> None:
        fs = self.fs
        may_have_strays = not fs.isolation.commands_see_real_paths
        if self._is_installed and may_have_strays and self.setup.log_file.exists():
            process.end_strays(fs.inside(fs.mounts.home), fs.copy, self._made_at)
        if self._serving:
            self._serving.cancel()
        self._serving, self._is_installed = None, False
        self.traffic, self.command_changes = ModelTraffic(), CommandChanges(self._changes_with_git)
        fs.reset()

    def why_no_commands(self) -> str | None:
        """After `prepare`: None if a sandbox is there for them, and has proved itself."""
        return self.self_check.why_no_commands

    def confinement(self, role: Role, *, nested: bool = False) -> list[str]:
        """What goes before a command to confine it. `nested` is for one that Claude Code starts."""
        fs = self.fs
        denied = PathSet(fs.mounts.denied if role == "model" else [])
        if fs.isolation.at_real_paths:
            outer = bubblewrap.for_nested(fs) if nested else bubblewrap.for_command(fs, Access())
            empty = (self.setup.folder if nested else self.setup.stored) / "empty"
            return bubblewrap.emptying(outer, filter(fs.locate, denied), empty)
        if fs.isolation is Isolation.LANDLOCK:
            return landlock.command_line(fs, Access(), denied)
        return seatbelt.for_command(fs, denied) if fs.isolation is Isolation.SEATBELT else []

    async def run(self, argv: list[str], role: Role) -> Finished:
        """Run a program. If `why_no_commands`, the caller must have the user's permission."""
        await self.prepare(whole=True)
        self.setup.log("run")  # with no sandbox, nothing else says that a program has run
        fs, variables = self.fs, self.setup.environment()
        if role == "owner":  # whatever Claude Code's settings make of it
            variables["VAULT_PATH"] = str(fs.inside(fs.mounts.vault))
        before = []
        if not self.why_no_commands():
            before = [*self.confinement(role), *self.setup.supervisor(role)]
        finished = await process.run([*before, *argv], fs.inside(fs.mounts.workdir), variables)
        seen = Observations(self.setup.events(take=False), fs, self.label, None)
        if before and (seen.unstartable or not seen.roles):
            why = seen.unstartable or excerpt(finished.stderr, 200)
            raise AttemptError(f"the program could not start: {why}")
        return finished

    def declared(self, argv: list[str]) -> list[str]:
        """A command from the settings, with its paths pointing into the dry run."""
        return [self.fs.translate(os.path.expanduser(word)) for word in argv]

    def observe(self, line: str | None = None, output: str = "") -> Observations:
        """What commands and hooks have logged since this was last asked, and with what `output`."""
        events = self.setup.events(take=True) if self._serving else []
        seen = Observations(events, self.fs, self.label, line)
        for role, moment in zip(seen.roles, seen.moments, strict=True):
            self.traffic.timeline.command_started(role, moment)
        if seen.has_failure and (names := self.setup.withheld_variables_in(output)):
            text = f"a program failed without {min(names)}, which commands do not get. {_REMEDY}"
            seen.reasons += hindered(Blame.FIXTURE, text)
        return seen

    def file_effects(self) -> list[Effect]:
        with self.clock.stopped():
            logs = self.assistant.settings.logs
            return file_effects(self.fs, self.label, self.redactor, logs, self._began_at)

    def changes(self) -> dict[Effect, str]:
        """The effects on files so far, each with a hash, since a long diff is cut short."""
        found = {}
        for effect in self.file_effects():
            stored = filter(os.path.isfile, self.files_matching(effect.target).values())
            found[effect] = "".join(map(hash_of, stored))
        return found

    def changed_paths(self) -> dict[str, Path]:
        """The real path of each file that has an effect so far, by the effect's target."""
        targets = {each.target for each in self.file_effects()}
        touched = {self.label(path): path for path in self.fs.touched()}
        return {name: path for name, path in touched.items() if name in targets}

    def _changes_with_git(self) -> dict[Effect, str]:
        counts = Counter(self.git_effects())
        return self.changes() | {effect: str(count) for effect, count in counts.items()}

    def is_out_of_room(self, *, unwatched: bool) -> bool:
        """A write that fails for lack of room would look like one that was never made."""
        if self._is_installed and self.setup.ran_out_of_room:
            return True
        return self.fs.started and is_full(self.fs.scratch, unwatched=unwatched)

    def git_effects(self) -> list[Effect]:
        found: list[Effect] = []
        for each in self.repositories.all if self._serving else []:
            found += git_effects(each, self.fs.mirror.path(each.marker), self.label)
        return found

    def files_matching(self, glob: str) -> dict[str, Path]:
        """The entry of that name, or else the files that it matches, and where each is stored."""
        fs, start = self.fs, re.sub(r"[^/]*[*?\[].*", "", glob)
        bases = dict.fromkeys([self.assistant.vault, self.assistant.project])
        for base in bases:
            for name in [*files.spellings(Path(glob)), f"{glob}.md"]:
                if stored := fs.locate(path := fs.resolve(str(name), base)):
                    return {self.label(path): stored}
        found = {}
        if start != glob:
            for folder in (fs.resolve(start, base) for base in bases):
                for shown, path in fs.walk(folder):
                    is_match = matches_path(
                        [glob[len(start) :]], shown.relative_to(folder).as_posix()
                    )
                    if is_match and (stored := fs.file(path)):
                        found[self.label(path)] = stored
        return found

    def path_of(self, arguments: Mapping[str, Any]) -> Path | None:
        """The resolved path that a file tool aims at."""
        return self.resolve_word(str(arguments.get("file_path") or arguments.get("path") or "."))

    def resolve_word(self, word: str) -> Path | None:
        """Where a path leads that may start with one of the usual variables."""
        name = with_variables(word, self.fs.mounts.by_variable) if word.startswith("$") else word
        with suppress(OSError, ValueError):
            return self.fs.resolve(name)
        return None

    def label(self, path: Path) -> str:
        """A resolved path as the user knows it, which may be through a link in the vault."""
        if not path.is_relative_to(self.assistant.vault):
            for link, target in self.fs.mounts.vault_links.items():
                if path.is_relative_to(target):
                    return self.assistant.label(link / path.relative_to(target))
        return self.assistant.label(path)

    def note_name(self, path: Path) -> str:
        """Relative for what is in the vault, and absolute for anything else."""
        label = self.label(path)
        return label if self.fs.resolve(label, self.assistant.vault) == path else str(path)
