"""`--debug`: a log for a bug report. It holds no secret, and names the home folder as `~`."""

import logging
import os
import platform
import sys
import time
from importlib.metadata import version
from pathlib import Path

import click

from assistant_test.assistant.redaction import Redactor
from assistant_test.disk import files

_logger = logging.getLogger("assistant_test")


class DebugLog(logging.Handler):
    """Takes the package's log for as long as one command runs."""

    def __init__(self, context: click.Context) -> None:
        super().__init__()
        self.redactor = Redactor([])
        """Knows the owner's secrets too, once their files have been read."""
        self._lines: list[str] = []
        self.setFormatter(logging.Formatter("%(relativeCreated)7d ms %(module)s: %(message)s"))
        _logger.addHandler(self)
        _logger.setLevel(logging.DEBUG)
        context.call_on_close(self._save)
        about = (version("assistant-test"), context.info_name, platform.platform(), sys.version)
        _logger.debug("assistant-test %s %s, on %s, Python %s", *about)

    def emit(self, record: logging.LogRecord) -> None:
        self._lines.append(self.format(record))

    def _save(self) -> None:
        if (error := sys.exception()) and not isinstance(error, SystemExit | click.exceptions.Exit):
            _logger.debug("the command stopped", exc_info=error)
        _logger.removeHandler(self)
        _logger.setLevel(logging.NOTSET)
        folder = files.cache_folder() / "logs"
        folder.mkdir(exist_ok=True)
        files.forget_unused(folder)
        path = folder / f"{time.strftime('%Y-%m-%d-%H%M%S')}-{os.getpid()}.log"
        path.touch(0o600)
        text = self.redactor.text("\n".join(self._lines)).replace(str(Path.home()), "~")
        files.write_atomically(path, text + "\n")
        click.echo(f"The log is at {path}", err=True)
