"""Commands that set things up, check them, or hand over to another program."""

import os
import shlex
import sys
from pathlib import Path

import click
from click.shell_completion import get_completion_class

from assistant_test import api
from assistant_test.authoring.setup import vault_to_set_up
from assistant_test.backends.registry import backend_spec, best_backend
from assistant_test.bot.setup import FoundBot
from assistant_test.cli import options
from assistant_test.cli.invocation import Invocation, subcommand, wait_for
from assistant_test.data.status import ExitCode
from assistant_test.diagnosis.doctor import Checkup, CheckupItem
from assistant_test.disk import files
from assistant_test.report.page import Block, Page

_STYLES = {"ok": "green", "warning": "yellow", "error": "bold red"}


@subcommand
@click.option("--example", type=click.Path(), metavar="DIR", help="Copy the example vault to DIR.")
@click.option("--force", is_flag=True, help="Renew the chat skills. What you wrote always stays.")
@options.yes
def init_command(call: Invocation, example: str | None, force: bool, yes: bool) -> None:
    vault, backend = call.given["vault"], call.given["backend"]
    if not (backend or example or yes) and sys.stdin.isatty():
        backend = _offer_backend(vault)
    done = api.init(vault, call.given["project"], backend=backend, example=example, force=force)

    def draw(page: Page) -> None:
        for path, outcome in done.files.items():
            if not example:
                page.always().verbatim(f"{outcome:<8} {path}")
        advice = page.always("")
        if done.channel:
            advice.line(f"Found your channel, and set `channel: {done.channel}`.", hang=0)
        if done.bot:
            _draw_bot(advice, done.bot)
        better = backend or done.best_backend
        if better != done.backend and backend_spec(better).capabilities.has_model:
            advice.line(
                f"The backend is {done.backend}. For {better}, set `backend: {better}` in "
                "persona/tests/settings.md.",
                hang=0,
            )
        for step in _next_steps(Path(done.vault), is_example=bool(example)):
            advice.verbatim(step)

    call.show(done, draw)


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
        f"Next: assistant-test doctor{where}",
        f"Then, for cases from your chats: assistant-test import --history{where}",
        f"Or to write one: assistant-test add{where}",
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
