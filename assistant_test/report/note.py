"""persona/tests/report.md: where things stand, using only what core Obsidian renders."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from urllib.parse import quote

from assistant_test.backends.registry import caveat_of
from assistant_test.data.comparison import Flip
from assistant_test.data.result import CaseResult
from assistant_test.data.run import Run, RunSummary
from assistant_test.data.status import Status
from assistant_test.diagnosis.guard_news import guard_news
from assistant_test.disk import files
from assistant_test.report import wording
from assistant_test.report.breakage import Group, broken_in, by_cause, unexplained
from assistant_test.report.markdown import (
    bar_chart,
    callout,
    fenced,
    inert,
    quoted,
    replace_note,
    save_note,
    table,
    wikilink,
)
from assistant_test.report.stats_report import skill_row
from assistant_test.runner.selection import RunOptions
from assistant_test.runner.standing import standing
from assistant_test.stats import overview
from assistant_test.stats.case_history import Past
from assistant_test.text.strings import clip, excerpt, id_list, plural
from assistant_test.workspace.workspace import Workspace

FILE_NAME = "report.md"
_LISTED = 50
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
    return save_note(done, workspace.assistant.tests / FILE_NAME, _SIGN, _sections(workspace, done))


def write_trouble(tests: Path, message: str) -> None:
    """For someone who watches from Obsidian, and would never see the terminal."""
    body = [inert(message), "The full report comes back when this is fixed."]
    sections = ["---\nverdict: incomplete\n---", callout("bug", _TROUBLE, body)]
    replace_note(tests / FILE_NAME, _SIGN, sections)


def _sections(workspace: Workspace, run: Run) -> Iterator[str]:
    current, unproved = standing(run, workspace)
    results = [result for _, result in current]
    yield from _verdict(run, results, unproved)
    flips = _flips(current)
    if groups := by_cause(broken_in(run)):
        yield "## What to do"
        verdicts = {flip.id: flip.verdict for flip in flips}
        yield from _capped([_group(group, verdicts) for group in groups])
    broken = {each.id for each in broken_in(run)}
    if news := guard_news(workspace, run, broken):
        yield callout("warning" if news[1] else "info", "Guard", [inert(news[0])])
    if sentences := wording.new_effects(results):
        yield callout("warning", "New behaviour", [_bullets(list(map(inert, sentences)))])
    if problems := unexplained(run.problems, run):
        yield "## Problems"
        yield _bullets([inert(f"{each.severity}: {each}") for each in problems])
    if others := [flip for flip in flips if flip.id not in broken]:
        yield "## Flips"
        yield from _capped(list(_other_flips(others)))
    # A row that could not start has nothing more to show than its group did.
    missed = [each for each in current if each[1].status is not Status.PASS]
    missed = [each for each in missed if each[1].attempts or each[1].id not in broken]
    if failures := sorted(missed, key=lambda each: each[1].status.rank):
        yield "## Not passing"
        gaps, said_once = wording.shared_gaps(result for _, result in failures)
        yield from _capped(
            [_failure(past, workspace) for past in failures if past[1].id not in said_once]
        )
        for sentence in gaps:
            yield callout("warning", "Unverified", [inert(sentence)])
    summaries = workspace.store.summaries(run.backend, run.profile)
    yield from _charts(summaries)
    if suites := overview.suite_stats(summaries):
        rows = [
            [
                each.name,
                each.verdict,
                *map(wording.percent, (each.threshold, each.rolling_pass_rate)),
                " → ".join(map(wording.percent, each.scores[-5:])),
            ]
            for each in suites
        ]
        header = ["Suite", "Verdict", "Threshold", "Rolling", "History"]
        yield callout("info", "Suites", [table(header, rows)], folded=True)
    if results:
        skills = overview.skill_stats(results, overview.token_summary(results, estimated=True))
        header = ["Skill", "Passed", "Precision", "Recall", "Avg tokens"]
        rows = [skill_row(each)[:-1] for each in skills]
        yield callout("info", "Skills", [table(header, rows)], folded=True)


def _verdict(run: Run, results: list[CaseResult], unproved: list[int]) -> Iterator[str]:
    """The run's own verdict if it covered everything, and otherwise that of the whole picture."""
    verdict: str = run.verdict
    partial = len(results) + len(unproved) > run.total or run.mode != "all"
    partial |= any(each.status is not run.by_id.get(each.id, each).status for each in results)
    if partial and any(each.status is Status.FAIL for each in results):
        verdict = "fail"
    elif (
        partial
        and verdict == "pass"
        and (unproved or not all(each.status.observed for each in results))
    ):
        verdict = "incomplete"
    good = [Status.PASS] if wording.is_strict(run) else [Status.PASS, Status.FLAKY]
    yield "\n".join(
        [
            "---",
            f"verdict: {verdict}",
            f"passed: {sum(each.status in good for each in results)}",
            f"total: {len(results) + len(unproved)}",
            f"backend: {run.backend}",
            f"updated: {run.timestamp:%Y-%m-%dT%H:%M:%S}",
            "---",
        ]
    )
    body = [
        inert(wording.what_was_tested(run)),
        inert(f"Tokens: {wording.tokens(run.token_summary)}"),
    ]
    if partial:
        body.insert(
            0,
            f"The last run: {run.verdict}, {wording.tally(run.results, run)}. "
            "Other results are from earlier runs.",
        )
    known = {each.id for each in results if not each.was_not_tried}
    if untried := [each for each in run.results if each.was_not_tried and each.id in known]:
        ids, why = id_list(each.id for each in untried), untried[0].checks[0].evidence
        body.insert(1, inert(f"It did not try {ids}. For #{untried[0].id}: {excerpt(why, 300)}"))
    if unproved:
        body.insert(0, f"Not run as they now are: {id_list(unproved)}")
    body += filter(None, [wording.savings(run), caveat_of(run.backend)])
    yield callout(
        _CALLOUTS.get(verdict, "warning"),
        f"{verdict.capitalize()}: {wording.tally(results, run)}",
        body,
    )


def _flips(current: list[Past]) -> list[Flip]:
    """Each case's flip in the run that its result comes from, regressions first."""
    flips = []
    for run, result in current:
        if run.comparison:
            flips += [flip for flip in run.comparison.flipped if flip.id == result.id]
    return sorted(flips, key=lambda flip: (flip.verdict != "regressed", flip.verdict == "fixed"))


def _group(group: Group, verdicts: Mapping[int, str]) -> str:
    body = [
        f"Next: **assistant-test {group.command}**",
        _bullets(list(map(inert, group.lines(verdicts)))),
    ]
    if group.diff:
        body.append(fenced(group.diff, "diff"))
    if group.also:
        body.append(inert(group.also))
    return callout("danger" if group.cases[0].last_pass else "warning", inert(group.heading), body)


def _other_flips(flips: list[Flip]) -> Iterator[str]:
    shown = set()
    for flip in flips:
        body = [inert(excerpt(flip.input, 200))]
        if flip.causes and (diff := flip.causes[0].diff) and diff not in shown:
            shown.add(diff)
            body.append(fenced(diff, "diff"))
        kind = "success" if flip.verdict == "fixed" and not flip.may_be_luck else "warning"
        yield callout(kind, inert(flip.summary), body, folded=True)


def _failure(past: Past, workspace: Workspace) -> str:
    _, result = past
    links = [wikilink(f"{files.TESTS.as_posix()}/cases", result.section, result.section or "cases")]
    links += filter(None, (_skill_link(name, workspace) for name in result.routes))
    missed = [inert(f"{check.check}: {check.evidence}") for check in result.missed]
    body = [" · ".join(links), _bullets(missed)]
    if (trace := result.trace) and trace.reply:
        body += ["**Reply**", quoted(clip(trace.reply, 1_500))]
    if trace and trace.effects:
        body += [
            "**Effects**",
            _bullets([inert(excerpt(str(each), 200)) for each in wording.as_shown(trace.effects)]),
        ]
        for each in trace.effects[:3]:
            if each.detail.startswith("@@"):
                body.append(fenced(each.detail, "diff"))
    title = inert(f"#{result.id} {result.status}: {excerpt(result.input)}")
    return callout(
        "failure" if result.status is Status.FAIL else "warning", title, body, folded=True
    )


def _skill_link(name: str, workspace: Workspace) -> str | None:
    """Obsidian does not index dot folders, and a link to a file would work on one device alone."""
    skill, vault = workspace.assistant.catalog.skill(name), workspace.assistant.vault
    if skill is None or skill.path is None:
        return None
    path = skill.path.resolve()
    if (
        path.is_relative_to(vault)
        and "/." not in f"/{(note := path.relative_to(vault).as_posix())}"
    ):
        return wikilink(note.removesuffix(".md"), "", skill.name)
    return inert(skill.source)


def _charts(summaries: list[RunSummary]) -> Iterator[str]:
    largest = max((each.passed + each.failed for each in summaries), default=0)
    runs = [each for each in summaries if each.passed + each.failed > largest / 2][:_CHARTED][::-1]
    if not runs:
        return
    yield "## History"
    first, last = runs[0].timestamp.date(), runs[-1].timestamp.date()
    yield f"{plural(len(runs), 'run')} of most cases, from {first} to {last}."
    axis = f'"Run" {list(range(1, len(runs) + 1))}'
    spent = [each.token_summary.total for each in runs]
    yield bar_chart("Pass rate (%)", axis, [round(each.score * 100, 1) for each in runs], 100)
    yield bar_chart("Tokens", axis, spent, max(*spent, 1))


def _bullets(items: list[str]) -> str:
    return "\n".join(f"- {item}" for item in _capped(items))


def _capped(items: list[str]) -> list[str]:
    return items[:_LISTED] + (
        [f"… and {len(items) - _LISTED} more."] if len(items) > _LISTED else []
    )
