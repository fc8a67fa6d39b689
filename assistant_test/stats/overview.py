"""Figures about tokens, skills and suites, which a run, its note and `stats` all show."""

from collections.abc import Iterable
from statistics import fmean

from assistant_test.data.base import grouped
from assistant_test.data.result import CaseResult
from assistant_test.data.run import RunSummary, SkillTokens, TokenSummary
from assistant_test.data.stats import SkillStats, SuiteStats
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
