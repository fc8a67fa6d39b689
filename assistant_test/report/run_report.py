"""A run, in the terminal."""

from collections import Counter
from collections.abc import Iterator

from assistant_test.backends.registry import caveat_of
from assistant_test.data.base import grouped
from assistant_test.data.comparison import Comparison, Flip
from assistant_test.data.result import CONTAINS, ROUTING, CaseResult, CheckResult
from assistant_test.data.run import Run
from assistant_test.data.status import Status
from assistant_test.data.trace import Effect
from assistant_test.report import wording
from assistant_test.report.breakage import (
    Group,
    broken_in,
    by_cause,
    left_out_and_broken,
    unexplained,
)
from assistant_test.report.page import STYLES, Block, Page, Rank, badge
from assistant_test.stats.new_effects import ids_by_new_effect
from assistant_test.stats.overview import skill_stats
from assistant_test.text.strings import excerpt, id_list, plural

_DIFF_LINES = 8
_GROUP_LINES = 5
_INDENT = 5
_VERDICT_STYLES = {"pass": "bold green", "fail": "bold red"}
_RANKS = {Status.PASS: Rank.PASS, Status.FAIL: Rank.FAILURE, Status.SKIPPED: Rank.CONTEXT}


def show_run(page: Page, run: Run, link: str | None) -> None:
    """Failures, flips and the totals. What passed is shown only with `--verbose`."""
    verbose = page.limits.verbose
    head = page.always().line(("assistant-test", "bold"), f" · {wording.what_was_tested(run)}")
    if caveat := caveat_of(run.backend):
        head.line((caveat, "dim"), hang=0)
    listed = [each for each in run.results if verbose or each.status is not Status.PASS]
    listed.sort(key=lambda each: each.status is not Status.PASS)
    for result in listed:
        _routing(page, result, result.checks if verbose else result.missed)
    gaps, said_once = wording.shared_gaps(run.results)
    for result in listed:
        if result.id not in said_once:
            _quality(page, result, result.checks if verbose else result.missed)
    for sentence in gaps:
        page.detail(Rank.DOUBT, "Quality").line(badge(Status.UNVERIFIED), sentence, hang=_INDENT)
    _not_run(page, run)
    if verbose:
        _skills(page, run)
    show_new_effects(page, ids_by_new_effect(run.results))
    page.problems(unexplained(run))
    if run.comparison:
        show_comparison(page, run.comparison)
    for group in by_cause(each for each in broken_in(run) if each.id in run.by_id):
        if group.used_to_pass:  # otherwise there is nothing to add to the details above
            show_group(page, group, is_whole=verbose)
    for sentence in left_out_and_broken(run):
        page.always("").line((sentence, "yellow"))
    _totals(page, run, link)


def _skills(page: Page, run: Run) -> None:
    rows = []
    for skill in skill_stats(run.results, run.token_summary):
        tokens = run.token_summary.by_skill[skill.name]
        passed = f"{skill.passed}/{skill.cases}"
        rows.append([skill.name, passed, f"{tokens.avg_input:,}", f"{tokens.avg_output:,}"])
    if rows:
        page.detail(Rank.CONTEXT, "").table(["Skill", "Passed", "Avg tokens in", "Avg out"], rows)


def _open(
    page: Page, heading: str, result: CaseResult, checks: list[CheckResult], outcome: str = ""
) -> Block:
    """The line of a case, with the status that these checks give it."""
    status = Status.worst(check.status for check in checks)
    if result.status is Status.FLAKY and status is Status.FAIL:
        status = Status.FLAKY
    if result.replayed or result.reused_from:
        outcome += " (replayed)" if result.replayed else " (reused)"
    if len(result.attempts) > 1:
        rate = f"{sum(result.outcomes)} of {len(result.attempts)} passed"
        outcome += f" ({rate}, {result.mean_seconds:.1f} s each)"
    block = page.detail(_RANKS.get(status, Rank.DOUBT), heading)
    title = f"#{result.id} {excerpt(result.input, 44)} "
    return block.line(badge(status), title, (outcome.strip(), "cyan"), hang=_INDENT)


def _routing(page: Page, result: CaseResult, checks: list[CheckResult]) -> None:
    for check in (each for each in checks if each.check == ROUTING):
        outcome = f"→ {result.actual_skill or '?'}"
        if check.status is Status.FAIL:
            outcome += f", expected {result.expect_skill}"
        block = _open(page, "Routing", result, [check], outcome)
        if not check.status.observed:
            block.line(check.evidence, indent=_INDENT, hang=0)
        if (trace := result.trace) and trace.candidates:
            block.line((f"ranked: {wording.ranking(trace.candidates)}", "dim"), indent=_INDENT)


def _quality(page: Page, result: CaseResult, checks: list[CheckResult]) -> None:
    checks = [each for each in checks if each.check != ROUTING]
    if checks and (trace := result.trace):
        block = _open(page, "Quality" if trace.executed else "Routing", result, checks)
        show_checks(block, checks)
        diffs = page.limits.verbose or result.status is Status.FAIL
        show_effects(block, trace.effects or [], diffs=diffs)


def show_checks(block: Block, checks: list[CheckResult], indent: int = _INDENT) -> None:
    for check in checks:
        mark = {Status.PASS: "✓", Status.FAIL: "✗"}.get(check.status, "?")
        sign = (f"{mark} ", STYLES[check.status])
        label = check.check
        if label.startswith(CONTAINS):
            if check.status is Status.FAIL:  # the evidence names the text
                block.line(sign, check.evidence, indent=indent)
                continue
            label = f'"{label.removeprefix(CONTAINS)}"'
        evidence = (check.evidence, "dim" if check.status is Status.PASS else "")
        block.line(sign, f"{excerpt(label)} – ", evidence, indent=indent)


def show_effects(
    block: Block, effects: list[Effect], *, diffs: bool, indent: int = _INDENT
) -> None:
    shown = wording.effects_to_show(effects)
    for words, detail in shown[:_DIFF_LINES]:
        block.line((words, "blue"), indent=indent)
        if diffs:
            block.diff(detail, indent + 2, _DIFF_LINES)
    if rest := shown[_DIFF_LINES:]:
        block.line((f"… {plural(len(rest), 'more effect')}", "dim"), indent=indent)


def show_new_effects(page: Page, ids: dict[str, list[int]]) -> None:
    for sentence in wording.new_effects(ids):
        page.detail(Rank.DOUBT, "New behaviour").line((sentence, "yellow"))


def _not_run(page: Page, run: Run) -> None:
    results = (each for each in run.results if each.trace is None)
    groups = grouped(results, lambda each: (each.status, each.checks[0].evidence))
    for (status, reason), group in groups.items():
        words = f"{id_list(each.id for each in group)}: {reason}"
        page.detail(Rank.DOUBT, "Not run").line(badge(status), words, hang=_INDENT)


def show_group(page: Page, group: Group, *, is_whole: bool) -> None:
    block, lines = page.detail(Rank.FAILURE, group.heading), group.lines({})
    if len(lines) > _GROUP_LINES and not is_whole:
        lines = [id_list(each.id for each in group.cases)]
    for line in filter(None, [*lines, group.also]):
        block.line(line)
    if group.diff:
        page.detail(Rank.CONTEXT, group.heading).diff(group.diff, 4, page.cap(_DIFF_LINES))
    page.detail(Rank.FAILURE, group.heading).verbatim(f"Next: assistant-test {group.command}")


def show_comparison(page: Page, comparison: Comparison) -> None:
    if comparison.compared_with is None:
        return
    heading = f"Since {'the baseline ' if comparison.baseline else ''}{comparison.compared_with}"
    _flips(page, comparison, heading)
    flipped = {flip.id for flip in comparison.flipped}
    lists = {
        "New failures": [each for each in comparison.new_failures if each not in flipped],
        "Added": comparison.added,
        "Edited": comparison.edited,
        "Removed": comparison.removed,
    }
    if not flipped and not comparison.broken:
        page.always(heading).line("No flips.")
    for name, ids in lists.items():
        if ids:
            page.detail(Rank.CONTEXT, heading).line(f"{name}: {id_list(ids)}")


def _flips(page: Page, comparison: Comparison, heading: str) -> None:
    """Cases that share a cause are only listed, since their group tells it."""
    headings = {each.id: each.heading for each in comparison.broken}
    sizes, listed = Counter(headings.values()), []
    shown = {each.diff for each in comparison.broken}
    for flip in sorted(comparison.flipped, key=lambda each: each.verdict == "regressed"):
        if flip.id in headings and sizes[headings[flip.id]] > 1 and not page.limits.verbose:
            listed.append(flip)
            continue
        rank = Rank.FAILURE if flip.after is Status.FAIL else Rank.DOUBT
        page.detail(rank, heading).line((flip.summary, STYLES[flip.after]))
        if flip.id not in headings and (diff := new_diff(flip, shown)):
            page.detail(Rank.CONTEXT, heading).diff(diff, 4, page.cap(_DIFF_LINES))
    for verdict, flips in grouped(listed, lambda each: each.verdict).items():
        ids = id_list(each.id for each in flips)
        page.detail(Rank.FAILURE, heading).line((f"{ids} {verdict}", "red"))


def new_diff(flip: Flip, shown: set[str | None]) -> str | None:
    """That of its likeliest cause, unless it is among those shown. It is then added to them."""
    diff = flip.causes[0].diff if flip.causes else None
    if diff in shown:
        return None
    shown.add(diff)
    return diff


def _totals(page: Page, run: Run, link: str | None) -> None:
    block = page.always("")
    style = _VERDICT_STYLES.get(run.verdict, "bold yellow")
    block.line((run.verdict.upper(), style), "  ", " · ".join(_figures(run)), hang=6)
    if savings := wording.savings(run):
        block.line(savings)
    if run.changed_during_run:
        block.line(("The vault changed during the run.", "yellow"))
    if any(each.was_cut_short for each in run.results):
        go_on = "After it resets, go on" if run.waits_for_a_reset else "Go on"
        block.line(f"{go_on} with: assistant-test --resume")
    if page.limits.verbose:
        block.line(f"Tokens: {wording.tokens(run.token_summary)}")
    if run.name and page.limits.verbose:
        block.line((f"Saved persona/tests/{run.name}.json", "dim"))
    if link:
        block.verbatim(link, "dim")


def _figures(run: Run) -> Iterator[str]:
    if run.results:
        yield wording.tally(run)
    else:
        yield "lint only" if run.name else "no case was selected"
    if run.left_out:
        yield f"{run.left_out} left out"
    if run.threshold:
        yield f"score {wording.percent(run.score)}, threshold {wording.percent(run.threshold)}"
    if errors := sum(problem.is_error for problem in run.problems):
        yield f"{plural(errors, 'error')} in the files"
    yield wording.spent(run.token_summary)
    yield f"{run.duration_seconds:.1f} s"
