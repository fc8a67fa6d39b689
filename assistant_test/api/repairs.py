"""From a failing case to a passing one."""

from collections.abc import Collection

from assistant_test.api.runs import run
from assistant_test.data.repairs import Acceptance, Fix
from assistant_test.experiments.experiment import Steps
from assistant_test.repair.accept import Acceptor
from assistant_test.repair.fix import Fixer
from assistant_test.report import note
from assistant_test.results.archive import Archive
from assistant_test.runner.selection import RunOptions
from assistant_test.runner.standing import broken_now, edited_since
from assistant_test.workspace.workspace import Workspace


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
        _renew_the_note(workspace.reopen(), [row.id for row in found.rows])
    return workspace.redactor.record(found)


def _renew_the_note(workspace: Workspace, accepted: list[int]) -> None:
    """Or it would go on calling the accepted cases broken."""
    last = workspace.run_or_latest(None)
    if last and last.comparison:
        broken = broken_now(last, workspace, Archive(workspace.store.tests).text_of)
        edited = {*accepted, *edited_since(last, workspace)}
        rows = {case.line for case in workspace.cases if case.id in edited}
        problems = [
            each
            for each in last.problems
            if not (each.file.endswith("cases.md") and each.line in rows)
        ]
        comparison = last.comparison.model_copy(update={"broken": broken})
        last = last.model_copy(update={"comparison": comparison, "problems": problems})
        note.noted(last, workspace, RunOptions())
