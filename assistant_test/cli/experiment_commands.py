"""Commands that try variants of the assistant."""

import re
import sys

import click

from assistant_test import api
from assistant_test.cli.context import CommandContext, subcommand
from assistant_test.cli.options import BUDGETS, FILTERS, PLAN, REPEAT, flag, ids_in, value, values
from assistant_test.data.status import ExitCode
from assistant_test.report import experiment_report as report
from assistant_test.report.coverage_report import show_coverage


@subcommand(
    click.Argument(["words"], nargs=-1, required=True, metavar="VARIANT... [ID ...]"),
    flag("--routing", "Compare the routes alone."),
    *FILTERS,
    *BUDGETS,
    REPEAT,
    PLAN,
)
def compare_command(ctx: CommandContext, words: list[str], routing: bool, plan: bool) -> ExitCode:
    """Today's assistant against without:SKILL, at:REV, model:NAME or profile:NAME."""
    variants, ids = _names_and_ids(words)
    wanted = ctx.options(api.RunOptions, ids=ids, mode="routing" if routing else "all")
    if plan:
        planned = api.plan_comparison(ctx.workspace(), variants, wanted)
        return ctx.show(planned, report.show_experiment_plan)
    found = ctx.with_steps(api.compare, ctx.workspace(), variants, wanted)
    ctx.show(found, report.show_variants)
    return ExitCode.INTERRUPTED if found.interrupted else ExitCode.OK


@subcommand(
    click.Argument(["skill"]),
    flag("--yes -y", "Write the description, if it is proved."),
    *FILTERS,
    *BUDGETS,
    PLAN,
)
def improve_command(ctx: CommandContext, skill: str, yes: bool, plan: bool) -> ExitCode:
    workspace, wanted = ctx.workspace(), ctx.options(api.RunOptions)
    if plan:
        return ctx.show(api.plan_improvement(workspace, skill, wanted), report.show_experiment_plan)
    found = ctx.with_steps(api.improve, workspace, skill, wanted)
    if not ctx.is_brief:
        ctx.say(report.show_improvement, found)
    if found.proposed and (yes or (not ctx.is_brief and agrees())):
        found = api.apply_improvement(workspace, found)
    if found.proposed or ctx.as_json or ctx.is_brief:
        ctx.show(found, lambda page, _: page.always().verbatim(report.what_became_of(found)))
    return ExitCode.INCOMPLETE if found.cases_needed else found.exit_code


@subcommand(
    click.Argument(["words"], nargs=-1, metavar="[PART ...] [ID ...]"),
    flag("--mutate", "Take parts out, to see whether a case would miss them."),
    values("--skill skills", "NAME", "The parts of this skill."),
    values("--section sections", "TITLE", "Those with this heading."),
    values("--tag tags", "TAG", "Only cases with this tag count."),
    value("--suite", "NAME", "Only the cases of this suite count."),
    *BUDGETS,
    PLAN,
)
def coverage_command(ctx: CommandContext, words: list[str], plan: bool) -> ExitCode:
    parts, ids = _names_and_ids(words)
    wanted = ctx.options(api.CoverageOptions, parts=parts, ids=ids)
    if plan:
        return ctx.show(api.plan_coverage(ctx.workspace(), wanted), report.show_experiment_plan)
    found = ctx.with_steps(api.coverage, ctx.workspace(), wanted)
    ctx.show(found, show_coverage)
    return ExitCode.INTERRUPTED if found.interrupted else ExitCode.OK


def _names_and_ids(words: list[str]) -> tuple[list[str], list[int]]:
    names = [word for word in words if not re.fullmatch(r"[#\d,]+", word)]
    return names, ids_in(word for word in words if word not in names)


def agrees() -> bool:
    """Where there is nobody to answer, that is a no."""
    try:
        return not sys.stdin.closed and click.confirm("Write it?", default=False, err=True)
    except (click.Abort, OSError) as error:
        if isinstance(error.__context__, KeyboardInterrupt):
            raise
        click.echo(err=True)
        return False
