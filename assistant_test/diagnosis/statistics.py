"""Gathers what `stats` reports from the saved runs."""

from collections import Counter
from itertools import chain, islice

from assistant_test.backends.registry import capabilities_of
from assistant_test.data.run import Run
from assistant_test.data.stats import Agreement, Stats
from assistant_test.diagnosis.guard_status import guard_status
from assistant_test.errors import AssistantTestError
from assistant_test.results.archive import Archive
from assistant_test.results.store import Store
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
        confusions=overview.confusions(run.results),
        flakiest=overview.flakiest([run, *islice(history.unpinned, overview.ROLLING_RUNS - 1)]),
        suites=overview.suite_stats(store.summaries(run.backend, run.profile)),
        agreement=_agreement(store),
        problems=store.problems,
    )


def _agreement(store: Store) -> list[Agreement]:
    def recent(backend: str) -> list[Run]:
        runs = store.runs(lambda file: file.head.get("backend") == backend)
        return list(islice(runs, overview.ROLLING_RUNS))

    backends = {str(file.head.get("backend")) for file in store.files} - {"None"}
    models = sorted(name for name in backends if capabilities_of(name).has_model)
    routed = [run for name in sorted(backends.difference(models)) for run in recent(name)]
    found = (overview.agreement(name, routed, recent(name)) for name in models if routed)
    return list(filter(None, found))
