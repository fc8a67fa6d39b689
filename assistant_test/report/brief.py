"""`--brief`: a report for a chat on a phone. The verdict comes first, and the next step last."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import singledispatch

from assistant_test.backends.registry import capabilities_of
from assistant_test.data.comparison import Flip
from assistant_test.data.experiments import Improvement, VariantComparison
from assistant_test.data.problem import Problem
from assistant_test.data.result import CaseResult
from assistant_test.data.run import Run
from assistant_test.data.stats import Stats
from assistant_test.data.status import Status
from assistant_test.diagnosis.doctor import Checkup
from assistant_test.diagnosis.explain import Explanation
from assistant_test.report import wording
from assistant_test.report.experiment_report import spending_line
from assistant_test.runner.plan import Plan
from assistant_test.stats.causes import phrase
from assistant_test.text.strings import clip, excerpt, id_list, plural

LIMIT = 1_200
_LINE = 280
_PATH = re.compile(r"(?<![\w:/.~…)\]])/(?:[\w.@~-]+/)+(?=[\w.])")
_URGENCY = {"regressed": 0, "unconfirmed": 1, "flaky": 2, "fixed": 3}


@dataclass(frozen=True)
class Brief:
    """What there is to say, the most important first."""

    verdict: str
    details: list[str] = field(default_factory=list)
    next_step: str | None = None
    """The arguments of the command to give."""
    longest: int = _LINE

    def text(self, folders: list[str]) -> str:
        def line(text: str, limit: int = self.longest) -> str:
            return clip(wording.printable(" ".join(without_paths(text, folders).split())), limit)

        first = line(self.verdict, 2 * _LINE)
        last = [] if self.next_step is None else [line(f"Next: /assistant-test {self.next_step}")]
        room, kept = LIMIT - len("\n".join([first, *last, "And 99,999 more.", ""])), []
        for detail in map(line, self.details):
            if (room := room - len(detail) - 1) < 0:
                break
            kept.append(detail)
        more = len(self.details) - len(kept)
        return "\n".join([first, *kept, *([f"And {more:,} more."] if more else []), *last])


def without_paths(text: str, folders: Iterable[str]) -> str:
    """Where things are on the server means nothing on a phone."""
    for folder in sorted((each for each in folders if len(each) > 1), key=len, reverse=True):
        text = text.replace(f"{folder}/", "").replace(folder, folder.rpartition("/")[2])
    return _PATH.sub("…/", text)


@singledispatch
def brief_of(document: object) -> Brief | None:
    """None for what has no form of its own, and is only cut to size."""
    return None


@brief_of.register
def _run(run: Run) -> Brief:
    flips = run.comparison.flipped if run.comparison else []
    flipped = {flip.id for flip in flips}
    others = [each for each in run.results if each.id not in flipped]
    summary = wording.tally(run.results) if run.results else "no case ran"
    where = f"on {run.backend}" + ("" if capabilities_of(run.backend).has_model else ", no model")
    cost = wording.dollars(run.token_summary.cost_usd, ", ")
    errors = [each for each in run.problems if each.is_error]
    details = [
        *(flip.summary for flip in _by_urgency(flips) if flip.verdict != "fixed"),
        *map(str, errors[:2]),
        *_not_passing(others),
        *(flip.summary for flip in flips if flip.verdict == "fixed"),
        *(["No flips."] if run.comparison and run.comparison.compared_with and not flips else []),
        *_warnings(run.problems),
    ]
    return Brief(f"{run.verdict.upper()}: {summary} ({where}{cost})", details, _after(run, flips))


def _by_urgency(flips: list[Flip]) -> list[Flip]:
    return sorted(flips, key=lambda flip: _URGENCY[flip.verdict])


def _not_passing(results: list[CaseResult]) -> Iterator[str]:
    groups: dict[tuple[Status, str], list[CaseResult]] = {}
    for result in sorted(results, key=lambda each: each.status.rank):
        if result.status is not Status.PASS:
            groups.setdefault((result.status, _why(result)), []).append(result)
    for (status, why), group in groups.items():
        about = "" if group[1:] else f" '{excerpt(group[0].input, 40)}'"
        yield f"{id_list(each.id for each in group)}{about} {status}: {why}"


def _why(result: CaseResult) -> str:
    missed = sorted(result.checks, key=lambda each: each.status.rank)
    return missed[0].evidence if missed else ""


def _warnings(problems: list[Problem]) -> list[str]:
    found = [each for each in problems if not each.is_error]
    count = f" (1 of {len(found)})" if found[1:] else ""
    return [f"Warning{count}: {each}" for each in found[:1]]


def _after(run: Run, flips: list[Flip]) -> str | None:
    if any(each.was_cut_short for each in run.results):
        return "--resume"
    if broken := [flip for flip in _by_urgency(flips) if flip.after is Status.FAIL]:
        return f"explain {broken[0].id}"
    if any(each.is_error for each in run.problems):
        return "lint"
    worst = min(run.results, key=lambda each: each.status.rank, default=None)
    if worst is None:
        return "list" if run.case_ids else "add"
    return None if worst.status is Status.PASS else f"explain {worst.id}"


@brief_of.register
def _stats(stats: Stats) -> Brief:
    if stats.run is None:
        return Brief("No results yet.", next_step="")
    flips = _by_urgency(stats.flipped)
    counts = f"{stats.passed} of {stats.total} passed, {stats.failed} failed"
    details = [flip.summary for flip in flips]
    if stats.new_failures:
        details.append(f"New failures: {id_list(stats.new_failures)}")
    ids = [*(flip.id for flip in flips if flip.verdict != "fixed"), *stats.new_failures]
    verdict = (
        f"{plural(len(flips), 'flip') if flips else 'No flips'}: {counts} (on {stats.backend})"
    )
    return Brief(verdict, details, f"explain {ids[0]}" if ids else None)


@brief_of.register
def _explanation(found: Explanation) -> Brief:
    result, proof = found.result, found.proof
    verdict = f"{result.status.upper()}: #{found.id} '{excerpt(result.input, 60)}'"
    if proof:
        fixes = (line for each in proof.culprits for line in _changed_lines(each.diff, each.file))
        return Brief(f"{verdict}. {proof.summary}", list(fixes), str(found.id))
    details = [each.evidence for each in result.missed[:3]]
    if found.causes:
        details.append(f"Since it passed: {'; '.join(phrase(each, None) for each in found.causes)}")
    if found.owner:
        details.append(f"Likely owner: {found.owner.layer}; {found.owner.reason}")
    can_prove = found.last_pass and result.status in (Status.FAIL, Status.FLAKY)
    return Brief(verdict, details, f"explain {found.id} --prove" if can_prove else None)


def _changed_lines(diff: str | None, file: str | None) -> Iterator[str]:
    """In words, since a chat shows a line that starts with - or + as a bullet."""
    for line in (diff or "").splitlines():
        if line[:1] in "+-" and line[1:].strip():
            yield f"In {file}, {'put' if line[0] == '+' else 'take out'}: {line[1:]}"


@brief_of.register
def _comparison(found: VariantComparison) -> Brief:
    first, *details = (each.summary for each in found.variants)
    if found.stopped_because:
        details.append(f"Not all cases were tried: {found.stopped_because}.")
    for each in found.variants:
        ways = (("Worse", each.worse), ("Better", each.better))
        for way, ids in ways:
            if ids:
                details.append(f"{way} on {each.name}: {id_list(ids)}")
        own, today = (
            f"{s.tokens:,}{wording.dollars(s.cost_usd, ' or ')}" for s in (each, each.today)
        )
        details.append(f"Tokens on {each.name}: {own}, against {today} today")
    return Brief(first, [*details, spending_line(found), "The replies are in the note compare.md."])


@brief_of.register
def _improvement(found: Improvement) -> Brief:
    if not found.proposed:
        return Brief(found.summary)
    step = "" if found.applied else f"improve {found.skill} --yes"
    verdict = f"{'Written' if found.applied else 'Not written yet'}. {found.summary}"
    return Brief(
        verdict, [f"New: {found.proposed}", f"Old: {found.description}"], step, longest=880
    )


@brief_of.register
def _plan(plan: Plan) -> Brief:
    cost = wording.tokens_or_dollars(plan.expected_tokens, plan.expected_cost_usd)
    counts = f"{plural(len(plan.cases), 'case')}, {plan.replayed} of them replayed"
    return Brief(f"Plan: {counts}, about {cost} on {plan.backend}. Nothing was called.")


@brief_of.register
def _checkup(checkup: Checkup) -> Brief:
    amiss = sorted((each for each in checkup.checks if each.status != "ok"), key=lambda e: e.status)
    counts = f"{len(checkup.checks) - len(amiss)} of {len(checkup.checks)} checks are fine"
    details = [f"{each.status}, {each.name}: {each.message}" for each in amiss]
    return Brief(f"{'OK' if checkup.healthy else 'FAIL'}: {counts}", details)
