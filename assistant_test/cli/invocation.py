"""What every command does with the shared options: open the workspace, and print."""

import asyncio
import json
import os
import signal
import sys
from collections.abc import Callable, Coroutine
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import click
from pydantic import BaseModel
from rich.console import Console

from assistant_test import api
from assistant_test.cli.debug_log import DebugLog
from assistant_test.data.base import encodable
from assistant_test.data.run import Run
from assistant_test.report import brief
from assistant_test.report.page import Limits, Page
from assistant_test.results.run_file import run_as_json

T = TypeVar("T")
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
        self.is_brief: bool = given["brief"] and not self.as_json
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

    def run_options(self, **more: Any) -> api.RunOptions:
        known = {
            name: value for name, value in self.given.items() if name in api.RunOptions.model_fields
        }
        return api.RunOptions(**known, **more)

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
            click.echo(
                encodable(
                    json.dumps(document, indent=1, ensure_ascii=False, default=BaseModel.model_dump)
                )
            )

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
