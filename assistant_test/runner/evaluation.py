"""Takes an assistant and cases, and returns results. It reads no history and saves nothing."""

import asyncio
import logging
import os
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from assistant_test.assistant.assistant import Assistant
from assistant_test.backends.registry import sandbox_for
from assistant_test.checks import grading
from assistant_test.checks.case_spec import CaseSpec
from assistant_test.data.problem import Problem
from assistant_test.data.reason import Blame
from assistant_test.data.result import CaseResult
from assistant_test.data.status import Status
from assistant_test.data.usage import SUBSCRIPTION
from assistant_test.disk import files
from assistant_test.dryrun.files.mount_plan import MountPlan
from assistant_test.runner.budget import Budget
from assistant_test.runner.case_runner import CaseRunner, TrackRecords
from assistant_test.runner.replays import Replays
from assistant_test.runner.stage import open_stage
from assistant_test.stats.confirm import TrackRecord
from assistant_test.workspace.lint import spec_errors

T = TypeVar("T")
_log = logging.getLogger(__name__)


@dataclass
class Evaluation:
    """The results of some cases, in their order, and how the work went."""

    results: list[CaseResult]
    isolation: str
    problems: list[Problem]
    stopped_because: str | None = None
    interrupted: bool = False


async def evaluate(
    assistant: Assistant,
    specs: Sequence[CaseSpec],
    *,
    track_record: TrackRecords = lambda *_: TrackRecord(),
    on_result: Callable[[CaseResult], None] = lambda _: None,
    fail_fast: bool = False,
    replays: Replays | None = None,
    mounts: MountPlan | None = None,
    budget: Budget | None = None,
) -> Evaluation:
    """A failure is confirmed by reruns if its `track_record` says that the check has passed before.

    Cancelling does not raise: the cases that were not finished come back as skipped.
    """
    if not specs:  # so that a run that reuses everything loads no SDK
        async with sandbox_for(assistant, mounts) as sandbox:
            return Evaluation([], str(sandbox.isolation), sandbox.problems)
    budget = budget or Budget(assistant.settings)
    results: dict[int, CaseResult] = {}
    has_failed_fast = False

    def finish(result: CaseResult) -> None:
        results[result.id] = stage.sandbox.redactor.record(result)
        reasons = result.trace.reasons if result.trace else []
        ours = {f"{each.impact} ({each.owner})" for each in reasons}  # their texts may quote notes
        _log.debug("case %s: %s %s", result.id, result.status, sorted(ours))
        on_result(results[result.id])

    async def take(spec: CaseSpec) -> None:
        nonlocal has_failed_fast
        await asyncio.sleep(0)  # the local backend would otherwise never let Ctrl-C in
        if has_failed_fast:
            return
        result = cannot_start(spec, assistant) or await runner.result_of(spec)
        if result is None:  # later cases may still be replayed, which costs nothing
            done.stopped_because = done.stopped_because or budget.why_spent
            return
        finish(result)
        if fail_fast and result.status in (Status.FAIL, Status.ERROR):
            has_failed_fast = True
            done.stopped_because = f"--fail-fast stopped the run at #{result.id}"

    async with open_stage(assistant, mounts) as stage:
        runner = CaseRunner(stage, track_record, replays, budget)
        done = Evaluation([], str(stage.sandbox.isolation), [])
        jobs = stage.sandbox.sensible_jobs(budget.sensible_jobs(may_stop=fail_fast))
        try:
            await side_by_side(specs, take, jobs)
        except asyncio.CancelledError:
            done.interrupted, done.stopped_because = True, "the run was interrupted"
        for spec in specs:
            if spec.case.id not in results:
                finish(runner.cut_short(spec, f"not run: {done.stopped_because}"))
            done.results.append(results[spec.case.id])
        done.problems += stage.sandbox.problems
    if warning := budget.allowance_warning:
        done.problems.append(Problem.warning(SUBSCRIPTION, None, f"{warning}."))
    return done


def cannot_start(spec: CaseSpec, assistant: Assistant) -> CaseResult | None:
    """The result of a case that is miswritten, lacks what it `needs`, or has an unknown bot."""
    if errors := spec_errors(spec, assistant):
        return grading.not_run(spec.case, Status.ERROR, " ".join(errors), Blame.CASE)
    bot = None if spec.conditions.is_unattended else assistant.known_bot
    if bot and assistant.backend.has_model and (why := bot.why_unknown):
        return grading.not_run(spec.case, Status.UNVERIFIED, why, Blame.SET_UP)
    for name in spec.needs:
        bases = (assistant.vault, assistant.project)
        is_there = any(files.exists_as_typed(base / os.path.expanduser(name)) for base in bases)
        if not is_there and not assistant.notes.matching([name]):
            lack = f"it needs {name}, which does not exist"
            return grading.not_run(spec.case, Status.SKIPPED, lack, Blame.CASE)
    return None


async def side_by_side(items: Iterable[T], work: Callable[[T], Awaitable[None]], jobs: int) -> None:
    """Works on `jobs` items at a time. An error cancels the others, and is raised as itself."""
    queue = iter(items)

    async def job() -> None:
        for item in queue:
            await work(item)

    try:
        async with asyncio.TaskGroup() as group:
            for _ in range(jobs):
                group.create_task(job())
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
