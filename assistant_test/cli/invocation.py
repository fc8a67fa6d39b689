"""What every command does with the shared options: open the workspace, show progress, and print."""

import asyncio
import inspect
import json
import os
import signal
import sys
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager, suppress
from functools import wraps
from pathlib import Path
from typing import Any, TypeVar

import click
from pydantic import BaseModel
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from assistant_test import api
from assistant_test.cli import options
from assistant_test.cli.debug_log import DebugLog
from assistant_test.data.base import encodable
from assistant_test.data.run import Run
from assistant_test.data.status import ExitCode
from assistant_test.dryrun.background import REPORTER
from assistant_test.report import brief
from assistant_test.report.page import Limits, Page
from assistant_test.results.run_file import run_as_json

Update = Callable[[str, int, int | None], None]
"""Takes what to say, the number done, and the number to do if that is known."""


T = TypeVar("T")
M = TypeVar("M", bound=BaseModel)

_SETTINGS = (
    "backend",
    "model",
    "jobs",
    "timeout",
    "repeat",
    "token_budget",
    "max_cost",
    "past_limit",
    "confirm",
    "strict",
)


class Invocation:
    """One call of the command: its shared flags, its workspace and where its output goes."""

    def __init__(self, given: dict[str, Any]) -> None:
        self.given = given
        self.as_json: bool = given["as_json"]
        self.aside = _console(stderr=True)
        """For progress and questions, which are not part of the output."""
        self.is_brief: bool = (given["brief"] or given["chat"]) and not self.as_json
        self._folders = [str(Path.home())]
        self._log = DebugLog(click.get_current_context()) if given["debug"] else None

    def workspace(self) -> api.Workspace:
        given = self.given
        overrides = {name: given.get(name) for name in _SETTINGS}
        workspace = api.Workspace.open(
            given["vault"], given["project"], profile=given["profile"], **overrides
        )
        self._folders += map(str, (workspace.assistant.vault, workspace.assistant.project))
        if self._log:
            self._log.redactor = workspace.redactor
        return workspace

    def options(self, kind: type[M], **more: Any) -> M:
        """Each flag that was given goes to the field of its name."""
        named = {name: self.given.get(name) for name in kind.model_fields} | more
        return kind(**{name: value for name, value in named.items() if value is not None})

    def with_steps(self, work: Callable[..., Coroutine[Any, Any, T]], *arguments: Any) -> T:
        """Run an experiment, and show its steps."""
        with showing_progress(self.aside, logs_steps=not self.is_brief) as update:
            return wait_for(work(*arguments, progress=lambda step, done: update(step, done, None)))

    def tell(self, document: dict[str, Any], sentence: str) -> None:
        self.show(document, lambda page: page.always().line(sentence))

    def show(self, document: BaseModel | dict[str, Any], draw: Callable[[Page], object]) -> None:
        if self.is_brief and (own := brief.brief_of(document)):
            click.echo(own.text(self._folders))
        elif not self.as_json:
            self.say(draw)
        elif isinstance(document, Run):
            click.echo(run_as_json(document), nl=False)
        elif isinstance(document, BaseModel):
            click.echo(document.model_dump_json(indent=1))
        else:
            text = json.dumps(document, indent=1, ensure_ascii=False, default=BaseModel.model_dump)
            click.echo(encodable(text))

    def say(self, draw: Callable[[Page], object]) -> None:
        """Print for a person: on stderr if stdout is kept for JSON."""
        if self.is_brief:
            return self._say_briefly(draw)
        limits = Limits(self.given["show"], self.given["max_chars"], self.given["verbose"])
        page = Page(_console(stderr=self.as_json), limits)
        draw(page)
        return page.print()

    def _say_briefly(self, draw: Callable[[Page], object]) -> None:
        page = Page(Console(width=100_000))
        draw(page)
        if lines := page.plain_lines():
            click.echo(brief.Brief(lines[0], lines[1:]).text(self._folders))


def subcommand(function: Callable[..., ExitCode | None]) -> click.Command:
    """Adds the options of every command. The function gets the call, and the flags it names."""
    _, *named = inspect.signature(function).parameters

    @click.command()
    @wraps(function)
    def made(**given: Any) -> ExitCode | None:
        call = Invocation(given)
        if _may_be_from_a_model(given):
            from assistant_test.cli import chat_gate  # a shell does not pay for loading it

            name = str(click.get_current_context().info_name)
            if (code := chat_gate.intercept(name, given, call.workspace)) is not None:
                return code
        return function(call, **{name: given[name] for name in named})

    made.params += options.EVERYWHERE
    return made


def _may_be_from_a_model(given: dict[str, Any]) -> bool:
    """Claude Code names the project to the owner's hooks and servers, and not to its Bash tool."""
    is_in_claude_code = "CLAUDECODE" in os.environ
    return is_in_claude_code and (given["chat"] or "CLAUDE_PROJECT_DIR" not in os.environ)


@contextmanager
def showing_progress(console: Console, *, logs_steps: bool = False) -> Iterator[Update]:
    """A bar in a terminal, and a few lines in a log."""
    if not console.is_terminal:
        said: set[str] = set()

        def say_once(text: str, *_: object) -> None:
            """One line for each kind of work is enough."""
            if text and (what := text.partition(":")[0]) not in said:
                said.add(what)
                console.print(text)

        REPORTER.set(say_once)
        if logs_steps:
            yield say_once
        else:
            yield (lambda *_: None)
        return
    columns = (
        BarColumn(),
        TextColumn("{task.fields[count]}"),
        TimeElapsedColumn(),
        TextColumn("{task.description}"),
    )
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("", total=None, count="")

        def update(text: str, done: int, total: int | None) -> None:
            count = f"{done}/{total}" if total else f"{done} attempts"
            bar.update(task, description=text, completed=done, total=total, count=count)

        REPORTER.set(lambda text: bar.update(task, description=text))
        yield update


def _console(*, stderr: bool) -> Console:
    piped = not (sys.stderr if stderr else sys.stdout).isatty() and "COLUMNS" not in os.environ
    return Console(
        stderr=stderr, width=80 if piped else None, markup=False, highlight=False, emoji=False
    )


def wait_for(work: Coroutine[Any, Any, T]) -> T:
    """Run async work. Being told to stop cancels it, so that it can save and clean up."""

    async def guarded() -> T:
        task = asyncio.ensure_future(work)
        with suppress(NotImplementedError, AttributeError):  # Windows has only Ctrl-C
            for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
                asyncio.get_running_loop().add_signal_handler(
                    number, lambda: task.cancelling() or task.cancel()
                )
        return await task

    try:
        return asyncio.run(guarded())
    except asyncio.CancelledError:
        raise click.Abort from None
