"""Whether saved results still hold, judged with no model and no execution."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import date, datetime, timedelta
from typing import Literal

from assistant_test.assistant.assistant import Assistant
from assistant_test.cases.sameness import differ, has_same_messages
from assistant_test.checks import grading
from assistant_test.checks.case_spec import CaseSpec
from assistant_test.data.base import MASK, Record
from assistant_test.data.case import Case
from assistant_test.data.result import Attempt, CaseResult
from assistant_test.data.run import ALL_NOTES, NOTE_STAMPS, Run
from assistant_test.data.status import Status
from assistant_test.diagnosis.explain import command_for
from assistant_test.results.fingerprint import Fingerprint
from assistant_test.runner.selection import RunOptions, Selection
from assistant_test.settings.schema import Suite
from assistant_test.stats.case_history import current_result
from assistant_test.stats.input_changes import InputChange, changed_keys, input_changes
from assistant_test.text.strings import excerpt
from assistant_test.workspace.lint import spec_errors
from assistant_test.workspace.specs import spec_of
from assistant_test.workspace.workspace import Workspace

STALE_AFTER = timedelta(hours=24)
NOT_PROOF = "This is not proof: saved traces were graded again, and nothing was run."

ConcernKind = Literal[
    "regraded", "not_passing", "stale", "never_run", "changed_during_run", "damaged"
]
_Doubt = tuple[ConcernKind, str]
"""The kind and the message of a concern."""


class Concern(Record):
    """One reason to distrust saved results."""

    kind: ConcernKind
    message: str
    ids: list[int] = []


class Assessment(Record):
    """Whether saved results still say something about today's assistant and cases."""

    runs: list[str]
    holding: int
    """Cases whose saved traces pass today's expectations."""
    findings: list[Concern]
    next_commands: list[str]
    note: str = NOT_PROOF


def assess(workspace: Workspace, reference: str | None) -> Assessment:
    store = workspace.store
    last = workspace.run_or_latest(reference)
    if last:  # the catalog, and so the hashes, depend on the backend
        workspace = workspace.as_in(last)
    history = store.history_of(last).unpinned
    expected = {spec.case.id for spec in Selection(workspace, RunOptions()).specs}
    ids: dict[_Doubt, list[int]] = defaultdict(list)
    runs, never, holding = {}, [], 0
    for case in workspace.cases:
        past = current_result(case.id, history)
        if past is None and case.id in expected:
            never.append(case.id)
        if reference and last:
            past = (last, last.by_id[case.id]) if case.id in last.by_id else None
        if past and (case.id in expected or past[0] is last):
            runs[past[0].name] = past[0]
            if doubt := _regrade(case, *past, workspace):
                ids[doubt].append(case.id)
            else:
                holding += 1
    fingerprint = Fingerprint(workspace.assistant, "", None)
    for run in runs.values():
        ids |= {doubt: [] for doubt in _staleness(run, fingerprint)}
    if never or not runs:
        ids["never_run", "never run" if never else "no case has a saved result"] = never
    for problem in (*store.problems, *(each for each in workspace.file_problems if each.is_error)):
        ids["damaged", str(problem)] = []
    findings = [Concern(kind=kind, message=text, ids=each) for (kind, text), each in ids.items()]
    return Assessment(
        runs=list(runs),
        holding=holding,
        findings=findings,
        next_commands=_next(findings, workspace, last),
    )


def _regrade(case: Case, run: Run, saved: CaseResult, workspace: Workspace) -> _Doubt | None:
    assistant = workspace.assistant
    case = workspace.redactor.record(case)  # as its trace was
    if saved.status.observed and not saved.attempts:
        return "damaged", f"{run.name} holds no trace to grade again"
    if not has_same_messages(saved, case):
        return "stale", "the message was edited since it ran"
    if not saved.attempts:
        why = saved.checks[0].evidence if saved.checks else "no result"
        return "not_passing", f"{saved.status}: {why}"
    spec = spec_as_in(run, case, assistant)
    if errors := spec_errors(spec, assistant):
        return "regraded", f"error today: {errors[0]}"
    attempts = [
        grading.grade(spec, each.trace, assistant.catalog, assistant.backend)
        for each in saved.attempts
    ]
    if any(map(_is_masked, saved.attempts)):  # a check may rest on the very words that are gone
        asked = [each.check for each in attempts[0].checks]
        graded = [each.check for each in saved.attempts[0].checks]
        if asked != graded or differ(saved, case, "expect_skill", "checks_text"):
            return "stale", "its expectations were edited, and its saved trace has a secret masked"
        attempts = saved.attempts
    status = grading.status_of(attempts, spec.repeat)
    if status is Status.FLAKY and saved.status is Status.FAIL:
        status = Status.FAIL  # one lucky rerun does not undo a confirmed failure
    if status is Status.PASS and spec.expectations and not attempts[0].trace.executed:
        return "never_run", "only routed; its other checks never ran"
    if status is saved.status and status.good:
        return None
    missed = grading.summarise(case, attempts, status).missed
    reason = f": {excerpt(missed[0].evidence, 120)}" if missed else ""
    if status is saved.status:
        return "not_passing", f"{status}{reason}"
    return "regraded", f"was {saved.status}, would be {status} today{reason}"


def spec_as_in(run: Run, case: Case, assistant: Assistant) -> CaseSpec:
    """Today's row, with the suite and on the day of that run, to grade its traces again."""
    suite = assistant.settings.suites.get(run.suite or "", Suite())
    day = run.inputs.get("date:pinned") or run.inputs.get("date:today") or str(run.timestamp)
    return spec_of(case, assistant, suite.checks, date.fromisoformat(day[:10]))


def edits_since(run: Run, today: Fingerprint, notes: Iterable[str]) -> list[InputChange]:
    """`notes` are the keys of those to look at. A new day is no edit, nor is a folder's listing."""
    changes = input_changes(run.inputs, today.cover(notes))
    return [each for each in changes if each.kind not in ("date", "folder")]


def _is_masked(attempt: Attempt) -> bool:
    return MASK in attempt.trace.model_dump_json(exclude={"calls": {"__all__": {"output"}}})


def _staleness(run: Run, fingerprint: Fingerprint) -> Iterator[_Doubt]:
    if (age := datetime.now().astimezone() - run.timestamp) > STALE_AFTER:
        yield "stale", f"{run.name} is {age // timedelta(hours=1)} hours old"
    if run.changed_during_run:
        yield "changed_during_run", f"the vault changed during {run.name}"
    if not run.inputs:
        return
    changes, now = edits_since(run, fingerprint, run.inputs), fingerprint.inputs
    names = list(dict.fromkeys(map(str, changes)))
    whole = ALL_NOTES if ALL_NOTES in run.inputs else NOTE_STAMPS
    if all(each.kind != "note" for each in changes) and changed_keys([whole], run.inputs, now):
        names.append("notes that no case is known to read")
    if names:
        yield "stale", f"changed since {run.name}: {excerpt(', '.join(names), 300)}"


def _next(findings: list[Concern], workspace: Workspace, last: Run | None) -> list[str]:
    failing = [each.ids[0] for each in findings if each.kind == "not_passing"]
    ids = sorted({case_id for each in findings for case_id in each.ids})
    steps = []
    if any(each.is_error for each in workspace.problems):
        steps.append(["lint"])
    if failing:
        steps.append(["explain", str(failing[0])])
    if any(not each.ids for each in findings) or len(ids) > 20:
        steps.append([])
    elif ids:
        steps.append(list(map(str, ids)))
    return [command_for(workspace, last, *step) for step in steps]
