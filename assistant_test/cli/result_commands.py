"""Commands about saved results, and those that lead from a failing case to a passing one."""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TypeVar

import click

from assistant_test import api
from assistant_test.cli.context import CommandContext, subcommand
from assistant_test.cli.experiment_commands import agrees
from assistant_test.cli.options import BUDGETS, IDS, PLAN, YES, flag, value
from assistant_test.data.repairs import Acceptance, Fix
from assistant_test.data.status import ExitCode
from assistant_test.diagnosis.explain import command_for
from assistant_test.disk import files
from assistant_test.report import wording
from assistant_test.report.experiment_report import show_experiment_plan
from assistant_test.report.explain_report import SIGN, render_bundle, show_explanation
from assistant_test.report.page import Page
from assistant_test.report.repair_report import show_acceptance, show_fix
from assistant_test.report.stats_report import show_assessment, show_stats

R = TypeVar("R", Fix, Acceptance)
_RUN = click.Argument(["run"], required=False)


@subcommand(click.Argument(["before"], required=False), click.Argument(["after"], required=False))
def stats_command(ctx: CommandContext, before: str | None, after: str | None) -> ExitCode:
    return ctx.show(api.stats(ctx.workspace(), before, after), show_stats)


@subcommand(_RUN)
def assess_command(ctx: CommandContext, run: str | None) -> ExitCode:
    assessment = api.assess(ctx.workspace(), run)
    ctx.show(assessment, show_assessment)
    return ExitCode.INCOMPLETE if assessment.findings else ExitCode.OK


@subcommand(_RUN, YES)
def baseline_command(ctx: CommandContext, run: str | None) -> ExitCode:
    pinned = api.baseline(ctx.workspace(), run)
    tally = wording.tally(pinned)
    text = f"Runs on {pinned.backend} are now compared with {pinned.name} ({tally})."
    document = {"baseline": pinned.name, "backend": pinned.backend, "profile": pinned.profile}
    return ctx.tell(document, text)


@subcommand(
    IDS,
    value("--bundle", "[FILE]", "Write it as one file to share.", is_flag=False, flag_value=""),
    flag("--prove", "Find by experiment which change broke it."),
    *BUDGETS,
    PLAN,
)
def explain_command(
    ctx: CommandContext, ids: list[int], bundle: str | None, prove: bool, plan: bool
) -> ExitCode:
    if len(ids) != 1:
        raise click.UsageError("explain takes one case ID.")
    workspace = ctx.workspace()
    if plan and not prove:
        raise click.UsageError("--plan goes with --prove; explain alone calls nothing.")
    if plan:
        return ctx.show(api.plan_proof(workspace, ids[0]), show_experiment_plan)
    path = Path(bundle) if bundle else workspace.assistant.tests / f"explain-{ids[0]}.md"
    if bundle is not None:
        files.require_ours(path, SIGN)
    if prove:
        explanation = ctx.with_steps(api.prove, workspace, ids[0])
    else:
        explanation = api.explain(workspace, ids[0])
    if bundle is None:
        ctx.show(explanation, show_explanation)
    else:
        files.write_atomically(path, render_bundle(explanation))
        ctx.show({"bundle": str(path)}, lambda page, _: page.always().verbatim(f"Wrote {path}"))
    return explanation.proof.exit_code if explanation.proof else ExitCode.OK


@subcommand(IDS, flag("--yes -y", "Undo the edit, and run the case again."), *BUDGETS, PLAN)
def fix_command(ctx: CommandContext, ids: list[int], plan: bool) -> ExitCode:
    if len(ids) != 1:
        raise click.UsageError("fix takes one case ID.")
    workspace = ctx.workspace()
    if plan:
        return ctx.show(api.plan_proof(workspace, ids[0]), show_experiment_plan)
    return _repair(ctx, workspace, partial(ctx.with_steps, api.fix, workspace, ids[0]), show_fix)


@subcommand(IDS, flag("--yes -y", "Rewrite the rows."))
def accept_command(ctx: CommandContext, ids: list[int]) -> ExitCode:
    workspace = ctx.workspace()
    return _repair(ctx, workspace, partial(api.accept, workspace, ids), show_acceptance)


def _repair(
    ctx: CommandContext,
    workspace: api.Workspace,
    repair: Callable[..., R],
    show: Callable[..., None],
) -> ExitCode:
    """In a terminal, it shows the change and then asks. Elsewhere only `--yes` applies it."""
    found = repair(apply=ctx.given["yes"])
    is_terminal = sys.stdin is not None and not sys.stdin.closed and sys.stdin.isatty()
    can_ask = is_terminal and not (ctx.given["yes"] or ctx.is_brief or ctx.as_json)
    asks = can_ask and bool(found.files if isinstance(found, Fix) else found.is_offered)
    if asks:
        ctx.say(show, found)
    is_declined = asks and not agrees()
    if asks and not is_declined:
        found = repair(apply=True)

    def draw(page: Page, found: R) -> None:
        if not is_declined:
            show(page, found, with_change=not asks)
        if found.next_step:
            _show_next(page, workspace, found.next_step)

    return ctx.show(found, draw)


def _show_next(page: Page, workspace: api.Workspace, step: str) -> None:
    flags = {"--backend": workspace.overrides.get("backend"), "--profile": workspace.profile}
    given = [word for name, chosen in flags.items() if chosen for word in (name, chosen)]
    heading = "Nothing was written. To write it" if step.endswith("--yes") else "Next"
    page.always(heading).verbatim(command_for(workspace, None, *step.split(), *given))
