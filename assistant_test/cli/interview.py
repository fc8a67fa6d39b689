"""The questions of `add`."""

import click

from assistant_test import api
from assistant_test.authoring import drafts
from assistant_test.authoring.drafts import section_for
from assistant_test.authoring.tried_message import TriedMessage
from assistant_test.cases import cells
from assistant_test.checks.case_spec import read_spec
from assistant_test.cli.context import CommandContext
from assistant_test.cli.run_commands import show_tried
from assistant_test.report.wording import printable
from assistant_test.text.strings import fold

_NONE = "-"


def ask(question: str, default: str | None = None) -> str:
    shown = f"{question} [{printable(default)}]" if default else question
    return str(click.prompt(shown, default=default, show_default=False, err=True)).strip()


def interview(
    ctx: CommandContext, workspace: api.Workspace, given: api.Case, tried: TriedMessage
) -> api.Case | None:
    """Asks for what the options left out. None if the user decides against the case."""
    message = given.input
    skill = given.expect_skill or ask("Skill", tried.route)
    while faults := drafts.faults(drafts.draft(message, skill), workspace):
        ctx.aside.print(printable(faults[0]), style="yellow")
        skill = ask("Skill", tried.route)
    ctx.say(show_tried, tried)
    contains, checks = given.expect_contains, given.checks_text
    if not contains:
        # Facts from another skill's reply would be the wrong ones to suggest.
        wanted = drafts.draft(message, skill).wanted_routes
        fitting = tried.route in [workspace.assistant.catalog.canonical(name) for name in wanted]
        facts = [each for each in tried.suggested_checks if each.startswith("fact:")]
        of_effects = [each for each in tried.suggested_checks if each not in facts]
        offered = [*(facts or tried.suggested_facts), *of_effects] if fitting else []
        suggested = cells.write_list(offered).replace(r"\|", "|")
        answer = ask(
            f"Facts that the reply must hold, and checks (commas between, {_NONE} for none)",
            suggested or _NONE,
        )
        items = [] if answer == _NONE else cells.read_list(answer)
        checks = [*checks, *(each for each in items if _is_a_check(each))]
        contains = [each for each in items if each not in checks]
    for fact in contains:
        if tried.reply is not None and fold(fact) not in fold(tried.reply):
            ctx.aside.print(printable(f"That reply does not hold '{fact}'."), style="yellow")
    case = drafts.draft(
        message, skill, contains=contains, tags=given.tags, checks=checks, before=given.before
    )
    section = given.section or ask("Section", section_for(case, workspace))
    if not click.confirm("Add it?", default=True, err=True):
        return None
    return case.model_copy(update={"section": section})


def _is_a_check(item: str) -> bool:
    spec = read_spec(api.Case(id=0, checks_text=[item]))
    return ":" in item and item.partition(":")[0].islower() and bool(spec.expectations)
