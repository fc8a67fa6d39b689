"""From a failing case to a passing one."""

from collections.abc import Collection

from assistant_test.api.runs import run
from assistant_test.data.repairs import Acceptance, Fix
from assistant_test.experiments.experiment import Steps
from assistant_test.repair.accept import Acceptor
from assistant_test.repair.fix import Fixer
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
    return workspace.redactor.record(Acceptor(workspace, ids).accept(apply=apply))
