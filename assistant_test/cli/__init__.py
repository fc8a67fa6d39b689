"""The command line: parse, call `api`, print."""

import atexit
import gc
import json
import sys
from contextlib import suppress
from io import TextIOWrapper
from typing import NoReturn

import click

from assistant_test.cli.group import command_line
from assistant_test.data.status import ExitCode
from assistant_test.errors import AssistantTestError, describe


def main() -> NoReturn:
    # The SDKs' classes and a run's results all live until exit, so scanning them often is waste.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        sys.exit(command_line.main(prog_name="assistant-test", standalone_mode=False))
    except click.ClickException as error:
        _refuse(f"{error.format_message()} See `assistant-test --help`.")
    except click.Abort as error:
        if isinstance(error.__context__, EOFError):
            _refuse("There is nobody to answer. Add --yes, and give any values as options.")
        sys.exit(ExitCode.INTERRUPTED)
    except (AssistantTestError, OSError) as error:
        _refuse(describe(error))


def _refuse(message: str) -> NoReturn:
    from assistant_test.report.wording import printable, without_paths  # so that --help is quick

    if {"--brief", "--chat"} & set(sys.argv[1:]):
        message = without_paths(message, [each for each in sys.argv[1:] if each.startswith("/")])
    with suppress(OSError):
        click.echo(f"error: {printable(message)}", err=True)
        if "--json" in sys.argv[1:]:
            click.echo(json.dumps({"error": message}))
    sys.exit(ExitCode.USAGE)
