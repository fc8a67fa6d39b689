"""Running cases, and reading their results."""

from collections.abc import Iterable

from assistant_test.authoring import drafts, frozen_answers
from assistant_test.authoring.tried_message import TriedMessage, frozen_as, try_once
from assistant_test.data.run import Run
from assistant_test.data.stats import Stats
from assistant_test.diagnosis import assess as assessing
from assistant_test.diagnosis import explain as explaining
from assistant_test.diagnosis.assess import Assessment
from assistant_test.diagnosis.explain import Explanation
from assistant_test.diagnosis.statistics import gather_stats
from assistant_test.errors import AssistantTestError
from assistant_test.report import note
from assistant_test.runner.plan import Plan, make_plan
from assistant_test.runner.preparation import Preparation, as_asked
from assistant_test.runner.run import Progress, carry_out
from assistant_test.runner.selection import RunOptions
from assistant_test.workspace.workspace import Workspace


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
