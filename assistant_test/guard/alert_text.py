"""What the owner does not know yet, in words that fit a phone."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from assistant_test.data.audit import AuditFinding
from assistant_test.data.comparison import Flip
from assistant_test.data.reason import Blame
from assistant_test.data.result import CaseResult
from assistant_test.data.run import Run
from assistant_test.data.status import Status
from assistant_test.report.audit_report import in_one_line
from assistant_test.report.brief import Brief
from assistant_test.report.wording import defused
from assistant_test.stats.case_history import Past, results_for_messages
from assistant_test.stats.causes import phrase
from assistant_test.stats.flips import symptom_of
from assistant_test.text.strings import digest, excerpt, plural
from assistant_test.workspace.workspace import Workspace

_BROKEN, _UNCHECKED = "broken", "unchecked"
_DRIFT = "The model has drifted: nothing changed in what it is shown"


@dataclass(frozen=True)
class Alert:
    """One piece of news."""

    lines: list[str]
    next_step: str | None = None


def as_text(alerts: list[Alert], folders: list[str]) -> str:
    first, *rest = (line for alert in alerts for line in alert.lines)
    step = next(filter(None, (alert.next_step for alert in alerts)), None)
    return Brief(first, rest, step).text(folders)


def cannot_run(why: str) -> Alert:
    return Alert([f"The guard cannot run your tests: {defused(why)}"], "doctor")


def key_of_trouble(why: str) -> str:
    """A line's number or a request's id makes no new trouble."""
    return "trouble " + digest(re.sub(r"[\w-]*\d[\w-]*", "", why))


def of_conversations(findings: list[AuditFinding]) -> list[Alert]:
    return [Alert([in_one_line(each)], f"add --from {each.id}") for each in findings]


def of_run(run: Run, workspace: Workspace, known: list[str]) -> tuple[list[Alert], list[str]]:
    """The alerts, and the keys of all that is wrong now. `known` are those of the last night."""
    history, still = workspace.store.history_of(run).unpinned, []
    trouble = _trouble_in(run, workspace)
    broken: dict[str, list[CaseResult]] = {}
    unchecked, fixed = [], []
    for result in run.results:
        past = list(_since_it_passed(results_for_messages(result, history)))
        as_broken, as_unchecked = (f"{how} {_key_of(result)}" for how in (_BROKEN, _UNCHECKED))
        if result.status.good:
            fixed += [result] if as_broken in known else []
        elif as_broken in known or as_unchecked in known:
            still += [key for key in (as_broken, as_unchecked) if key in known]
        if as_broken not in known and (cause := _cause_of_regression(past, workspace)):
            broken.setdefault(cause, []).append(result)
            still.append(as_broken)
        elif as_unchecked not in known and not trouble and _is_newly_unchecked(past):
            unchecked.append(result)
            still.append(as_unchecked)
    alerts = []
    for cause, results in broken.items():
        alerts.append(_about(f"{cause}. {plural(len(results), 'case')} broke:", results))
    if unchecked:
        count = plural(len(unchecked), "case")
        alerts.append(_about(f"{count} can no longer be checked:", unchecked))
    if trouble:
        still += [key_of_trouble(trouble), *(key for key in known if key.startswith(_BROKEN))]
        if key_of_trouble(trouble) not in known:
            alerts.append(
                Alert([f"The guard cannot run all your tests: {defused(trouble)}"], "doctor")
            )
    alerts += [Alert([f"Fixed: '{_named(each)}' (#{each.id}) passes again."]) for each in fixed]
    gone = {f"{_BROKEN} {_key_of(each)}" for each in fixed}
    return alerts, [key for key in dict.fromkeys(still) if key not in gone]


def _key_of(result: CaseResult) -> str:
    """The guard's state holds it, so it cannot change."""
    expected = [result.expect_skill, result.expect_contains, result.checks_text]
    return digest(str([result.before, result.input, *expected]))


def _named(result: CaseResult) -> str:
    return defused(excerpt(result.input, 60))


def _about(heading: str, results: list[CaseResult]) -> Alert:
    lines = [heading]
    for result in results:
        worst = min(result.checks, key=lambda each: each.status.rank)
        what = symptom_of(result.checks) if result.status is Status.FAIL else worst.evidence
        lines.append(f"'{_named(result)}' (#{result.id}): {defused(what)}")
    return Alert(lines, f"explain {results[0].id}")


def _since_it_passed(results: Iterator[Past]) -> Iterator[Past]:
    """From tonight's result back to the last pass, which is among them."""
    for run, result in results:
        yield run, result
        if result.status.good:
            return


def _cause_of_regression(past: list[Past], workspace: Workspace) -> str | None:
    """None unless it fails tonight, and some run has confirmed that as a regression."""
    if not past or past[0][1].status is not Status.FAIL:
        return None
    for run, result in past:
        for flip in run.comparison.flipped if run.comparison else []:
            if flip.id == result.id and flip.verdict == "regressed":
                return _cause_of(flip, run, result, workspace)
    is_confirmed = past[0][1].confirmation == "regressed"
    return "The cause is not known" if is_confirmed else None


def _cause_of(flip: Flip, run: Run, result: CaseResult, workspace: Workspace) -> str:
    old = next(workspace.store.runs(lambda file: file.path.stem == flip.compared_with), None)
    if result.seen and not result.seen.difference:
        return _DRIFT
    found = []
    for cause in flip.causes:
        if cause.kind == "agent" and old and old.agent:
            found.append(f"Claude Code went from {old.agent} to {run.agent}")
        elif cause.kind == "model" and old and old.model:
            found.append(f"the model went from {old.model} to {run.model}")
        elif cause.kind not in ("date", "seen"):
            found.append(phrase(cause, None))
    vaguer = [phrase(cause, None) for cause in flip.causes]
    text = defused("; ".join(found[:3] or vaguer[:1] or ["the cause is not known"]))
    return re.sub(r"^the ", "The ", text)


def _is_newly_unchecked(past: list[Past]) -> bool:
    """It used to pass. An error has to come twice, since a service may be down for one night."""
    tried = [result for _, result in past if result.status is not Status.SKIPPED]
    if not (tried[1:] and tried[0] is past[0][1] and tried[-1].status.good):
        return False
    if tried[0].status is Status.ERROR:
        return tried[1].status is Status.ERROR
    owners = {each.owner for each in tried[0].checks if each.status is Status.UNVERIFIED}
    return tried[0].status is Status.UNVERIFIED and bool(owners - {Blame.MODEL_SERVICE})


def _trouble_in(run: Run, workspace: Workspace) -> str | None:
    """What keeps the night from meaning that all is well."""
    for problem in (*run.problems, *workspace.problems):
        if problem.is_error:
            return str(problem)
    if not run.results:
        return "cases.md has no case to run."
    live = [each for each in run.results if each.attempts and not each.reused_from]
    if live and all(each.status is Status.ERROR for each in live):
        return live[0].checks[-1].evidence
    return None
