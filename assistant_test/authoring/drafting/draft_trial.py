"""Tries drafts in the dry run before they are kept. It saves only their recordings."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import count

from assistant_test.authoring import drafts
from assistant_test.authoring.drafting.effect_checks import checks_for_effects
from assistant_test.authoring.drafting.fact_finder import FactFinder, notes_read_in
from assistant_test.authoring.drafts import DELETES_NOTHING, Drafts, substance_of, weaknesses
from assistant_test.backends.registry import spec_for
from assistant_test.cases import parser
from assistant_test.data.case import Case
from assistant_test.data.result import CaseResult
from assistant_test.data.status import Status
from assistant_test.data.usage import Usage
from assistant_test.disk import files
from assistant_test.dryrun.scratch import scratch_folder
from assistant_test.dryrun.tools import fixtures
from assistant_test.runner.evaluation import evaluate
from assistant_test.runner.replays import Replays
from assistant_test.runner.run import Progress
from assistant_test.runner.selection import RunOptions
from assistant_test.settings import launch_note, loader
from assistant_test.text.strings import excerpt
from assistant_test.workspace.specs import spec_of
from assistant_test.workspace.workspace import Workspace


class Trial(Drafts):
    """The drafts that pass today. `dropped` has the others, each with why."""

    spent: Usage = Usage()
    stopped_because: str | None = None
    interrupted: bool = False


async def try_drafts(
    workspace: Workspace, cases: list[Case], *, progress: Progress | None = None
) -> Trial:
    """One attempt of each. Cancelling does not raise, and no attempt is paid for twice."""
    if not cases:
        return Trial()
    spec_for(workspace.assistant).require_prices(workspace.assistant)
    on_result = counting(progress, len(cases))
    with _copy_of(workspace) as copy:
        assistant = copy.assistant
        specs = [spec_of(each, assistant) for each in drafts.write(replace(copy), cases)]
        replays = Replays(copy, RunOptions(changed=True)) if assistant.backend.has_model else None
        evaluation = await evaluate(assistant, specs, on_result=on_result, replays=replays)
    kept, dropped, spent = [], [], Usage()
    for case, result in zip(cases, evaluation.results, strict=True):
        spent += result.usage + result.judge_usage
        if passing := _as_it_passes(case, result, workspace):
            kept.append(passing)
        else:
            dropped.append(f"'{excerpt(case.input, 50)}' {_why_not(result)}")
    return Trial(
        cases=kept,
        dropped=dropped,
        weak=weaknesses(kept),
        spent=spent,
        stopped_because=evaluation.stopped_because,
        interrupted=evaluation.interrupted,
    )


def counting(progress: Progress | None, total: int) -> Callable[[CaseResult], None]:
    done = count(1)
    return lambda result: progress(result, next(done), total) if progress else None


@contextmanager
def _copy_of(workspace: Workspace) -> Iterator[Workspace]:
    """With a scratch folder of tests for the drafts, and the real recordings."""
    real = workspace.assistant
    paths = {"recordings": str(real.recordings)}
    if real.settings.claude not in ("auto", "bundled"):
        paths["claude"] = str(real.vault / os.path.expanduser(real.settings.claude))
    with scratch_folder() as scratch:
        (tests := scratch / files.TESTS).mkdir(parents=True)
        (tests / parser.FILE_NAME).touch()
        for name in (parser.FILE_NAME, loader.FILE_NAME, launch_note.FILE_NAME):
            if (source := real.patch.source(real.tests / name)).is_file():
                shutil.copyfile(source, tests / name)
        for entry in files.entries(real.tests / fixtures.FOLDER):
            (tests / fixtures.FOLDER).mkdir(exist_ok=True)
            (tests / fixtures.FOLDER / entry.name).symlink_to(entry.path)
        settings = real.settings.model_copy(update=paths)
        assistant = replace(real, tests=tests, settings=settings, known_notes=real.notes)
        yield replace(workspace, assistant=assistant)


def _as_it_passes(case: Case, result: CaseResult, workspace: Workspace) -> Case | None:
    """If the dry run cannot show the rule that we added, the rest is still worth having."""
    missed = [(each.check, each.status) for each in result.missed]
    if missed == [(DELETES_NOTHING, Status.UNVERIFIED)] and DELETES_NOTHING in case.checks_text:
        checks = [each for each in case.checks_text if each != DELETES_NOTHING]
        case = case.model_copy(update={"checks_text": checks})
    elif result.status is not Status.PASS:
        return None
    if all(each.startswith("calls: Bash(") for each in substance_of(case) or [""]):
        more = _what_its_script_did(case, result, workspace)
        return case.model_copy(update={"checks_text": [*more, *case.checks_text]})
    return case


def _what_its_script_did(case: Case, result: CaseResult, workspace: Workspace) -> list[str]:
    """A transcript does not show which notes a script read or wrote, and a dry run does."""
    if not (trace := result.trace):
        return []
    today = spec_of(case, workspace.assistant).today
    checks = [each for each in checks_for_effects(trace, today) if each.startswith("writes:")]
    if checks:
        return checks
    read, answer = notes_read_in(trace), trace.answer_text
    fact = FactFinder(workspace.assistant).given_in(answer, case.input, today, read, must_fit=True)
    return [fact.check] if fact else []


def _why_not(result: CaseResult) -> str:
    missed = sorted(result.missed, key=lambda each: each.status is not Status.FAIL)
    if not missed:
        return "passed in only some attempts."
    evidence = excerpt(missed[0].evidence, 300).rstrip(".")
    if missed[0].status is Status.FAIL:
        return f"fails today, on `{missed[0].check}`: {evidence}."
    return f"could not be checked: {evidence}."
