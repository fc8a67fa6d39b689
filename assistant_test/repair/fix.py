"""`fix`: undoes the edit that is proved to break a case, and runs the case again."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from filelock import FileLock, Timeout

from assistant_test.data.experiments import Proof
from assistant_test.data.inputs import MISSING
from assistant_test.data.repairs import FileFix, Fix
from assistant_test.data.result import CaseResult
from assistant_test.data.run import Run
from assistant_test.data.status import Status
from assistant_test.diagnosis.explain import current_and_last_pass, explain
from assistant_test.disk import files
from assistant_test.errors import AssistantTestError, describe
from assistant_test.experiments.changes import Change
from assistant_test.experiments.experiment import Steps
from assistant_test.experiments.proof import Prover
from assistant_test.experiments.reverts import diff_of
from assistant_test.repair import advice, shown
from assistant_test.repair.accept import Acceptor
from assistant_test.repair.live_files import FileWrite, LiveFiles, writes_for
from assistant_test.results.archive import Archive
from assistant_test.runner.selection import RunOptions, step_to_run
from assistant_test.runner.standing import broken_now
from assistant_test.text.strings import id_list
from assistant_test.workspace.workspace import Workspace

RunCases = Callable[[Workspace, RunOptions], Awaitable[Run]]
_INSTRUCTIONS = ("CLAUDE.md", "CLAUDE.local.md", "AGENTS.md")


class Fixer:
    """The fix for one case."""

    def __init__(self, workspace: Workspace, case_id: int, run_cases: RunCases) -> None:
        self._id, self._run_cases = case_id, run_cases
        (self._run, _), passed = current_and_last_pass(workspace, case_id)
        self._then = passed[0] if passed else None
        self._workspace = workspace.as_in(self._run)
        self._tests = workspace.assistant.tests
        self._explanation = explain(workspace, case_id)
        self._prover = Prover(workspace, case_id)

    async def fix(self, progress: Steps | None, *, apply: bool) -> Fix:
        if self._explanation.result.status is Status.PASS:
            return self._report(summary=f"#{self._id} passes, so there is nothing to fix.")
        if rename := advice.for_a_rename(self._explanation):
            return self._report(summary=rename, next_step=f"accept {self._id}")
        proof = await self._proof(progress, apply=apply)
        revert = self._prover.revert
        acceptor = self._acceptor()
        if not revert or not all(map(self._may_be_written, revert)):
            shown.forget(self._tests, "fix", [self._id])
            ways, step = advice.instead_of_a_fix(
                self._explanation, proof, revert, self._then, can_accept=bool(acceptor)
            )
            return self._report(summary=proof.summary, proof=proof, advice=ways, next_step=step)
        writes = writes_for(revert)
        values = acceptor.new_values if acceptor else []
        if_meant = advice.if_it_was_meant(self._explanation, can_accept=bool(acceptor))
        offer = self._report(
            summary=advice.blame(self._id, revert),
            proof=proof,
            files=list(map(_described, writes)),
            new_values=values,
            advice=[] if values else if_meant,
            next_step=f"fix {self._id} --yes",
        )
        if not apply:
            shown.remember(self._tests, "fix", [self._id], repr(writes))
            return offer
        shown.require_as_shown(self._tests, "fix", [self._id], repr(writes))
        try:
            with FileLock(files.lock_file(self._tests / "fix"), timeout=0):
                return offer.model_copy(update=await self._apply(writes))
        except Timeout:
            raise AssistantTestError("Another fix is being applied. Try again shortly.") from None

    def _report(self, **fields: Any) -> Fix:
        result, both = self._explanation.result, self._explanation.then_and_now
        return Fix(
            id=self._id, input=result.input, status=result.status, then_and_now=both, **fields
        )

    def _acceptor(self) -> Acceptor | None:
        """None if it would refuse, or the two commands would send the owner to each other."""
        try:
            acceptor = Acceptor(self._workspace, [self._id])
        except AssistantTestError:
            return None
        return acceptor if acceptor.has_changes else None

    async def _proof(self, progress: Steps | None, *, apply: bool) -> Proof:
        if proof := self._prover.standing_proof():
            return proof
        if apply and self._prover.was_proved:
            raise AssistantTestError(
                "Nothing was written, because a file has changed since the proof. "
                f"Run `assistant-test fix {self._id}` to prove it afresh."
            )
        return await self._prover.prove(progress)

    def _may_be_written(self, change: Change) -> bool:
        """A file is taken away only if it is known to be new. An old one may just be edited."""
        if change.path is None or change.earlier is not None:
            return change.path is not None
        is_route = any(change.path == route.path for route in self._workspace.assistant.catalog)
        loads_itself = ".claude" in change.path.parts or change.path.name in _INSTRUCTIONS
        is_new_text = not change.is_guess and loads_itself and change.kind != "skill"
        was_missing = self._then and self._then.inputs.get(f"note:{change.file}") == MISSING
        return bool((is_route and not change.is_guess) or is_new_text or was_missing)

    async def _apply(self, writes: list[FileWrite]) -> dict[str, Any]:
        live, case, others = LiveFiles(writes), f"#{self._id}", self._of_the_same_cause()
        done: dict[str, Any] = {"copies": str(live.apply()), "applied": True}
        done |= {"advice": [], "new_values": [], "next_step": None}
        shown.forget(self._tests, "fix", [self._id])
        try:
            result = await self._rerun()
            status = result.status
            why = result.missed[0].evidence.removesuffix(".") if result.missed else status
        except (AssistantTestError, OSError) as error:
            status, why = Status.ERROR, describe(error).removesuffix(".")
        done["rerun"] = status
        if status is Status.PASS:
            return done | await self._confirm(others)
        if status is not Status.FAIL:  # nothing speaks against the proof
            summary = f"The edit is undone, but the rerun of {case} did not confirm it: {why}."
            return done | {"summary": summary, "next_step": str(self._id)}
        left = live.take_back()
        self._prover.withdraw()
        outcome = f"{', '.join(left)} could not be put back" if left else "your files are put back"
        summary = f"Not fixed. {case} still failed with the edit undone, so {outcome}."
        return done | {
            "summary": summary.replace(", so ", ", and ") if left else summary,
            "advice": [f"The rerun: {why}."],
            "applied": bool(left),
            "next_step": f"explain {self._id}",
        }

    def _of_the_same_cause(self) -> list[int]:
        """The other broken cases that share its heading, or a change that is undone."""
        store = self._workspace.store
        newest = next(iter(store.history_of(self._run).unpinned), self._run)
        broken = broken_now(newest, self._workspace, Archive(self._tests).text_of)
        headings = {each.heading for each in broken if each.id == self._id}
        undone = {each.name for each in self._prover.revert}
        others = []
        for each in broken:
            suspects = {cause.name for cause in each.causes if not cause.is_unlikely}
            if each.id != self._id and (each.heading in headings or suspects & undone):
                others.append(each.id)
        return others

    async def _confirm(self, others: list[int]) -> dict[str, Any]:
        """Runs them too, or every report would go on calling them broken."""
        options = RunOptions(ids=others, mode=self._run.mode, suite=self._run.suite, changed=True)
        statuses: dict[int, Status] = {}
        with suppress(AssistantTestError, OSError):  # they are then told as not checked
            if others:
                results = (await self._run_cases(self._workspace, options)).results
                statuses = {each.id: each.status for each in results if each.status.observed}
        fixed = sorted([self._id, *(at for at in statuses if statuses[at] is Status.PASS)])
        failing = [at for at in statuses if at not in fixed]
        unchecked = [at for at in others if at not in statuses]
        news = {"Still not passing": failing, "Not checked again": unchecked}
        return {
            "summary": f"Fixed. {id_list(fixed)} {'pass' if fixed[1:] else 'passes'} again.",
            "advice": [f"{what}: {id_list(ids)}." for what, ids in news.items() if ids],
            "next_step": f"explain {failing[0]}" if failing else step_to_run(unchecked),
        }

    async def _rerun(self) -> CaseResult:
        """A model can fail once by chance, which is no reason to take a proved fix back."""
        options = RunOptions(ids=[self._id], mode=self._run.mode, suite=self._run.suite)
        for _ in range(2 if self._workspace.assistant.backend.is_noisy else 1):
            result = (await self._run_cases(self._workspace, options)).by_id.get(self._id)
            if result is None:
                raise AssistantTestError("its suite no longer selects it")
            if result.status is not Status.FAIL or len(result.attempts) > 1:
                break
        assert result
        return result


def _described(write: FileWrite) -> FileFix:
    if write.source:
        return FileFix(file=write.label, action="move", moved_from=write.source.label)
    lines = diff_of(write.before, write.after)
    if write.before is None:
        return FileFix(file=write.label, action="restore", diff=lines)
    return FileFix(file=write.label, action="remove" if write.after is None else "edit", diff=lines)
