"""Listing, adding and removing cases."""

from collections.abc import Collection, Iterable
from pathlib import Path

from assistant_test.audit import case_from_finding
from assistant_test.authoring import drafts, frozen_answers
from assistant_test.authoring.drafting import draft_trial, history
from assistant_test.authoring.drafting.chooser import ChosenDrafts
from assistant_test.authoring.drafting.draft_trial import Trial
from assistant_test.authoring.drafting.history import HistoryOptions
from assistant_test.authoring.drafting.real_use import OFFER
from assistant_test.authoring.drafts import Drafts
from assistant_test.authoring.generator import Generated, GenerateOptions, GenerationPlan, Generator
from assistant_test.authoring.importing import reader
from assistant_test.authoring.tried_message import TriedMessage, frozen_as
from assistant_test.cases import editor
from assistant_test.data.case import EXCLUDED, Case
from assistant_test.diagnosis import listing
from assistant_test.diagnosis.listing import CaseList, Problems, SkillList
from assistant_test.errors import AssistantTestError
from assistant_test.runner.run import Progress
from assistant_test.runner.selection import RunOptions
from assistant_test.workspace import drafted_versions
from assistant_test.workspace.workspace import Workspace


def list_cases(workspace: Workspace, options: RunOptions | None = None) -> CaseList:
    """The cases, and whether each can run on this backend."""
    return listing.list_cases(workspace.reopen(), options or RunOptions())


def list_skills(workspace: Workspace) -> SkillList:
    """The catalog."""
    return listing.list_skills(workspace.reopen())


def lint(workspace: Workspace) -> Problems:
    """Problems in the cases, skills and settings, and skills that no case covers."""
    return listing.find_problems(workspace.reopen())


def add(
    workspace: Workspace,
    message: str,
    skill: str,
    *,
    contains: Iterable[str] = (),
    tags: Iterable[str] = (),
    checks: Iterable[str] = (),
    section: str = "",
    before: Iterable[str] = (),
    freeze: TriedMessage | None = None,
) -> Case:
    """Add one row, in the section that fits unless one is named.

    With `freeze`, what tools answered in that try becomes the case's own fixtures.
    """
    workspace = workspace.reopen()
    case = drafts.draft(
        message, skill, contains=contains, tags=tags, checks=checks, section=section, before=before
    )
    if faults := drafts.faults(case, workspace):
        raise AssistantTestError(f"Nothing was added: {faults[0]}")
    if freeze:
        name = frozen_answers.free_name(case.input, workspace, set())
        frozen_as(name, freeze, workspace.assistant)
        case = case.model_copy(update={"checks_text": [*case.checks_text, f"fixtures: {name}"]})
    return drafts.write(workspace, [case])[0]


def draft_from_finding(workspace: Workspace, finding_id: str) -> Case:
    """A case for a finding of `audit`, or an offer of `guard`. `write_drafts` adds it."""
    if (offered := finding_id.strip().lower()).startswith(OFFER):
        return history.draft_for(offered, workspace.reopen())
    return case_from_finding.draft_from(finding_id, workspace.reopen())


def read_import(workspace: Workspace, path: Path | str, skill: str | None = None) -> Drafts:
    """The new cases in another tool's file. `write_drafts` adds them."""
    workspace = workspace.reopen()
    found = reader.read_cases(Path(path), skill, workspace)
    sifted = drafts.sift(found.cases, workspace, by_checks=True)
    dropped = [*found.dropped, *sifted.dropped]
    if not found.cases:
        dropped.append(f"{path} holds no message{f' for {skill}' if skill else ''}.")
    dropped = list(map(workspace.redactor.text, dropped))
    return Drafts(cases=sifted.cases, dropped=dropped, weak=found.weak)


async def read_history(workspace: Workspace, options: HistoryOptions | None = None) -> ChosenDrafts:
    """New cases from this project's Claude Code transcripts. `write_drafts` adds them."""
    return await history.read_history(workspace.reopen(), options or HistoryOptions())


async def try_drafts(
    workspace: Workspace, cases: list[Case], *, progress: Progress | None = None
) -> Trial:
    """One attempt of each draft. The result has those that pass, and why the others do not."""
    return await draft_trial.try_drafts(workspace.reopen(), cases, progress=progress)


def plan_generation(workspace: Workspace, options: GenerateOptions) -> GenerationPlan:
    """What `generate` would ask for, and its expected tokens. Calls nothing."""
    return Generator(workspace.reopen(), options).plan()


async def generate(workspace: Workspace, options: GenerateOptions) -> Generated:
    """Draft cases with the configured model. `write_drafts` adds them."""
    return await Generator(workspace.reopen(), options).generate()


def write_drafts(workspace: Workspace, cases: list[Case]) -> list[Case]:
    """Add drafted cases, and return them with their IDs."""
    workspace = workspace.reopen()
    written = drafts.write(workspace, cases)
    if any(drafted_versions.GENERATED in case.tags for case in written):
        drafted_versions.remember(written, workspace.assistant)
    return written


def exclude(workspace: Workspace, ids: Collection[int]) -> list[Case]:
    """Keep cases out of runs. Returns those that changed."""
    return editor.edit(workspace.cases_path, lambda file: editor.set_tag(file, ids, EXCLUDED, True))


def include(workspace: Workspace, ids: Collection[int]) -> list[Case]:
    """Undo `exclude`. Returns the cases that changed."""
    return editor.edit(
        workspace.cases_path, lambda file: editor.set_tag(file, ids, EXCLUDED, False)
    )


def delete(workspace: Workspace, ids: Collection[int]) -> list[Case]:
    """Remove rows. Saved runs keep their own copy of each case."""
    return editor.edit(workspace.cases_path, lambda file: editor.delete(file, ids))
