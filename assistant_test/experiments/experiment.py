"""Tries variants of the assistant side by side, under one budget and one judge."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Hashable, Iterable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from assistant_test.assistant.assistant import Assistant
from assistant_test.backends.base import Backend
from assistant_test.backends.registry import identity_of, spec_for
from assistant_test.checks.case_spec import CaseSpec
from assistant_test.data.base import Record
from assistant_test.data.experiments import ExperimentReport
from assistant_test.data.problem import Problem
from assistant_test.data.result import Attempt
from assistant_test.data.usage import Usage
from assistant_test.dryrun.scratch import scratch_folder
from assistant_test.runner.budget import Budget
from assistant_test.runner.evaluation import side_by_side
from assistant_test.runner.plan import usage_per_attempt
from assistant_test.runner.replays import Replays
from assistant_test.runner.selection import RunOptions
from assistant_test.runner.stage import Replay, Stage, open_stage
from assistant_test.workspace.workspace import Workspace

T = TypeVar("T")
Steps = Callable[[str, int], None]
"""Called with what is being done, and the number of attempts so far."""


class StoppedError(Exception):
    """The experiment cannot go on, and reports what it has."""


class Experiment:
    """What the sides share. It saves nothing: no result, no recording."""

    today: Stage
    scratch: Path
    """For the files that stand in for real ones. Both are there while it is `running`."""

    def __init__(self, workspace: Workspace, progress: Steps | None = None) -> None:
        spec_for(workspace.assistant).require_prices(workspace.assistant)
        self._workspace = workspace
        self._settings = workspace.assistant.settings
        self.budget = Budget(self._settings)
        self._progress = progress or (lambda *_: None)
        self._step = ""
        self._attempts = self._replayed = 0
        self.stopped_because: str | None = None
        self._interrupted = False
        self._problems: list[Problem] = []
        self._isolation: str | None = None
        self._kept: dict[Hashable, tuple[Stage, AsyncExitStack]] = {}
        self._lasting = AsyncExitStack()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """A budget or Ctrl-C ends the block early, and does not raise."""
        async with self._lasting:
            self.scratch = self._lasting.enter_context(scratch_folder())
            today = self._open(self._workspace.assistant)
            self.today = await self._lasting.enter_async_context(today)
            self._isolation = str(self.today.sandbox.isolation)
            try:
                yield
            except StoppedError as error:
                self.stopped_because = str(error)
            except asyncio.CancelledError:
                self.stopped_because, self._interrupted = "it was interrupted", True

    async def kept_side(
        self, key: Hashable, variant: Callable[[], Assistant], *, most: int | None = None
    ) -> Stage:
        """It stays open under its key to the end, or until it is the oldest of `most`."""
        if key not in self._kept:
            if len(self._kept) == most:
                _, oldest = self._kept.pop(next(iter(self._kept)))
                await oldest.aclose()
            stack = await self._lasting.enter_async_context(AsyncExitStack())
            self._kept[key] = await stack.enter_async_context(self.side(variant())), stack
        return self._kept[key][0]

    def side(self, variant: Assistant) -> AbstractAsyncContextManager[Stage]:
        """Today's model judges for it too, or a difference might be the judges'."""
        judge = self.today.backend if self.today.assistant.backend.has_model else None
        same = variant.settings.model_copy(update={"judge_model": self._settings.judge_model})
        return self._open(replace(variant, settings=same), judge)

    @asynccontextmanager
    async def _open(self, variant: Assistant, judge: Backend | None = None) -> AsyncIterator[Stage]:
        async with open_stage(variant, judge=judge) as stage:
            try:
                yield stage
            finally:
                self._problems += stage.sandbox.problems

    def announce(self, step: str) -> None:
        self._step = step
        self._progress(step, self._attempts)

    def go_on(self) -> None:
        if why := self.budget.why_spent:
            raise StoppedError(why)

    async def attempt(self, side: Stage, spec: CaseSpec) -> Attempt:
        await asyncio.sleep(0)  # the local backend would otherwise never let Ctrl-C in
        self.go_on()
        made, _ = await side.live(spec, records=False)
        self.budget.charge(made.trace)
        if made.trace.met_the_limit:
            self.go_on()
        self._attempts += 1
        self.announce(self._step)
        return made

    @cached_property
    def replays(self) -> Replays | None:
        """None where nothing is recorded, or `--repeat` asks for new evidence."""
        if not self._workspace.assistant.backend.has_model or self._settings.repeat > 1:
            return None
        return Replays(self._workspace, RunOptions())

    async def replay(self, side: Stage, spec: CaseSpec) -> Replay | None:
        """What becomes of the case's latest recording on that side. None if it has none."""
        if not (recording := self.replays and self.replays.latest(spec)):
            return None
        if recording.days_old > self._settings.max_age:
            return None
        if side.assistant.settings.backend != self._settings.backend:
            return Replay(recording, differs_at_once=True)
        replay = await side.replay(spec, recording, offline=False)
        self._replayed += bool(replay.attempts)
        return replay

    async def for_each(self, items: Iterable[T], work: Callable[[T], Awaitable[None]]) -> None:
        """Several at a time. When the budget is spent, those that have begun are not cut off."""
        stops: list[StoppedError] = []

        async def unless_stopped(item: T) -> None:
            try:
                if not stops:
                    await work(item)
            except StoppedError as stop:
                stops.append(stop)

        jobs = self.today.sandbox.sensible_jobs(self.budget.sensible_jobs())
        await side_by_side(items, unless_stopped, jobs)
        if stops:
            raise stops[0]

    @property
    def spending(self) -> ExperimentReport:
        """The fields that every experiment's report has."""
        identity = identity_of(self._workspace.assistant)
        agent = identity.agent and f"Claude Code {identity.agent}"
        isolation = self._isolation and f"isolation: {self._isolation}"
        tested = [f"{self._settings.backend} backend", identity.model, agent, isolation]
        return ExperimentReport(
            tested=" · ".join(filter(None, tested)),
            attempts=self._attempts,
            replays=self._replayed,
            spent=self.budget.spent,
            stopped_because=self.stopped_because,
            interrupted=self._interrupted,
            problems=list(dict.fromkeys([*identity.problems, *self._problems])),
        )


class ExperimentPlan(Record):
    """The plan of `compare`, `explain --prove` or `improve`."""

    backend: str
    steps: list[str]
    attempts: int
    """Recordings that match make them fewer, and a noisy case more."""
    expected_tokens: int
    expected_cost_usd: float | None


def plan_experiment(
    workspace: Workspace, steps: list[str], work: Iterable[tuple[Assistant, CaseSpec, int]]
) -> ExperimentPlan:
    """`work` says how many attempts each case gets on each side."""
    attempts, usage, today = 0, Usage(), workspace.assistant
    history = workspace.history().unpinned
    for side, spec, count in work:
        is_alike = side.settings.backend == today.settings.backend
        each = usage_per_attempt(spec, side, history if is_alike else ())
        if side.settings.model != today.settings.model:  # that was another model's price
            unpriced = each.model_copy(update={"cost_usd": None})
            each = spec_for(side).priced(unpriced, identity_of(side).model)
        attempts, usage = attempts + count, sum([each] * count, usage)
    return ExperimentPlan(
        backend=today.settings.backend,
        steps=steps,
        attempts=attempts,
        expected_tokens=usage.total,
        expected_cost_usd=usage.cost_usd,
    )
