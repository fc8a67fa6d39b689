"""Commands that send messages to the assistant."""

from pathlib import Path

import click

from assistant_test import api
from assistant_test.authoring.tried_message import TriedMessage
from assistant_test.cli import options
from assistant_test.cli.invocation import Invocation, showing_progress, subcommand, wait_for
from assistant_test.data.reason import Impact
from assistant_test.data.run import Mode
from assistant_test.data.status import ExitCode
from assistant_test.disk import files
from assistant_test.report.explain_report import show_trace
from assistant_test.report.junit import SIGN, render_junit
from assistant_test.report.note import link_to_note
from assistant_test.report.page import Page, Rank
from assistant_test.report.run_report import show_run
from assistant_test.report.wording import dollars, printable, said_once, tokens_or_dollars
from assistant_test.results.run_file import run_as_json
from assistant_test.runner.plan import REUSED, Plan
from assistant_test.text.strings import excerpt, plural


def _command_for(mode: Mode) -> click.Command:
    @subcommand
    @options.case_ids(required=False)
    @options.for_runs
    def made(call: Invocation, plan: bool, junit: str | None) -> ExitCode:
        workspace, wanted = call.workspace(), call.options(api.RunOptions, mode=mode)
        if plan:
            planned = api.plan(workspace, wanted)
            call.show(planned, lambda page: _show_plan(page, planned))
            return ExitCode.OK
        if junit:  # before anything is spent
            files.require_ours(Path(junit), SIGN)
        run = _run_with_progress(call, workspace, wanted)
        link = link_to_note(workspace.assistant.tests) if run.name else None
        call.show(run, lambda page: show_run(page, run, link))
        if junit:
            xml = render_junit(run, strict=workspace.assistant.settings.strict)
            files.write_atomically(Path(junit), xml)
        return run.exit_code

    return made


run_command = _command_for("all")
routing_command = _command_for("routing")
quality_command = _command_for("quality")


def _run_with_progress(
    call: Invocation, workspace: api.Workspace, wanted: api.RunOptions
) -> api.Run:
    with showing_progress(call.aside) as update:
        failed = 0

        def advance(result: api.CaseResult, done: int, total: int) -> None:
            nonlocal failed
            failed += result.status is api.Status.FAIL
            update(f"{failed} failed" if failed else "", done, total)

        return wait_for(api.run(workspace, wanted, progress=advance))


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


@subcommand
@click.argument("message", nargs=-1, required=True)
@click.option("--routing", is_flag=True, help="Stop at the route.")
@click.option("--freeze", metavar="NAME", help="Save what tools answered, as `fixtures: NAME`.")
@options.timeout
def try_command(
    call: Invocation, message: tuple[str, ...], routing: bool, freeze: str | None
) -> ExitCode:
    text = " ".join(message)
    if routing and freeze:
        raise click.UsageError("--freeze needs the whole answer, so leave out --routing.")
    tried = wait_for(api.try_message(call.workspace(), text, routing_only=routing, freeze=freeze))
    call.show(tried, lambda page: show_tried(page, tried))
    unseen = tried.reasons_for(Impact.ERROR, Impact.OBSTACLE) or tried.route is None
    if unseen:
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


@subcommand
@options.case_ids(required=False)
@options.filters
@options.pacing
def watch_command(call: Invocation) -> ExitCode:
    from assistant_test.cli.watcher import FileWatcher

    workspace = call.workspace()
    link = link_to_note(workspace.assistant.tests)

    def show(event: api.Run | str) -> None:
        if isinstance(event, str):
            call.say(lambda page: page.always().line((event, "yellow")))
        elif call.as_json:
            click.echo(run_as_json(event, on_one_line=True))
        else:
            call.show(event, lambda page: show_run(page, event, link))
        call.aside.print("Watching. Ctrl-C stops.\n", style="dim")

    def announce(saved: list[str]) -> None:
        call.aside.print(printable(f"Saved: {excerpt(', '.join(saved), 200)}"), style="bold")

    wait_for(FileWatcher(workspace, call.options(api.RunOptions), show, announce).watch())
    return ExitCode.INCOMPLETE
