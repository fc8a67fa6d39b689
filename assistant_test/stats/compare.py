"""The comparator: which cases flipped between a run and what came before it."""

from collections import Counter
from collections.abc import Iterable
from itertools import chain

from assistant_test.cases.sameness import has_same_messages, is_edited
from assistant_test.data.capabilities import Capabilities
from assistant_test.data.comparison import Comparison, TokenChange
from assistant_test.data.result import CaseResult
from assistant_test.data.run import Run
from assistant_test.data.status import Status
from assistant_test.stats.case_history import knowing, results_for_messages, results_of
from assistant_test.stats.flips import FlipFinder
from assistant_test.stats.input_changes import TextOf


def compare(
    run: Run,
    earlier: Iterable[Run],
    backend: Capabilities,
    text_of: TextOf,
    baseline: Run | None = None,
    one_offs: Iterable[Run] = (),
) -> Comparison:
    """`earlier` is newest first and can be iterated again; a baseline in it comes first of all."""
    previous = next(chain(earlier, one_offs), None)
    if previous is None:
        return Comparison(tokens=TokenChange(after=run.token_summary.total))
    flips, new_failures, added, edited, renumbered = [], [], [], [], {}
    sources: dict[str, Run] = {previous.name: previous}
    uses = Counter({previous.name: 0})
    for result in run.results:
        runs = knowing(result, earlier, one_offs)
        finder = FlipFinder(run, result, runs, backend, baseline)
        last = _last_version(result, run, runs)
        before, was_edited = finder.before, last is not None and is_edited(last, result)
        if last is None and result.id not in previous.never_run:
            added.append(result.id)
        elif last and last.id != result.id:
            renumbered[result.id] = last.id
        if last and was_edited:
            edited.append(result.id)
            before = last.status
        if result.status is Status.FAIL and before is not Status.FAIL:
            new_failures.append(result.id)
        if (source := finder.source) is None:
            continue
        sources[source[0].name] = source[0]
        uses[source[0].name] += 1
        # Neither a changed row nor going back to the usual model has fixed the assistant.
        is_not_a_fix = was_edited or (source[0].one_off_model and not run.one_off_model)
        if (flip := finder.flip(text_of)) and not (is_not_a_fix and flip.after is not Status.FAIL):
            flips.append(flip)
    main = sources[uses.most_common(1)[0][0]]
    kept = {renumbered.get(each, each) for each in _known_ids(run).difference(added)}
    return Comparison(
        compared_with=main.name,
        baseline=main is baseline,
        flipped=flips,
        new_failures=new_failures,
        added=added,
        removed=sorted(_known_ids(previous) - kept - set(added)),
        edited=edited,
        tokens=TokenChange(before=main.token_summary.total, after=run.token_summary.total),
    )


def _known_ids(run: Run) -> set[int]:
    return set(run.by_id if run.case_ids is None else run.case_ids)


def _last_version(result: CaseResult, run: Run, earlier: Iterable[Run]) -> CaseResult | None:
    """The case as it last ran, under this number or another. None if it is new."""
    under_its_id = next((old for _, old in results_of(result.id, earlier)), None)
    if under_its_id and has_same_messages(under_its_id, result):
        return under_its_id
    if alike := next((old for _, old in results_for_messages(result, earlier)), None):
        heir = run.by_id.get(alike.id)
        if not (has_same_messages(heir, alike) if heir else alike.id in _known_ids(run)):
            return alike
    others = run.by_input.get(under_its_id.input, []) if under_its_id else []
    has_moved = any(under_its_id and not is_edited(under_its_id, each) for each in others)
    return None if has_moved else under_its_id
