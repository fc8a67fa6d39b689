"""Trying variants of the assistant."""

from collections.abc import Sequence

from assistant_test.data.experiments import Coverage, Improvement, VariantComparison
from assistant_test.diagnosis import explain as explaining
from assistant_test.diagnosis.explain import Explanation
from assistant_test.experiments import comparison
from assistant_test.experiments import coverage as covering
from assistant_test.experiments.coverage import CoverageOptions
from assistant_test.experiments.experiment import ExperimentPlan, Steps
from assistant_test.experiments.improvement import Improver, write_description
from assistant_test.experiments.proof import Prover
from assistant_test.report import coverage_report, experiment_report
from assistant_test.runner.selection import RunOptions
from assistant_test.workspace.workspace import Workspace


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
