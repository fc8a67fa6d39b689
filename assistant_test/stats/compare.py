"""The comparator: which cases flipped between a run and what came before it."""

from collections import Counter
from collections.abc import Iterable
from typing import Literal

from assistant_test.data.capabilities import Capabilities
from assistant_test.data.comparison import Comparison, Flip, TokenChange
from assistant_test.data.result import ATTEMPT, CONTAINS, ROUTING, CaseResult
from assistant_test.data.run import Run
from assistant_test.data.status import Status
from assistant_test.stats.causes import TextOf, causes_of, no_cause, phrase
from assistant_test.stats.past import Past, is_edited, results_of, unedited_results_of
from assistant_test.text import excerpt

_WORDING = "wording"


def compare(
    run: Run,
    earlier: Iterable[Run],
    backend: Capabilities,
    text_of: TextOf,
    baseline: Run | None = None,
) -> Comparison:
    """`earlier` is newest first and can be iterated again; a baseline in it comes first of all."""
    previous = next(iter(earlier), None)
    if previous is None:
        return Comparison(tokens=TokenChange(after=run.token_summary.total))
    flips, new_failures, added, edited = [], [], [], []
    sources: dict[str, Run] = {previous.name: previous}
    uses = Counter({previous.name: 0})
    for result in run.results:
        latest = next(results_of(result.id, earlier), None)
        before, source = _status_before((run, result), earlier, backend)
        if latest is None:
            added.append(result.id)
        elif is_edited(latest[1], result):
            edited.append(result.id)
            before = latest[1].status
        elif source:
            sources[source[0].name] = source[0]
            uses[source[0].name] += 1
            if flip := _flip(before, source, (run, result), earlier, backend, text_of):
                flips.append(flip)
        if result.status is Status.FAIL and before is not Status.FAIL:
            new_failures.append(result.id)
    main = sources[uses.most_common(1)[0][0]]
    return Comparison(
        compared_with=main.name,
        baseline=main is baseline,
        flipped=flips,
        new_failures=new_failures,
        added=added,
        removed=sorted(_known_ids(previous) - _known_ids(run)),
        edited=edited,
        tokens=TokenChange(before=main.token_summary.total, after=run.token_summary.total),
    )


def _known_ids(run: Run) -> set[int]:
    return set(run.by_id if run.case_ids is None else run.case_ids)


def _statuses(result: CaseResult) -> dict[str, Status]:
    """The observed status of each thing checked. Older files have one verdict for all wording."""
    groups: dict[str, list[Status]] = {}
    for check in result.checks:
        name = _WORDING if check.check.startswith(CONTAINS) else check.check
        groups.setdefault(name, []).append(check.status)
    worst = {name: Status.worst(statuses) for name, statuses in groups.items()}
    flaky = result.status is Status.FLAKY
    return {
        name: Status.FLAKY if flaky and status is Status.FAIL else status
        for name, status in worst.items()
        if status.observed
    }


def _same_way(name: str, before: Past, after: Past, backend: Capabilities) -> bool:
    """A route that was asked for does not compare with one that showed in acting."""
    if name != ROUTING or not backend.routes_by_asking or before[0].backend != after[0].backend:
        return True
    old, new = before[1].trace, after[1].trace
    return old is None or new is None or old.executed == new.executed


def _status_before(
    after: Past, earlier: Iterable[Run], backend: Capabilities
) -> tuple[Status | None, Past | None]:
    """Each check's latest earlier status, summed up, and the result that best accounts for it."""
    result = after[1]
    now = _statuses(result) if result.status.observed else {}
    found: dict[str, tuple[Status, Past]] = {}
    pending = set(now) - {ATTEMPT}
    for past in unedited_results_of(result, earlier) if pending else ():
        then = _statuses(past[1]) if past[1].status is not Status.ERROR else {}
        for name in then:
            if (name in pending or name == ATTEMPT) and _same_way(name, past, after, backend):
                found.setdefault(name, (then[name], past))
        if not (pending := pending - found.keys()):
            break
    if not found or (result.status is Status.FAIL and not _failed_in_common(now, found)):
        return None, None
    differing = (past for name, (status, past) in found.items() if now.get(name) != status)
    source = next(differing, next(iter(found.values()))[1])
    return Status.worst(status for status, _ in found.values()), source


def _failed_in_common(now: dict[str, Status], found: dict[str, tuple[Status, Past]]) -> bool:
    """A check that was never observed before has not flipped. A crash has, if it ever ran."""
    ran = any(name != ROUTING for name in found)
    return any(
        status is Status.FAIL and (name in found or (name == ATTEMPT and ran))
        for name, status in now.items()
    )


def _flip(
    before: Status | None,
    source: Past,
    after: Past,
    earlier: Iterable[Run],
    backend: Capabilities,
    text_of: TextOf,
) -> Flip | None:
    result = after[1]
    verdict: Literal["regressed", "fixed", "flaky", "unconfirmed"]
    if before is None or before is result.status:
        return (
            _late_confirmation(source, after, earlier, backend, text_of)
            if before is Status.FAIL
            else None
        )
    if result.status is Status.FLAKY:
        verdict = "flaky"
    elif result.status is Status.FAIL:
        certain = not backend.is_noisy or result.confirmation == "regressed"
        verdict = "regressed" if certain else "unconfirmed"
    elif before is Status.FAIL:
        verdict = "fixed"
    else:
        return None
    causes = causes_of(source, after, backend, text_of)
    outcomes = result.outcomes
    tally = f" ({sum(outcomes)} of {len(outcomes)})" if len(outcomes) > 1 else ""
    moved = (
        verdict != "flaky" and result.actual_skill != source[1].actual_skill and result.actual_skill
    )
    causes.sort(key=lambda cause: (cause.kind, cause.name) != ("description", moved))
    reasons = [phrase(cause, moved or None) for cause in causes] or [no_cause(source, result)]
    joint = ", " if reasons[0].startswith("whose") else "; "
    symptom = f"now goes to {moved}" if moved else _symptom(result)
    return Flip(
        id=result.id,
        input=result.input,
        before=before,
        after=result.status,
        verdict=verdict,
        causes=causes,
        summary=f"#{result.id} {verdict}{tally}: {symptom}{joint}{'; '.join(reasons)}",
        compared_with=source[0].name,
    )


def _late_confirmation(
    source: Past, after: Past, earlier: Iterable[Run], backend: Capabilities, text_of: TextOf
) -> Flip | None:
    """A failure that was left unconfirmed is news again when it is confirmed."""
    if source[1].confirmation != "unconfirmed" or after[1].confirmation != "regressed":
        return None
    passes = (
        past for past in unedited_results_of(after[1], earlier) if past[1].status is Status.PASS
    )
    last_pass = next(passes, None)
    return last_pass and _flip(Status.PASS, last_pass, after, earlier, backend, text_of)


def _symptom(result: CaseResult) -> str:
    failed = next((check for check in result.checks if check.status is Status.FAIL), None)
    if failed is None:
        return "passes again"
    if failed.check.startswith(CONTAINS):
        return f"the reply lacks '{excerpt(failed.check.removeprefix(CONTAINS), 40)}'"
    return excerpt(
        failed.evidence if failed.check in (ROUTING, ATTEMPT) else f"fails '{failed.check}'"
    )
