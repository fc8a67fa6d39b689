"""Commands that lead from a failing case to a passing one. Each shows its change, and then asks."""

import sys
from functools import partial

import click

from assistant_test import api
from assistant_test.cli import options
from assistant_test.cli.experiment_commands import agrees, show_plan
from assistant_test.cli.invocation import Invocation, subcommand
from assistant_test.data.status import ExitCode
from assistant_test.diagnosis.explain import command_for
from assistant_test.report.page import Page
from assistant_test.report.repair_report import show_acceptance, show_fix


@subcommand
@options.case_ids(required=True)
@click.option("--yes", "-y", is_flag=True, help="Undo the edit, and run the case again.")
@options.budgets
@options.plan
def fix_command(call: Invocation, ids: list[int], yes: bool, plan: bool) -> ExitCode:
    if len(ids) != 1:
        raise click.UsageError("fix takes one case ID.")
    workspace = call.workspace()
    if plan:
        return show_plan(call, api.plan_proof(workspace, ids[0]))
    fix = call.with_steps(partial(api.fix, apply=yes), workspace, ids[0])
    was_shown = bool(fix.files) and not yes and _can_ask(call)
    if was_shown:
        call.say(lambda page: show_fix(page, fix))
        if agrees():
            fix = call.with_steps(partial(api.fix, apply=True), workspace, ids[0])

    def draw(page: Page) -> None:
        if fix.rerun or not was_shown:
            show_fix(page, fix, with_change=not was_shown)
        _show_next(page, workspace, fix.next_step)

    call.show(fix, draw)
    return fix.exit_code


@subcommand
@options.case_ids(required=True)
@click.option("--yes", "-y", is_flag=True, help="Rewrite the rows.")
def accept_command(call: Invocation, ids: list[int], yes: bool) -> ExitCode:
    workspace = call.workspace()
    found = api.accept(workspace, ids, apply=yes)
    was_shown = bool(found.is_offered) and _can_ask(call)
    if was_shown:
        call.say(lambda page: show_acceptance(page, found))
        if agrees():
            found = api.accept(workspace, ids, apply=True)

    def draw(page: Page) -> None:
        if found.applied or not was_shown:
            show_acceptance(page, found, with_change=not was_shown)
        _show_next(page, workspace, found.next_step)

    call.show(found, draw)
    return found.exit_code


def _can_ask(call: Invocation) -> bool:
    is_terminal = sys.stdin is not None and not sys.stdin.closed and sys.stdin.isatty()
    return is_terminal and not (call.is_brief or call.as_json)


def _show_next(page: Page, workspace: api.Workspace, step: str | None) -> None:
    if step:
        flags = {"--backend": workspace.overrides.get("backend"), "--profile": workspace.profile}
        given = [word for flag, value in flags.items() if value for word in (flag, value)]
        heading = "Nothing was written. To write it" if step.endswith("--yes") else "Next"
        page.always(heading).verbatim(command_for(workspace, None, *step.split(), *given))
