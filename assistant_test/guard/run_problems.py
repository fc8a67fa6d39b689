"""What a night's run shows to be broken, and what it could not check."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from assistant_test.cases.parser import FILE_NAME
from assistant_test.cases.sameness import lasting_names, row_key
from assistant_test.data.case import Case
from assistant_test.data.problem import Problem
from assistant_test.data.reason import Blame
from assistant_test.data.result import CaseResult
from assistant_test.data.run import Run
from assistant_test.data.status import Status
from assistant_test.data.usage import SUBSCRIPTION
from assistant_test.guard.open_problems import Stocktake
from assistant_test.report.breakage import broken_in, cause_of, line_of
from assistant_test.report.wording import defused
from assistant_test.results.guard_state import Aspect, OpenProblem, Watch, subject_of
from assistant_test.stats.case_history import results_for_messages, unedited_results_of
from assistant_test.stats.new_effects import example_of
from assistant_test.text.strings import digest, excerpt
from assistant_test.workspace.workspace import Workspace

NO_MODEL = (
    "The guard runs on `local`, so it watches no model and would miss an upgrade. Set "
    "`backend: claude-code` in settings.md"
)
_NIGHTS_LEFT_OUT = 7
_FEW_ROWS = 2
_MODEL = "the model"
"""The subject of an outage."""


def trouble(subject: str, heading: str, why: str, patience: int | None = None) -> OpenProblem:
    """Another `why` makes a new problem, but not a line's number or a request's id in it.

    One that has `patience` stays the same in any words, or its nights would never add up.
    """
    return OpenProblem(
        subject=subject,
        kind="" if patience else digest(re.sub(r"[\w-]*\d[\w-]*", "", why)),
        heading=f"{heading}: {defused(why)}",
        next_step="doctor",
        patience=patience or 1,
    )


def live_in(run: Run) -> list[CaseResult]:
    return [each for each in run.results if each.attempts and not each.reused_from]


def outage_among(results: list[CaseResult]) -> str | None:
    """Why every one broke down, as with a login that has expired."""
    if not results or any(each.status is not Status.ERROR for each in results):
        return None
    return next((each.evidence for each in results[0].checks if each.status is Status.ERROR), None)


class CaseNames:
    """How the guard's state names a case. Another backend's results say nothing of it."""

    def __init__(self, workspace: Workspace) -> None:
        self._backend = workspace.assistant.settings.backend
        self._lasting = lasting_names(workspace.cases)

    def subject(self, case: Case) -> str:
        """It outlasts an edit of what the case expects, which may be the repair."""
        return subject_of(self._backend, self._lasting[case.id])

    def row(self, case: Case) -> str:
        return digest(f"{self._backend} {row_key(case)}")


@dataclass
class RunProblems:
    """The state of one run's cases, and of what they need."""

    run: Run
    workspace: Workspace
    watch: Watch
    errored: set[int]
    """The cases whose last live attempt before tonight broke down."""
    dead_servers: dict[str, str]
    flukes: set[int] = field(default_factory=set)
    """Those that were unverified or did something new, which reruns did not repeat."""
    lucky: set[int] = field(default_factory=set)
    """Those that were broken and passed tonight, but not in their reruns."""
    unconfirmed: set[int] = field(default_factory=set)
    """Those that needed reruns, and got none."""

    @cached_property
    def names(self) -> CaseNames:
        return CaseNames(self.workspace)

    @property
    def is_file_damaged(self) -> bool:
        return any(each.is_error for each in self.workspace.case_file.problems)

    def survey(self) -> Stocktake:
        found = Stocktake([*self._of_the_files(), *self._of_the_servers()])
        if self._outage:
            found.problems.append(self._of_the_outage(self._outage))
        elif not live_in(self.run):
            found.unknown.add((_MODEL, "status"))
        for result in self.run.results:
            found.problems += self._of_the_case(result)
            found.unknown.update(self._not_found_well(result))
            if result.status is Status.PASS:
                found.passing.add(self.names.subject(result))
        if not found.problems:
            found.problems += self._of_the_whole()
        else:
            found.unknown.add(("cases", "status"))
        found.problems += self._of_lost_rows()
        for each in self.run.problems:
            if each.file == SUBSCRIPTION:
                found.problems.append(trouble(SUBSCRIPTION, "The guard stopped", each.message, 2))
        if not self.workspace.assistant.backend.has_model:
            found.problems.append(OpenProblem(subject="local", heading=f"{NO_MODEL}."))
        if not self.run.results or self.is_file_damaged:
            found.unknown.update(self._hidden_cases())
        return found

    def has_passed(self, result: CaseResult) -> bool:
        if self.names.row(result) in self.watch.have_passed:
            return True
        past = unedited_results_of(result, self.workspace.history().unpinned)
        return any(each.status.good for _, each in past)

    def is_told(self, result: CaseResult, aspect: Aspect, kind: str = "") -> bool:
        """Or is only waiting to be delivered."""
        about = (self.names.subject(result), aspect, kind)
        return any((each.subject, each.aspect, each.kind) == about for each in self.watch.due)

    @cached_property
    def _outage(self) -> str | None:
        has_model = self.workspace.assistant.backend.has_model
        return outage_among(live_in(self.run)) if has_model else None

    def _of_the_outage(self, why: str) -> OpenProblem:
        traces = (attempt.trace for each in live_in(self.run) for attempt in each.attempts)
        may_mend = all(any(each.is_transient for each in trace.reasons) for trace in traces)
        return trouble(_MODEL, "The guard cannot run your tests", why, 2 if may_mend else None)

    def _of_lost_rows(self) -> Iterator[OpenProblem]:
        """A sync may cut the file between two rows. A damaged or empty one is told anyway."""
        had, has = self.watch.rows, len(self.workspace.cases)
        if has and not self.is_file_damaged and had - has > max(has, _FEW_ROWS):
            heading = (
                f"{FILE_NAME} has lost {had - has} of its {had} cases. If you did not delete them, "
                "restore it from a backup or by File recovery."
            )
            yield OpenProblem(subject="rows", heading=heading, is_incident=True)

    def _of_the_files(self) -> Iterator[OpenProblem]:
        """What is wrong with a readable row shows in that case's result."""
        rows = {case.line for case in self.workspace.cases}
        for each in dict.fromkeys([*self.run.problems, *self.workspace.problems]):
            if each.is_error and not (each.file == FILE_NAME and each.line in rows):
                subject = f"{each.file} {digest(self._line_at(each))}"
                yield trouble(subject, "The guard cannot run all your tests", str(each))

    def _line_at(self, problem: Problem) -> str:
        """A damaged row is known by its text, since it moves as the file is edited."""
        lines = self.workspace.case_file.lines
        if problem.file == FILE_NAME and problem.line and problem.line <= len(lines):
            return "".join(lines[problem.line - 1].text.split())
        return ""

    def _of_the_servers(self) -> Iterator[OpenProblem]:
        for name, why in self.dead_servers.items():
            is_remote = self.workspace.assistant.servers[name].url
            yield trouble(f"server {name}", "A server does not work", why, 2 if is_remote else 1)

    def _of_the_whole(self) -> Iterator[OpenProblem]:
        results = self.run.results
        if not any(each.status.good or each.was_cut_short for each in results):
            why = f"no case passes. {line_of(results[0])}" if results else "there is no case."
            heading = f"The guard cannot run any test that protects you: {why}"
            yield OpenProblem(subject="cases", heading=heading, next_step="list")

    def _of_the_case(self, result: CaseResult) -> Iterator[OpenProblem]:
        is_miswritten = result.status is Status.ERROR and not result.attempts
        if result.status.good:
            yield from self._new_effects(result)
        elif result.was_cut_short:
            heading = "For a week, the cap has left no room to check"
            yield self._about(result, "turn", heading, "guard --plan", _NIGHTS_LEFT_OUT)
        elif is_miswritten and not self.has_passed(result):
            yield self._about(result, "check", "cases.md has rows that cannot be run", "lint")
        elif is_miswritten or (result.status is Status.FAIL and self._has_regressed(result)):
            yield from self._broken(result)
        elif patience := self._patience_while_unchecked(result):
            heading, step = self._why_unchecked(result), f"explain {result.id}"
            yield self._about(result, "check", heading, step, patience)

    def _why_unchecked(self, result: CaseResult) -> str:
        """The case's own line says what went wrong, but not that an upgrade came before it."""
        for each in broken_in(self.run):
            is_upgraded = each.causes and each.causes[0].kind in ("agent", "model")
            if each.id == result.id and is_upgraded and result.status is Status.UNVERIFIED:
                return f"{defused(each.heading)}, and the guard can no longer check"
        return "The guard can no longer check"

    def _has_regressed(self, result: CaseResult) -> bool:
        """A case that has never passed can still lose a check that it had."""
        if result.confirmation in ("regressed", "unconfirmed") or self.has_passed(result):
            return True
        for run, past in results_for_messages(result, self.workspace.history().unpinned):
            if past.status.good:
                break
            if run.comparison and run.comparison.verdicts.get(past.id) == "regressed":
                return True
        return False

    def _broken(self, result: CaseResult) -> Iterator[OpenProblem]:
        """Each prohibition is a problem of its own, so that a wrong answer cannot hide one."""
        problem = self._about(result, "status", *cause_of(result, self.run))
        more: dict[str, object] = {"when_gone": f"Fixed: {_named(result)} passes again."}
        if result.confirmation == "unconfirmed":
            more |= {"patience": 2, "line": f"Not confirmed by enough reruns: {problem.line}"}
        for kind in ["", *(each.check for each in result.checks if each.is_breach)]:
            yield problem.model_copy(update=more | {"kind": kind})

    def _patience_while_unchecked(self, result: CaseResult) -> int | None:
        """A service may be down for one night. None if there is nothing to tell."""
        if result.status is Status.ERROR:
            return None if self._outage else 2
        if result.status is Status.FAIL or result.id in self.flukes or not self.has_passed(result):
            return None
        is_the_service = {each.owner for each in result.missed} == {Blame.MODEL_SERVICE}
        return 2 if is_the_service or result.id in self.unconfirmed else 1

    def _new_effects(self, result: CaseResult) -> Iterator[OpenProblem]:
        for kind in [] if result.id in self.flukes else result.new_effects:
            yield OpenProblem(
                subject=self.names.subject(result),
                aspect="effect",
                kind=kind,
                heading=f"The assistant still passes, but now {defused(kind)}",
                line=f"{_named(result)}{defused(example_of(kind, result))}. If that is right, "
                f"accept {result.id}.",
                case_id=result.id,
                next_step=f"explain {result.id}",
                patience=2 if result.id in self.unconfirmed else 1,
            )

    def _not_found_well(self, result: CaseResult) -> Iterator[tuple[str, Aspect]]:
        subject = self.names.subject(result)
        if result.status is not Status.PASS or result.id in self.lucky:
            yield subject, "status"
        if not result.status.good:
            yield subject, "effect"
        # A replay does not show that the model can be reached again.
        if not result.status.observed or (result.replayed and result.id in self.errored):
            yield subject, "check"

    def _about(
        self, result: CaseResult, aspect: Aspect, heading: str, step: str, patience: int = 1
    ) -> OpenProblem:
        return OpenProblem(
            subject=self.names.subject(result),
            aspect=aspect,
            heading=heading,
            line=line_of(result, self.run),
            case_id=result.id,
            next_step=step,
            patience=patience,
        )

    def _hidden_cases(self) -> Iterator[tuple[str, Aspect]]:
        """A damaged file may hold cases that we do not know of."""
        known = {self.names.subject(each) for each in self.run.results}
        for each in self.watch.open.values():
            if each.case_id is not None and each.subject not in known:
                yield each.subject, each.aspect


def _named(result: CaseResult) -> str:
    return f'#{result.id} "{defused(excerpt(result.input, 60))}"'
