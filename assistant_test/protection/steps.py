"""`init --protect`: carries out its plan. Each step does only what is missing, so it can resume."""

import asyncio
from collections.abc import Callable
from pathlib import Path
from typing import Any

from assistant_test.authoring import drafts, setup
from assistant_test.authoring.drafting.draft_trial import counting, try_drafts
from assistant_test.data.base import Record
from assistant_test.data.result import CaseResult
from assistant_test.data.status import Status
from assistant_test.diagnosis.guard_status import guard_status
from assistant_test.errors import AssistantTestError
from assistant_test.guard import alert_delivery, job_proof, schedule
from assistant_test.protection.plan import ProtectionPlan
from assistant_test.report import note
from assistant_test.results.guard_state import GuardState
from assistant_test.runner.evaluation import evaluate
from assistant_test.runner.preparation import Preparation
from assistant_test.runner.run import Progress, carry_out
from assistant_test.runner.selection import RunOptions
from assistant_test.settings import loader, splicing
from assistant_test.text.masking import redacted
from assistant_test.text.strings import id_list, plural
from assistant_test.workspace import chat_skills
from assistant_test.workspace.workspace import Workspace

Update = Callable[[str, int, int | None], None]
"""Takes the name of a step, the number of cases done, and the number to do if it has any."""
_REPLAYING = RunOptions(changed=True)


class Protection(Record):
    """What `init --protect` did, and what is left."""

    protected: bool
    steps_left: list[str]
    done: list[str]
    notes: list[str]
    """What the owner should know, such as each draft and rule that was left out."""
    cases: list[int]
    """The IDs of those that were added."""
    rules: list[str]
    """Those that were added to `always`."""
    plan: ProtectionPlan


async def protect(plan: ProtectionPlan, progress: Update | None = None) -> Protection:
    return await _Steps(plan, progress or (lambda *_: None)).take_all()


class _Steps:
    def __init__(self, plan: ProtectionPlan, progress: Update) -> None:
        self._plan = plan
        self._progress = progress
        self._left: list[str] = []
        self._done: list[str] = []
        self._notes: list[str] = []
        self._cases: list[int] = []
        self._rules: list[str] = []

    async def take_all(self) -> Protection:
        self._write_settings()
        # A step that fails is left to the owner, and the others still protect what they can.
        for step in (self._add_cases, self._add_rules, self._take_baseline, self._start_guard):
            try:
                await step()
            except AssistantTestError as error:
                self._left.append(str(error))
        return Protection(
            protected=not self._left,
            steps_left=list(dict.fromkeys(map(redacted, self._left))),
            done=self._done,
            notes=list(map(redacted, self._notes)),
            cases=self._cases,
            rules=self._rules,
            plan=self._plan,
        )

    def _open(self, **more: Any) -> Workspace:
        plan = self._plan
        return Workspace.open(plan.vault, plan.project, profile=plan.profile, **plan.flags | more)

    def _open_to_run(self, **more: Any) -> Workspace:
        """Under a budget, cases run one at a time unless `jobs` is given."""
        return self._open(jobs=self._open().assistant.settings.jobs, **more)

    def _counting(self, step: str) -> Progress:
        self._progress(step, 0, None)
        return lambda _, done, total: self._progress(step, done, total)

    def _write_settings(self) -> None:
        """All of them before the first try, whose recording would otherwise not hold."""
        plan = self._plan
        backend = plan.backend if plan.writes_backend else None
        setup.initialise(Path(plan.vault), plan.project, backend, force=False)
        path = self._open().assistant.tests / loader.FILE_NAME
        for key in ("token-budget", "alert"):
            if key in plan.settings:
                value = plan.settings[key]
                splicing.set_key(path, key, str(value) if isinstance(value, int) else value)
        chat_skills.add_missing_rules(Path(plan.project))
        if not plan.is_backend_chosen:
            self._left.append(
                "No model can be reached here, so the guard watches none. Install the extra with "
                "pip install '.[claude-code]', and log in with `claude`."
            )

    async def _add_cases(self) -> None:
        if not self._plan.drafts:
            return
        progress = self._counting("Trying each draft")
        trial = await try_drafts(self._open_to_run(), self._plan.drafts, progress=progress)
        if trial.cases:
            self._cases = [case.id for case in drafts.write(self._open(), trial.cases)]
            self._done.append(f"Added {plural(len(self._cases), 'case')} to cases.md.")
        self._notes += [*trial.dropped, *trial.weak]
        if trial.interrupted:
            raise asyncio.CancelledError
        if trial.stopped_because:
            self._left.append(f"Not every draft was tried: {trial.stopped_because}.")

    async def _add_rules(self) -> None:
        """They are tried in a run that is not saved, so that no history shows them fail."""
        if not self._plan.rules:
            return
        assistant = self._open().assistant
        workspace = self._open_to_run(always=[*assistant.settings.always, *self._plan.rules])
        prepared = Preparation(workspace, _REPLAYING)
        specs = [spec for spec in prepared.selection.specs if spec.executes]
        count = counting(self._counting("Holding the rules against the cases"), len(specs))
        tried = await evaluate(prepared.assistant, specs, on_result=count, replays=prepared.replays)
        if tried.interrupted:
            raise asyncio.CancelledError
        if tried.stopped_because:
            raise AssistantTestError(f"The rules were not tried: {tried.stopped_because}.")
        left_out = _not_upheld(self._plan.rules, tried.results)
        self._notes += [f"Left out `{rule}`: {why}." for rule, why in left_out.items()]
        if kept := [each for each in self._plan.rules if each not in left_out]:
            splicing.add_standing_rules(assistant.tests / loader.FILE_NAME, kept)
            self._rules = kept
            self._done.append(f"Added {plural(len(kept), 'rule')} to `always`.")

    async def _take_baseline(self) -> None:
        """One that is pinned already stays, or a regression would become the standard."""
        workspace = self._open_to_run()
        if not workspace.cases:
            raise AssistantTestError(
                "There is no case, so the guard can only audit your conversations. Talk to your "
                "assistant for a while, or write one with `assistant-test add`."
            )
        is_pinned = workspace.history().baseline is not None
        if is_pinned and not (self._cases or self._rules):
            return
        run = await carry_out(Preparation(workspace, _REPLAYING), self._counting("The first run"))
        run = note.noted(run, workspace, _REPLAYING)
        if run.verdict == "interrupted":
            raise asyncio.CancelledError
        if not run.passed:
            raise AssistantTestError("No case passes. `assistant-test doctor` may tell why.")
        if not is_pinned:
            workspace.store.pin(run)
        pinned = "" if is_pinned else ", and that run is the baseline"
        self._done.append(f"{run.passed} of {plural(run.total, 'case')} passed{pinned}.")
        if others := [each.id for each in run.results if not each.status.good]:
            self._notes.append(
                f"A case protects nothing until it has passed. See report.md for {id_list(others)}."
            )

    async def _start_guard(self) -> None:
        workspace = self._open()
        job = schedule.job_for(workspace)
        tests = workspace.assistant.tests
        is_installed = schedule.is_installed(job, tests)
        await self._test_the_alert(workspace, job, again=not is_installed)
        if not is_installed:
            await self._install(job, tests)
        sentence, is_a_warning = guard_status(self._open()) or ("", False)
        if is_a_warning:
            self._notes.append(sentence)

    async def _install(self, job: schedule.DailyJob, tests: Path) -> None:
        self._progress("Running one check, as the daily job would", 0, None)
        troubles = [await job_proof.why_it_cannot_check(job), schedule.why_no_scheduler(job)]
        self._left += filter(None, troubles)
        if any(troubles):
            GuardState.amend(tests, installed=None)  # or our own check would pass for the job's
        else:
            schedule.install(job, tests)
            self._done.append(f"The guard runs every night, by {job.scheduler}.")
            self._notes += job.notes

    async def _test_the_alert(
        self, workspace: Workspace, job: schedule.DailyJob, *, again: bool
    ) -> None:
        """It is sent as the job would send it, which lacks this shell's secrets."""
        way = alert_delivery.way_of(workspace.assistant)
        if way is None:
            self._left.append(
                f"No alert can reach you: {self._plan.why_no_alert}. In settings.md, set `alert` "
                'to a program that can, such as [bin/send.sh, "YOUR_CHAT", "{text}"].'
            )
        elif again or GuardState.load(workspace.assistant.tests).proven_way != way:
            self._progress("Sending a test alert", 0, None)
            if why := await job_proof.why_it_cannot_alert(job):
                self._left.append(f"{why} Check `alert` in settings.md.")
            else:
                self._done.append("A test alert was sent. Look for it on your phone.")


def _not_upheld(rules: list[str], results: list[CaseResult]) -> dict[str, str]:
    """Each with why. A rule that cannot be observed would keep a sound case from passing."""
    found: dict[str, str] = {}
    for result in results:
        for attempt in result.attempts:
            missed = [each for each in attempt.checks if each.status is not Status.PASS]
            is_sound = all(each.check in rules for each in missed)
            for each in missed:
                if each.check in rules and each.status is Status.FAIL:
                    found.setdefault(each.check, f"case {result.id} breaks it")
                elif is_sound:
                    why = f"case {result.id} cannot show it: {each.evidence}"
                    found.setdefault(each.check, why)
    return found
