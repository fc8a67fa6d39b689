"""Takes an assistant and cases, and returns results. It reads no history and saves nothing."""

import asyncio
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from assistant_test.assistant import Assistant
from assistant_test.checks import outcome
from assistant_test.checks.grading import grade
from assistant_test.data.layer import Layer
from assistant_test.data.problem import Problem
from assistant_test.data.result import Attempt, CaseResult, Confirmation
from assistant_test.data.status import Status
from assistant_test.runner.bench import Bench, open_bench
from assistant_test.runner.selection import Job
from assistant_test.stats import confirm
from assistant_test.stats.confirm import TrackRecord
from assistant_test.workspace.lint import spec_errors

_MAX_UNOBSERVED = 3
"""Reruns that may end in an error before confirming is given up."""


@dataclass(frozen=True)
class Evaluation:
    """The results of some cases, in their order, and how the work went."""

    results: list[CaseResult]
    isolation: str
    problems: list[Problem]
    stopped_because: str | None
    interrupted: bool


async def evaluate(
    assistant: Assistant,
    jobs: Sequence[Job],
    *,
    track_record: Callable[[Job], TrackRecord] = lambda _: TrackRecord(),
    on_result: Callable[[CaseResult], None] = lambda _: None,
    fail_fast: bool = False,
) -> Evaluation:
    """A failure is confirmed by reruns if its `track_record` says that the case usually passes.

    Cancelling does not raise: the cases that were not finished come back as skipped.
    """
    async with open_bench(assistant) as bench:
        return await _Evaluator(bench, track_record, on_result, fail_fast).evaluate(jobs)


def cannot_start(job: Job, assistant: Assistant) -> CaseResult | None:
    """The result of a case that is miswritten, or lacks what it `needs`."""
    if errors := spec_errors(job.spec, assistant):
        return outcome.not_run(job.case, Status.ERROR, " ".join(errors), Layer.CASE)
    for name in job.spec.needs:
        bases = (assistant.vault, assistant.project)
        if not any(os.path.exists(base / os.path.expanduser(name)) for base in bases):
            lack = f"it needs {name}, which does not exist"
            return outcome.not_run(job.case, Status.SKIPPED, lack, Layer.CASE)
    return None


class _Evaluator:
    def __init__(
        self,
        bench: Bench,
        track_record: Callable[[Job], TrackRecord],
        on_result: Callable[[CaseResult], None],
        fail_fast: bool,
    ) -> None:
        self._bench = bench
        self._assistant = bench.sandbox.assistant
        self._settings = self._assistant.settings
        self._redactor = bench.sandbox.redactor
        self._track_record = track_record
        self._on_result = on_result
        self._fail_fast = fail_fast
        self._spent = 0
        self._stopped_because: str | None = None
        self._results: dict[int, CaseResult] = {}
        self._attempts: dict[int, list[Attempt]] = {}
        """Kept here, so that an interrupt loses none that were paid for."""

    async def evaluate(self, jobs: Sequence[Job]) -> Evaluation:
        queue, interrupted = iter(jobs), False
        # Stopping means little if the next cases have already been started.
        careful = self._fail_fast or self._settings.token_budget
        chosen = "jobs" in self._settings.model_fields_set
        try:
            async with asyncio.TaskGroup() as group:
                for _ in range(1 if careful and not chosen else self._settings.jobs):
                    group.create_task(self._work_through(queue))
        except asyncio.CancelledError:
            interrupted, self._stopped_because = True, "the run was interrupted"
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None
        for job in jobs:
            if job.case.id not in self._results:
                self._finish(self._cut_short(job))
        sandbox = self._bench.sandbox
        return Evaluation(
            results=[self._results[job.case.id] for job in jobs],
            isolation=sandbox.isolation.value,
            problems=sandbox.problems,
            stopped_because=self._stopped_because,
            interrupted=interrupted,
        )

    @property
    def _out_of_budget(self) -> bool:
        budget = self._settings.token_budget
        return budget is not None and self._spent >= budget

    async def _work_through(self, queue: Iterator[Job]) -> None:
        for job in queue:
            await asyncio.sleep(0)  # the local backend would otherwise never let Ctrl-C in
            if self._out_of_budget:
                self._stopped_because = self._stopped_because or "the token budget ran out"
            if self._stopped_because:
                return
            result = cannot_start(job, self._assistant) or await self._result_of(job)
            self._finish(result)
            if self._fail_fast and result.status in (Status.FAIL, Status.ERROR):
                self._stopped_because = f"--fail-fast stopped the run at #{result.id}"

    def _finish(self, result: CaseResult) -> None:
        self._results[result.id] = self._redactor.record(result)
        self._on_result(self._results[result.id])

    def _cut_short(self, job: Job) -> CaseResult:
        why = f"not run: {self._stopped_because}"
        skipped = outcome.not_run(job.case, Status.SKIPPED, why, Layer.SET_UP)
        return skipped.model_copy(update={"attempts": self._attempts.get(job.case.id, [])})

    async def _result_of(self, job: Job) -> CaseResult:
        repeat, attempts = job.spec.repeat, self._attempts.setdefault(job.case.id, [])
        planned = repeat[1] if repeat else self._settings.repeat
        while len(attempts) < planned and not (attempts and self._out_of_budget):
            attempts.append(await self._attempt(job))
        status = outcome.status_of(attempts, repeat)
        if repeat is None and status is Status.PASS and len(attempts) < planned:
            status = Status.SKIPPED
        if status is not Status.FAIL or not self._assistant.backend.is_noisy:
            return outcome.summarise(job.case, attempts, status)
        confirmation = await self._confirm(job, attempts)
        status = Status.FLAKY if confirmation == "flaky" and repeat is None else status
        return outcome.summarise(job.case, attempts, status, confirmation)

    async def _attempt(self, job: Job) -> Attempt:
        trace = await self._bench.observe(job.spec, executes=job.executes)
        self._spent += trace.tokens_spent
        return grade(job.spec, trace, self._assistant.catalog, self._assistant.backend)

    async def _confirm(self, job: Job, attempts: list[Attempt]) -> Confirmation | None:
        record = self._track_record(job)
        if record.regressed:
            return "regressed"  # known already, and not worth paying for again
        if not record.usually_passes:
            return None
        while True:
            outcomes = [each.status is Status.PASS for each in attempts if each.status.observed]
            if confirmation := confirm.confirmation(record, outcomes):
                return confirmation
            stuck = len(attempts) - len(outcomes) >= _MAX_UNOBSERVED
            if stuck or self._out_of_budget or not self._settings.confirm:
                return "unconfirmed"
            attempts.append(await self._attempt(job))
