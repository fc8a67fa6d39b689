"""Gathers what `stats` reports from the saved runs."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import chain, islice

from assistant_test.backends.registry import capabilities_of
from assistant_test.cases.sameness import is_edited
from assistant_test.data.base import grouped
from assistant_test.data.result import CaseResult
from assistant_test.data.run import Run
from assistant_test.data.stats import Agreement, Confusion, FlakyCase, Stats
from assistant_test.diagnosis.guard_status import guard_status
from assistant_test.errors import AssistantTestError
from assistant_test.results.store import Store
from assistant_test.results.text_versions import Archive
from assistant_test.runner.current_results import CurrentResults
from assistant_test.stats import overview
from assistant_test.stats.compare import compare
from assistant_test.stats.new_effects import ids_by_new_effect
from assistant_test.workspace.workspace import Workspace


def gather_stats(workspace: Workspace, before: str | None, after: str | None) -> Stats:
    store = workspace.store
    if (before is None) != (after is None):
        raise AssistantTestError("Name two runs, BEFORE and AFTER, or none.")
    run = workspace.run_or_latest(after)
    if run is None:
        recent = store.summaries(None, None)
        guard, _ = guard_status(workspace) or (None, False)
        return Stats(suites=overview.suite_stats(recent), problems=store.problems, guard=guard)
    history = store.history_of(run, before=True)
    earlier = [store.find(before)] if before else history
    one_offs = () if before else history.one_offs
    backend, text_of = capabilities_of(run.backend), Archive(store.tests).text_of
    comparison = compare(run, earlier, backend, text_of, history.baseline, one_offs)
    current = CurrentResults(run, workspace)
    broken = current.broken(text_of)
    guard, warns = guard_status(workspace, run, {each.id for each in broken}) or (None, False)
    others = (each for each in chain(earlier, one_offs) if each.name == comparison.compared_with)
    tokens_before = next((each.token_summary for each in others), None)
    return Stats(
        **dict(comparison, broken=broken),
        run=run.name,
        backend=run.backend,
        verdict=run.verdict,
        statuses=Counter(result.status for result in run.results),
        to_rerun=current.edited,
        guard=guard,
        guard_warns=warns,
        new_effects=ids_by_new_effect(result for _, result in current.results),
        total=run.total,
        passed=run.passed,
        failed=run.failed,
        token_summary=run.token_summary,
        skills=overview.skill_stats(run.results, run.token_summary, tokens_before),
        confusions=_confusions(run.results),
        flakiest=_flakiest([run, *islice(history.unpinned, overview.ROLLING_RUNS - 1)]),
        suites=overview.suite_stats(store.summaries(run.backend, run.profile)),
        agreement=list(_agreement(store)),
        problems=store.problems,
    )


def _confusions(results: list[CaseResult]) -> list[Confusion]:
    ids = defaultdict(list)
    for result in results:
        if result.routing_pass is False and result.actual_skill:
            ids[result.expect_skill, result.actual_skill].append(result.id)
    found = [Confusion(expected=a, actual=b, ids=each) for (a, b), each in ids.items()]
    return sorted(found, key=lambda confusion: -len(confusion.ids))


def _flakiest(runs: list[Run]) -> list[FlakyCase]:
    """Cases that both passed and failed within one run, so that no edit can explain it."""
    live = (each for run in runs for each in run.results if not each.reused_from)
    found = []
    for case_id, results in grouped(live, lambda each: each.id).items():
        if mixed := sum(len(set(each.outcomes)) > 1 for each in results):
            tries = [outcome for each in results for outcome in each.outcomes]
            found.append(
                FlakyCase(id=case_id, flaky_runs=mixed, passes=sum(tries), attempts=len(tries))
            )
    return sorted(found, key=lambda case: -case.flaky_runs)


def _agreement(store: Store) -> Iterator[Agreement]:
    """How often the local router chose each model's route, on the cases' latest results."""
    backends = {str(file.head.get("backend")) for file in store.files} - {"None"}
    models = sorted(name for name in backends if capabilities_of(name).has_model)
    local: dict[int, CaseResult] = {}
    for name in sorted(backends.difference(models)):
        local = _latest_routed(name, store) | local
    for name in models if local else []:
        same = []
        for case_id, result in _latest_routed(name, store).items():
            if case_id in local and not is_edited(local[case_id], result):
                same.append(local[case_id].actual_skill == result.actual_skill)
        if same:
            yield Agreement(backend=name, cases=len(same), rate=round(sum(same) / len(same), 3))


def _latest_routed(backend: str, store: Store) -> dict[int, CaseResult]:
    runs = store.runs(lambda file: file.head.get("backend") == backend)
    recent = list(islice(runs, overview.ROLLING_RUNS))
    return {each.id: each for run in reversed(recent) for each in run.results if each.actual_skill}
