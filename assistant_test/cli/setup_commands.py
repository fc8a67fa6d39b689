"""Commands that set things up, check them, or hand over to another program."""

import os
import shlex
import sys
from pathlib import Path

import click
from click.shell_completion import get_completion_class

from assistant_test import api
from assistant_test.authoring.setup import InitResult, foreign_skills, vault_to_set_up
from assistant_test.backends.registry import backend_spec, best_backend
from assistant_test.bot.setup import FoundBot
from assistant_test.cli import protection_screen
from assistant_test.cli.context import CommandContext, showing_progress, subcommand, wait_for
from assistant_test.cli.options import BUDGETS, TIMEOUT, YES, flag, value
from assistant_test.data.status import ExitCode
from assistant_test.diagnosis.doctor import Checkup, CheckupItem
from assistant_test.disk import files
from assistant_test.report.page import Block, Page
from assistant_test.workspace.chat_skills import RULES_FILE, add_missing_rules
from assistant_test.workspace.workspace import find_folders

_STYLES = {"ok": "green", "warning": "yellow", "error": "bold red"}


@subcommand(
    flag("--protect", "Set up everything: cases, rules, guard and alert."),
    value("--example", "DIR", "Copy the example vault to DIR.", click.Path()),
    flag("--force", "Renew the chat skills. What you wrote always stays."),
    YES,
    *BUDGETS,
)
def init_command(
    ctx: CommandContext, protect: bool, example: str | None, force: bool, yes: bool
) -> ExitCode:
    if protect and (example or force):
        raise click.UsageError("Run `init` with --example or --force first, and then --protect.")
    if protect:
        return _protect(ctx, yes)
    vault, backend = ctx.given["vault"], ctx.given["backend"]
    can_ask = not (example or yes) and sys.stdin.isatty()
    if can_ask and not backend:
        backend = _offer_backend(vault)
    can_ask &= not ctx.as_json  # the document names the rest, for its reader to offer
    if can_ask and not force:
        force = _may_replace_a_skill(vault, ctx.given["project"])
    done = api.init(vault, ctx.given["project"], backend=backend, example=example, force=force)
    if done.missing_rules and (yes or (can_ask and _may_the_chat_run(done))):
        add_missing_rules(Path(done.project))
        done = done.model_copy(update={"missing_rules": []})
    return ctx.show(done, _show_init, backend or done.best_backend, is_example=bool(example))


def _show_init(page: Page, done: InitResult, better: str, *, is_example: bool) -> None:
    if not is_example:
        for path, outcome in done.files.items():
            page.always().verbatim(f"{outcome:<8} {path}")
    advice = page.always("")
    if done.channel:
        advice.line(f"Found your channel, and set `channel: {done.channel}`.", hang=0)
    if done.bot:
        _draw_bot(advice, done.bot)
    if backend_spec(better).capabilities.has_model and better != done.backend:
        advice.line(
            f"The backend is {done.backend}. For {better}, set `backend: {better}` in "
            "persona/tests/settings.md.",
            hang=0,
        )
    for skill in done.foreign_skills:
        advice.line(("warning: ", "yellow"), protection_screen.about_foreign(skill))
    if done.missing_rules and not is_example:
        advice.line(f"For the chat, `init --yes` adds these to {RULES_FILE}:", hang=0)
        for rule in done.missing_rules:
            advice.verbatim(f"  {rule}")
    is_found = Path.cwd().resolve().is_relative_to(done.vault) and "VAULT_PATH" not in os.environ
    where = "" if is_found else f" --vault {shlex.quote(done.vault)}"
    if is_example:
        advice.verbatim(f"Next: assistant-test{where}")
    else:
        advice.verbatim(
            f"Next, for cases, rules and a nightly guard: assistant-test init --protect{where}"
        )
        advice.verbatim(f"To check the set-up: assistant-test doctor{where}")


def _protect(ctx: CommandContext, yes: bool) -> ExitCode:
    vault, project = find_folders(ctx.given["vault"], ctx.given["project"])
    ctx.given |= {"vault": vault, "project": project}
    with showing_progress(ctx.aside, logs_steps=not ctx.is_brief) as update:
        update("Reading your history", 0, None)
        plan = api.plan_protection(ctx.workspace())
    ctx.say(protection_screen.show_plan, plan)
    if not (yes or click.confirm("Protect it?", default=False, err=True)):
        ctx.tell({"protected": False, "plan": plan}, "Nothing was set up.")
        return ExitCode.INCOMPLETE
    with showing_progress(ctx.aside, logs_steps=not ctx.is_brief) as update:
        try:
            outcome = wait_for(api.protect(plan, progress=update))
        except click.Abort:
            ctx.aside.print("Stopped. Run this again to go on: no try is paid for twice.")
            raise
    ctx.show(outcome, protection_screen.show_outcome)
    return ExitCode.OK if outcome.protected else ExitCode.INCOMPLETE


def _may_replace_a_skill(vault: str | None, project: str | None) -> bool:
    found = api.Workspace.open(vault_to_set_up(vault), project).assistant
    skills = " and ".join(map(str, foreign_skills(found.project)))
    question = f"{skills} is an older skill that is not ours. Replace it, and keep a copy?"
    return bool(skills) and click.confirm(question, default=False, err=True)


def _may_the_chat_run(done: InitResult) -> bool:
    rules = "".join(f"  {rule}\n" for rule in done.missing_rules)
    question = f"The chat skills need these permissions:\n{rules}Add them to {RULES_FILE}?"
    return click.confirm(question, default=True, err=True)


def _draw_bot(page: Block, bot: FoundBot) -> None:
    if bot.launch:
        page.line("Found your bot. persona/tests/launch.md has how it starts Claude Code:", hang=0)
    for line in bot.launch:
        page.verbatim(f"  {line}")
    if bot.settings:
        page.line("Added to persona/tests/settings.md. Check that they are right:", hang=0)
    for key, to in bot.settings.items():
        page.verbatim(f"  {key}: {', '.join(to) if isinstance(to, list) else to}")
    for warning in bot.warnings:
        page.line(("warning: ", "yellow"), warning)


def _offer_backend(vault: str | None) -> str | None:
    best = best_backend()
    has_settings = (vault_to_set_up(vault) / files.TESTS / "settings.md").exists()
    if has_settings or not best.capabilities.has_model:
        return None
    why = "It is closest to your real assistant, and spends tokens."
    question = f"Test with the {best.name} backend? {why}"
    return best.name if click.confirm(question, default=True, err=True) else None


@subcommand(TIMEOUT)
def doctor_command(ctx: CommandContext) -> ExitCode:
    try:
        checkup = wait_for(api.doctor(ctx.workspace()))
    except api.AssistantTestError as error:
        checkup = Checkup(checks=[CheckupItem(name="vault", status="error", message=str(error))])
    ctx.show(checkup, _show_checkup)
    return ExitCode.OK if checkup.healthy else ExitCode.FAILED


def _show_checkup(page: Page, checkup: Checkup) -> None:
    for each in checkup.checks:
        status = (f"{each.status:<8}", _STYLES[each.status])
        page.always().line(status, (f"{each.name}: ", "bold"), each.message, hang=8)


@subcommand()
def mcp_command(ctx: CommandContext) -> ExitCode:
    from assistant_test.cli.mcp_server import serve

    serve(ctx.workspace)
    return ExitCode.OK


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion_command(context: click.Context, shell: str) -> None:
    """Print the script for shell completion: eval "$(assistant-test completion bash)"."""
    if completion := get_completion_class(shell):
        root = context.find_root().command
        click.echo(completion(root, {}, "assistant-test", "_ASSISTANT_TEST_COMPLETE").source())
