"""persona/tests/compare.md: the last comparison, using only what core Obsidian renders."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from assistant_test.data.experiments import VariantComparison, VariantResult
from assistant_test.report import experiment_report as shared
from assistant_test.report.markdown import bar_chart, callout, inert, save_note, table
from assistant_test.text.strings import excerpt, id_list

FILE_NAME = "compare.md"
_LISTED = 50
_SIGN = r"^> \[!\w+\] .*: (better|worse|cannot tell)$"
_CALLOUTS = {"better": "success", "worse": "failure", "cannot tell": "question"}


def noted(found: VariantComparison, tests: Path) -> VariantComparison:
    """If the note cannot be written, the comparison says so."""
    unsaved = save_note(tests / FILE_NAME, _SIGN, _sections(found))
    return found.model_copy(update={"problems": [*found.problems, *unsaved]})


def _sections(found: VariantComparison) -> Iterator[str]:
    for variant in found.variants:
        title = inert(f"{variant.name}: {variant.verdict}")
        yield callout(_CALLOUTS[variant.verdict], title, [inert(variant.summary)])
    if found.stopped_because:
        yield callout("warning", "Not all cases were tried", [inert(found.stopped_because)])
    yield inert(f"{found.tested}. {shared.spending_line(found)}")
    for problem in found.problems:
        yield f"- {inert(f'{problem.severity}: {problem}')}"
    for variant in found.variants:
        yield from _variant(variant)


def _variant(variant: VariantResult) -> Iterator[str]:
    yield f"## {inert(variant.name)}"
    yield table(shared.TOTALS, shared.totals_of(variant))
    label = re.sub(r"[^\w .:~/-]", "_", variant.name)
    axis = json.dumps([shared.TODAY, label], ensure_ascii=False)
    yield bar_chart(
        "Cases passed", axis, [variant.today.passed, variant.passed], variant.cases or 1
    )
    tokens = [variant.today.tokens, variant.tokens]
    yield bar_chart("Tokens", axis, tokens, max(*tokens, 1))
    for case in variant.differing[:_LISTED]:
        way = "better" if case.id in variant.better else "worse"
        rows = shared.side_by_side(case.today, case.variant, 1_500)
        replies = table([shared.TODAY, inert(variant.name)], rows, of_texts=True)
        title = inert(f"#{case.id} {way}: {excerpt(case.input)}")
        yield callout(_CALLOUTS[way], title, [replies], folded=True)
    if rest := variant.differing[_LISTED:]:
        yield inert(f"These differ too: {id_list(case.id for case in rest)}")
    if variant.no_evidence:
        yield "### No evidence"
        yield "\n".join(
            f"- {inert(f'{id_list(ids)}: {why}')}" for why, ids in variant.no_evidence.items()
        )
