"""Commands that send messages to the assistant."""

from pathlib import Path

import click

from assistant_test import api
from assistant_test.authoring.tried_message import TriedMessage
from assistant_test.cli.context import CommandContext, showing_progress, subcommand, wait_for
from assistant_test.cli.options import ANY_IDS, FILTERS, FOR_RUNS, PACING, TIMEOUT, flag, value
from assistant_test.data.reason import Impact
from assistant_test.data.run import Mode
from assistant_test.data.status import ExitCode
from assistant_test.disk import files
from assistant_test.report.explain_report import show_trace
from assistant_test.report.junit import SIGN, render_junit
from assistant_test.report.note import link_to_note
from assistant_test.report.page import Page, Rank
from assistant_test.report.run_report import show_run
from assistant_test.report.wording import dollars, said_once, tokens_or_dollars
from assistant_test.runner.plan import REUSED, Plan
from assistant_test.text.strings import excerpt, plural


def _command_for(mode: Mode) -> click.Command:
    @subcommand(ANY_IDS, *FOR_RUNS)
    def command(ctx: CommandContext, plan: bool, junit: str | None) -> ExitCode:
        workspace, wanted = ctx.workspace(), ctx.options(api.RunOptions, mode=mode)
        if plan:
            return ctx.show(api.plan(workspace, wanted), _show_plan)
        if junit:  # before anything is spent
            files.require_ours(Path(junit), SIGN)
        failed = 0

        def advance(result: api.CaseResult, done: int, total: int) -> None:
            nonlocal failed
            failed += result.status is api.Status.FAIL
            update(f"{failed} failed" if failed else "", done, total)

        with showing_progress(ctx.aside) as update:
            run = wait_for(api.run(workspace, wanted, progress=advance))
        ctx.show(run, show_run, link_to_note(workspace.assistant.tests) if run.name else None)
        if junit:
            xml = render_junit(run, strict=workspace.assistant.settings.strict)
            files.write_atomically(Path(junit), xml)
        return run.exit_code

    return command


run_command = _command_for("all")
routing_command = _command_for("routing")
quality_command = _command_for("quality")


def _show_plan(page: Page, plan: Plan) -> None:
    notes = said_once({case.id: case.note for case in plan.cases if case.note != REUSED})
    for case in plan.cases:
        verb = "execute" if case.executes else "route"
        work = f"{verb} ×{case.attempts}, {case.expected_tokens:,} tokens"
        work = "replay" if case.replayed else work + dollars(case.expected_cost_usd, ", ")
        block = page.detail(Rank.DOUBT if case.id in notes else Rank.PASS)
        work = REUSED if case.note == REUSED else work
        block.line(f"#{case.id} {excerpt(case.input, 40)} ", (work, "cyan"))
        if case.id in notes:
            block.line((notes[case.id], "yellow"), indent=4, hang=0)
    page.problems(plan.problems)
    block = page.always("")
    block.line(
        f"{plural(len(plan.cases), 'case')}, {plural(plan.attempts, 'attempt')}, about "
        f"{tokens_or_dollars(plan.expected_tokens, plan.expected_cost_usd)} "
        f"on {plan.backend}. Nothing was called.",
        hang=0,
    )
    if plan.replayed:
        most = dollars(plan.most_cost_usd, "; if none matches, the run costs about ")
        block.line(f"{plan.replayed} will be replayed at no cost{most}.", hang=0)


@subcommand(
    click.Argument(["message"], nargs=-1, required=True),
    flag("--routing", "Stop at the route."),
    value("--freeze", "NAME", "Save what tools answered, as `fixtures: NAME`."),
    TIMEOUT,
)
def try_command(ctx: CommandContext, routing: bool, freeze: str | None) -> ExitCode:
    text = " ".join(ctx.given["message"])
    if routing and freeze:
        raise click.UsageError("--freeze needs the whole answer, so leave out --routing.")
    tried = wait_for(api.try_message(ctx.workspace(), text, routing_only=routing, freeze=freeze))
    ctx.show(tried, show_tried)
    if tried.reasons_for(Impact.ERROR, Impact.OBSTACLE) or tried.route is None:
        return ExitCode.INCOMPLETE
    return ExitCode.FAILED if tried.reasons_for(Impact.FAULT) else ExitCode.OK


def show_tried(page: Page, tried: TriedMessage) -> None:
    head = page.always().line(("Route: ", "bold"), tried.route or "not observed")
    how = "estimated" if tried.usage.estimated else "measured"
    tokens = f"{tried.usage.total:,} tokens ({how})"
    head.line((f"{tried.backend} · {tried.model} · isolation: {tried.isolation} · {tokens}", "dim"))
    show_trace(page, tried)
    for caveat in tried.caveats:
        page.always("Note").line((caveat, "yellow"))
    if tried.suggested_facts:
        page.always("Suggested facts").line(" · ".join(tried.suggested_facts))
    if tried.suggested_checks:
        page.always("Suggested checks").line("; ".join(tried.suggested_checks))
    if tried.frozen:
        name, *_ = Path(tried.frozen[0]).parts[-2:]
        block = page.always("Frozen").line(f"Put `fixtures: {name}` in a case's Checks.")
        for path in tried.frozen:
            block.line(path)
        if len(tried.frozen) == 1:
            block.line("No tool really answered, so only the time was saved.")


@subcommand(ANY_IDS, *FILTERS, *PACING)
def watch_command(ctx: CommandContext) -> ExitCode:
    from assistant_test.cli.watcher import FileWatcher

    wait_for(FileWatcher(ctx).watch())
    return ExitCode.INCOMPLETE
