"""Commands that watch the assistant while the owner does not."""

import os
import shlex
from pathlib import Path

import click

from assistant_test import api
from assistant_test.assistant.assistant import Assistant
from assistant_test.audit.findings import DAYS
from assistant_test.backends.spec import has_api_key
from assistant_test.cli import options
from assistant_test.cli.invocation import Invocation, subcommand, wait_for
from assistant_test.data.status import ExitCode
from assistant_test.disk import files
from assistant_test.errors import INSIDE_DRY_RUN
from assistant_test.guard import night, schedule
from assistant_test.guard.plan import Cost, GuardPlan
from assistant_test.report.audit_report import show_audit
from assistant_test.report.note import link_to_note
from assistant_test.report.page import Page
from assistant_test.report.run_report import show_run
from assistant_test.report.wording import tokens_or_dollars
from assistant_test.text.strings import plural
from assistant_test.workspace.workspace import find_vault

_PASSED_TO_THE_JOB = ("profile", "backend", "model", "token_budget", "max_cost", "timeout", "jobs")


@subcommand
@click.option("--install", is_flag=True, help="Show a daily job, and set it up if you agree.")
@click.option("--uninstall", is_flag=True, help="Remove that job.")
@options.yes
@options.budgets
@options.plan
def guard_command(
    call: Invocation, install: bool, uninstall: bool, plan: bool, yes: bool
) -> ExitCode:
    if install + uninstall + plan > 1:
        raise click.UsageError("guard takes only one of --install, --uninstall and --plan.")
    if plan:
        costs = api.plan_guard(call.workspace())
        call.show(costs, lambda page: _show_plan(page, costs))
    elif install:
        _install(call, yes)
    elif uninstall:
        tests = _tests_folder(call)
        was_there = schedule.uninstall(schedule.job_for(tests, []), tests)
        text = "The daily job was removed." if was_there else "This vault has no daily job."
        call.tell({"uninstalled": was_there}, text)
    else:
        return _guard(call)
    return ExitCode.OK


def _tests_folder(call: Invocation) -> Path:
    """Even if the vault is gone, or its settings cannot be read."""
    if named := call.given["vault"]:
        return Path(named).expanduser().resolve() / files.TESTS
    vault = find_vault(None)
    return vault / files.TESTS if vault else call.workspace().assistant.tests


def _guard(call: Invocation) -> ExitCode:
    tests, scope = _tests_folder(call), night.scope_of(call.given["backend"], call.given["profile"])
    if os.environ.get(INSIDE_DRY_RUN):
        call.workspace()  # it refuses, and that is nothing to alert the owner to
    try:
        run = wait_for(night.guard(tests, scope, call.workspace, None))
    except night.GuardIsRunningError as error:
        call.tell({"error": str(error)}, str(error))
        return ExitCode.INCOMPLETE
    call.show(run, lambda page: show_run(page, run, link_to_note(tests) if run.name else None))
    return run.exit_code


def _show_plan(page: Page, plan: GuardPlan) -> None:
    def line(what: str, cost: Cost) -> None:
        spent = f"about {tokens_or_dollars(cost.tokens, cost.cost_usd)}"
        page.always().line((f"{what}: ", "bold"), f"{plural(cost.cases, 'live case')}, {spent}")

    line("Tonight", plan.tonight)
    line("A quiet night", plan.quiet_night)
    line("A month of quiet nights", plan.month)
    line("Each upgrade adds", plan.upgrade)
    cap = f"A night stops at {plan.token_budget:,} tokens. " if plan.token_budget else ""
    page.always().line(f"{cap}Nothing was called on {plan.backend}.")


def _install(call: Invocation, yes: bool) -> None:
    assistant = call.workspace().assistant
    arguments = ["--vault", str(assistant.vault)]
    if not assistant.settings.project or call.given["project"]:
        arguments += ["--project", str(assistant.project)]
    for name in _PASSED_TO_THE_JOB:
        if (value := call.given[name]) is not None:
            arguments += [f"--{name.replace('_', '-')}", str(value)]
    job = schedule.job_for(assistant.tests, arguments)
    call.say(lambda page: _show_job(page, job, assistant))
    agrees = yes or click.confirm("Set it up?", default=False, err=True)
    if agrees:
        schedule.install(job, assistant.tests)
    when = f"The guard will run every day at {schedule.HOUR:02}:{schedule.MINUTE}."
    text = when if agrees else "Nothing was set up."
    call.show({"installed": agrees, "job": job}, lambda page: page.always("").line(text))


def _show_job(page: Page, job: schedule.Job, assistant: Assistant) -> None:
    for path, text in job.files.items():
        block = page.always(f"Write {path}")
        for line in text.splitlines():
            block.verbatim(line.expandtabs(2))
    for command in job.commands:
        page.always("Run").verbatim(shlex.join(command))
    if job.crontab_line:
        page.always("Add to your crontab").verbatim(job.crontab_line)
    notes = []
    if not assistant.settings.alert:
        notes.append("`alert` is not set, so alerts go to this machine's desktop.")
    if assistant.backend.has_model and has_api_key() and not assistant.config.value("apiKeyHelper"):
        notes.append(
            "The job cannot use the API key of this shell. Set `apiKeyHelper` in Claude Code's "
            "settings, or use --backend claude-code with a login. Until then it cannot run."
        )
    if job.scheduler == "systemd":
        notes.append("To have it run while you are logged out: loginctl enable-linger")
    for note in notes:
        page.always("Note").line((note, "yellow"))


@subcommand
@click.option(
    "--days", type=click.IntRange(1, 36_500), default=DAYS, metavar="N", help=f"Default: {DAYS}."
)
@click.option("--with-model", is_flag=True, help="Send the conversations to the model, to judge.")
@options.budgets
def audit_command(call: Invocation) -> ExitCode:
    found = wait_for(api.audit(call.workspace(), call.options(api.AuditOptions)))
    call.show(found, lambda page: show_audit(page, found))
    return ExitCode.FAILED if found.findings else ExitCode.OK
