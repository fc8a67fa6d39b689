"""Reruns the affected cases whenever something that they depend on is saved."""

import asyncio
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import click
from watchdog.events import FileSystemEvent, FileSystemEventHandler
from watchdog.observers import Observer

from assistant_test import api
from assistant_test.cli.context import CommandContext
from assistant_test.data.run import Run
from assistant_test.disk.notes import Notes
from assistant_test.dryrun.files.mount_plan import MountPlan
from assistant_test.errors import AssistantTestError
from assistant_test.report.note import link_to_note, noted, write_trouble
from assistant_test.report.run_report import show_run
from assistant_test.report.wording import printable
from assistant_test.results import text_versions
from assistant_test.results.run_file import run_as_json
from assistant_test.results.store import BASELINES
from assistant_test.runner.budget import UNATTENDED_BUDGET
from assistant_test.runner.evaluation import evaluate
from assistant_test.runner.preparation import Preparation
from assistant_test.runner.run import carry_out
from assistant_test.stats.case_history import unedited_results_of
from assistant_test.text.strings import excerpt

SETTLE_SECONDS = 0.05
PAID_SETTLE_SECONDS = 4.0
"""Obsidian saves every two seconds while someone types."""
LONGEST_WAIT_SECONDS = 30
_KEPT_RUNS = 2
# Reading a file raises `opened` and `closed` events, and every run reads.
_WRITES = {"created", "modified", "moved", "deleted"}
_IGNORED = {".git", ".obsidian", ".trash", ".history", "__pycache__", "node_modules", ".venv"}


class FileWatcher:
    """Runs the affected cases after each save, until its budget is spent."""

    def __init__(self, ctx: CommandContext) -> None:
        self._ctx = ctx
        self._workspace = ctx.workspace()
        self._options = ctx.options(api.RunOptions, affected=True)
        self._tests = self._workspace.assistant.tests
        self._saved = asyncio.Event()
        self._paths: set[Path] = set()
        """What has been saved since the last run began."""
        self._unannounced: set[Path] = set()
        """The saves that have caused this run, until a report names them."""
        self._notes: Notes | None = None
        self._own_runs: list[str] = []
        self._last_seen: object = None
        self._spent = 0
        self._cost = 0.0
        self._allowance_is_spent = False

    async def watch(self) -> None:
        """Returns when the token budget is spent. Cancel it to stop sooner."""
        while True:
            folders = self._folders()
            with self._observing(folders):
                while True:
                    if not await self._run():
                        return
                    if self._folders() != folders:  # a link now leads elsewhere
                        self._notes = None
                        break
                    if self._notes and not self._saved.is_set() and self._notes.have_changed():
                        self._notes = None  # the system drops events when many come at once
                        self._saved.set()
                    await self._next_save()

    @property
    def _paid(self) -> bool:
        return self._workspace.assistant.backend.has_model

    async def _next_save(self) -> None:
        await self._saved.wait()
        quiet = PAID_SETTLE_SECONDS if self._paid else SETTLE_SECONDS
        with suppress(TimeoutError):
            async with asyncio.timeout(LONGEST_WAIT_SECONDS):
                while self._saved.is_set():
                    self._saved.clear()
                    await asyncio.sleep(quiet)

    async def _run(self) -> bool:
        """False when there is no budget left to go on with."""
        try:
            workspace = self._workspace = self._workspace.reopen()
            tokens = workspace.assistant.settings.token_budget or UNATTENDED_BUDGET
            dollars = workspace.assistant.settings.max_cost
            if self._paid:
                left = dollars and max(dollars - self._cost, 1e-9)
                workspace = workspace.reopen(
                    token_budget=max(tokens - self._spent, 1), max_cost=left
                )
            saved, self._paths = self._paths, set()
            self._unannounced = saved
            known = self._notes and self._notes.after_saves(saved)
            workspace = workspace.varied(partial(replace, known_notes=known))
            self._notes = workspace.assistant.notes
            is_hasty = known is not None and not self._paid and all(map(self._is_note, saved))
            await self._report(Preparation(workspace, self._options, hasty=is_hasty))
            if is_hasty:
                careful = Preparation(workspace, self._options)
                if not await _would_stand(careful):
                    await self._report(careful)
        except AssistantTestError as error:  # a half-typed file; the next save may fix it
            self._last_seen = self._notes = None
            self._show(str(error))
            with suppress(AssistantTestError):
                write_trouble(self._tests, str(error))
            return True
        if self._allowance_is_spent:
            why = "Watching has stopped, to leave the allowance to the live assistant."
        elif self._spent >= tokens:
            why = f"The budget of {tokens:,} tokens is spent. Start again, or raise --token-budget."
        elif dollars and self._cost >= dollars:
            why = f"The budget of ${dollars:g} is spent. Start again, or raise --max-cost."
        else:
            return True
        self._show(why)
        return False

    def _is_note(self, path: Path) -> bool:
        """Or an editor's draft of one. Scripts and servers seldom mind, so they can come second."""
        is_draft = path.name.startswith(".") and not path.exists()
        return is_draft or (path.suffix == ".md" and not path.is_relative_to(self._tests))

    async def _report(self, prepared: Preparation) -> None:
        workspace = prepared.workspace
        ids = [each.case.id for each in prepared.selection.specs]
        seen = (workspace.cases, ids, workspace.problems)
        if prepared.pending or seen != self._last_seen:
            self._last_seen = seen
            self._name_the_saves()
            self._keep(noted(await carry_out(prepared), workspace, self._options))

    def _name_the_saves(self) -> None:
        """An editor's draft is gone again by now."""
        paths = [path for path in self._unannounced if path.is_file()] or self._unannounced
        if paths:
            names = excerpt(", ".join(sorted(map(self._workspace.assistant.label, paths))), 200)
            self._ctx.aside.print(printable(f"Saved: {names}"), style="bold")
        self._unannounced = set()

    def _show(self, event: Run | str) -> None:
        if isinstance(event, str):
            self._ctx.say(lambda page: page.always().line((event, "yellow")))
        elif self._ctx.as_json:
            click.echo(run_as_json(event, on_one_line=True))
        else:
            self._ctx.show(event, show_run, link_to_note(self._tests))
        self._ctx.aside.print("Watching. Ctrl-C stops.\n", style="dim")

    def _keep(self, run: Run) -> None:
        """Each run holds every result, so the older ones that we saved can go."""
        self._show(run)
        if run.verdict == "interrupted":
            raise asyncio.CancelledError
        summary = run.token_summary
        if self._paid:
            self._spent += summary.total + summary.judge_input + summary.judge_output
        self._cost += summary.cost_usd or 0
        self._allowance_is_spent = run.waits_for_a_reset
        if run.name:
            self._own_runs.append(run.name)
        while len(self._own_runs) > _KEPT_RUNS:
            self._workspace.store.delete(self._own_runs.pop(0))

    def _folders(self) -> set[tuple[Path, bool]]:
        """Each with whether to look below it. The observer itself follows no links."""
        folders = {(self._tests.resolve(), True)}
        with suppress(AssistantTestError):
            mounts = MountPlan(self._workspace.assistant)
            folders |= {(root, True) for root in mounts.roots}
            folders |= {(path.parent, False) for path in mounts.loose if not path.is_symlink()}
        return folders

    @contextmanager
    def _observing(self, folders: set[tuple[Path, bool]]) -> Iterator[None]:
        loop = asyncio.get_running_loop()
        handler = _SaveHandler(
            self._tests.resolve(),
            self._workspace.assistant.recordings,
            lambda paths: loop.call_soon_threadsafe(self._heard, paths),
        )
        observer = Observer()
        for folder, recursive in folders:
            observer.schedule(handler, str(folder), recursive=recursive)
        observer.start()
        try:
            yield
        finally:
            observer.stop()
            observer.join()

    def _heard(self, paths: list[Path]) -> None:
        self._paths.update(paths)
        self._saved.set()


async def _would_stand(prepared: Preparation) -> bool:
    """Whether the cases that are due come out as they last did. Nothing is saved."""
    done = await evaluate(prepared.assistant, prepared.pending, mounts=prepared.mounts)
    if done.interrupted:
        raise asyncio.CancelledError
    lasts = (
        next(unedited_results_of(each, prepared.history.unpinned), None) for each in done.results
    )
    return [last and last[1].status for last in lasts] == [each.status for each in done.results]


@dataclass(eq=False)
class _SaveHandler(FileSystemEventHandler):
    tests: Path
    recordings: Path
    notify: Callable[[list[Path]], object]

    def on_any_event(self, event: FileSystemEvent) -> None:
        """The observer calls it, in a thread of its own."""
        folder_touched = event.is_directory and event.event_type == "modified"
        if event.event_type in _WRITES and not folder_touched:
            named = (Path(os.fsdecode(each)) for each in (event.src_path, event.dest_path) if each)
            if paths := list(filter(self._matters, named)):
                self.notify(paths)

    def _matters(self, path: Path) -> bool:
        if path.is_relative_to(self.tests):  # the rest of this folder is our own output
            top, *below = path.relative_to(self.tests).parts or ("",)
            is_input = below and top not in (text_versions.FOLDER, BASELINES)
            is_ours = path.is_relative_to(self.recordings) or path.name.startswith(".")
            return top in ("cases.md", "settings.md") or bool(is_input and not is_ours)
        return not _IGNORED & set(path.parts) and not path.is_relative_to(self.recordings)
