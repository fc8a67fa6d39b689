"""Commands that watch the assistant while the owner does not."""

import os
import shlex
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import click

from assistant_test import api
from assistant_test.assistant.assistant import Assistant
from assistant_test.audit.findings import DAYS
from assistant_test.cli.context import CommandContext, subcommand, wait_for
from assistant_test.cli.options import BUDGETS, DAY_COUNT, PLAN, YES, flag, value
from assistant_test.data.run import Run
from assistant_test.data.status import ExitCode
from assistant_test.diagnosis.guard_status import why_it_may_go_unheard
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
from assistant_test.workspace.locations import find_vault


@subcommand(
    flag("--install", "Show a daily job, and set it up if you agree."),
    flag("--uninstall", "Remove that job."),
    flag("--test-alert", "Send an alert that is only a test."),
    flag("--if-due", "Do nothing if tonight's check is done, as the job."),
    flag("--proof", "Prove that the job can run.", hidden=True),
    YES,
    *BUDGETS,
    PLAN,
)
def guard_command(ctx: CommandContext) -> ExitCode:
    ways: dict[str, Callable[[CommandContext], ExitCode]] = {
        "install": _install,
        "uninstall": _uninstall,
        "plan": lambda _: ctx.show(api.plan_guard(ctx.workspace()), _show_plan),
        "test_alert": _test_alert,
        "if_due": _as_the_job,
        "proof": _prove_the_job,
    }
    asked = [name for name in ways if ctx.given[name]]
    if asked[1:]:
        flags = " and ".join(f"--{name.replace('_', '-')}" for name in asked)
        raise click.UsageError(f"guard takes only one of {flags}.")
    return ways[asked[0]](ctx) if asked else _guard(ctx)


def _uninstall(ctx: CommandContext) -> ExitCode:
    was_there = schedule.uninstall(_tests_folder(ctx))
    text = "The daily job was removed." if was_there else "This vault has no daily job."
    return ctx.tell({"uninstalled": was_there}, text)


def _test_alert(ctx: CommandContext) -> ExitCode:
    text = "This is a test from assistant-test. Its alerts about your assistant will come here."
    if why := alert_delivery.send(text, ctx.workspace().assistant):
        raise AssistantTestError(f"The test alert was not delivered: {why}")
    return ctx.tell({"delivered": True}, "The test alert was delivered.")


def _tests_folder(ctx: CommandContext) -> Path:
    """Even if the vault is gone, or its settings cannot be read."""
    if named := ctx.given["vault"]:
        return Path(named).expanduser().resolve() / files.TESTS
    vault = find_vault(None)
    return vault / files.TESTS if vault else ctx.workspace().assistant.tests


def _check(ctx: CommandContext) -> Run:
    tests, scope = _tests_folder(ctx), night.scope_of(ctx.given["backend"], ctx.given["profile"])
    if os.environ.get(INSIDE_DRY_RUN):
        ctx.workspace()  # it refuses, and that is nothing to alert the owner to
    return wait_for(night.guard(tests, scope, ctx.workspace, None))


def _guard(ctx: CommandContext) -> ExitCode:
    try:
        run = _check(ctx)
    except night.GuardIsRunningError as error:
        ctx.tell({"error": str(error)}, str(error))
        return ExitCode.INCOMPLETE
    return ctx.show(run, show_run, link_to_note(_tests_folder(ctx)) if run.name else None)


def _as_the_job(ctx: CommandContext) -> ExitCode:
    """It prints nothing, and writes to its log."""
    tests = _tests_folder(ctx)
    state, log = schedule.note_start(tests), schedule.log_of(tests)
    if not job_start.is_due(state):
        return ExitCode.OK
    if job_start.must_hold_back(tests):
        return ExitCode.INCOMPLETE
    job_start.fetch_evicted_notes(tests.parents[1])
    with suppress(Exception):  # the check meets the same fault, and tells the owner
        is_online = job_start.wait_for_the_network(ctx.workspace().assistant)
        if not is_online and job_start.can_wait(state):
            job_start.add_to_log(log, "There is no network, so the check waits for an hour.")
            return ExitCode.INCOMPLETE
    try:
        return _logged_check(ctx).exit_code
    except night.GuardIsRunningError:
        return ExitCode.INCOMPLETE
    except (AssistantTestError, OSError):
        return ExitCode.USAGE


def _logged_check(ctx: CommandContext) -> Run:
    """The log holds no reply and no evidence, since the assistant may be able to read it."""
    log = schedule.log_of(_tests_folder(ctx))
    try:
        run = _check(ctx)
    except Exception as error:
        job_start.add_to_log(log, f"The check stopped: {redacted(describe(error))}")
        raise
    counts = f"{run.passed} of {run.total} passed, {plural(len(run.problems), 'problem')}"
    job_start.add_to_log(log, f"{run.verdict}: {counts}. See persona/tests/report.md.")
    return run


def _prove_the_job(ctx: CommandContext) -> ExitCode:
    """`--install` starts this in the job's own environment."""
    wait_for(job_proof.require_a_login(ctx.workspace().assistant))
    run = _logged_check(ctx)
    if run.verdict == "interrupted":
        return run.exit_code
    if why := job_proof.why_it_saw_nothing(run):
        raise AssistantTestError(why)
    return ctx.tell({"verdict": run.verdict}, "The job can run.")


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


def _install(ctx: CommandContext) -> ExitCode:
    workspace = ctx.workspace()
    job = schedule.job_for(workspace)
    if why := schedule.why_no_scheduler(job):
        raise AssistantTestError(why)
    ctx.say(_show_job, job, workspace.assistant)
    agrees = ctx.given["yes"] or click.confirm("Set it up?", default=False, err=True)
    text = "Nothing was set up."
    if agrees:
        ctx.aside.print("Running one check, as the job would.")
        if why := wait_for(job_proof.why_it_cannot_check(job)):
            raise AssistantTestError(f"{why} Nothing was set up.")
        schedule.install(job, workspace.assistant.tests)
        text = f"The guard will run every day at {job_start.SET_TIME}. Its log is {job.log}."
    return ctx.show({"installed": agrees, "job": job}, lambda page, _: page.always("").line(text))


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


@subcommand(
    value("--days", "N", f"Default: {DAYS}.", DAY_COUNT),
    flag("--with-model", "Send the conversations to the model, to judge."),
    *BUDGETS,
)
def audit_command(ctx: CommandContext) -> ExitCode:
    found = wait_for(api.audit(ctx.workspace(), ctx.options(api.AuditOptions)))
    ctx.show(found, show_audit)
    return ExitCode.FAILED if found.findings else ExitCode.OK
