"""A run, in the terminal."""

from collections.abc import Iterator

from assistant_test.backends.registry import caveat_of
from assistant_test.data.comparison import Comparison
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
        _routing(page, result)
    gaps, said_once = wording.shared_gaps(run.results)
    for result in listed:
        if result.id not in said_once:
            _quality(page, result)
    for sentence in gaps:
        page.detail(Rank.DOUBT, "Quality").line(badge(Status.UNVERIFIED), sentence, hang=_INDENT)
    _not_run(page, run)
    if verbose:
        _skills(page, run)
    for sentence in wording.new_effects(run.results):
        page.detail(Rank.DOUBT, "New behaviour").line((sentence, "yellow"))
    page.problems(unexplained(run.problems, run))
    if run.comparison:
        show_comparison(page, run.comparison)
    for group in by_cause(each for each in broken_in(run) if each.id in run.by_id):
        if group.cases[0].last_pass:  # otherwise there is nothing to add to the details above
            lines = group.lines({})
            is_long = len(lines) > _GROUP_LINES and not verbose
            show_group(
                page, group, [id_list(each.id for each in group.cases)] if is_long else lines
            )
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


def _shown_checks(page: Page, result: CaseResult) -> list[CheckResult]:
    return result.checks if page.limits.verbose else result.missed


def _status(result: CaseResult, checks: list[CheckResult]) -> Status:
    worst = Status.worst(check.status for check in checks)
    if result.status is Status.FLAKY and worst is Status.FAIL:
        return Status.FLAKY
    return worst


def _open(page: Page, heading: str, result: CaseResult, status: Status, outcome: str = "") -> Block:
    notes = [outcome]
    if result.replayed:
        notes.append("(replayed)")
    elif result.reused_from:
        notes.append("(reused)")
    if len(result.attempts) > 1:
        rate = f"{sum(result.outcomes)} of {len(result.attempts)} passed"
        notes.append(f"({rate}, {result.mean_seconds:.1f} s each)")
    block = page.detail(_RANKS.get(status, Rank.DOUBT), heading)
    tail = " ".join(filter(None, notes))
    return block.line(
        badge(status), f"#{result.id} {excerpt(result.input, 44)} ", (tail, "cyan"), hang=_INDENT
    )


def _routing(page: Page, result: CaseResult) -> None:
    for check in _shown_checks(page, result):
        if check.check != ROUTING:
            continue
        outcome = f"→ {result.actual_skill or '?'}"
        if check.status is Status.FAIL:
            outcome += f", expected {result.expect_skill}"
        block = _open(page, "Routing", result, _status(result, [check]), outcome)
        if not check.status.observed:
            block.line(check.evidence, indent=_INDENT, hang=0)
        if (trace := result.trace) and trace.candidates:
            block.line((f"ranked: {wording.ranking(trace.candidates)}", "dim"), indent=_INDENT)


def _quality(page: Page, result: CaseResult) -> None:
    checks = [each for each in _shown_checks(page, result) if each.check != ROUTING]
    if not checks or result.trace is None:
        return
    heading = "Quality" if result.trace.executed else "Routing"
    block = _open(page, heading, result, _status(result, checks))
    show_checks(block, checks)
    diffs = page.limits.verbose or result.status is Status.FAIL
    show_effects(block, result.trace.effects or [], diffs=diffs)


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
    effects = wording.as_shown(effects)
    for effect in effects[:_DIFF_LINES]:
        block.line((excerpt(str(effect), 200), "blue"), indent=indent)
        if diffs:
            block.diff(effect.detail, indent + 2, _DIFF_LINES)
    if len(effects) > _DIFF_LINES:
        block.line((f"… {plural(len(effects) - _DIFF_LINES, 'more effect')}", "dim"), indent=indent)


def _not_run(page: Page, run: Run) -> None:
    groups: dict[tuple[Status, str], list[int]] = {}
    for result in run.results:
        if result.trace is None:
            groups.setdefault((result.status, result.checks[0].evidence), []).append(result.id)
    for (status, reason), ids in groups.items():
        page.detail(Rank.DOUBT, "Not run").line(
            badge(status), f"{id_list(ids)}: {reason}", hang=_INDENT
        )


def show_group(page: Page, group: Group, lines: list[str]) -> None:
    block = page.detail(Rank.FAILURE, group.heading)
    for line in [*lines, *filter(None, [group.also])]:
        block.line(line)
    if group.diff:
        limit = None if page.limits.verbose else _DIFF_LINES
        page.detail(Rank.CONTEXT, group.heading).diff(group.diff, 4, limit)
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
    broken = {each.id for each in comparison.broken}
    sharing = {
        each.id for group in by_cause(comparison.broken) if group.cases[1:] for each in group.cases
    }
    listed: dict[str, list[int]] = {}
    shown = {each.diff for each in comparison.broken}
    for flip in sorted(comparison.flipped, key=lambda each: each.verdict == "regressed"):
        if flip.id in sharing and not page.limits.verbose:
            listed.setdefault(flip.verdict, []).append(flip.id)
            continue
        if flip.after is Status.FAIL:
            rank, style = (Rank.FAILURE, "red")
        else:
            rank, style = (Rank.DOUBT, STYLES[flip.after])
        page.detail(rank, heading).line((flip.summary, style))
        diff = flip.causes[0].diff if flip.causes and flip.id not in broken else None
        if diff and diff not in shown:
            shown.add(diff)
            limit = None if page.limits.verbose else _DIFF_LINES
            page.detail(Rank.CONTEXT, heading).diff(diff, 4, limit)
    for verdict, ids in listed.items():
        page.detail(Rank.FAILURE, heading).line((f"{id_list(ids)} {verdict}", "red"))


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
        yield wording.tally(run.results, run)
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
