"""`--brief`: a report for a chat on a phone. The verdict comes first, and the next step last."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import singledispatch

from assistant_test.backends.registry import capabilities_of
from assistant_test.catalog.bot import NOT_REPRODUCED
from assistant_test.data.base import grouped
from assistant_test.data.comparison import Comparison
from assistant_test.data.problem import Problem
from assistant_test.data.result import CaseResult
from assistant_test.data.run import Run
from assistant_test.data.stats import Stats
from assistant_test.data.status import Status
from assistant_test.diagnosis.doctor import Checkup
from assistant_test.report import wording
from assistant_test.report.breakage import (
    Group,
    broken_in,
    by_cause,
    left_out_and_broken,
    unexplained,
)
from assistant_test.runner.plan import Plan
from assistant_test.runner.selection import step_to_run
from assistant_test.stats.new_effects import ids_by_new_effect
from assistant_test.text.strings import clip, excerpt, id_list, plural

LIMIT = 1_200
_FOLDER_OPTION = re.compile(r" --(?:vault|project) (?:'/[^']*'|/\S+)")
"""In a command to give next. A chat knows its folders, and a path that is cut would mislead."""
_LINE = 280
_ROOM = 900
"""What is left for the details beside a usual verdict and next step."""


class QuotedLine(str):
    """A line that quotes a model or a stranger, so that nothing in it may be a link."""


@dataclass(frozen=True)
class Brief:
    """What there is to say, the most important first."""

    verdict: str
    details: list[str] = field(default_factory=list)
    next_step: str | None = None
    """The arguments of the command to give."""
    longest: int = _LINE
    closing: list[str] = field(default_factory=list)
    """Lines before the next step, which are kept however many details there are."""

    def text(self, folders: list[str]) -> str:
        def line(text: str, limit: int = self.longest) -> str:
            short = wording.without_paths(_FOLDER_OPTION.sub("", text), folders)
            if isinstance(text, QuotedLine):  # not before, since a defused path is no longer found
                short = wording.defused(short)
            return clip(wording.printable(" ".join(short.split())), limit)

        first = line(self.verdict, 2 * _LINE)
        last = [line(each, 2 * _LINE) for each in self.closing]
        if self.next_step is not None:
            last.append(line(f"Next: /assistant-test {self.next_step}"))
        room = LIMIT - len("\n".join([first, *last, "And 99,999 more.", ""]))
        return "\n".join([first, *wording.fitted(list(map(line, self.details)), room), *last])


@singledispatch
def brief_of(document: object) -> Brief | None:
    """None for what has no form of its own, and is only cut to size."""
    return None


@brief_of.register
def _run(run: Run) -> Brief:
    comparison = run.comparison or Comparison()
    told = {each.id for each in comparison.broken} | set(comparison.verdicts)
    summary = wording.tally(run) if run.results else "no case ran"
    if run.threshold:
        summary += f"; {wording.percent(run.threshold)} must pass"
    where = f"on {run.backend}" + ("" if capabilities_of(run.backend).has_model else ", no model")
    cost = wording.dollars(run.token_summary.cost_usd, ", ")
    problems = unexplained(run)
    errors = [each for each in problems if each.is_error]
    own = by_cause(each for each in comparison.broken if each.id in run.by_id)
    rest = [
        *map(QuotedLine, wording.new_effects(ids_by_new_effect(run.results))),
        *map(str, errors[:2]),
        *left_out_and_broken(run),
        *_not_passing(each for each in run.results if each.id not in told),
        *_other_flips(comparison),
        *_warnings(problems),
    ]
    room = _ROOM - min(sum(map(len, rest)), _ROOM // 2)
    broken = _groups(own, comparison.verdicts, room)
    verdict = f"{run.verdict.upper()}: {summary} ({where}{cost})"
    return Brief(verdict, [*broken, *rest], _after(run, own))


def _groups(groups: list[Group], verdicts: dict[int, str], room: int) -> list[str]:
    """In about `room` characters. Every heading is kept, and the groups share what is left."""
    lines = []
    room -= sum(len(group.heading) + 1 for group in groups)
    for at, group in enumerate(groups):
        own = group.lines(verdicts)
        share = max(room // (len(groups) - at), len(own[0]))
        kept = [*wording.fitted(own, share + 1), *filter(None, [group.also])]
        room -= len("\n".join(kept))
        lines += [group.heading, *kept]
    return list(map(QuotedLine, lines))


def _other_flips(comparison: Comparison) -> Iterator[str]:
    """Those of the cases that are not broken, without the diffs that their summaries quote."""
    broken, fixed = {each.id for each in comparison.broken}, []
    for flip in comparison.flipped:
        if flip.verdict == "fixed" and not flip.may_be_luck:
            fixed.append(flip.id)
        elif flip.id not in broken:
            headline, _, _ = flip.summary.partition(": ")
            yield f'{headline}: "{excerpt(flip.input, 60)}"'
    if fixed:
        yield f"Fixed: {id_list(fixed)} {'pass' if fixed[1:] else 'passes'} again."


def _not_passing(results: Iterable[CaseResult]) -> Iterator[str]:
    missed = sorted(results, key=lambda each: each.status.rank)
    for what, group in grouped(missed, _what_went_wrong).items():
        line, status = f"{wording.naming(group)} {what}", group[0].status
        if status is not Status.PASS:  # what could not be observed has our own advice as evidence
            yield QuotedLine(line) if status.observed else line


def _what_went_wrong(result: CaseResult) -> str:
    worst = min(result.checks, key=lambda each: each.status.rank, default=None)
    return f"{result.status}: {worst.evidence if worst else ''}"


def _warnings(problems: list[Problem]) -> list[str]:
    warnings = (each for each in problems if not each.is_error)
    found = [each for each in warnings if not each.message.startswith(NOT_REPRODUCED)]
    count = f" (1 of {len(found)})" if found[1:] else ""
    return [f"Warning{count}: {each}" for each in found[:1]]


def _after(run: Run, groups: list[Group]) -> str | None:
    if any(each.was_cut_short for each in run.results):
        return "--resume"
    if groups and groups[0].used_to_pass:
        return groups[0].command
    if any(each.is_error for each in run.problems):
        return "lint"
    worst = min(run.results, key=lambda each: each.status.rank, default=None)
    if worst is None:
        return "list" if run.case_ids else "add"
    if worst.status is not Status.PASS:
        return f"explain {worst.id}"
    for result in run.results:
        if result.new_effects:
            return f"explain {result.id}"
    return next((group.command for group in by_cause(broken_in(run))), None)


@brief_of.register
def _stats(stats: Stats) -> Brief:
    guard = [stats.guard] if stats.guard else []
    if stats.run is None:
        return Brief("No results yet.", guard, next_step="")
    groups = by_cause(stats.broken)
    last = f"{wording.tally(stats)} (on {stats.backend or 'the prompt-only skill'})"
    verdict = f"{(stats.verdict or '').upper()}: {last}"
    edited = [f"Edited, and not run since: {id_list(stats.to_rerun)}."] if stats.to_rerun else []
    flips = [flip for flip in stats.flipped if flip.id not in stats.to_rerun]
    stats = stats.model_copy(update={"flipped": flips})
    if count := len(stats.broken):
        verb = "is" if count == 1 else "are"
        verdict = f"{plural(count, 'case')} {verb} broken. Last run: {last}"
    elif stats.guard_warns:  # an old pass must not read as if the assistant were being watched
        verdict, guard = f"Not all is well. {stats.guard}", [f"Last run: {last}"]
    elif edited:
        verdict = f"{edited.pop()} Last run: {last}"
    tokens = f"The last run used {wording.spent(stats.token_summary)}"
    if stats.tokens.before is not None:
        other = "the baseline" if stats.baseline else "the one before"
        tokens += f"; {other} used {stats.tokens.before:,} tokens"
    closing = [*edited, *guard, f"{tokens}."]
    details = _groups(groups, stats.verdicts, _ROOM - len(" ".join(closing)))
    doubts = [ids[0] for ids in stats.new_effects.values()]
    doubts += [flip.id for flip in stats.flipped if flip.verdict != "fixed"]
    step = groups[0].command if groups else step_to_run(stats.to_rerun)
    if doubts and not step:
        step = f"explain {doubts[0]}"
    elif not step and stats.verdict == "incomplete" and stats.passed == stats.total:
        step = "lint"  # no case is to blame, so a file is
    details += [*map(QuotedLine, wording.new_effects(stats.new_effects)), *_other_flips(stats)]
    return Brief(verdict, details, step, closing=closing)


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
