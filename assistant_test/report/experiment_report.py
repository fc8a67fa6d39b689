"""`compare`, `explain --prove` and `improve` in the terminal and a chat; the note compare.md."""

import shlex
from collections.abc import Iterator
from pathlib import Path

from assistant_test.data.experiments import (
    DifferingCase,
    ExperimentReport,
    Improvement,
    Proof,
    Totals,
    VariantComparison,
    VariantResult,
)
from assistant_test.experiments.experiment import ExperimentPlan
from assistant_test.report import markdown as md
from assistant_test.report.brief import Brief, brief_of
from assistant_test.report.page import Page, Rank
from assistant_test.report.wording import dollars, tokens_or_dollars
from assistant_test.text.strings import clip, excerpt, id_list, plural

_TOTALS = ["Side", "Passed", "Tokens", "Cost"]
_VERDICT_STYLES = {"better": "bold green", "worse": "bold red", "cannot tell": "bold yellow"}
_CALLOUTS = {"better": "success", "worse": "failure", "cannot tell": "question"}
_SIGN = r"^> \[!\w+\] .*: (better|worse|cannot tell)$"
_LISTED = 50


def _sides(variant: VariantResult) -> dict[str, Totals]:
    return {"today": variant.today, variant.name: variant}


def _totals_of(variant: VariantResult) -> Iterator[list[str]]:
    for name, side in _sides(variant).items():
        cost = dollars(side.cost_usd, "") or "-"
        yield [name, f"{side.passed}/{variant.cases}", f"{side.tokens:,}", cost]


def _side_by_side(case: DifferingCase, limit: int) -> list[list[str]]:
    outcomes, replies = [], []
    for side in (case.today, case.variant):
        verdict = "passed" if side.passes else "failed"
        verdict = verdict if side.attempts == 1 else f"{side.passes} of {side.attempts} passed"
        # What follows a semicolon quotes the reply, which stands below.
        missed = f": {excerpt(side.missed.partition('; ')[0], 160)}" if side.missed else ""
        outcomes.append(f"→ {side.route or '?'}, {verdict}{missed}")
        replies.append(clip(side.reply or "", limit))
    return [outcomes, replies] if any(replies) else [outcomes]


def _no_evidence(variant: VariantResult) -> list[str]:
    return [f"{id_list(ids)}: {why}" for why, ids in variant.no_evidence.items()]


def spending_line(spending: ExperimentReport) -> str:
    spent = spending.spent
    how = " (estimated)" if spent.estimated else ""
    replays = f", and {plural(spending.replays, 'replay')} at no cost" if spending.replays else ""
    tokens = f"{spent.total:,} tokens{how}{dollars(spent.cost_usd, ' or ')}"
    return f"It took {plural(spending.attempts, 'attempt')}, {tokens}{replays}."


def _show_spending(page: Page, spending: ExperimentReport) -> None:
    page.problems(spending.problems)
    if spending.tested:
        page.always("").line((f"{spending.tested}. {spending_line(spending)}", "dim"), hang=0)


def show_variants(page: Page, found: VariantComparison) -> None:
    for variant in found.variants:
        for case in variant.differing:
            way = "better" if case.id in variant.better else "worse"
            block = page.detail(Rank.DOUBT, "")
            block.line((f"{way} ", _VERDICT_STYLES[way]), f"#{case.id} {excerpt(case.input, 60)}")
            rows = _side_by_side(case, 1_500 if page.limits.verbose else 240)
            block.table(list(_sides(variant)), rows, of_texts=True)
        for line in _no_evidence(variant):
            page.detail(Rank.CONTEXT, f"No evidence on {variant.name}").line(line)
    _show_spending(page, found)
    for variant in found.variants:
        block = page.always("").table(_TOTALS, _totals_of(variant))
        block.line((variant.summary, _VERDICT_STYLES[variant.verdict]), hang=0)
    if found.stopped_because:
        page.always("").line((f"Not all cases were tried: {found.stopped_because}.", "yellow"))


def show_proof(page: Page, proof: Proof) -> None:
    _show_spending(page, proof)
    page.always("Proof").line((proof.summary, "bold"), hang=0)
    for culprit in proof.culprits:
        if culprit.diff:
            block = page.detail(Rank.FAILURE, "This would fix it").line(f"In {culprit.file}:")
            block.diff(culprit.diff, 2, page.cap(30))


def show_improvement(page: Page, found: Improvement) -> None:
    if found.diff:
        heading = f"{'Proposed' if found.proposed else 'Not taken'}, for {found.file}"
        page.always(heading).diff(found.diff, 2)
    _show_spending(page, found)
    page.always("").line((found.summary, "bold green" if found.proposed else "bold"), hang=0)


def what_became_of(found: Improvement) -> str:
    if found.applied:
        return f"Wrote {found.file}. Next, check all the cases: assistant-test"
    again = shlex.join(["assistant-test", "improve", found.skill, "--yes"])
    return f"Nothing was written. To write it, at no further cost: {again}"


def show_experiment_plan(page: Page, plan: ExperimentPlan) -> None:
    for step in plan.steps:
        page.detail(Rank.CONTEXT).line(step)
    tokens = tokens_or_dollars(plan.expected_tokens, plan.expected_cost_usd)
    page.always("").line(
        f"About {plural(plan.attempts, 'attempt')} and {tokens} on {plan.backend}; fewer "
        "where recordings match. Nothing was called.",
        hang=0,
    )


@brief_of.register
def _comparison(found: VariantComparison) -> Brief:
    first, *details = (each.summary for each in found.variants)
    if found.stopped_because:
        details.append(f"Not all cases were tried: {found.stopped_because}.")
    for each in found.variants:
        for way, ids in (("Worse", each.worse), ("Better", each.better)):
            if ids:
                details.append(f"{way} on {each.name}: {id_list(ids)}")
        own, today = (f"{s.tokens:,}{dollars(s.cost_usd, ' or ')}" for s in (each, each.today))
        details.append(f"Tokens on {each.name}: {own}, against {today} today")
    return Brief(first, [*details, spending_line(found), "The replies are in the note compare.md."])


@brief_of.register
def _improvement(found: Improvement) -> Brief:
    if not found.proposed:
        return Brief(found.summary)
    step = "" if found.applied else f"improve {found.skill} --yes"
    verdict = f"{'Written' if found.applied else 'Not written yet'}. {found.summary}"
    details = [f"New: {found.proposed}", f"Old: {found.description}"]
    return Brief(verdict, details, step, longest=880)


def noted(found: VariantComparison, tests: Path) -> VariantComparison:
    return md.save_note(found, tests / "compare.md", _SIGN, _sections(found))


def _sections(found: VariantComparison) -> Iterator[str]:
    for each in found.variants:
        yield md.callout(_CALLOUTS[each.verdict], f"{each.name}: {each.verdict}", each.summary)
    if found.stopped_because:
        yield md.callout("warning", "Not all cases were tried", found.stopped_because)
    yield f"{found.tested}. {spending_line(found)}"
    yield md.problems(found.problems)
    for variant in found.variants:
        yield from _variant(variant)


def _variant(variant: VariantResult) -> Iterator[str]:
    sides = _sides(variant)
    yield md.section(variant.name, md.table(_TOTALS, _totals_of(variant)))
    passed = {name: side.passed for name, side in sides.items()}
    yield md.labelled_chart("Cases passed", passed, variant.cases)
    yield md.labelled_chart("Tokens", {name: side.tokens for name, side in sides.items()})
    for case in variant.differing[:_LISTED]:
        way = "better" if case.id in variant.better else "worse"
        replies = md.table(list(sides), _side_by_side(case, 1_500), of_texts=True)
        title = f"#{case.id} {way}: {excerpt(case.input)}"
        yield md.callout(_CALLOUTS[way], title, replies, folded=True)
    if rest := variant.differing[_LISTED:]:
        yield f"These differ too: {id_list(case.id for case in rest)}"
    yield md.section(f"No evidence on {variant.name}", md.bullets(_no_evidence(variant)))
