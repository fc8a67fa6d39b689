"""Commands about saved results."""

from pathlib import Path
from typing import Any

import click

from assistant_test import api
from assistant_test.cli import options
from assistant_test.cli.experiment_commands import exit_code, show_plan, with_steps
from assistant_test.cli.invocation import Invocation
from assistant_test.data.status import ExitCode
from assistant_test.disk import files
from assistant_test.report import wording
from assistant_test.report.bundle import SIGN, render_bundle
from assistant_test.report.stats_report import show_assessment, show_explanation, show_stats


@click.command()
@click.argument("before", required=False)
@click.argument("after", required=False)
@options.everywhere
def stats_command(before: str | None, after: str | None, **given: Any) -> None:
    call = Invocation(given)
    stats = api.stats(call.workspace(), before, after)
    call.show(stats, lambda page: show_stats(page, stats))


@click.command()
@options.case_ids(required=True)
@click.option(
    "--bundle",
    is_flag=False,
    flag_value="",
    metavar="[FILE]",
    help="Write it as one file to share.",
)
@click.option("--prove", is_flag=True, help="Find by experiment which change broke it.")
@options.everywhere
@options.budgets
@options.plan
def explain_command(ids: list[int], bundle: str | None, prove: bool, **given: Any) -> ExitCode:
    if len(ids) != 1:
        raise click.UsageError("explain takes one case ID.")
    call = Invocation(given)
    workspace = call.workspace()
    if given["plan"] and not prove:
        raise click.UsageError("--plan goes with --prove; explain alone calls nothing.")
    if given["plan"]:
        return show_plan(call, api.plan_proof(workspace, ids[0]))
    path = Path(bundle) if bundle else workspace.assistant.tests / f"explain-{ids[0]}.md"
    if bundle is not None:
        files.require_ours(path, SIGN)
    if prove:
        explanation = with_steps(call, api.prove, workspace, ids[0])
    else:
        explanation = api.explain(workspace, ids[0])
    if bundle is None:
        call.show(explanation, lambda page: show_explanation(page, explanation))
    else:
        files.write_atomically(path, render_bundle(explanation))
        call.show({"bundle": str(path)}, lambda page: page.always().verbatim(f"Wrote {path}"))
    return exit_code(explanation.proof) if explanation.proof else ExitCode.OK


@click.command()
@click.argument("run", required=False)
@options.everywhere
def assess_command(run: str | None, **given: Any) -> ExitCode:
    call = Invocation(given)
    assessment = api.assess(call.workspace(), run)
    call.show(assessment, lambda page: show_assessment(page, assessment))
    return ExitCode.INCOMPLETE if assessment.findings else ExitCode.OK


@click.command()
@click.argument("run", required=False)
@options.everywhere
def baseline_command(run: str | None, **given: Any) -> None:
    call = Invocation(given)
    pinned = api.baseline(call.workspace(), run)
    tally = wording.tally(pinned.results)
    text = f"Runs on {pinned.backend} are now compared with {pinned.name} ({tally})."
    document = {"baseline": pinned.name, "backend": pinned.backend, "profile": pinned.profile}
    call.show(document, lambda page: page.always().line(text))
