"""Figures about skills, suites and cases, from the last run and the recent ones before it."""

from collections import defaultdict
from collections.abc import Iterable
from statistics import fmean

from assistant_test.cases.sameness import is_edited
from assistant_test.data.base import grouped
from assistant_test.data.result import CaseResult
from assistant_test.data.run import Run, RunSummary, SkillTokens, TokenSummary
from assistant_test.data.stats import Agreement, Confusion, FlakyCase, SkillStats, SuiteStats
from assistant_test.data.status import Status
from assistant_test.data.usage import Usage

ROLLING_RUNS = 10


def token_summary(results: list[CaseResult], *, estimated: bool) -> TokenSummary:
    spent = sum((result.usage for result in results), Usage())
    judge = sum((result.judge_usage for result in results), Usage())
    saved = sum((result.saving for result in results), Usage())
    by_skill = {}
    for skill, group in _by_skill(results).items():
        usages = [attempt.trace.usage for result in group for attempt in result.attempts]
        total, count = sum(usages, Usage()), max(len(usages), 1)
        by_skill[skill] = SkillTokens(
            tests=len(group),
            avg_input=round(total.input / count),
            avg_output=round(total.output / count),
        )
    return TokenSummary(
        total_input=spent.input,
        total_output=spent.output,
        by_skill=by_skill,
        estimated=estimated,
        judge_input=judge.input,
        judge_output=judge.output,
        cost_usd=(spent + judge).cost_usd,
        cache_read=spent.cache_read,
        cache_written=spent.cache_written,
        saved_tokens=0 if estimated else saved.total,
        saved_usd=saved.cost_usd,
    )


def _by_skill(results: Iterable[CaseResult]) -> dict[str, list[CaseResult]]:
    """A case that was skipped counts neither for its skill nor against it."""
    tried = (each for each in results if each.status is not Status.SKIPPED)
    return dict(sorted(grouped(tried, lambda each: each.skill).items()))


def skill_stats(
    results: list[CaseResult], now: TokenSummary, before: TokenSummary | None = None
) -> list[SkillStats]:
    rows = []
    for skill, group in _by_skill(results).items():
        tokens, earlier = now.by_skill.get(skill), before.by_skill.get(skill) if before else None
        rows.append(
            SkillStats(
                name=skill,
                cases=len(group),
                passed=sum(each.status.good for each in group),
                precision=_rate(
                    each.routing_pass for each in results if each.actual_skill == skill
                ),
                recall=_rate(each.routing_pass for each in group if each.wanted_routes),
                avg_tokens=tokens and tokens.avg_input + tokens.avg_output,
                avg_tokens_before=earlier and earlier.avg_input + earlier.avg_output,
            )
        )
    return rows


def _rate(outcomes: Iterable[bool | None]) -> float | None:
    known = [each for each in outcomes if each is not None]
    return round(sum(known) / len(known), 3) if known else None


def confusions(results: list[CaseResult]) -> list[Confusion]:
    ids = defaultdict(list)
    for result in results:
        if result.routing_pass is False and result.actual_skill:
            ids[result.expect_skill, result.actual_skill].append(result.id)
    found = [Confusion(expected=a, actual=b, ids=each) for (a, b), each in ids.items()]
    return sorted(found, key=lambda confusion: -len(confusion.ids))


def flakiest(runs: list[Run]) -> list[FlakyCase]:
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


def suite_stats(runs: list[RunSummary]) -> list[SuiteStats]:
    """From recent runs, newest first."""
    found = []
    for name, own in sorted(grouped(runs, lambda run: run.suite or "").items()):
        scores = [run.score for run in reversed(own[:ROLLING_RUNS])]
        if name:
            found.append(
                SuiteStats(
                    name=name,
                    threshold=own[0].threshold,
                    verdict=own[0].verdict,
                    scores=scores,
                    rolling_pass_rate=round(fmean(scores), 3),
                )
            )
    return found


def agreement(backend: str, local_runs: list[Run], model_runs: list[Run]) -> Agreement | None:
    """How often the local router chose the model's route, on each case's latest results."""
    local, model = _latest_routed(local_runs), _latest_routed(model_runs)
    same = []
    for case_id in local.keys() & model.keys():
        if not is_edited(local[case_id], model[case_id]):
            same.append(local[case_id].actual_skill == model[case_id].actual_skill)
    return Agreement(backend=backend, cases=len(same), rate=_rate(same) or 0.0) if same else None


def _latest_routed(runs: list[Run]) -> dict[int, CaseResult]:
    return {each.id: each for run in reversed(runs) for each in run.results if each.actual_skill}
