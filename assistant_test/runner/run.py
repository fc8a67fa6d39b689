"""Evaluates the prepared cases into a run, which it compares with history and saves."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from functools import partial
from pathlib import Path

from assistant_test.assistant.assistant import Assistant
from assistant_test.checks.case_spec import CaseSpec
from assistant_test.data.problem import Problem, with_problems
from assistant_test.data.result import CaseResult
from assistant_test.data.run import Run, RunVerdict
from assistant_test.data.status import Status
from assistant_test.disk import files
from assistant_test.errors import AssistantTestError, describe
from assistant_test.results import journal
from assistant_test.results.run_file import NAME_FORMAT, run_as_json
from assistant_test.results.store import ignore_the_audit
from assistant_test.results.text_versions import Archive, keep_notes
from assistant_test.runner.current_results import CurrentResults
from assistant_test.runner.evaluation import Evaluation, evaluate
from assistant_test.runner.moved_notes import follow_the_notes_of
from assistant_test.runner.preparation import Preparation
from assistant_test.stats.case_history import knowing, results_of, results_with
from assistant_test.stats.causes import note_keys, unread_changes
from assistant_test.stats.compare import compare
from assistant_test.stats.confirm import TrackRecord, track_record
from assistant_test.stats.new_effects import with_new_effects
from assistant_test.stats.overview import token_summary
from assistant_test.workspace.lint import passes_on_copies

_KEPT_JOURNALS = 3
Progress = Callable[[CaseResult, int, int], None]
"""Called with each result, the number done, and the number selected."""


async def carry_out(prepared: Preparation, progress: Progress | None = None) -> Run:
    started = time.monotonic()
    workspace, specs = prepared.workspace, prepared.selection.specs
    tests = workspace.assistant.tests
    superseded = journal.unfinished(tests)[: None if prepared.options.resume else -_KEPT_JOURNALS]
    request = journal.RunRequest(
        options=prepared.options.model_dump(),
        overrides=workspace.overrides | {"backend": prepared.assistant.settings.backend},
        profile=workspace.profile,
        ids=[spec.case.id for spec in specs],
    )
    log = journal.Journal(tests, request)
    if prepared.replays:
        for recording in prepared.replays.finished:
            log.add(recording)  # this run may be stopped too
    results: dict[int, CaseResult] = {}

    def finish(result: CaseResult) -> None:
        result = results[result.id] = with_new_effects(result, prepared.history.unpinned)
        prepared.fingerprint.cover(note_keys(result))
        if result.attempts and result.status is not Status.SKIPPED:
            log.add(result.recording)
        if progress:
            progress(result, len(results), len(specs))

    for result in prepared.settled.values():
        finish(workspace.redactor.record(result))
    evaluation = await evaluate(
        workspace.assistant,
        prepared.pending,
        track_record=partial(_track_record, prepared),
        on_result=finish,
        fail_fast=prepared.options.fail_fast,
        replays=prepared.replays,
        mounts=prepared.mounts,
        budget=prepared.budget,
    )
    in_order = [results[spec.case.id] for spec in specs]
    run = _compare_and_save(prepared, _assemble(prepared, in_order, evaluation, started))
    if prepared.replays:
        run = with_problems(run, prepared.replays.tidy_up())
    if evaluation.stopped_because:
        log.add(None)
    else:
        journal.discard([log.path])
    journal.discard(superseded)
    return run


def _track_record(prepared: Preparation, spec: CaseSpec, check: str) -> TrackRecord:
    history, backend = prepared.history, prepared.assistant.backend
    check = prepared.workspace.redactor.text(check)  # as it was saved

    def results_in(runs: Iterable[Run]) -> Iterator[CaseResult]:
        found = results_with(check, spec.case, runs, backend, executed=spec.executes)
        return (result for _, result in found)

    pinned = next(results_in([history.baseline] if history.baseline else []), None)
    runs = knowing(spec.case, history.unpinned, history.one_offs)
    return prepared.amend(spec, track_record(check, results_in(runs), pinned))


def _assemble(
    prepared: Preparation, results: list[CaseResult], evaluation: Evaluation, started: float
) -> Run:
    workspace, assistant = prepared.workspace, prepared.assistant
    settings, notes = assistant.settings, assistant.notes
    good = [Status.PASS] if settings.strict else [Status.PASS, Status.FLAKY]
    passed = sum(each.status in good for each in results)
    verdict, score = _verdict(prepared, results, passed / max(len(results), 1))
    follow_the_notes_of(results, prepared)
    ran = {result.id for result in results}
    others = (case.id for case in workspace.cases if case.id not in ran)
    reported = (attempt.trace.model for result in results for attempt in result.attempts)
    return Run(
        timestamp=datetime.now().astimezone(),
        backend=settings.backend,
        profile=workspace.profile,
        one_off=workspace.one_off,
        suite=prepared.options.suite,
        mode=prepared.options.mode,
        model=next(filter(None, reported), prepared.identity.model),
        router=prepared.identity.router,
        agent=prepared.identity.agent,
        isolation=evaluation.isolation,
        revision=assistant.revision,
        verdict="interrupted" if evaluation.interrupted else verdict,
        score=score,
        threshold=prepared.selection.suite.threshold,
        total=len(results),
        passed=passed,
        failed=sum(result.status is Status.FAIL for result in results),
        left_out=len(prepared.selection.matching) - len(prepared.selection.kept),
        results=results,
        token_summary=token_summary(results, estimated=not workspace.assistant.backend.has_model),
        problems=[
            *map(workspace.redactor.record, workspace.problems_for(_routes_in(results))),
            *evaluation.problems,
            *(prepared.replays.problems if prepared.replays else []),
            *prepared.identity.problems,
            *_hooks_that_did_without(results),
            *passes_on_copies(results, workspace.assistant),
        ],
        case_ids=[case.id for case in workspace.cases],
        never_run=[each for each in others if not any(results_of(each, prepared.history))],
        inputs=dict(sorted(prepared.fingerprint.inputs.items())),
        changed_during_run=not notes.is_watched and notes.have_changed(),
        duration_seconds=round(time.monotonic() - started, 3),
    )


def _routes_in(results: list[CaseResult]) -> set[str]:
    """Those that the cases name, and those that their messages took."""
    routes = set()
    for result in results:
        routes.update(result.routes)
        for attempt in result.attempts:
            routes.update(attempt.trace.routes)
    return routes


def _hooks_that_did_without(results: list[CaseResult]) -> Iterator[Problem]:
    traces = (attempt.trace for result in results for attempt in result.attempts)
    calls = (call for trace in traces if trace.ran_hooks for call in trace.programs if call.by_hook)
    for program in sorted({call.command.partition(" ")[0] for call in calls}):
        advice = "If the assistant needs what it prints, answer it in fixtures/Bash.json."
        message = f"a hook's `{program}` was cut off or missing in the dry run. {advice}"
        yield Problem.warning("hooks", None, message)


def _verdict(
    prepared: Preparation, results: list[CaseResult], score: float
) -> tuple[RunVerdict, float]:
    workspace, suite = prepared.workspace, prepared.selection.suite
    if suite.strategy == "lint_only":
        clean = not any(problem.is_error for problem in workspace.problems)
        return ("pass", 1.0) if clean else ("fail", 0.0)
    if score >= (suite.threshold or 1):
        # A damaged file may hold cases that we do not know of.
        damaged = any(problem.is_error for problem in workspace.file_problems)
        return "incomplete" if damaged else "pass", score
    bad = (Status.FAIL, Status.FLAKY) if workspace.assistant.settings.strict else (Status.FAIL,)
    if any(result.status in bad for result in results):
        return "fail", score
    return "incomplete", score


def _compare_and_save(prepared: Preparation, run: Run) -> Run:
    workspace, history = prepared.workspace, prepared.history
    archive = Archive(workspace.assistant.tests, prepared.fingerprint.texts)
    backend = workspace.assistant.backend
    keep_notes(_notes_in(run, workspace.assistant), workspace.redactor)
    comparison = compare(run, history, backend, archive.text_of, history.baseline, history.one_offs)
    broken = CurrentResults(run, workspace).broken(archive.text_of)
    comparison = comparison.model_copy(update={"broken": broken})
    problems = [*run.problems, *_beyond_the_backend(prepared, run), *workspace.store.problems]
    run = run.model_copy(update={"comparison": comparison, "problems": problems})
    if not run.results and prepared.selection.suite.strategy != "lint_only":
        return run
    ignore_the_audit(workspace.assistant.tests)
    try:
        archive.save(workspace.redactor)
        return workspace.store.save(run)
    except (AssistantTestError, OSError) as error:
        message = f"the run was not saved in the vault: {describe(error)} {_rescue(run)}".strip()
        verdict = "incomplete" if run.verdict == "pass" else run.verdict
        problem = Problem.error(str(files.TESTS), None, message)
        return run.model_copy(update={"verdict": verdict, "problems": [problem, *problems]})


def _notes_in(run: Run, assistant: Assistant) -> dict[str, Path]:
    """By hash, the notes that the cases depend on."""
    names = (key.removeprefix("note:") for key in run.inputs if key.startswith("note:"))
    notes = assistant.open_notes(name for name in names if name in assistant.notes.stamps)
    return {run.inputs[f"note:{name}"]: assistant.vault / name for name in notes}


def _beyond_the_backend(prepared: Preparation, run: Run) -> Iterator[Problem]:
    last = next(iter(prepared.history.unpinned), None)
    if last and not prepared.assistant.backend.has_model:
        for name in unread_changes(last, run):
            unseen = f"{name} changed since the last run, and {run.backend} follows no instructions"
            advice = "Only a model backend can tell what that did: use --backend claude-code."
            yield Problem.warning(name, None, f"{unseen}. {advice}")


def _rescue(run: Run) -> str:
    """A run may have cost money, so it is kept elsewhere if that is possible."""
    with suppress(AssistantTestError, OSError):
        path = files.cache_folder() / "unsaved" / f"{run.timestamp.strftime(NAME_FORMAT)}.json"
        files.write_atomically(path, run_as_json(run))
        return f"A copy is at {path}."
    return ""
