"""The public Python API: one function for each thing that a user does.

    workspace = api.Workspace.open("vault_example")
    run = asyncio.run(api.run(workspace, api.RunOptions(mode="routing")))

The names in `__all__` keep working from one release to the next. All other modules are private.
"""

from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from assistant_test.audit import case_from_finding, findings
from assistant_test.audit.findings import AuditOptions
from assistant_test.authoring import drafts, frozen_answers, setup
from assistant_test.authoring.drafting import draft_trial, history
from assistant_test.authoring.drafting.chooser import ChosenDrafts
from assistant_test.authoring.drafting.draft_trial import Trial
from assistant_test.authoring.drafting.history import HistoryOptions
from assistant_test.authoring.drafting.real_use import OFFER
from assistant_test.authoring.drafts import Drafts
from assistant_test.authoring.generator import Generated, GenerateOptions, GenerationPlan, Generator
from assistant_test.authoring.importing import reader
from assistant_test.authoring.setup import InitResult
from assistant_test.authoring.tried_message import TriedMessage, frozen_as, try_once
from assistant_test.cases import editor
from assistant_test.data.audit import Audit
from assistant_test.data.case import EXCLUDED, Case
from assistant_test.data.experiments import Coverage, Improvement, VariantComparison
from assistant_test.data.repairs import Acceptance, Fix
from assistant_test.data.result import CaseResult
from assistant_test.data.run import Run
from assistant_test.data.stats import Stats
from assistant_test.data.status import Status
from assistant_test.diagnosis import assess as assessing
from assistant_test.diagnosis import explain as explaining
from assistant_test.diagnosis import listing
from assistant_test.diagnosis.assess import Assessment
from assistant_test.diagnosis.doctor import Checkup, examine
from assistant_test.diagnosis.explain import Explanation
from assistant_test.diagnosis.listing import CaseList, Problems, SkillList
from assistant_test.diagnosis.statistics import gather_stats
from assistant_test.errors import AssistantTestError
from assistant_test.experiments import comparison
from assistant_test.experiments import coverage as covering
from assistant_test.experiments.coverage import CoverageOptions
from assistant_test.experiments.experiment import ExperimentPlan, Steps
from assistant_test.experiments.improvement import Improver, write_description
from assistant_test.experiments.proof import Prover
from assistant_test.guard import night
from assistant_test.guard import plan as guard_planning
from assistant_test.guard.plan import GuardPlan
from assistant_test.protection import steps
from assistant_test.protection.plan import ProtectionPlan, plan_protection
from assistant_test.protection.steps import Protection, Update
from assistant_test.repair.accept import Acceptor
from assistant_test.repair.fix import Fixer
from assistant_test.report import audit_report, coverage_report, experiment_report, note
from assistant_test.runner.plan import Plan, make_plan
from assistant_test.runner.preparation import Preparation, as_asked
from assistant_test.runner.run import Progress, carry_out
from assistant_test.runner.selection import RunOptions
from assistant_test.workspace import drafted_versions
from assistant_test.workspace.workspace import Workspace

__all__ = [
    "AssistantTestError",
    "AuditOptions",
    "Case",
    "CaseResult",
    "CoverageOptions",
    "GenerateOptions",
    "HistoryOptions",
    "Run",
    "RunOptions",
    "Status",
    "Workspace",
    "accept",
    "add",
    "apply_improvement",
    "assess",
    "audit",
    "baseline",
    "compare",
    "coverage",
    "delete",
    "doctor",
    "draft_from_finding",
    "exclude",
    "explain",
    "fix",
    "generate",
    "guard",
    "improve",
    "include",
    "init",
    "lint",
    "list_cases",
    "list_skills",
    "plan",
    "plan_comparison",
    "plan_coverage",
    "plan_generation",
    "plan_guard",
    "plan_improvement",
    "plan_proof",
    "plan_protection",
    "protect",
    "prove",
    "read_history",
    "read_import",
    "run",
    "stats",
    "try_drafts",
    "try_message",
    "write_drafts",
]


# Running cases, and reading their results


async def run(
    workspace: Workspace, options: RunOptions | None = None, *, progress: Progress | None = None
) -> Run:
    """Run cases, save the result and rewrite the report note.

    Cancelling the task does not raise: it returns the partial run, marked `interrupted`.
    """
    workspace, options = as_asked(workspace, options or RunOptions())
    with workspace.at(options.at) as tested:
        done = await carry_out(Preparation(tested, options), progress)
    return note.noted(done, workspace, options)


def plan(workspace: Workspace, options: RunOptions | None = None) -> Plan:
    """The cases, attempts and expected tokens of a run. Calls no model, and no real tool."""
    workspace, options = as_asked(workspace, options or RunOptions())
    with workspace.at(options.at) as tested:
        return make_plan(Preparation(tested, options))


async def try_message(
    workspace: Workspace,
    message: str,
    *,
    routing_only: bool = False,
    before: Iterable[str] = (),
    freeze: str | None = None,
) -> TriedMessage:
    """Dry-run one message. Saves nothing, unless `freeze` names a new folder of fixtures."""
    workspace = workspace.reopen()
    if freeze is not None:  # before anything is spent
        frozen_answers.require_new(workspace.assistant, freeze)
    case = drafts.draft(message, "", before=before)
    tried = await try_once(workspace, case, routing_only=routing_only)
    return frozen_as(freeze, tried, workspace.assistant) if freeze else tried


def stats(workspace: Workspace, before: str | None = None, after: str | None = None) -> Stats:
    """The last run against what came before it, or one named run against another."""
    return gather_stats(workspace.reopen(), before, after)


def explain(workspace: Workspace, case_id: int) -> Explanation:
    """Why a case came out as it did, and what most likely needs fixing."""
    workspace = workspace.reopen()
    return workspace.redactor.record(explaining.explain(workspace, case_id))


def assess(workspace: Workspace, run: str | None = None) -> Assessment:
    """Whether saved results still hold. Executes nothing and saves nothing."""
    return assessing.assess(workspace.reopen(), run)


def baseline(workspace: Workspace, run: str | None = None) -> Run:
    """Pin a run, the last by default, as the one that later runs are compared with."""
    workspace = workspace.reopen()
    if (pinned := workspace.run_or_latest(run)) is None:
        raise AssistantTestError(
            f"{workspace.assistant.tests} has no saved run on that backend and profile. "
            "Run `assistant-test` first."
        )
    workspace.store.pin(pinned)
    return pinned


# From a failing case to a passing one


async def fix(
    workspace: Workspace, case_id: int, *, apply: bool = False, progress: Steps | None = None
) -> Fix:
    """The revert that is proved to fix a case. It proves one, unless a proof stands.

    With `apply`, it writes that revert and runs the case again. If an earlier call showed another
    one, it raises instead.
    """
    workspace = workspace.reopen()
    found = await Fixer(workspace, case_id, run).fix(progress, apply=apply)
    return workspace.redactor.record(found)


def accept(workspace: Workspace, ids: Collection[int], *, apply: bool = False) -> Acceptance:
    """The rows as they would be if today's behaviour is right. Calls no model.

    With `apply`, it writes them. If an earlier call showed other ones, it raises instead.
    """
    workspace = workspace.reopen()
    found = Acceptor(workspace, ids).accept(apply=apply)
    if found.applied:
        note.renew_after_accepting(workspace.reopen(), [row.id for row in found.rows])
    return workspace.redactor.record(found)


# Trying variants of the assistant


async def prove(
    workspace: Workspace, case_id: int, *, progress: Steps | None = None
) -> Explanation:
    """`explain`, with a `proof`: which change broke the case, found by undoing them in dry runs."""
    workspace = workspace.reopen()
    explanation = explaining.explain(workspace, case_id)
    proof = await Prover(workspace, case_id).prove(progress)
    return workspace.redactor.record(explanation.model_copy(update={"proof": proof}))


def plan_proof(workspace: Workspace, case_id: int) -> ExperimentPlan:
    """What `prove` would undo, and about what that would cost. Calls nothing."""
    return Prover(workspace.reopen(), case_id).plan()


async def compare(
    workspace: Workspace,
    variants: Sequence[str],
    options: RunOptions | None = None,
    *,
    progress: Steps | None = None,
) -> VariantComparison:
    """Today's assistant against variants of it, such as `without:SKILL` or `claude:PATH`.

    It writes compare.md, and nothing else. Cancelling the task returns what was found so far.
    """
    workspace = workspace.reopen()
    found = await comparison.compare(workspace, variants, options or RunOptions(), progress)
    return experiment_report.noted(workspace.redactor.record(found), workspace.assistant.tests)


def plan_comparison(
    workspace: Workspace, variants: Sequence[str], options: RunOptions | None = None
) -> ExperimentPlan:
    """The attempts and expected tokens of `compare`. Calls nothing."""
    return comparison.plan(workspace.reopen(), variants, options or RunOptions())


async def improve(
    workspace: Workspace,
    skill: str,
    options: RunOptions | None = None,
    *,
    progress: Steps | None = None,
) -> Improvement:
    """Look for a better description, and prove it. `apply_improvement` writes it."""
    workspace = workspace.reopen()
    found = await Improver(workspace, skill, options or RunOptions()).improve(progress)
    return workspace.redactor.record(found)


def plan_improvement(
    workspace: Workspace, skill: str, options: RunOptions | None = None
) -> ExperimentPlan:
    """The attempts and expected tokens of `improve`. Calls nothing."""
    return Improver(workspace.reopen(), skill, options or RunOptions()).plan()


def apply_improvement(workspace: Workspace, improvement: Improvement) -> Improvement:
    """Write the description into the skill's file, if it was proved."""
    return write_description(workspace.reopen(), improvement)


async def coverage(
    workspace: Workspace, options: CoverageOptions | None = None, *, progress: Steps | None = None
) -> Coverage:
    """What the cases reach and protect, and what each part weighs. It writes coverage.md."""
    workspace = workspace.reopen()
    found = await covering.coverage(workspace, options or CoverageOptions(), progress)
    return coverage_report.noted(workspace.redactor.record(found), workspace.assistant.tests)


def plan_coverage(workspace: Workspace, options: CoverageOptions | None = None) -> ExperimentPlan:
    """The attempts and expected tokens of `coverage --mutate`. Calls nothing."""
    wanted = (options or CoverageOptions()).model_copy(update={"mutate": True})
    return covering.Survey(workspace.reopen(), wanted, []).plan()


# Listing, adding and removing cases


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


# Setting up, and the checks that run while the owner is away


def init(
    vault: Path | str | None = None,
    project: Path | str | None = None,
    *,
    backend: str | None = None,
    example: Path | str | None = None,
    force: bool = False,
) -> InitResult:
    """Create what is missing and install the chat skill; or copy the example to a new folder."""
    if example:
        vault = project = setup.copy_example(Path(example).expanduser(), force=force)
    return setup.initialise(setup.vault_to_set_up(vault), project, backend, force=force)


async def protect(plan: ProtectionPlan, *, progress: Update | None = None) -> Protection:
    """Write cases, rules and the alert, pin a baseline, install the guard and send a test alert."""
    return await steps.protect(plan, progress)


async def doctor(workspace: Workspace) -> Checkup:
    """Try the vault, project, backend, MCP servers and sandbox. Spends no tokens."""
    return await examine(workspace.reopen())


async def guard(workspace: Workspace, *, progress: Progress | None = None) -> Run:
    """One unattended check. It runs `alert` if there is news, also when it then raises."""
    scope = night.scope_of(workspace.overrides.get("backend"), workspace.profile)
    return await night.guard(workspace.assistant.tests, scope, workspace.reopen, progress)


def plan_guard(workspace: Workspace) -> GuardPlan:
    """What a night and a month of `guard` will cost. Calls no model."""
    return guard_planning.plan_guard(workspace.reopen())


async def audit(workspace: Workspace, options: AuditOptions | None = None) -> Audit:
    """Hold real conversations to the standing rules, and write audit.md."""
    workspace = workspace.reopen()
    found = await findings.audit(workspace, options or AuditOptions())
    return audit_report.noted(found, workspace.assistant.tests)
