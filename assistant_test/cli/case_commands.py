"""Commands that change cases.md."""

from collections.abc import Callable, Collection

import click

from assistant_test import api
from assistant_test.authoring.drafting.draft_trial import Trial
from assistant_test.authoring.drafting.fact_finder import checks_instead_of
from assistant_test.authoring.drafting.real_use import OFFER
from assistant_test.authoring.drafts import Draft, Drafts, cost_of, draft, faults, weaknesses
from assistant_test.cli import options
from assistant_test.cli.interview import ask, interview
from assistant_test.cli.invocation import Invocation, showing_progress, subcommand, wait_for
from assistant_test.cli.listing_commands import show_case
from assistant_test.data.status import ExitCode
from assistant_test.report.page import Page, Rank
from assistant_test.report.wording import tokens_or_dollars
from assistant_test.text.strings import excerpt, id_list, plural


@subcommand
@click.option("--input", "message", default="", metavar="TEXT", help="The message.")
@click.option("--skill", default="", metavar="NAME", help="The route that it should take.")
@click.option(
    "--contains", multiple=True, metavar="TEXT", help="A string that the reply must hold."
)
@click.option("--check", "checks", multiple=True, metavar="ENTRY", help="An entry for Checks.")
@click.option("--before", multiple=True, metavar="TEXT", help="An earlier message.")
@click.option("--tag", "tags", multiple=True, metavar="TAG")
@click.option("--section", default="", metavar="TITLE", help="Default: the one that fits.")
@click.option("--from", "finding", metavar="FINDING", help="A finding of `audit`, or an offer.")
@click.option(
    "--freeze", is_flag=True, help="Try it, and keep what tools answered as its fixtures."
)
@options.yes
def add_command(
    call: Invocation, message: str, skill: str, finding: str | None, yes: bool, freeze: bool
) -> None:
    workspace = call.workspace()
    cells = {name: call.given[name] for name in ("contains", "tags", "checks", "section", "before")}
    wanted = draft(message, skill, **cells)
    if finding is None:
        added = _add_a_message(call, workspace, wanted, yes=yes, freeze=freeze)
    elif wanted.input or wanted.before or freeze:
        raise click.UsageError("--from brings its own messages and fixtures.")
    else:
        added = _add_a_finding(call, workspace, finding, wanted, yes=yes)
    if added is None:
        call.tell({"id": None}, "Nothing was added.")
    else:
        _show_added(call, workspace, added)


def _add_a_message(
    call: Invocation, workspace: api.Workspace, wanted: api.Case, *, yes: bool, freeze: bool
) -> api.Case | None:
    if yes and not wanted.input:
        raise click.UsageError("add --yes needs --input and --skill.")
    case: api.Case | None = wanted
    tried = None
    if freeze or not yes:
        wanted = wanted.model_copy(update={"input": wanted.input or ask("Message")})
        tried = wait_for(api.try_message(workspace, wanted.input, before=wanted.before))
        case = wanted if yes else interview(call, workspace, wanted, tried)
    if case is None:
        return None
    return api.add(
        workspace,
        case.input,
        case.expect_skill,
        contains=case.expect_contains,
        tags=case.tags,
        checks=case.checks_text,
        section=case.section,
        before=case.before,
        freeze=tried if freeze else None,
    )


def _add_a_finding(
    call: Invocation, workspace: api.Workspace, finding: str, more: api.Case, *, yes: bool
) -> api.Case | None:
    """`more` is what the options add to it."""
    case = api.draft_from_finding(workspace, finding)
    update: dict[str, object] = {
        "expect_skill": more.expect_skill or case.expect_skill,
        "section": more.section or case.section,
    }
    for name in ("expect_contains", "tags", "checks_text"):
        update[name] = [*getattr(case, name), *getattr(more, name)]
    case = case.model_copy(update=update)
    if mistakes := faults(case, workspace):
        raise api.AssistantTestError(f"Nothing was added: {mistakes[0]}")

    def draw(page: Page) -> None:
        show_case(page.always("Draft"), finding, case)
        for name, text in case.files.items() if isinstance(case, Draft) else ():
            if name.startswith("fixtures/"):
                page.always("Its fixtures").line(f"{name}: ", (excerpt(str(text), 300), "dim"))
        for line in [*weaknesses([case]), _about_trying(workspace, [case])]:
            page.always().line(line)

    call.say(draw)
    if not (yes or click.confirm("Add it?", default=False, err=True)):
        return None
    if workspace.assistant.backend.has_model:
        trial = _tried(call, workspace, [case])
        if trial.interrupted:
            raise click.Abort
        if trial.cases:
            call.aside.print("It passes today.")
            case = trial.cases[0]
        elif finding.strip().lower().startswith(OFFER):
            raise api.AssistantTestError(f"Nothing was added: {trial.dropped[0]}")
        else:  # a finding's case is there to fail until the fault is repaired
            call.aside.print(trial.dropped[0])
    return api.write_drafts(workspace, [case])[0]


def _about_trying(workspace: api.Workspace, cases: list[api.Case]) -> str:
    backend = workspace.assistant.settings.backend
    if not workspace.assistant.backend.has_model:
        return f"No draft is tried, since {backend} has no model. Use --backend claude-code."
    cost = cost_of(cases, workspace.assistant)
    about = tokens_or_dollars(cost.total, cost.cost_usd)
    return f"Each draft is first tried on {backend}, for about {about} in all."


def _tried(call: Invocation, workspace: api.Workspace, cases: list[api.Case]) -> Trial:
    with showing_progress(call.aside) as update:

        def advance(_: api.CaseResult, done: int, total: int) -> None:
            update("Trying the drafts", done, total)

        return wait_for(api.try_drafts(workspace, cases, progress=advance))


def _show_added(call: Invocation, workspace: api.Workspace, added: api.Case) -> None:
    warnings = []
    for problem in api.lint(workspace).problems:
        if problem.file == "cases.md" and (
            problem.line == added.line or f"cases {added.id} and " in problem.message
        ):
            warnings.append(problem)
    if call.as_json:
        for warning in warnings:
            call.aside.print(str(warning))

    def draw(page: Page) -> None:
        block = page.always().line(
            f"Added #{added.id} to '{added.section}' (cases.md:{added.line})."
        )
        if added.checks_text:
            block.line(("; ".join(added.checks_text), "dim"))
        for warning in warnings:
            block.line((f"Warning: {warning.message}", "yellow"))
        for text, check in checks_instead_of(added.expect_contains, workspace.assistant):
            block.line(f"'{text}' is in a note. To follow that as it changes, check `{check}`.")
        block.line(f"Next: assistant-test {added.id}")

    call.show(added, draw)


@subcommand
@click.option("--total", type=int, default=20, metavar="N", help="At most this many. Default: 20.")
@click.option(
    "--class",
    "classes",
    multiple=True,
    metavar="NAME",
    help="functional (default), non-functional, adversarial.",
)
@click.option(
    "--category",
    "categories",
    multiple=True,
    metavar="NAME",
    help="Such as happy_path or prompt_injection.",
)
@click.option("--skill", "skills", multiple=True, metavar="NAME", help="Default: every skill.")
@click.option(
    "--part", metavar="NAME", help="A part that `coverage` names, such as CLAUDE.md#Locks."
)
@click.option("--instruction", default="", metavar="TEXT", help="Your own guidance for the model.")
@click.option("--notes", is_flag=True, help="Show the model your notes, to expect facts from them.")
@click.option("--history", is_flag=True, help="Show the model your latest real messages.")
@click.option("--plan", is_flag=True, help="Print the plan and call nothing.")
@options.yes
@options.timeout
def generate_command(call: Invocation, plan: bool, yes: bool) -> ExitCode:
    workspace = call.workspace()
    lists = {}
    for name in ("classes", "categories", "skills"):
        lists[name] = [part.strip() for value in call.given[name] for part in value.split(",")]
    wanted = call.options(api.GenerateOptions, **lists)
    planned = api.plan_generation(workspace, wanted)

    def draw(page: Page) -> None:
        counts = ", ".join(f"{count} {name}" for name, count in planned.categories.items())
        block = page.always().line(("Plan: ", "bold"), counts)
        block.line(f"For {', '.join(planned.skills)}. About {planned.expected_tokens:,} tokens.")
        if changed := ", ".join(planned.changed_skills):
            block.line((f"Changed since their cases were drafted: {changed}", "yellow"))

    if plan:
        call.show(planned, draw)
        return ExitCode.OK
    call.say(draw)
    generated = wait_for(api.generate(workspace, wanted))
    used = f"Used {generated.usage.total:,} tokens."
    if generated.short_of:
        used += f" Fewer than planned for {', '.join(generated.short_of)}."
    call.say(lambda page: page.always().line(used))
    _review(call, workspace, generated, yes)
    return ExitCode.OK if generated.cases else ExitCode.INCOMPLETE


@subcommand
@click.argument("file", type=click.Path(), required=False)
@click.option("--skill", metavar="NAME", help="The skill that the file is about.")
@click.option("--history", is_flag=True, help="Read this project's Claude Code transcripts.")
@click.option("--days", type=click.IntRange(1, 36_500), metavar="N", help="Only the last N days.")
@click.option(
    "--total", type=click.IntRange(1), metavar="N", help="At most this many. Default: 50."
)
@click.option(
    "--with-model", is_flag=True, help="Send the messages to the model, to find corrections."
)
@options.yes
def import_command(call: Invocation, file: str | None, history: bool, yes: bool) -> ExitCode:
    wanted = call.options(api.HistoryOptions)
    if history == (file is not None):
        raise click.UsageError("import takes either a FILE or --history.")
    if file is not None and (wanted.days or call.given["total"] or wanted.with_model):
        raise click.UsageError("--days, --total and --with-model go with --history.")
    workspace = call.workspace()
    if file is not None:
        return _review(call, workspace, api.read_import(workspace, file, wanted.skill), yes)
    if wanted.with_model and workspace.assistant.backend.has_model:
        backend = workspace.assistant.settings.backend
        call.aside.print(f"Sending your messages, and the ends of the replies, to {backend}.")
    found = wait_for(api.read_history(workspace, wanted))
    return _review(call, workspace, found, yes, tries=True)


def _review(
    call: Invocation, workspace: api.Workspace, drafts: Drafts, yes: bool, *, tries: bool = False
) -> ExitCode:
    def draw(page: Page) -> None:
        for number, case in enumerate(drafts.cases, start=1):
            show_case(page.detail(Rank.DOUBT, "Drafts"), f"{number}.", case)
        for line in drafts.weak:
            page.detail(Rank.CONTEXT, "A wrong answer would pass").line(line)
        for reason in drafts.dropped:
            page.detail(Rank.CONTEXT, "Not carried over").line(reason)
        if tries and drafts.cases:
            page.always().line(_about_trying(workspace, drafts.cases))

    call.say(draw)
    trial = Trial(cases=drafts.cases if yes or not drafts.cases else _chosen(drafts.cases))
    if tries and workspace.assistant.backend.has_model:
        trial = _tried(call, workspace, trial.cases)
        call.say(lambda page: [page.always("Not kept").line(each) for each in trial.dropped])
    added = api.write_drafts(workspace, trial.cases)
    ids = id_list(case.id for case in added)
    text = f"Added {plural(len(added), 'case')}: {ids}" if added else "Nothing was added."
    dropped, weak = [*drafts.dropped, *trial.dropped], weaknesses(added) if drafts.weak else []
    call.tell({"added": added, "dropped": dropped, "weak": weak}, text)
    return ExitCode.INCOMPLETE if trial.stopped_because else ExitCode.OK


def _chosen(cases: list[api.Case]) -> list[api.Case]:
    while True:
        answer = ask("Write these? y, n, or the numbers to leave out", "n").lower()
        numbers = answer.replace(",", " ").split()
        if answer in ("y", "yes", "n", "no"):
            return cases if answer.startswith("y") else []
        if numbers and all(number.isdecimal() for number in numbers):
            return [case for at, case in enumerate(cases, start=1) if at not in map(int, numbers)]


def _curating(
    done: str, change: Callable[[api.Workspace, Collection[int]], list[api.Case]]
) -> click.Command:
    @subcommand
    @options.case_ids(required=True)
    @options.yes
    def made(call: Invocation, ids: list[int]) -> None:
        changed = change(call.workspace(), ids)

        def draw(page: Page) -> None:
            for case in changed:
                show_case(page.always(), f"{done.capitalize()} #{case.id}", case)
            if not changed:
                page.always().line(f"Already {done}.")

        call.show({done: changed}, draw)

    return made


exclude_command = _curating("excluded", api.exclude)
include_command = _curating("included", api.include)
delete_command = _curating("deleted", api.delete)
