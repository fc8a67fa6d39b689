"""Commands that watch the assistant while the owner does not."""

import os
import shlex
from pathlib import Path
from typing import Any

import click

from assistant_test import api
from assistant_test.assistant.assistant import Assistant
from assistant_test.audit.findings import DAYS
from assistant_test.backends.spec import has_api_key
from assistant_test.cli import options
from assistant_test.cli.invocation import Invocation, wait_for
from assistant_test.data.status import ExitCode
from assistant_test.disk import files
from assistant_test.errors import INSIDE_DRY_RUN
from assistant_test.guard import night, schedule
from assistant_test.guard.plan import Cost, GuardPlan
from assistant_test.report.audit_report import show_audit
from assistant_test.report.note import link_to_note
from assistant_test.report.page import Page
from assistant_test.report.run_report import show_run
from assistant_test.report.wording import dollars
from assistant_test.text.strings import plural
from assistant_test.workspace.locate import find_vault

_PASSED_TO_THE_JOB = ("profile", "backend", "model", "token_budget", "max_cost", "timeout", "jobs")


@click.command()
@click.option("--install", is_flag=True, help="Show a daily job, and set it up if you agree.")
@click.option("--uninstall", is_flag=True, help="Remove that job.")
@options.yes
@options.everywhere
@options.budgets
@options.plan
def guard_command(install: bool, uninstall: bool, yes: bool, **given: Any) -> ExitCode:
    call = Invocation(given)
    if install + uninstall + given["plan"] > 1:
        raise click.UsageError("guard takes only one of --install, --uninstall and --plan.")
    if given["plan"]:
        plan = api.plan_guard(call.workspace())
        call.show(plan, lambda page: _show_plan(page, plan))
    elif install:
        _install(call, yes)
    elif uninstall:
        tests = _tests_folder(call)
        was_there = schedule.uninstall(schedule.job_for(tests, []), tests)
        text = "The daily job was removed." if was_there else "This vault has no daily job."
        call.show({"uninstalled": was_there}, lambda page: page.always().line(text))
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
        text = str(error)
        call.show({"error": text}, lambda page: page.always().line(text))
        return ExitCode.INCOMPLETE
    call.show(run, lambda page: show_run(page, run, link_to_note(tests) if run.name else None))
    return run.exit_code


def _show_plan(page: Page, plan: GuardPlan) -> None:
    def line(what: str, cost: Cost) -> None:
        spent = f"about {cost.tokens:,} tokens{dollars(cost.cost_usd, ' or ')}"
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


@click.command()
@click.option(
    "--days", type=click.IntRange(1, 36_500), default=DAYS, metavar="N", help=f"Default: {DAYS}."
)
@click.option("--with-model", is_flag=True, help="Send the conversations to the model, to judge.")
@options.everywhere
@options.budgets
def audit_command(days: int, with_model: bool, **given: Any) -> ExitCode:
    call = Invocation(given)
    wanted = api.AuditOptions(days=days, with_model=with_model)
    found = wait_for(api.audit(call.workspace(), wanted))
    call.show(found, lambda page: show_audit(page, found))
    return ExitCode.FAILED if found.findings else ExitCode.OK
