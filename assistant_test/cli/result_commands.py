"""Commands about saved results."""

from pathlib import Path

import click

from assistant_test import api
from assistant_test.cli import options
from assistant_test.cli.experiment_commands import exit_code, show_plan
from assistant_test.cli.invocation import Invocation, subcommand
from assistant_test.data.status import ExitCode
from assistant_test.disk import files
from assistant_test.report import wording
from assistant_test.report.explain_report import SIGN, render_bundle, show_explanation
from assistant_test.report.stats_report import show_assessment, show_stats


@subcommand
@click.argument("before", required=False)
@click.argument("after", required=False)
def stats_command(call: Invocation, before: str | None, after: str | None) -> None:
    stats = api.stats(call.workspace(), before, after)
    call.show(stats, lambda page: show_stats(page, stats))


@subcommand
@options.case_ids(required=True)
@click.option(
    "--bundle",
    is_flag=False,
    flag_value="",
    metavar="[FILE]",
    help="Write it as one file to share.",
)
@click.option("--prove", is_flag=True, help="Find by experiment which change broke it.")
@options.budgets
@options.plan
def explain_command(
    call: Invocation, ids: list[int], bundle: str | None, prove: bool, plan: bool
) -> ExitCode:
    if len(ids) != 1:
        raise click.UsageError("explain takes one case ID.")
    workspace = call.workspace()
    if plan and not prove:
        raise click.UsageError("--plan goes with --prove; explain alone calls nothing.")
    if plan:
        return show_plan(call, api.plan_proof(workspace, ids[0]))
    path = Path(bundle) if bundle else workspace.assistant.tests / f"explain-{ids[0]}.md"
    if bundle is not None:
        files.require_ours(path, SIGN)
    if prove:
        explanation = call.with_steps(api.prove, workspace, ids[0])
    else:
        explanation = api.explain(workspace, ids[0])
    if bundle is None:
        call.show(explanation, lambda page: show_explanation(page, explanation))
    else:
        files.write_atomically(path, render_bundle(explanation))
        call.show({"bundle": str(path)}, lambda page: page.always().verbatim(f"Wrote {path}"))
    return exit_code(explanation.proof) if explanation.proof else ExitCode.OK


@subcommand
@click.argument("run", required=False)
def assess_command(call: Invocation, run: str | None) -> ExitCode:
    assessment = api.assess(call.workspace(), run)
    call.show(assessment, lambda page: show_assessment(page, assessment))
    return ExitCode.INCOMPLETE if assessment.findings else ExitCode.OK


@subcommand
@click.argument("run", required=False)
@options.yes
def baseline_command(call: Invocation, run: str | None) -> None:
    pinned = api.baseline(call.workspace(), run)
    tally = wording.tally(pinned.results)
    text = f"Runs on {pinned.backend} are now compared with {pinned.name} ({tally})."
    document = {"baseline": pinned.name, "backend": pinned.backend, "profile": pinned.profile}
    call.tell(document, text)
