"""Runs a program with bounded output, and leaves none of its processes behind."""

import asyncio
import os
import signal
from collections.abc import Coroutine
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from assistant_test.disk import files
from assistant_test.errors import AttemptError, describe

MAX_OUTPUT = files.MB
_DYING_SECONDS = 2
_CLOCK_SLACK = 5


@dataclass(frozen=True)
class Finished:
    """A program that ran to its end."""

    exit_code: int
    stdout: str
    stderr: str

    @property
    def output(self) -> str:
        return "\n".join(filter(None, [self.stdout.rstrip(), self.stderr.rstrip()]))


class EndlessOutputError(AttemptError):
    """A program printed more than we are willing to hold."""


async def run(argv: list[str], cwd: Path, environment: dict[str, str]) -> Finished:
    """The caller bounds the time; when it gives up, the whole process tree is ended."""
    try:
        process = await asyncio.create_subprocess_exec(
            *argv,
            cwd=cwd,
            env=environment,
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
            start_new_session=True,
        )
    except (OSError, ValueError) as error:
        raise AttemptError(f"the program could not start: {describe(error)}") from None
    flooded = False

    async def collect(stream: asyncio.StreamReader | None) -> str:
        nonlocal flooded
        kept = bytearray()
        while stream and (chunk := await stream.read(MAX_OUTPUT)):
            if len(kept) <= MAX_OUTPUT:
                kept += chunk
            elif not flooded:
                flooded = True
                _end(process)
        return kept.decode(errors="replace")

    reading = asyncio.gather(collect(process.stdout), collect(process.stderr))
    try:
        stdout, stderr = await asyncio.shield(reading)
        exit_code = await process.wait()
    finally:
        _end(process)
        await asyncio.wait([asyncio.gather(reading, process.wait())], timeout=_DYING_SECONDS)
    if flooded:
        raise EndlessOutputError("the program printed over 1 MB, so it was stopped")
    return Finished(exit_code, stdout, stderr)


def _end(process: asyncio.subprocess.Process) -> None:
    if process.returncode is None:
        _kill(tree_of(process.pid))
    if os.name == "posix":
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)  # children that outlived their parent


async def end(tree: list[psutil.Process]) -> None:
    """Kill what is left of a process tree, and wait until it has let go of its pipes and files."""
    _kill(tree)
    with suppress(TimeoutError):
        async with asyncio.timeout(_DYING_SECONDS):
            await wait(tree)


async def wait(processes: list[psutil.Process]) -> None:
    while any(map(_is_alive, processes)):
        await asyncio.sleep(0.005)


async def uninterrupted(work: Coroutine[Any, Any, None]) -> None:
    """Finish the work even if we are cancelled, and raise the cancellation after it."""
    task, cancellation = asyncio.ensure_future(work), None
    while not task.done():
        try:
            await asyncio.wait([task])
        except asyncio.CancelledError as error:
            cancellation = error
    if cancellation:
        raise cancellation
    task.result()


def end_strays(home: Path, folder: Path, since: float) -> None:
    """With no process table of its own, what a command detached would outlive its attempt.

    Such a process has the attempt's `home`, or is an orphan that works in its `folder`.
    """
    for process in psutil.process_iter(["create_time", "ppid"]):
        with suppress(psutil.Error, OSError):
            if (process.info["create_time"] or 0) < since - _CLOCK_SLACK:
                continue
            is_orphan = process.info["ppid"] == 1 and Path(process.cwd()).is_relative_to(folder)
            if is_orphan or process.environ().get("HOME") == str(home):
                process.kill()


def tree_of(pid: int) -> list[psutil.Process]:
    """Its descendants, and then the process itself."""
    with suppress(psutil.Error):
        parent = psutil.Process(pid)
        return [*parent.children(recursive=True), parent]
    return []


def _kill(tree: list[psutil.Process]) -> None:
    for process in tree:
        with suppress(psutil.Error):
            process.kill()


def _is_alive(process: psutil.Process) -> bool:
    """In a container nobody may reap an orphan, so a zombie has to count as gone."""
    with suppress(psutil.Error):
        return process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1
    return False
