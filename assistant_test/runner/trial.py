"""Takes one case through its attempts: repeats, and the reruns that confirm a failure."""

import os

from assistant_test.assistant import Assistant
from assistant_test.checks import outcome
from assistant_test.checks.grading import grade
from assistant_test.model.layer import Layer
from assistant_test.model.result import Attempt, CaseResult, Confirmation
from assistant_test.model.status import Status
from assistant_test.results.store import History
from assistant_test.runner.bench import Bench
from assistant_test.runner.selection import Job
from assistant_test.stats import confirm
from assistant_test.stats.past import is_edited, unedited_results_of
from assistant_test.workspace.lint import contract_errors

_MAX_UNOBSERVED = 3
"""Reruns that may end in an error before confirming is given up."""


def cannot_start(job: Job, assistant: Assistant) -> CaseResult | None:
    if errors := contract_errors(job.contract, assistant):
        return outcome.not_run(job.case, Status.ERROR, " ".join(errors), Layer.CASE)
    for name in job.contract.needs:
        bases = (assistant.vault, assistant.project)
        if not any(os.path.exists(base / os.path.expanduser(name)) for base in bases):
            return outcome.not_run(
                job.case, Status.SKIPPED, f"it needs {name}, which does not exist", Layer.CASE
            )
    return None


class Trials:
    def __init__(self, bench: Bench, history: History) -> None:
        self.spent = 0
        self._bench = bench
        self._assistant = bench.fence.assistant
        self._settings = self._assistant.settings
        self._history = history

    @property
    def out_of_budget(self) -> bool:
        budget = self._settings.token_budget
        return budget is not None and self.spent >= budget

    async def run(self, job: Job, attempts: list[Attempt]) -> CaseResult:
        """`attempts` is the caller's, so that an interrupt loses none that were paid for."""
        repeat = job.contract.repeat
        planned = repeat[1] if repeat else self._settings.repeat
        while len(attempts) < planned and not (attempts and self.out_of_budget):
            attempts.append(await self._attempt(job))
        status = outcome.status_of(attempts, repeat)
        if repeat is None and status is Status.PASS and len(attempts) < planned:
            status = Status.SKIPPED
        if status is not Status.FAIL or not self._assistant.backend.is_noisy:
            return outcome.summarise(job.case, attempts, status)
        confirmation = await self._confirm(job, attempts)
        flaky = confirmation == "flaky" and repeat is None
        return outcome.summarise(
            job.case, attempts, Status.FLAKY if flaky else status, confirmation
        )

    async def _attempt(self, job: Job) -> Attempt:
        trace = await self._bench.observe(job.contract, executes=job.executes)
        self.spent += trace.tokens_spent
        return grade(job.contract, trace, self._assistant.catalog, self._assistant.backend)

    async def _confirm(self, job: Job, attempts: list[Attempt]) -> Confirmation | None:
        record = self._record(job)
        if record.regressed:
            return "regressed"  # known already, and not worth paying for again
        if not record.usually_passes:
            return None
        while True:
            outcomes = [each.status is Status.PASS for each in attempts if each.status.observed]
            if verdict := confirm.verdict(record, outcomes):
                return verdict
            stuck = len(attempts) - len(outcomes) >= _MAX_UNOBSERVED
            if stuck or self.out_of_budget or not self._settings.confirm:
                return "unconfirmed"
            attempts.append(await self._attempt(job))

    def _record(self, job: Job) -> confirm.TrackRecord:
        """Only results that checked as much as this job does say how reliable it is."""
        results = (
            result
            for _, result in unedited_results_of(job.case, self._history.unpinned)
            if result.trace is None or result.trace.executed or not job.executes
        )
        record = confirm.record_of(results, routing_only=not job.executes)
        pinned = self._history.baseline and self._history.baseline.by_id.get(job.case.id)
        promised = pinned and pinned.status is Status.PASS and not is_edited(pinned, job.case)
        return (
            confirm.TrackRecord(passes=1, passed_last=True)
            if promised and not (record.usually_passes or record.regressed)
            else record
        )
