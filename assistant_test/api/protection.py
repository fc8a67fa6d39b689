"""Setting up, and the checks that run while the owner is away."""

from pathlib import Path

from assistant_test.audit import findings
from assistant_test.audit.findings import AuditOptions
from assistant_test.authoring import setup
from assistant_test.authoring.setup import InitResult
from assistant_test.data.audit import Audit
from assistant_test.data.run import Run
from assistant_test.diagnosis.doctor import Checkup, examine
from assistant_test.guard import night
from assistant_test.guard import plan as guard_planning
from assistant_test.guard.plan import GuardPlan
from assistant_test.protection import plan as protection_planning
from assistant_test.protection import steps
from assistant_test.protection.plan import ProtectionPlan
from assistant_test.protection.steps import Protection, Update
from assistant_test.report import audit_report
from assistant_test.runner.run import Progress
from assistant_test.workspace.workspace import Workspace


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


def plan_protection(workspace: Workspace) -> ProtectionPlan:
    """What `protect` would write and spend. Writes nothing, and calls no model."""
    return protection_planning.plan_protection(workspace)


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
