"""Works through the jobs of a run, a few at a time, until they are done or it must stop."""

import asyncio
from collections.abc import Callable

from assistant_test.checks import outcome
from assistant_test.model.layer import Layer
from assistant_test.model.result import Attempt, CaseResult
from assistant_test.model.status import Status
from assistant_test.runner.selection import Job
from assistant_test.runner.trial import Trials


class Execution:
    def __init__(
        self, trials: Trials, finish: Callable[[CaseResult], None], *, fail_fast: bool
    ) -> None:
        self.interrupted = False
        self.stopped_because: str | None = None
        self._trials = trials
        self._finish = finish
        self._fail_fast = fail_fast
        self._unfinished: dict[int, tuple[Job, list[Attempt]]] = {}

    async def run(self, jobs: list[Job], workers: int) -> list[CaseResult]:
        """Returns results for the jobs that did not finish."""
        self._unfinished = {job.case.id: (job, []) for job in jobs}
        queue = iter(list(self._unfinished.values()))

        async def work() -> None:
            for job, attempts in queue:
                await asyncio.sleep(0)  # the local backend would otherwise never let Ctrl-C in
                if self._trials.out_of_budget:
                    self.stopped_because = self.stopped_because or "the token budget ran out"
                if self.stopped_because:
                    return
                result = await self._trials.run(job, attempts)
                del self._unfinished[job.case.id]
                self._finish(result)
                if self._fail_fast and result.status in (Status.FAIL, Status.ERROR):
                    self.stopped_because = f"--fail-fast stopped the run at #{result.id}"

        try:
            async with asyncio.TaskGroup() as group:
                for _ in range(workers):
                    group.create_task(work())
        except asyncio.CancelledError:
            self.interrupted, self.stopped_because = True, "the run was interrupted"
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None
        return [self._cut_short(job, attempts) for job, attempts in self._unfinished.values()]

    def _cut_short(self, job: Job, attempts: list[Attempt]) -> CaseResult:
        skipped = outcome.not_run(
            job.case, Status.SKIPPED, f"not run: {self.stopped_because}", Layer.SET_UP
        )
        return skipped.model_copy(update={"attempts": attempts})
