"""What every command does with the shared options: open the workspace, show progress, and print."""

import asyncio
import inspect
import json
import os
import signal
import sys
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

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
from assistant_test.dryrun.slow_work import REPORTER
from assistant_test.protection.steps import Update
from assistant_test.report import brief
from assistant_test.report.page import Limits, Page
from assistant_test.results.run_file import run_as_json

T = TypeVar("T")
M = TypeVar("M", bound=BaseModel)
D = TypeVar("D", bound=BaseModel | dict[str, Any])
P = ParamSpec("P")
Draw = Callable[Concatenate[Page, D, P], object]
_OF_THE_WORKSPACE = ["vault", "project", "profile", "backend", "model"]
_OF_THE_WORKSPACE += [str(each.name) for each in options.PACING]


class CommandContext:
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
        flags: dict[str, Any] = {name: self.given.get(name) for name in _OF_THE_WORKSPACE}
        workspace = api.Workspace.open(**flags)
        self._folders += map(str, (workspace.assistant.vault, workspace.assistant.project))
        if self._log:
            self._log.redactor = workspace.redactor
        return workspace

    def options(self, kind: type[M], **more: Any) -> M:
        """Each flag that was given goes to the field of its name."""
        named = {name: self.given.get(name) for name in kind.model_fields} | more
        return kind(**{name: value for name, value in named.items() if value is not None})

    def with_steps(self, work: Callable[..., Coroutine[Any, Any, T]], *args: Any, **more: Any) -> T:
        """Run an experiment, and show its steps."""
        with showing_progress(self.aside, logs_steps=not self.is_brief) as update:
            return wait_for(
                work(*args, **more, progress=lambda step, done: update(step, done, None))
            )

    def tell(self, document: dict[str, Any], sentence: str) -> ExitCode:
        return self.show(document, lambda page, _: page.always().line(sentence))

    def show(self, document: D, draw: Draw[D, P], *args: P.args, **more: P.kwargs) -> ExitCode:
        """Print the command's output. Returns the document's exit code, or OK if it has none."""
        if self.is_brief and (own := brief.brief_of(document)):
            click.echo(own.text(self._folders))
        elif not self.as_json:
            self.say(draw, document, *args, **more)
        elif isinstance(document, Run):
            click.echo(run_as_json(document), nl=False)
        elif isinstance(document, BaseModel):
            click.echo(document.model_dump_json(indent=1))
        else:
            text = json.dumps(document, indent=1, ensure_ascii=False, default=BaseModel.model_dump)
            click.echo(encodable(text))
        return getattr(document, "exit_code", ExitCode.OK)

    def say(
        self, draw: Callable[Concatenate[Page, P], object], *args: P.args, **more: P.kwargs
    ) -> None:
        """Print for a person: on stderr if stdout is kept for JSON."""
        if self.is_brief:
            page = Page(Console(width=100_000))
        else:
            limits = Limits(self.given["show"], self.given["max_chars"], self.given["verbose"])
            page = Page(_console(stderr=self.as_json), limits)
        draw(page, *args, **more)
        if not self.is_brief:
            page.print()
        elif lines := page.plain_lines():
            click.echo(brief.Brief(lines[0], lines[1:]).text(self._folders))


def subcommand(*own: click.Parameter) -> Callable[[Callable[..., ExitCode]], click.Command]:
    """Adds the options of every command. The function gets the context, and the flags it names."""

    def as_a_command(function: Callable[..., ExitCode]) -> click.Command:
        _, *named = inspect.signature(function).parameters

        def start(**given: Any) -> ExitCode:
            ctx = CommandContext(given)
            if _may_be_from_a_model(given):
                from assistant_test.cli import chat_gate  # a shell does not pay for loading it

                name = str(click.get_current_context().info_name)
                if (code := chat_gate.intercept(name, given, ctx.workspace)) is not None:
                    return code
            return function(ctx, **{name: given[name] for name in named})

        params = [*own, *options.EVERYWHERE]
        return click.Command(None, callback=start, params=params, help=function.__doc__)

    return as_a_command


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
        yield say_once if logs_steps else lambda *_: None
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
