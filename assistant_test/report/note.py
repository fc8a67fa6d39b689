"""persona/tests/report.md: where things stand, using only what core Obsidian renders."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from urllib.parse import quote

from assistant_test.backends.registry import caveat_of
from assistant_test.data.comparison import Flip
from assistant_test.data.result import CaseResult
from assistant_test.data.run import Run, RunSummary
from assistant_test.data.stats import SuiteStats
from assistant_test.data.status import Status
from assistant_test.diagnosis.guard_status import guard_status
from assistant_test.disk import files
from assistant_test.report import markdown as md
from assistant_test.report import wording
from assistant_test.report.breakage import Group, broken_in, by_cause, unexplained
from assistant_test.report.run_report import new_diff
from assistant_test.report.stats_report import SKILL_COLUMNS, skill_row
from assistant_test.runner.current_results import CurrentResults
from assistant_test.runner.selection import RunOptions
from assistant_test.stats import overview
from assistant_test.stats.case_history import Past
from assistant_test.stats.new_effects import ids_by_new_effect
from assistant_test.text.strings import clip, excerpt, id_list, plural
from assistant_test.workspace.workspace import Workspace

FILE_NAME = "report.md"
_CHARTED = 20
_CALLOUTS = {"pass": "success", "fail": "failure"}
_TROUBLE = "The tests could not run"
_SIGN = rf"^> \[!\w+\] ((Pass|Fail|Incomplete|Interrupted): |{_TROUBLE})"


def link_to_note(tests: Path) -> str:
    return f"obsidian://open?path={quote(bytes(tests / FILE_NAME), safe='')}"


def noted(done: Run, workspace: Workspace, options: RunOptions) -> Run:
    """Rewrite the note for a run that was saved. If that fails, the run says so."""
    if not done.name and (done.results or not options.affected):
        return done
    path = workspace.assistant.tests / FILE_NAME
    return md.save_note(done, path, _SIGN, _sections(workspace, done))


def write_trouble(tests: Path, message: str) -> None:
    """For someone who watches from Obsidian, and would never see the terminal."""
    body = md.callout("bug", _TROUBLE, message, "The full report comes back when this is fixed.")
    md.replace_note(tests / FILE_NAME, _SIGN, [md.properties(verdict="incomplete"), body])


def _sections(workspace: Workspace, run: Run) -> Iterator[str]:
    latest = CurrentResults(run, workspace)
    current, unproved = latest.results, latest.unproved
    results = [result for _, result in current]
    broken, flips = {each.id for each in broken_in(run)}, _flips(current)
    verdicts = {flip.id: flip.verdict for flip in flips}
    yield from _verdict(run, results, unproved)
    groups = [_group(each, verdicts) for each in by_cause(broken_in(run))]
    yield md.section("What to do", *md.listed(groups))
    if news := guard_status(workspace, run, broken):
        yield md.callout("warning" if news[1] else "info", "Guard", news[0])
    if effects := ids_by_new_effect(results):
        yield md.callout("warning", "New behaviour", md.bullets(wording.new_effects(effects)))
    yield md.section("Problems", md.problems(unexplained(run)))
    others = (flip for flip in flips if flip.id not in broken)
    yield md.section("Flips", *md.listed(_other_flips(others)))
    # A row that could not start has nothing more to show than its group did.
    missed = [each for each in results if each.attempts or each.id not in broken]
    yield md.section("Not passing", *_failures(missed, workspace))
    summaries = workspace.store.summaries(run.backend, run.profile)
    yield md.section("History", *_charts(summaries))
    if rows := list(map(_suite_row, overview.suite_stats(summaries))):
        header = ["Suite", "Verdict", "Threshold", "Rolling", "History"]
        yield md.callout("info", "Suites", md.table(header, rows), folded=True)
    if results:
        skills = overview.skill_stats(results, overview.token_summary(results, estimated=True))
        table = md.table(SKILL_COLUMNS[:-1], (skill_row(each)[:-1] for each in skills))
        yield md.callout("info", "Skills", table, folded=True)


def _verdict(run: Run, results: list[CaseResult], unproved: list[int]) -> Iterator[str]:
    """The run's own verdict if it covered everything, and otherwise that of the whole picture."""
    verdict, total = run.verdict, len(results) + len(unproved)
    statuses = [each.status for each in results]
    is_partial = total > run.total or run.mode != "all"
    is_partial |= any(each.status is not run.by_id.get(each.id, each).status for each in results)
    is_proved = not unproved and all(each.observed for each in statuses)
    if is_partial and Status.FAIL in statuses:
        verdict = "fail"
    elif is_partial and verdict == "pass" and not is_proved:
        verdict = "incomplete"
    is_strict = run.passed < sum(each.status.good for each in run.results)
    passed = statuses.count(Status.PASS) + (0 if is_strict else statuses.count(Status.FLAKY))
    updated = f"{run.timestamp:%Y-%m-%dT%H:%M:%S}"
    yield md.properties(
        verdict=verdict, passed=passed, total=total, backend=run.backend, updated=updated
    )
    body = [f"Not run as they now are: {id_list(unproved)}"] if unproved else []
    if is_partial:
        last = f"{run.verdict}, {wording.tally(run)}"
        body.append(f"The last run: {last}. Other results are from earlier runs.")
    known = {each.id for each in results if not each.was_not_tried}
    if untried := [each for each in run.results if each.was_not_tried and each.id in known]:
        ids, why = id_list(each.id for each in untried), untried[0].checks[0].evidence
        body.append(f"It did not try {ids}. For #{untried[0].id}: {excerpt(why, 300)}")
    body += [wording.what_was_tested(run), f"Tokens: {wording.tokens(run.token_summary)}"]
    whole = run.model_copy(update={"results": results, "passed": passed})
    title = f"{verdict.capitalize()}: {wording.tally(whole)}"
    kind = _CALLOUTS.get(verdict, "warning")
    yield md.callout(kind, title, *body, wording.savings(run), caveat_of(run.backend))


def _flips(current: list[Past]) -> list[Flip]:
    """Each case's flip in the run that its result comes from, regressions first."""
    flips = []
    for run, result in current:
        if run.comparison:
            flips += [flip for flip in run.comparison.flipped if flip.id == result.id]
    return sorted(flips, key=lambda flip: (flip.verdict != "regressed", flip.verdict == "fixed"))


def _group(group: Group, verdicts: Mapping[int, str]) -> str:
    step = md.joined(" ", ["Next:", md.bold(f"assistant-test {group.command}")])
    lines, diff = md.bullets(group.lines(verdicts)), md.fenced(group.diff, "diff")
    kind = "danger" if group.used_to_pass else "warning"
    return md.callout(kind, group.heading, step, lines, diff, group.also)


def _other_flips(flips: Iterable[Flip]) -> Iterator[str]:
    shown: set[str | None] = set()
    for flip in flips:
        kind = "success" if flip.verdict == "fixed" and not flip.may_be_luck else "warning"
        diff = md.fenced(new_diff(flip, shown), "diff")
        yield md.callout(kind, flip.summary, excerpt(flip.input, 200), diff, folded=True)


def _failures(results: list[CaseResult], workspace: Workspace) -> Iterator[str]:
    gaps, said_once = wording.shared_gaps(results)
    own = [each for each in results if each.status is not Status.PASS and each.id not in said_once]
    own.sort(key=lambda each: each.status.rank)
    yield from md.listed(_failure(each, workspace) for each in own)
    for sentence in gaps:
        yield md.callout("warning", "Unverified", sentence)


def _failure(result: CaseResult, workspace: Workspace) -> str:
    row = md.wikilink(f"{files.TESTS.as_posix()}/cases", result.section, result.section or "cases")
    links = md.joined(" · ", [row, *(_skill_link(name, workspace) for name in result.routes)])
    body = [links, md.bullets(f"{check.check}: {check.evidence}" for check in result.missed)]
    if (trace := result.trace) and trace.reply:
        body += [md.bold("Reply"), md.quoted(clip(trace.reply, 1_500).splitlines())]
    if trace and (effects := wording.effects_to_show(trace.effects or [])):
        body += [md.bold("Effects"), md.bullets(words for words, _ in effects)]
        body += [md.fenced(detail, "diff") for _, detail in effects[:3] if detail.startswith("@@")]
    title = f"#{result.id} {result.status}: {excerpt(result.input)}"
    return md.callout(_CALLOUTS.get(result.status, "warning"), title, *body, folded=True)


def _skill_link(name: str, workspace: Workspace) -> str | None:
    """Obsidian does not index dot folders, and a link to a file would work on one device alone."""
    skill, vault = workspace.assistant.catalog.skill(name), workspace.assistant.vault
    if skill is None or skill.path is None:
        return None
    path = skill.path.resolve()
    note = path.relative_to(vault).as_posix() if path.is_relative_to(vault) else None
    return md.wikilink(note, "", skill.name) if note and "/." not in f"/{note}" else skill.source


def _charts(summaries: list[RunSummary]) -> Iterator[str]:
    largest = max((each.passed + each.failed for each in summaries), default=0)
    runs = [each for each in summaries if each.passed + each.failed > largest / 2][:_CHARTED][::-1]
    if runs:
        first, last = runs[0].timestamp.date(), runs[-1].timestamp.date()
        yield f"{plural(len(runs), 'run')} of most cases, from {first} to {last}."
        axis = f'"Run" {list(range(1, len(runs) + 1))}'
        yield md.bar_chart("Pass rate (%)", axis, [round(run.score * 100, 1) for run in runs], 100)
        yield md.bar_chart("Tokens", axis, [run.token_summary.total for run in runs])


def _suite_row(suite: SuiteStats) -> list[str]:
    rates = map(wording.percent, (suite.threshold, suite.rolling_pass_rate))
    return [suite.name, suite.verdict, *rates, " → ".join(map(wording.percent, suite.scores[-5:]))]


def renew_after_accepting(workspace: Workspace, accepted: list[int]) -> None:
    """Or the note would go on calling the accepted cases broken."""
    last = workspace.run_or_latest(None)
    if last and last.comparison:
        current = CurrentResults(last, workspace)
        rows = {case.line for case in workspace.cases if case.id in (*accepted, *current.edited)}
        problems = []
        for each in last.problems:
            if not (each.file.endswith("cases.md") and each.line in rows):
                problems.append(each)
        comparison = last.comparison.model_copy(update={"broken": current.broken()})
        last = last.model_copy(update={"comparison": comparison, "problems": problems})
        noted(last, workspace, RunOptions())
