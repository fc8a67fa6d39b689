"""Commands that show the cases and the catalog."""

from assistant_test import api
from assistant_test.cli.context import CommandContext, subcommand
from assistant_test.cli.options import ANY_IDS, FILTERS
from assistant_test.data.status import ExitCode
from assistant_test.diagnosis.listing import CaseList, Problems, SkillList
from assistant_test.report.page import Block, Page, Rank
from assistant_test.report.wording import said_once
from assistant_test.text.strings import excerpt, plural


def show_case(block: Block, label: str, case: api.Case) -> None:
    tags = "".join(f" #{tag}" for tag in case.tags)
    route = (f"→ {case.expect_skill or 'any'}", "cyan")
    block.line(f"{label} {excerpt(case.input, 120)} ", route, (tags, "dim"), hang=4)
    if case.before:
        block.line((f"after: {excerpt(' / '.join(case.before), 120)}", "dim"), indent=4, hang=0)
    if wanted := [*(f'"{text}"' for text in case.expect_contains), *case.checks_text]:
        block.line(("; ".join(wanted), "dim"), indent=4, hang=0)


@subcommand(ANY_IDS, *FILTERS)
def list_command(ctx: CommandContext) -> ExitCode:
    return ctx.show(api.list_cases(ctx.workspace(), ctx.options(api.RunOptions)), _show_cases)


def _show_cases(page: Page, listed: CaseList) -> None:
    reasons = said_once({case.id: case.reason for case in listed.cases})
    for case in listed.cases:
        block = page.detail(Rank.PASS if case.runnable else Rank.DOUBT, case.section)
        show_case(block, f"#{case.id}", case)
        if case.reason:
            block.line((reasons[case.id], "yellow"), indent=4, hang=0)
    page.problems(listed.problems)
    total, runnable = plural(len(listed.cases), "case"), sum(case.runnable for case in listed.cases)
    page.always("").line(f"{total}; {runnable} can run on {listed.backend}")


@subcommand()
def skills_command(ctx: CommandContext) -> ExitCode:
    return ctx.show(api.list_skills(ctx.workspace()), _show_skills)


def _show_skills(page: Page, listed: SkillList) -> None:
    for skill in listed.skills:
        alias = skill.alias and f"also {skill.alias}"
        notes = filter(None, [skill.source, alias, None if skill.offered else "not offered"])
        block = page.detail(Rank.PASS).line((skill.name, "bold"), (f"  {' · '.join(notes)}", "dim"))
        if skill.description:
            block.line(skill.description, indent=2, hang=0)
    page.problems(listed.problems)


@subcommand()
def lint_command(ctx: CommandContext) -> ExitCode:
    found = api.lint(ctx.workspace())
    ctx.show(found, _show_problems)
    return ExitCode.FAILED if found.errors else ExitCode.OK


def _show_problems(page: Page, found: Problems) -> None:
    page.problems(found.problems, heading=None)
    warnings = len(found.problems) - found.errors
    page.always("").line(f"{plural(found.errors, 'error')}, {plural(warnings, 'warning')}")
