"""`fix`: undoes the edit that is proved to break a case, or else says what the owner can do."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

from filelock import FileLock, Timeout

from assistant_test.data.experiments import Proof
from assistant_test.data.input_marks import MISSING
from assistant_test.data.repairs import FileFix, Fix
from assistant_test.data.result import CaseResult
from assistant_test.data.run import Run
from assistant_test.data.status import Status
from assistant_test.diagnosis.explain import current_and_last_pass, explain
from assistant_test.disk import files
from assistant_test.errors import AssistantTestError, describe
from assistant_test.experiments.changes import Change, diff_of
from assistant_test.experiments.experiment import Steps
from assistant_test.experiments.proof import Prover
from assistant_test.repair.accept import Acceptor
from assistant_test.repair.live_files import FileWrite, LiveFiles, writes_for
from assistant_test.repair.preview import Preview
from assistant_test.runner.current_results import CurrentResults
from assistant_test.runner.selection import RunOptions, step_to_run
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
        self._preview = Preview(self._tests, "fix", [case_id])
        self._prover = Prover(workspace, case_id)

    async def fix(self, progress: Steps | None, *, apply: bool) -> Fix:
        case, result = f"#{self._id}", self._explanation.result
        if result.status is Status.PASS:
            return self._no_offer(f"{case} passes, so there is nothing to fix.")
        for cause in self._explanation.causes:
            # Nobody renames a skill by accident, so it is the row that is out of date.
            is_named = cause.kind == "skill" and cause.name.casefold() in result.routes
            if is_named and cause.change == "moved":
                why = f"{case} is out of date, because {cause}."
                return self._no_offer(why, f"accept {self._id}")
        proof = await self._proof(progress, apply=apply)
        revert = self._prover.revert
        if not revert or not all(map(self._may_be_written, revert)):
            ways, step = self._instead_of_a_fix(proof)
            return self._no_offer(proof.summary, step, proof=proof, advice=ways)
        writes = writes_for(revert)
        if not apply:
            self._preview.remember(repr(writes))
            return self._offer(proof, writes)
        self._preview.require_as_shown(repr(writes))
        try:
            with FileLock(files.lock_file(self._tests / "fix"), timeout=0):
                return await self._apply(proof, writes)
        except Timeout:
            raise AssistantTestError("Another fix is being applied. Try again shortly.") from None

    def _report(self, summary: str, next_step: str | None = None, **more: Any) -> Fix:
        result, both = self._explanation.result, self._explanation.then_and_now
        more.update(summary=summary, next_step=next_step, then_and_now=both)
        return Fix(id=self._id, input=result.input, status=result.status, **more)

    def _no_offer(self, summary: str, next_step: str | None = None, **more: Any) -> Fix:
        self._preview.forget()  # or the chat would ask for a yes to an earlier one
        return self._report(summary, next_step, **more)

    def _offer(self, proof: Proof, writes: list[FileWrite]) -> Fix:
        """With the other way out: a passport is renewed, and then it is the case that is wrong."""
        acceptor, advice = self._acceptor(), []
        values = acceptor.new_values if acceptor else []
        if acceptor and not values:
            advice = [f"If you meant that change, update the case instead: accept {self._id}"]
        elif not acceptor and self._explanation.result.status is Status.ERROR:
            advice = [f"If you meant that change, take the case out instead: exclude {self._id}"]
        names = " and ".join(dict.fromkeys(map(str, self._prover.revert)))
        return self._report(
            f"#{self._id} was broken by a change to {names}. In trials, undoing it fixed the case.",
            f"fix {self._id} --yes",
            proof=proof,
            files=list(map(_described, writes)),
            new_values=values,
            advice=advice,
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

    def _instead_of_a_fix(self, proof: Proof) -> tuple[list[str], str | None]:
        """What the owner can do where no edit can be undone, and the command to give next."""
        result = self._explanation.result
        if proof.stopped_because:
            return [], f"fix {self._id}"
        if proof.finding in ("passes now", "flaky"):
            return [], str(self._id)
        if not result.status.observed:
            return [each.evidence for each in result.missed[:1]], None
        ways = list(self._ways_back(self._then, proof)) if self._then else []
        if not any(each.path or each.kind == "date" for each in self._prover.revert):
            ways.append(_make_it_plainer(result))
        if not self._acceptor():
            return ways, None
        return [*ways, "If today's behaviour is right, accept it."], f"accept {self._id}"

    def _ways_back(self, then: Run, proof: Proof) -> Iterator[str]:
        """For what is proved guilty; or else for all that has changed."""
        revert, causes = self._prover.revert, self._explanation.causes
        kinds = {each.kind for each in revert} or {each.kind for each in causes}
        if "agent" in kinds and then.agent:
            yield (
                f"It last passed on Claude Code {then.agent}. To go back, run `claude install "
                f"{then.agent}` where the assistant lives, and set DISABLE_AUTOUPDATER=1."
            )
        if "model" in kinds and then.model:
            yield (
                f"It last passed on the model {then.model}. To go back, choose that model for your "
                "assistant, and in the tests' settings.md if that names one."
            )
        for change in revert:
            if change.kind == "date":
                yield "It depends on the date. Write {today} in its row, or give the row a `now:`."
            elif change.path and change.earlier is None:
                yield f"No earlier text of {change.file} is kept. Correct or remove it yourself."
            elif change.path:
                yield f"The change to {change} has to be undone too."
        for cause in [] if revert else causes:
            is_likely = cause.diff and cause.kind != "seen" and not cause.is_unlikely
            if cause.change == "failing":
                yield f"First see to this: {cause}. `doctor` may say why."
            elif is_likely and proof.finding == "cannot tell":
                yield f"Not proved, but likely: {cause}. `explain {self._id}` shows how."

    async def _apply(self, proof: Proof, writes: list[FileWrite]) -> Fix:
        live, case, others = LiveFiles(writes), f"#{self._id}", self._of_the_same_cause()
        changed, copies = list(map(_described, writes)), str(live.apply())
        self._preview.forget()
        status, why = await self._rerun()
        report = partial(self._report, proof=proof, files=changed, copies=copies, rerun=status)
        if status is Status.PASS:
            summary, step, advice = await self._confirm(others)
            return report(summary, step, advice=advice, applied=True)
        if status is not Status.FAIL:  # nothing speaks against the proof
            summary = f"The edit is undone, but the rerun of {case} did not confirm it: {why}."
            return report(summary, str(self._id), applied=True)
        left = ", ".join(live.take_back())
        self._prover.withdraw()
        outcome = f"and {left} could not be put back" if left else "so your files are put back"
        summary = f"Not fixed. {case} still failed with the edit undone, {outcome}."
        advice = [f"The rerun: {why}."]
        return report(summary, f"explain {self._id}", advice=advice, applied=bool(left))

    def _of_the_same_cause(self) -> list[int]:
        """The other broken cases that share its heading, or a change that is undone."""
        store = self._workspace.store
        newest = next(iter(store.history_of(self._run).unpinned), self._run)
        broken = CurrentResults(newest, self._workspace).broken()
        headings = {each.heading for each in broken if each.id == self._id}
        undone = {each.name for each in self._prover.revert}
        others = []
        for each in broken:
            suspects = {cause.name for cause in each.causes if not cause.is_unlikely}
            if each.id != self._id and (each.heading in headings or suspects & undone):
                others.append(each.id)
        return others

    async def _run_again(self, ids: list[int], *, changed: bool = False) -> Run:
        options = RunOptions(ids=ids, mode=self._run.mode, suite=self._run.suite, changed=changed)
        return await self._run_cases(self._workspace, options)

    async def _confirm(self, others: list[int]) -> tuple[str, str | None, list[str]]:
        """Runs them too, or every report would go on calling them broken."""
        statuses: dict[int, Status] = {}
        with suppress(AssistantTestError, OSError):  # they are then told as not checked
            if others:
                results = (await self._run_again(others, changed=True)).results
                statuses = {each.id: each.status for each in results if each.status.observed}
        fixed = sorted([self._id, *(at for at in statuses if statuses[at] is Status.PASS)])
        failing = [at for at in statuses if at not in fixed]
        unchecked = [at for at in others if at not in statuses]
        news = {"Still not passing": failing, "Not checked again": unchecked}
        summary = f"Fixed. {id_list(fixed)} {'pass' if fixed[1:] else 'passes'} again."
        step = f"explain {failing[0]}" if failing else step_to_run(unchecked)
        return summary, step, [f"{what}: {id_list(ids)}." for what, ids in news.items() if ids]

    async def _rerun(self) -> tuple[Status, str]:
        """A model can fail once by chance, which is no reason to take a proved fix back."""
        for _ in range(2 if self._workspace.assistant.backend.is_noisy else 1):
            try:
                result = (await self._run_again([self._id])).by_id.get(self._id)
            except (AssistantTestError, OSError) as error:
                return Status.ERROR, describe(error).removesuffix(".")
            if result is None:
                return Status.ERROR, "its suite no longer selects it"
            status = result.status
            why = result.missed[0].evidence.removesuffix(".") if result.missed else status
            if status is not Status.FAIL or len(result.attempts) > 1:
                break
        return status, why


def _make_it_plainer(result: CaseResult) -> str:
    if result.routing_pass is False and result.wanted_routes:
        skill = result.wanted_routes[0]
        return f"A clearer description may win the message back: `improve {skill}` looks for one."
    return "You can spell out what you expect, in the skill or in CLAUDE.md."


def _described(write: FileWrite) -> FileFix:
    if write.source:
        return FileFix(file=write.label, action="move", moved_from=write.source.label)
    lines = diff_of(write.before, write.after)
    if write.before is None:
        return FileFix(file=write.label, action="restore", diff=lines)
    return FileFix(file=write.label, action="remove" if write.after is None else "edit", diff=lines)
