"""`stats` and `assess`, in the terminal."""

from assistant_test.data.stats import SkillStats, Stats
from assistant_test.diagnosis.assess import Assessment
from assistant_test.report import wording
from assistant_test.report.breakage import by_cause
from assistant_test.report.page import Page, Rank
from assistant_test.report.run_report import show_comparison, show_group, show_new_effects
from assistant_test.report.wording import percent
from assistant_test.text.strings import id_list, plural

SKILL_COLUMNS = ["Skill", "Passed", "Precision", "Recall", "Avg tokens", "Change"]


def show_stats(page: Page, stats: Stats) -> None:
    if stats.run is None:
        page.always().line("No results yet. Run `assistant-test` first.")
    else:
        head = page.always().line((stats.run, "bold"), f" · {stats.backend or 'prompt-only skill'}")
        head.line(wording.tally(stats))
        head.line(f"Tokens: {wording.tokens(stats.token_summary)}")
        if stats.tokens.before is None or stats.tokens.after is None:
            head.line("There is no earlier run to compare with.")
        else:
            change = stats.tokens.after - stats.tokens.before
            head.line(f"In all {stats.tokens.after:,}, {change:+,} against the earlier run")
        page.detail(Rank.CONTEXT, "").table(SKILL_COLUMNS, map(skill_row, stats.skills))
    for each in stats.confusions:
        page.detail(Rank.DOUBT, "Misrouted").line(
            f"{each.actual} took {len(each.ids)} meant for {each.expected}: {id_list(each.ids)}"
        )
    for case in stats.flakiest:
        page.detail(Rank.DOUBT, "Flakiest").line(
            f"#{case.id} passed {case.passes} of {case.attempts} attempts; "
            f"mixed in {plural(case.flaky_runs, 'run')}"
        )
    for suite in stats.suites:
        rate = f"{percent(suite.rolling_pass_rate)} over {plural(len(suite.scores), 'run')}"
        page.detail(Rank.CONTEXT, "Suites").line(
            f"{suite.name}: rolling pass rate {rate}; last verdict {suite.verdict}"
        )
    for pair in stats.agreement:
        page.detail(Rank.CONTEXT, "Agreement").line(
            f"local and {pair.backend} chose the same route in "
            f"{percent(pair.rate)} of {plural(pair.cases, 'case')}"
        )
    page.problems(stats.problems)
    show_comparison(page, stats)
    for group in by_cause(stats.broken):
        show_group(page, group, is_whole=True)
    show_new_effects(page, stats.new_effects)
    if stats.to_rerun:
        page.always("").line(f"Edited, and not run since: {id_list(stats.to_rerun)}")
    if stats.guard:
        page.always("").line(stats.guard)


def skill_row(skill: SkillStats) -> list[str]:
    now, before = skill.avg_tokens, skill.avg_tokens_before
    return [
        skill.name,
        f"{skill.passed}/{skill.cases}",
        percent(skill.precision),
        percent(skill.recall),
        "-" if now is None else f"{now:,}",
        "-" if now is None or before is None else f"{now - before:+,}",
    ]


def show_assessment(page: Page, assessment: Assessment) -> None:
    page.always().line(f"{plural(assessment.holding, 'saved result')} pass today's expectations.")
    for concern in assessment.findings:
        ids = f"{id_list(concern.ids)}: " if concern.ids else ""
        page.detail(Rank.DOUBT, "To look at").line(
            (f"{concern.kind.replace('_', ' ')} ", "yellow"), ids + concern.message
        )
    for command in assessment.next_commands:
        page.always("Next").verbatim(command)
    count = len(assessment.findings)
    closing = plural(count, "finding") if count else "Nothing to report"
    page.always("").line(f"{closing}. {assessment.note}", hang=0)
