"""Commands that change cases.md."""

from collections.abc import Callable

import click

from assistant_test import api
from assistant_test.authoring.drafting.draft_trial import Trial
from assistant_test.authoring.drafting.fact_finder import checks_instead_of
from assistant_test.authoring.drafting.real_use import OFFER
from assistant_test.authoring.drafts import Draft, Drafts, cost_of, draft, faults, weaknesses
from assistant_test.authoring.generator import GenerationPlan, ShownDrafts
from assistant_test.cli.context import CommandContext, showing_progress, subcommand, wait_for
from assistant_test.cli.interview import ask, interview
from assistant_test.cli.listing_commands import show_case
from assistant_test.cli.options import DAY_COUNT, IDS, TIMEOUT, YES, flag, value, values
from assistant_test.data.status import ExitCode
from assistant_test.report.page import Page, Rank
from assistant_test.report.wording import tokens_or_dollars
from assistant_test.text.strings import excerpt, id_list, plural

_CELLS = {"message": "input", "skill": "expect_skill", "contains": "expect_contains"}
_CELLS |= {"checks": "checks_text", "tags": "tags", "section": "section", "before": "before"}
"""The arguments of `add`, and the fields of a case that they fill."""


@subcommand(
    value("--input message", "TEXT", "The message.", default=""),
    value("--skill", "NAME", "The route that it should take.", default=""),
    values("--contains", "TEXT", "A string that the reply must hold."),
    values("--check checks", "ENTRY", "An entry for Checks."),
    values("--before", "TEXT", "An earlier message."),
    values("--tag tags", "TAG"),
    value("--section", "TITLE", "Default: the one that fits.", default=""),
    value("--from finding", "FINDING", "A finding of `audit`, or an offer."),
    flag("--freeze", "Try it, and keep what tools answered as its fixtures."),
    YES,
)
def add_command(ctx: CommandContext, finding: str | None, yes: bool, freeze: bool) -> ExitCode:
    workspace, wanted = ctx.workspace(), draft(**{name: ctx.given[name] for name in _CELLS})
    if finding is None:
        added = _add_a_message(ctx, workspace, wanted, yes=yes, freeze=freeze)
    elif wanted.input or wanted.before or freeze:
        raise click.UsageError("--from brings its own messages and fixtures.")
    else:
        added = _add_a_finding(ctx, workspace, finding, wanted, yes=yes)
    if added is None:
        return ctx.tell({"id": None}, "Nothing was added.")
    warnings = []
    for problem in api.lint(workspace).problems:
        is_about_it = problem.line == added.line or f"cases {added.id} and " in problem.message
        if problem.file == "cases.md" and is_about_it:
            warnings.append(problem.message)
            if ctx.as_json:
                ctx.aside.print(str(problem))
    return ctx.show(added, _show_added, warnings, workspace)


def _add_a_message(
    ctx: CommandContext, workspace: api.Workspace, wanted: api.Case, *, yes: bool, freeze: bool
) -> api.Case | None:
    if yes and not wanted.input:
        raise click.UsageError("add --yes needs --input and --skill.")
    case: api.Case | None = wanted
    tried = None
    if freeze or not yes:
        wanted = wanted.model_copy(update={"input": wanted.input or ask("Message")})
        tried = wait_for(api.try_message(workspace, wanted.input, before=wanted.before))
        case = wanted if yes else interview(ctx, workspace, wanted, tried)
    if case is None:
        return None
    cells = {name: getattr(case, field) for name, field in _CELLS.items()}
    return api.add(workspace, **cells, freeze=tried if freeze else None)


def _add_a_finding(
    ctx: CommandContext, workspace: api.Workspace, finding: str, more: api.Case, *, yes: bool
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

    ctx.say(draw)
    if not (yes or click.confirm("Add it?", default=False, err=True)):
        return None
    if workspace.assistant.backend.has_model:
        trial = _tried(ctx, workspace, [case])
        if trial.interrupted:
            raise click.Abort
        if trial.cases:
            ctx.aside.print("It passes today.")
            case = trial.cases[0]
        elif finding.strip().lower().startswith(OFFER):
            raise api.AssistantTestError(f"Nothing was added: {trial.dropped[0]}")
        else:  # a finding's case is there to fail until the fault is repaired
            ctx.aside.print(trial.dropped[0])
    return api.write_drafts(workspace, [case])[0]


def _about_trying(workspace: api.Workspace, cases: list[api.Case]) -> str:
    backend = workspace.assistant.settings.backend
    if not workspace.assistant.backend.has_model:
        return f"No draft is tried, since {backend} has no model. Use --backend claude-code."
    cost = cost_of(cases, workspace.assistant)
    about = tokens_or_dollars(cost.total, cost.cost_usd)
    return f"Each draft is first tried on {backend}, for about {about} in all."


def _tried(ctx: CommandContext, workspace: api.Workspace, cases: list[api.Case]) -> Trial:
    with showing_progress(ctx.aside) as update:

        def advance(_: api.CaseResult, done: int, total: int) -> None:
            update("Trying the drafts", done, total)

        return wait_for(api.try_drafts(workspace, cases, progress=advance))


def _show_added(page: Page, added: api.Case, warnings: list[str], workspace: api.Workspace) -> None:
    block = page.always().line(f"Added #{added.id} to '{added.section}' (cases.md:{added.line}).")
    if added.checks_text:
        block.line(("; ".join(added.checks_text), "dim"))
    for warning in warnings:
        block.line((f"Warning: {warning}", "yellow"))
    for text, check in checks_instead_of(added.expect_contains, workspace.assistant):
        block.line(f"'{text}' is in a note. To follow that as it changes, check `{check}`.")
    block.line(f"Next: assistant-test {added.id}")


@subcommand(
    value("--total", "N", "At most this many. Default: 20.", int),
    values("--class classes", "NAME", "functional (default), non-functional, adversarial."),
    values("--category categories", "NAME", "Such as happy_path or prompt_injection."),
    values("--skill skills", "NAME", "Default: every skill."),
    value("--part", "NAME", "A part that `coverage` names, such as CLAUDE.md#Locks."),
    value("--instruction", "TEXT", "Your own guidance for the model."),
    flag("--notes", "Show the model your notes, to expect facts from them."),
    flag("--history", "Show the model your latest real messages."),
    flag("--plan", "Print the plan and call nothing."),
    YES,
    TIMEOUT,
)
def generate_command(ctx: CommandContext, plan: bool, yes: bool) -> ExitCode:
    workspace = ctx.workspace()
    lists = {}
    for name in ("classes", "categories", "skills"):
        lists[name] = [part.strip() for value in ctx.given[name] for part in value.split(",")]
    wanted = ctx.options(api.GenerateOptions, **lists)
    planned = api.plan_generation(workspace, wanted)
    if plan:
        return ctx.show(planned, _show_plan)
    ctx.say(_show_plan, planned)
    shown = ShownDrafts.take(workspace, wanted)
    drafts = shown if yes and shown else _generate(ctx, workspace, wanted)
    if ctx.is_brief and not yes:  # in a chat, the yes comes as a second command
        ShownDrafts.keep(workspace, wanted, drafts)
    _review(ctx, workspace, drafts, yes)
    return ExitCode.OK if drafts.cases else ExitCode.INCOMPLETE


def _generate(ctx: CommandContext, workspace: api.Workspace, wanted: api.GenerateOptions) -> Drafts:
    generated = wait_for(api.generate(workspace, wanted))
    used = f"Used {generated.usage.total:,} tokens."
    if generated.short_of:
        used += f" Fewer than planned for {', '.join(generated.short_of)}."
    ctx.say(lambda page: page.always().line(used))
    return generated


def _show_plan(page: Page, plan: GenerationPlan) -> None:
    counts = ", ".join(f"{count} {name}" for name, count in plan.categories.items())
    block = page.always().line(("Plan: ", "bold"), counts)
    block.line(f"For {', '.join(plan.skills)}. About {plan.expected_tokens:,} tokens.")
    if changed := ", ".join(plan.changed_skills):
        block.line((f"Changed since their cases were drafted: {changed}", "yellow"))


@subcommand(
    click.Argument(["file"], type=click.Path(), required=False),
    value("--skill", "NAME", "The skill that the file is about."),
    flag("--history", "Read this project's Claude Code transcripts."),
    value("--days", "N", "Only the last N days.", DAY_COUNT),
    value("--total", "N", "At most this many. Default: 50.", click.IntRange(1)),
    flag("--with-model", "Send the messages to the model, to find corrections."),
    YES,
)
def import_command(ctx: CommandContext, file: str | None, history: bool, yes: bool) -> ExitCode:
    wanted = ctx.options(api.HistoryOptions)
    if history == (file is not None):
        raise click.UsageError("import takes either a FILE or --history.")
    if file is not None and (wanted.days or ctx.given["total"] or wanted.with_model):
        raise click.UsageError("--days, --total and --with-model go with --history.")
    workspace = ctx.workspace()
    if file is not None:
        return _review(ctx, workspace, api.read_import(workspace, file, wanted.skill), yes)
    if wanted.with_model and workspace.assistant.backend.has_model:
        backend = workspace.assistant.settings.backend
        ctx.aside.print(f"Sending your messages, and the ends of the replies, to {backend}.")
    found = wait_for(api.read_history(workspace, wanted))
    return _review(ctx, workspace, found, yes, tries=True)


def _review(
    ctx: CommandContext, workspace: api.Workspace, drafts: Drafts, yes: bool, *, tries: bool = False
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

    ctx.say(draw)
    trial = Trial(cases=drafts.cases if yes or not drafts.cases else _chosen(drafts.cases))
    if tries and workspace.assistant.backend.has_model:
        trial = _tried(ctx, workspace, trial.cases)
        ctx.say(lambda page: [page.always("Not kept").line(each) for each in trial.dropped])
    added = api.write_drafts(workspace, trial.cases)
    ids = id_list(case.id for case in added)
    text = f"Added {plural(len(added), 'case')}: {ids}" if added else "Nothing was added."
    dropped, weak = [*drafts.dropped, *trial.dropped], weaknesses(added) if drafts.weak else []
    ctx.tell({"added": added, "dropped": dropped, "weak": weak}, text)
    return ExitCode.INCOMPLETE if trial.stopped_because else ExitCode.OK


def _chosen(cases: list[api.Case]) -> list[api.Case]:
    while True:
        answer = ask("Write these? y, n, or the numbers to leave out", "n").lower()
        numbers = answer.replace(",", " ").split()
        if answer in ("y", "yes", "n", "no"):
            return cases if answer.startswith("y") else []
        if numbers and all(number.isdecimal() for number in numbers):
            return [case for at, case in enumerate(cases, start=1) if at not in map(int, numbers)]


def _curating(done: str, change: Callable[..., list[api.Case]]) -> click.Command:
    @subcommand(IDS, YES)
    def command(ctx: CommandContext, ids: list[int]) -> ExitCode:
        return ctx.show({done: change(ctx.workspace(), ids)}, draw)

    def draw(page: Page, changed: dict[str, list[api.Case]]) -> None:
        for case in changed[done]:
            show_case(page.always(), f"{done.capitalize()} #{case.id}", case)
        if not changed[done]:
            page.always().line(f"Already {done}.")

    return command


exclude_command = _curating("excluded", api.exclude)
include_command = _curating("included", api.include)
delete_command = _curating("deleted", api.delete)
