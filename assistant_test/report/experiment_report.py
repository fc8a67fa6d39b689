"""`compare`, `explain --prove` and `improve` in the terminal, and the note compare.md."""

import json
import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from assistant_test.data.experiments import (
    ExperimentReport,
    Improvement,
    Proof,
    SideResult,
    Totals,
    VariantComparison,
    VariantResult,
)
from assistant_test.experiments.experiment import ExperimentPlan
from assistant_test.report.markdown import bar_chart, callout, inert, save_note, table
from assistant_test.report.page import Page, Rank
from assistant_test.report.wording import dollars, tokens_or_dollars
from assistant_test.text.strings import clip, excerpt, id_list, plural

TODAY = "today"
TOTALS = ["Side", "Passed", "Tokens", "Cost"]
_VERDICT_STYLES = {"better": "bold green", "worse": "bold red", "cannot tell": "bold yellow"}


def totals_of(variant: VariantResult) -> list[list[str]]:
    def row(name: str, side: Totals) -> list[str]:
        cost = dollars(side.cost_usd, "") or "-"
        return [name, f"{side.passed}/{variant.cases}", f"{side.tokens:,}", cost]

    return [row(TODAY, variant.today), row(variant.name, variant)]


def side_by_side(today: SideResult, variant: SideResult, limit: int) -> list[list[str]]:
    def cells(side: SideResult) -> list[str]:
        verdict = "passed" if side.passes else "failed"
        verdict = verdict if side.attempts == 1 else f"{side.passes} of {side.attempts} passed"
        # What follows a semicolon quotes the reply, which stands below.
        missed = f": {excerpt(side.missed.partition('; ')[0], 160)}" if side.missed else ""
        return [f"→ {side.route or '?'}, {verdict}{missed}", clip(side.reply or "", limit)]

    return [list(row) for row in zip(cells(today), cells(variant), strict=True) if any(row)]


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
            block = page.detail(Rank.DOUBT, "").line(
                (f"{way} ", _VERDICT_STYLES[way]), f"#{case.id} {excerpt(case.input, 60)}"
            )
            rows = side_by_side(case.today, case.variant, 1_500 if page.limits.verbose else 240)
            block.table([TODAY, variant.name], rows, of_texts=True)
        for why, ids in variant.no_evidence.items():
            page.detail(Rank.CONTEXT, f"No evidence on {variant.name}").line(
                f"{id_list(ids)}: {why}"
            )
    _show_spending(page, found)
    for variant in found.variants:
        block = page.always("").table(TOTALS, totals_of(variant))
        block.line((variant.summary, _VERDICT_STYLES[variant.verdict]), hang=0)
    if found.stopped_because:
        page.always("").line((f"Not all cases were tried: {found.stopped_because}.", "yellow"))


def show_proof(page: Page, proof: Proof) -> None:
    _show_spending(page, proof)
    page.always("Proof").line((proof.summary, "bold"), hang=0)
    for culprit in proof.culprits:
        if culprit.diff:
            block = page.detail(Rank.FAILURE, "This would fix it").line(f"In {culprit.file}:")
            block.diff(culprit.diff or "", 2, None if page.limits.verbose else 30)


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


FILE_NAME = "compare.md"
_LISTED = 50
_SIGN = r"^> \[!\w+\] .*: (better|worse|cannot tell)$"
_CALLOUTS = {"better": "success", "worse": "failure", "cannot tell": "question"}


def noted(found: VariantComparison, tests: Path) -> VariantComparison:
    return save_note(found, tests / FILE_NAME, _SIGN, _sections(found))


def _sections(found: VariantComparison) -> Iterator[str]:
    for variant in found.variants:
        title = inert(f"{variant.name}: {variant.verdict}")
        yield callout(_CALLOUTS[variant.verdict], title, [inert(variant.summary)])
    if found.stopped_because:
        yield callout("warning", "Not all cases were tried", [inert(found.stopped_because)])
    yield inert(f"{found.tested}. {spending_line(found)}")
    for problem in found.problems:
        yield f"- {inert(f'{problem.severity}: {problem}')}"
    for variant in found.variants:
        yield from _variant(variant)


def _variant(variant: VariantResult) -> Iterator[str]:
    yield f"## {inert(variant.name)}"
    yield table(TOTALS, totals_of(variant))
    label = re.sub(r"[^\w .:~/-]", "_", variant.name)
    axis = json.dumps([TODAY, label], ensure_ascii=False)
    yield bar_chart(
        "Cases passed", axis, [variant.today.passed, variant.passed], variant.cases or 1
    )
    tokens = [variant.today.tokens, variant.tokens]
    yield bar_chart("Tokens", axis, tokens, max(*tokens, 1))
    for case in variant.differing[:_LISTED]:
        way = "better" if case.id in variant.better else "worse"
        rows = side_by_side(case.today, case.variant, 1_500)
        replies = table([TODAY, inert(variant.name)], rows, of_texts=True)
        title = inert(f"#{case.id} {way}: {excerpt(case.input)}")
        yield callout(_CALLOUTS[way], title, [replies], folded=True)
    if rest := variant.differing[_LISTED:]:
        yield inert(f"These differ too: {id_list(case.id for case in rest)}")
    if variant.no_evidence:
        yield "### No evidence"
        yield "\n".join(
            f"- {inert(f'{id_list(ids)}: {why}')}" for why, ids in variant.no_evidence.items()
        )
