"""`explain --prove`: undoes what changed since a case passed, to find the change that matters."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from math import ceil, log2
from pathlib import Path

from assistant_test.assistant.assistant import Assistant
from assistant_test.backends.registry import BACKENDS
from assistant_test.cases.sameness import is_edited
from assistant_test.checks.case_spec import CaseSpec
from assistant_test.data.base import Record, grouped
from assistant_test.data.experiments import Culprit, Proof
from assistant_test.data.status import Status
from assistant_test.diagnosis.explain import current_and_last_pass
from assistant_test.disk import files
from assistant_test.disk.patch import Patch
from assistant_test.errors import AssistantTestError
from assistant_test.experiments.change_finder import ChangeFinder
from assistant_test.experiments.changes import Change, contents_after, diff_of, key_of, parts_of
from assistant_test.experiments.experiment import (
    Experiment,
    ExperimentPlan,
    Steps,
    StoppedError,
    plan_experiment,
)
from assistant_test.runner.evaluation import cannot_start
from assistant_test.runner.stage import Stage
from assistant_test.settings import loader
from assistant_test.settings.schema import Suite
from assistant_test.stats.bisection import Bisection, Conclusion, Undone
from assistant_test.text.strings import clip, excerpt, plural
from assistant_test.workspace.lint import spec_errors
from assistant_test.workspace.specs import spec_of
from assistant_test.workspace.workspace import Workspace

_MAX_UNOBSERVED = 3
_MAX_DIFF = 4_000
_LISTED = 8


class _ProvedRevert(Record):
    """A proof that found its culprits. It holds no text of the owner's, only hashes."""

    summary: str
    parts: list[str]


class Prover:
    """The proof for one case."""

    def __init__(self, workspace: Workspace, case_id: int) -> None:
        failed, passed = current_and_last_pass(workspace, case_id)
        (run, result), self._id = failed, case_id
        self._workspace = workspace = workspace.as_in(run)
        case = next((each for each in workspace.cases if each.id == case_id), None)
        if case is None or is_edited(result, case):
            raise AssistantTestError(
                f"Case {case_id} is no longer as it ran. Run `assistant-test {case_id}` first."
            )
        suite = workspace.assistant.settings.suites.get(run.suite or "", Suite())
        self._spec = spec_of(case, workspace.assistant, suite.checks)
        self._changes: list[Change] = []
        self._not_undone: list[str] = []
        self._not_tried: list[str] = []
        self._pointless = None
        self.revert: list[Change] = []
        """Once there is a proof of culprits, exactly what it had undone."""
        self._subject = f"{workspace.assistant.tests}\n{case_id}\n{passed and passed[0].name}"
        unable = cannot_start(self._spec, workspace.assistant)
        # A row that names a deleted skill or note is an error, and an edit caused that too.
        lost_something = bool(passed and unable and unable.status is result.status is Status.ERROR)
        if unable and not lost_something:
            self._pointless = f"it cannot run: {unable.checks[0].evidence.removesuffix('.')}"
        elif result.status not in (Status.FAIL, Status.FLAKY) and not lost_something:
            self._pointless = f"its last result is {result.status}, and no failure"
        elif passed is None:
            self._pointless = "it has never passed as it is written"
        else:
            self._spec.executes &= (result.executed or lost_something) and passed[1].executed
            changes = ChangeFinder(workspace.assistant, passed, failed)
            self._changes, self._not_undone = changes.found, changes.not_undone
            self._not_tried = sorted(set(changes.not_tried))

    def plan(self) -> ExperimentPlan:
        if self._pointless:
            return plan_experiment(self._workspace, [f"Nothing to prove: {self._pointless}"], [])
        today, count = self._workspace.assistant, len(self._changes)
        turns = 5 + ceil(1.5 * log2(max(count, 1))) + (count > 1)
        attempts = turns * (3 if today.backend.is_noisy else 1)
        steps = [f"Undo {each}" for each in self._changes]
        steps += [f"Cannot undo {each}" for each in self._not_undone]
        return plan_experiment(self._workspace, steps, [(today, self._spec, attempts)])

    @property
    def _memory(self) -> Path:
        return files.cache_entry("proofs", self._subject)

    @property
    def was_proved(self) -> bool:
        """Whether culprits were found since the last pass, even if their files have changed."""
        return not self._pointless and files.read_state(self._memory, _ProvedRevert) is not None

    def standing_proof(self) -> Proof | None:
        """An earlier proof, as long as the files that it blames are as they were."""
        if self._pointless or not (proved := files.read_state(self._memory, _ProvedRevert)):
            return None
        changes = (each for whole in self._changes for each in (whole, *parts_of(whole)))
        known = {key_of(each): each for each in changes}
        if not (proved.parts and known.keys() >= set(proved.parts)):
            return None
        self.revert = [known[key] for key in proved.parts]
        return Proof(
            finding="culprit",
            summary=proved.summary,
            culprits=_culprits(self.revert),
            tried=list(map(str, self._changes)),
            not_undone=self._not_undone,
        )

    def withdraw(self) -> None:
        with suppress(OSError, AssistantTestError):
            self._memory.unlink()

    async def prove(self, progress: Steps | None) -> Proof:
        if self._pointless:
            summary = f"There is nothing to prove for #{self._id}: {self._pointless}."
            return Proof(finding="nothing to prove", summary=summary)
        experiment, found = Experiment(self._workspace, progress), Conclusion("cannot tell")
        everything = frozenset(range(len(self._changes)))
        certain = frozenset(at for at in everything if not self._changes[at].is_guess)
        undoer = _Undoer(experiment, self._workspace, self._spec, list(self._changes))
        is_noisy = self._workspace.assistant.backend.is_noisy
        search = Bisection(
            undoer.attempt, undoer.fails_as_today, is_noisy=is_noisy, parts_of=undoer.parts_of
        )
        is_one_state = not certain or certain == everything
        async with experiment.running():
            found = await search.run([everything] if is_one_state else [certain, everything])
        if found.finding == "drift":  # nothing that was undone explains it, so the rest might
            self._not_undone = [*self._not_undone, *self._not_tried]
        is_open = found.finding == "drift" and self._not_undone
        why = experiment.stopped_because
        self.revert = [undoer.changes[at] for at in sorted(found.parts)]
        proof = Proof(
            **dict(experiment.spending),
            finding="cannot tell" if is_open else found.finding,
            summary=f"No proof for #{self._id}: {why}." if why else self._summary(found),
            culprits=_culprits([*self.revert, *self._among(found.partners)]),
            tried=list(map(str, self._changes)),
            not_undone=self._not_undone,
        )
        if self.revert and not why:
            parts = list(map(key_of, self.revert))
            proved = self._workspace.redactor.record(
                _ProvedRevert(summary=proof.summary, parts=parts)
            )
            with suppress(OSError, AssistantTestError):  # it only saves proving again
                files.write_atomically(self._memory, proved.model_dump_json())
        elif not why:
            self.withdraw()
        return proof

    def _among(self, chosen: Iterable[int]) -> list[Change]:
        return [self._changes[at] for at in chosen]

    def _summary(self, found: Conclusion) -> str:
        def tally(outcomes: tuple[bool, ...]) -> str:
            return f"{sum(outcomes)} of {plural(len(outcomes), 'attempt')}"

        case, undone, today = f"#{self._id}", tally(found.undone), tally(found.today)
        lost = ", ".join(self._not_undone[:_LISTED])
        if len(self._not_undone) > _LISTED:
            lost += f" and {len(self._not_undone) - _LISTED} more"
        lost = f" Could not be undone: {lost}." if lost else ""
        match found.finding:
            case "culprit":
                return f"{self._blame(found)}, {undone} passed; as it is, {today}.{lost}"
            case "drift":
                return f"{self._drift(undone)}{lost}"
            case "passes now":
                return f"{case} does not fail now: {today} passed, with nothing undone."
            case "flaky":
                return (
                    f"{case} comes and goes, and no change is proved to matter: {undone} passed "
                    f"as things were, and {today} as they are.{lost}"
                )
        return f"No single cause of {case} held up when it was tried again.{lost}"

    def _blame(self, found: Conclusion) -> str:
        needed = " and ".join(map(str, self._among(sorted(found.to_undo))))
        if partners := " and ".join(map(str, self._among(sorted(found.partners)))):
            together = f"#{self._id} was broken by {needed} together with {partners}"
            return f"{together}, so undoing either fixes it. With {needed} undone"
        which = "that" if len(found.to_undo) == 1 else "each of them"
        return f"#{self._id} was broken by the change to {needed}. With {which} undone"

    def _drift(self, undone: str) -> str:
        count = len(self._changes)
        tried = f"with {plural(count, 'change')} undone" if count else "as it is"
        if self._not_undone:
            return f"#{self._id} still fails {tried} ({undone} passed), so the cause is not proved."
        seen = f"#{self._id} fails in the state in which it last passed, too ({undone} passed)"
        if self._workspace.assistant.backend.has_model:
            return f"{seen}. The model has drifted, and no edit is to blame."
        return f"{seen}, so no edit that is known is to blame."


@dataclass
class _Undoer:
    """Makes attempts with some changes undone. The last two such variants stay open."""

    _experiment: Experiment
    _workspace: Workspace
    _spec: CaseSpec
    changes: list[Change]
    """The given ones, and then the parts that they are split into."""

    def parts_of(self, chosen: Undone) -> Undone:
        parts = [each for at in sorted(chosen) for each in parts_of(self.changes[at])]
        self.changes += [each for each in parts if each not in self.changes]
        return frozenset(map(self.changes.index, parts))

    async def attempt(self, undone: Undone) -> bool:
        side = await self._side(undone)
        if spec_errors(self._spec, side.assistant):
            return False
        for _ in range(_MAX_UNOBSERVED):
            made = await self._experiment.attempt(side, self._spec)
            if made.status.observed:
                return made.status is Status.PASS
        why = next(each.evidence for each in made.checks if not each.status.observed)
        raise StoppedError(f"its attempts are {made.status}: {excerpt(why, 200)}")

    async def fails_as_today(self, undone: Undone) -> bool:
        side = await self._side(undone)
        if spec_errors(self._spec, side.assistant):
            return True
        replay = await self._experiment.replay(side, self._spec)
        return bool(replay and replay.attempts and replay.attempts[0].status is Status.FAIL)

    async def _side(self, undone: Undone) -> Stage:
        if not undone:
            return self._experiment.today
        return await self._experiment.kept_side(undone, lambda: self._undoing(undone), most=2)

    def _undoing(self, undone: Undone) -> Assistant:
        self._experiment.announce(f"Undoing: {plural(len(undone), 'change')}")
        workspace, today = self._workspace, self._workspace.assistant
        changes = [self.changes[at] for at in undone]
        contents, scratch = contents_after(changes), self._experiment.scratch
        settings, own = today.settings, today.tests / loader.FILE_NAME
        if own in contents:  # its backend, model and Claude Code are undone by themselves
            earlier = Patch.of({own: contents.pop(own)}, scratch).source(own)
            kept = workspace.overrides | {"backend": settings.backend}
            settings, _ = loader.load(earlier, workspace.profile, kept, BACKENDS)
            as_today = {"model": today.settings.model, "claude": today.settings.claude}
            settings = settings.model_copy(update=as_today)
        for change in changes:
            settings = settings.model_copy(update=change.settings)
        return replace(today.patched(Patch.of(contents, scratch)), settings=settings)


def _culprits(changes: list[Change]) -> list[Culprit]:
    """The parts of one change are one culprit."""
    culprits = []
    for own in grouped(changes, lambda each: (str(each), each.file)).values():
        change, fix = own[0], None
        if change.path:
            fix = clip(diff_of(change.today, contents_after(own)[change.path]), _MAX_DIFF)
        culprits.append(Culprit(kind=change.kind, name=change.name, file=change.file, diff=fix))
    return culprits
