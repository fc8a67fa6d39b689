"""The harness's own slow work, such as copying: off the event loop, shown, and quick to stop."""

import asyncio
import threading
import time
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TypeVar

T = TypeVar("T")
REPORTER: ContextVar[Callable[[str], None] | None] = ContextVar("reporter", default=None)
"""Is told how a long chore is getting on, and an empty text when it is over."""
_QUIET_SECONDS = 0.5


@dataclass
class _Task:
    stop: threading.Event = field(default_factory=threading.Event)
    quiet_since: float = field(default_factory=time.monotonic)
    was_shown: bool = False


_CURRENT: ContextVar[_Task | None] = ContextVar("chore", default=None)


async def run(work: Callable[[], T]) -> T:
    """If cancelled, it waits for the work to notice, so that nothing writes after a clean-up."""
    current = _Task()

    def in_thread() -> T:
        _CURRENT.set(current)
        return work()

    task = asyncio.ensure_future(asyncio.to_thread(in_thread))
    try:
        return await asyncio.shield(task)
    finally:
        current.stop.set()
        await asyncio.gather(task, return_exceptions=True)
        if current.was_shown and (report := REPORTER.get()):
            report("")


def go_on(what: str, done: int, total: int) -> None:
    """For the work to call often. It raises if the work is to stop."""
    if (current := _CURRENT.get()) is None:
        return
    if current.stop.is_set():
        raise InterruptedError
    if time.monotonic() > current.quiet_since + _QUIET_SECONDS and (report := REPORTER.get()):
        current.quiet_since, current.was_shown = time.monotonic(), True
        report(f"{what}: {done:,} of {total:,}")
