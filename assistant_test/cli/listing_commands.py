"""Commands that show the cases and the catalog."""

from assistant_test import api
from assistant_test.cli import options
from assistant_test.cli.invocation import Invocation, subcommand
from assistant_test.data.status import ExitCode
from assistant_test.report.page import Block, Page, Rank
from assistant_test.report.wording import said_once
from assistant_test.text.strings import excerpt, plural


def show_case(block: Block, label: str, case: api.Case) -> None:
    tags = "".join(f" #{tag}" for tag in case.tags)
    block.line(
        f"{label} {excerpt(case.input, 120)} ",
        (f"→ {case.expect_skill or 'any'}", "cyan"),
        (tags, "dim"),
        hang=4,
    )
    if case.before:
        block.line((f"after: {excerpt(' / '.join(case.before), 120)}", "dim"), indent=4, hang=0)
    if wanted := [*(f'"{text}"' for text in case.expect_contains), *case.checks_text]:
        block.line(("; ".join(wanted), "dim"), indent=4, hang=0)


@subcommand
@options.case_ids(required=False)
@options.filters
def list_command(call: Invocation) -> None:
    listed = api.list_cases(call.workspace(), call.options(api.RunOptions))

    def draw(page: Page) -> None:
        reasons = said_once({case.id: case.reason for case in listed.cases})
        for case in listed.cases:
            block = page.detail(Rank.PASS if case.runnable else Rank.DOUBT, case.section)
            show_case(block, f"#{case.id}", case)
            if case.reason:
                block.line((reasons[case.id], "yellow"), indent=4, hang=0)
        page.problems(listed.problems)
        runnable = sum(case.runnable for case in listed.cases)
        page.always("").line(
            f"{plural(len(listed.cases), 'case')}; {runnable} can run on {listed.backend}"
        )

    call.show(listed, draw)


@subcommand
def skills_command(call: Invocation) -> None:
    listed = api.list_skills(call.workspace())

    def draw(page: Page) -> None:
        for skill in listed.skills:
            notes = [
                skill.source,
                skill.alias and f"also {skill.alias}",
                None if skill.offered else "not offered",
            ]
            block = page.detail(Rank.PASS).line(
                (skill.name, "bold"), (f"  {' · '.join(filter(None, notes))}", "dim")
            )
            if skill.description:
                block.line(skill.description, indent=2, hang=0)
        page.problems(listed.problems)

    call.show(listed, draw)


@subcommand
def lint_command(call: Invocation) -> ExitCode:
    found = api.lint(call.workspace())

    def draw(page: Page) -> None:
        page.problems(found.problems, heading=None)
        warnings = len(found.problems) - found.errors
        page.always("").line(f"{plural(found.errors, 'error')}, {plural(warnings, 'warning')}")

    call.show(found, draw)
    return ExitCode.FAILED if found.errors else ExitCode.OK
