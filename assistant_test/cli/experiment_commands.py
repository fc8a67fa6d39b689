"""Commands that try variants of the assistant."""

import re
import sys

import click

from assistant_test import api
from assistant_test.cli import options
from assistant_test.cli.invocation import Invocation, subcommand
from assistant_test.data.experiments import ExperimentReport
from assistant_test.data.status import ExitCode
from assistant_test.experiments.experiment import ExperimentPlan
from assistant_test.report import experiment_report as report
from assistant_test.report.coverage_report import show_coverage


def show_plan(call: Invocation, plan: ExperimentPlan) -> ExitCode:
    call.show(plan, lambda page: report.show_experiment_plan(page, plan))
    return ExitCode.OK


def exit_code(spending: ExperimentReport) -> ExitCode:
    if spending.interrupted:
        return ExitCode.INTERRUPTED
    return ExitCode.INCOMPLETE if spending.stopped_because else ExitCode.OK


@subcommand
@click.argument("words", nargs=-1, required=True, metavar="VARIANT... [ID ...]")
@click.option("--routing", is_flag=True, help="Compare the routes alone.")
@options.filters
@options.budgets
@options.repeat
@options.plan
def compare_command(
    call: Invocation, words: tuple[str, ...], routing: bool, plan: bool
) -> ExitCode:
    """Today's assistant against without:SKILL, at:REV, model:NAME or profile:NAME."""
    variants, ids = _names_and_ids(words)
    wanted = call.options(api.RunOptions, ids=ids, mode="routing" if routing else "all")
    if plan:
        return show_plan(call, api.plan_comparison(call.workspace(), variants, wanted))
    found = call.with_steps(api.compare, call.workspace(), variants, wanted)
    call.show(found, lambda page: report.show_variants(page, found))
    return ExitCode.INTERRUPTED if found.interrupted else ExitCode.OK


@subcommand
@click.argument("skill")
@click.option("--yes", "-y", is_flag=True, help="Write the description, if it is proved.")
@options.filters
@options.budgets
@options.plan
def improve_command(call: Invocation, skill: str, yes: bool, plan: bool) -> ExitCode:
    workspace, wanted = call.workspace(), call.options(api.RunOptions)
    if plan:
        return show_plan(call, api.plan_improvement(workspace, skill, wanted))
    found = call.with_steps(api.improve, workspace, skill, wanted)
    if not call.is_brief:
        call.say(lambda page: report.show_improvement(page, found))
    if found.proposed and (yes or (not call.is_brief and agrees())):
        found = api.apply_improvement(workspace, found)
    if found.proposed or call.as_json or call.is_brief:
        call.show(found, lambda page: page.always().verbatim(report.what_became_of(found)))
    return ExitCode.INCOMPLETE if found.cases_needed else exit_code(found)


@subcommand
@click.argument("words", nargs=-1, metavar="[PART ...] [ID ...]")
@click.option(
    "--mutate", is_flag=True, help="Take parts out, to see whether a case would miss them."
)
@click.option("--skill", "skills", multiple=True, metavar="NAME", help="The parts of this skill.")
@click.option(
    "--section", "sections", multiple=True, metavar="TITLE", help="Those with this heading."
)
@click.option("--tag", "tags", multiple=True, metavar="TAG", help="Only cases with this tag count.")
@click.option("--suite", metavar="NAME", help="Only the cases of this suite count.")
@options.budgets
@options.plan
def coverage_command(call: Invocation, words: tuple[str, ...], plan: bool) -> ExitCode:
    parts, ids = _names_and_ids(words)
    wanted = call.options(api.CoverageOptions, parts=parts, ids=ids)
    if plan:
        return show_plan(call, api.plan_coverage(call.workspace(), wanted))
    found = call.with_steps(api.coverage, call.workspace(), wanted)
    call.show(found, lambda page: show_coverage(page, found))
    return ExitCode.INTERRUPTED if found.interrupted else ExitCode.OK


def _names_and_ids(words: tuple[str, ...]) -> tuple[list[str], list[int]]:
    names = [word for word in words if not re.fullmatch(r"[#\d,]+", word)]
    return names, options.ids_in(word for word in words if word not in names)


def agrees() -> bool:
    """Where there is nobody to answer, that is a no."""
    try:
        return not sys.stdin.closed and click.confirm("Write it?", default=False, err=True)
    except (click.Abort, OSError) as error:
        if isinstance(error.__context__, KeyboardInterrupt):
            raise
        click.echo(err=True)
        return False
