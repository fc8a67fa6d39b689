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
from assistant_test.cli import options, protection_screen
from assistant_test.cli.invocation import Invocation, showing_progress, subcommand, wait_for
from assistant_test.data.status import ExitCode
from assistant_test.diagnosis.doctor import Checkup, CheckupItem
from assistant_test.disk import files
from assistant_test.report.page import Block, Page
from assistant_test.workspace.chat_skills import RULES_FILE, add_missing_rules
from assistant_test.workspace.two_folders import find_folders

_STYLES = {"ok": "green", "warning": "yellow", "error": "bold red"}


@subcommand
@click.option("--protect", is_flag=True, help="Set up everything: cases, rules, guard and alert.")
@click.option("--example", type=click.Path(), metavar="DIR", help="Copy the example vault to DIR.")
@click.option("--force", is_flag=True, help="Renew the chat skills. What you wrote always stays.")
@options.yes
@options.budgets
def init_command(
    call: Invocation, protect: bool, example: str | None, force: bool, yes: bool
) -> ExitCode:
    if protect and (example or force):
        raise click.UsageError("Run `init` with --example or --force first, and then --protect.")
    if protect:
        return _protect(call, yes)
    vault, backend = call.given["vault"], call.given["backend"]
    can_ask = not (example or yes) and sys.stdin.isatty()
    if can_ask and not backend:
        backend = _offer_backend(vault)
    can_ask &= not call.as_json  # the document names the rest, for its reader to offer
    if can_ask and not force:
        force = _may_replace_a_skill(vault, call.given["project"])
    done = api.init(vault, call.given["project"], backend=backend, example=example, force=force)
    if done.missing_rules and (yes or (can_ask and _may_the_chat_run(done))):
        add_missing_rules(Path(done.project))
        done = done.model_copy(update={"missing_rules": []})
    call.show(
        done,
        lambda page: _show_init(page, done, backend or done.best_backend, is_example=bool(example)),
    )
    return ExitCode.OK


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
    for step in _next_steps(Path(done.vault), is_example=is_example):
        advice.verbatim(step)


def _protect(call: Invocation, yes: bool) -> ExitCode:
    vault, project = find_folders(call.given["vault"], call.given["project"])
    call.given |= {"vault": vault, "project": project}
    with showing_progress(call.aside, logs_steps=not call.is_brief) as update:
        update("Reading your history", 0, None)
        plan = api.plan_protection(call.workspace())
    call.say(lambda page: protection_screen.show_plan(page, plan))
    if not (yes or click.confirm("Protect it?", default=False, err=True)):
        call.tell({"protected": False, "plan": plan}, "Nothing was set up.")
        return ExitCode.INCOMPLETE
    with showing_progress(call.aside, logs_steps=not call.is_brief) as update:
        try:
            outcome = wait_for(api.protect(plan, progress=update))
        except click.Abort:
            call.aside.print("Stopped. Run this again to go on: no try is paid for twice.")
            raise
    call.show(outcome, lambda page: protection_screen.show_outcome(page, outcome))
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
    for key, value in bot.settings.items():
        page.verbatim(f"  {key}: {', '.join(value) if isinstance(value, list) else value}")
    for warning in bot.warnings:
        page.line(("warning: ", "yellow"), warning)


def _next_steps(vault: Path, *, is_example: bool) -> list[str]:
    is_found = Path.cwd().resolve().is_relative_to(vault) and "VAULT_PATH" not in os.environ
    where = "" if is_found else f" --vault {shlex.quote(str(vault))}"
    if is_example:
        return [f"Next: assistant-test{where}"]
    return [
        f"Next, for cases, rules and a nightly guard: assistant-test init --protect{where}",
        f"To check the set-up: assistant-test doctor{where}",
    ]


def _offer_backend(vault: str | None) -> str | None:
    best = best_backend()
    if (
        not best.capabilities.has_model
        or (vault_to_set_up(vault) / files.TESTS / "settings.md").exists()
    ):
        return None
    question = (
        f"Test with the {best.name} backend? It is closest to your real assistant, and spends "
        "tokens."
    )
    return best.name if click.confirm(question, default=True, err=True) else None


@subcommand
@options.timeout
def doctor_command(call: Invocation) -> ExitCode:
    try:
        checkup = wait_for(api.doctor(call.workspace()))
    except api.AssistantTestError as error:
        checkup = Checkup(checks=[CheckupItem.error("vault", str(error))])

    def draw(page: Page) -> None:
        for each in checkup.checks:
            page.always().line(
                (f"{each.status:<8}", _STYLES[each.status]),
                (f"{each.name}: ", "bold"),
                each.message,
                hang=8,
            )

    call.show(checkup, draw)
    return ExitCode.OK if checkup.healthy else ExitCode.FAILED


@subcommand
def mcp_command(call: Invocation) -> None:
    from assistant_test.cli.mcp_server import serve

    serve(call.workspace)


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion_command(context: click.Context, shell: str) -> None:
    """Print the script for shell completion: eval "$(assistant-test completion bash)"."""
    if completion := get_completion_class(shell):
        root = context.find_root().command
        click.echo(completion(root, {}, "assistant-test", "_ASSISTANT_TEST_COMPLETE").source())
