"""Commands that watch the assistant while the owner does not."""

import os
import shlex
from contextlib import suppress
from pathlib import Path

import click

from assistant_test import api
from assistant_test.assistant.assistant import Assistant
from assistant_test.audit.findings import DAYS
from assistant_test.cli import options
from assistant_test.cli.invocation import Invocation, subcommand, wait_for
from assistant_test.data.run import Run
from assistant_test.data.status import ExitCode
from assistant_test.diagnosis.unheard import why_it_may_go_unheard
from assistant_test.disk import files
from assistant_test.errors import INSIDE_DRY_RUN, AssistantTestError, describe
from assistant_test.guard import alert_delivery, job_proof, job_start, night, schedule
from assistant_test.guard.plan import Cost, GuardPlan
from assistant_test.report.audit_report import show_audit
from assistant_test.report.note import link_to_note
from assistant_test.report.page import Page
from assistant_test.report.run_report import show_run
from assistant_test.report.wording import tokens_or_dollars
from assistant_test.text.masking import redacted
from assistant_test.text.strings import plural
from assistant_test.workspace.workspace import find_vault


@subcommand
@click.option("--install", is_flag=True, help="Show a daily job, and set it up if you agree.")
@click.option("--uninstall", is_flag=True, help="Remove that job.")
@click.option("--test-alert", is_flag=True, help="Send an alert that is only a test.")
@click.option("--if-due", is_flag=True, help="Do nothing if tonight's check is done, as the job.")
@click.option("--proof", is_flag=True, hidden=True)
@options.yes
@options.budgets
@options.plan
def guard_command(call: Invocation, yes: bool) -> ExitCode:
    ways = {
        "install": lambda: _install(call, yes),
        "uninstall": lambda: _uninstall(call),
        "plan": lambda: _plan(call),
        "test_alert": lambda: _test_alert(call),
        "if_due": lambda: _as_the_job(call),
        "proof": lambda: _prove_the_job(call),
    }
    asked = [name for name in ways if call.given[name]]
    if asked[1:]:
        flags = " and ".join(f"--{name.replace('_', '-')}" for name in asked)
        raise click.UsageError(f"guard takes only one of {flags}.")
    return ways[asked[0]]() if asked else _guard(call)


def _plan(call: Invocation) -> ExitCode:
    costs = api.plan_guard(call.workspace())
    call.show(costs, lambda page: _show_plan(page, costs))
    return ExitCode.OK


def _uninstall(call: Invocation) -> ExitCode:
    was_there = schedule.uninstall(_tests_folder(call))
    text = "The daily job was removed." if was_there else "This vault has no daily job."
    call.tell({"uninstalled": was_there}, text)
    return ExitCode.OK


def _test_alert(call: Invocation) -> ExitCode:
    text = "This is a test from assistant-test. Its alerts about your assistant will come here."
    if why := alert_delivery.send(text, call.workspace().assistant):
        raise AssistantTestError(f"The test alert was not delivered: {why}")
    call.tell({"delivered": True}, "The test alert was delivered.")
    return ExitCode.OK


def _tests_folder(call: Invocation) -> Path:
    """Even if the vault is gone, or its settings cannot be read."""
    if named := call.given["vault"]:
        return Path(named).expanduser().resolve() / files.TESTS
    vault = find_vault(None)
    return vault / files.TESTS if vault else call.workspace().assistant.tests


def _check(call: Invocation) -> Run:
    tests, scope = _tests_folder(call), night.scope_of(call.given["backend"], call.given["profile"])
    if os.environ.get(INSIDE_DRY_RUN):
        call.workspace()  # it refuses, and that is nothing to alert the owner to
    return wait_for(night.guard(tests, scope, call.workspace, None))


def _guard(call: Invocation) -> ExitCode:
    try:
        run = _check(call)
    except night.GuardIsRunningError as error:
        call.tell({"error": str(error)}, str(error))
        return ExitCode.INCOMPLETE
    link = link_to_note(_tests_folder(call)) if run.name else None
    call.show(run, lambda page: show_run(page, run, link))
    return run.exit_code


def _as_the_job(call: Invocation) -> ExitCode:
    """It prints nothing, and writes to its log."""
    tests = _tests_folder(call)
    state, log = schedule.note_start(tests), schedule.log_of(tests)
    if not job_start.is_due(state):
        return ExitCode.OK
    job_start.fetch_evicted_notes(tests.parents[1])
    with suppress(Exception):  # the check meets the same fault, and tells the owner
        is_online = job_start.wait_for_the_network(call.workspace().assistant)
        if not is_online and job_start.can_wait(state):
            job_start.add_to_log(log, "There is no network, so the check waits for an hour.")
            return ExitCode.INCOMPLETE
    try:
        return _logged_check(call).exit_code
    except night.GuardIsRunningError:
        return ExitCode.INCOMPLETE
    except (AssistantTestError, OSError):
        return ExitCode.USAGE


def _logged_check(call: Invocation) -> Run:
    """The log holds no reply and no evidence, since the assistant may be able to read it."""
    log = schedule.log_of(_tests_folder(call))
    try:
        run = _check(call)
    except Exception as error:
        job_start.add_to_log(log, f"The check stopped: {redacted(describe(error))}")
        raise
    counts = f"{run.passed} of {run.total} passed, {plural(len(run.problems), 'problem')}"
    job_start.add_to_log(log, f"{run.verdict}: {counts}. See persona/tests/report.md.")
    return run


def _prove_the_job(call: Invocation) -> ExitCode:
    """`--install` starts this in the job's own environment."""
    wait_for(job_proof.require_a_login(call.workspace().assistant))
    run = _logged_check(call)
    if run.verdict == "interrupted":
        return run.exit_code
    if why := job_proof.why_it_saw_nothing(run):
        raise AssistantTestError(why)
    call.tell({"verdict": run.verdict}, "The job can run.")
    return ExitCode.OK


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


def _install(call: Invocation, yes: bool) -> ExitCode:
    workspace = call.workspace()
    job = schedule.job_for(workspace)
    if why := schedule.why_no_scheduler(job):
        raise AssistantTestError(why)
    call.say(lambda page: _show_job(page, job, workspace.assistant))
    agrees = yes or click.confirm("Set it up?", default=False, err=True)
    text = "Nothing was set up."
    if agrees:
        call.aside.print("Running one check, as the job would.")
        if why := wait_for(job_proof.why_it_cannot_check(job)):
            raise AssistantTestError(f"{why} Nothing was set up.")
        schedule.install(job, workspace.assistant.tests)
        text = f"The guard will run every day at {job_start.SET_TIME}. Its log is {job.log}."
    call.show({"installed": agrees, "job": job}, lambda page: page.always("").line(text))
    return ExitCode.OK


def _show_job(page: Page, job: schedule.DailyJob, assistant: Assistant) -> None:
    for path, text in job.files.items():
        block = page.always(f"Write {path}")
        for line in text.splitlines():
            block.verbatim(line.expandtabs(2))
    for command in job.commands:
        page.always("Run").verbatim(shlex.join(command))
    if job.crontab_line:
        page.always("Add to your crontab").verbatim(job.crontab_line)
    page.always("First").line("Run one check as the job would, to prove that it can.")
    notes = job.notes
    if not assistant.settings.alert:
        on_the_desktop = "`alert` is not set, so alerts go to this machine's desktop."
        notes.append(why_it_may_go_unheard(assistant) or on_the_desktop)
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
