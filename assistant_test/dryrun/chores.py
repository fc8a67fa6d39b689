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
class _Chore:
    stop: threading.Event = field(default_factory=threading.Event)
    quiet_since: float = field(default_factory=time.monotonic)
    was_shown: bool = False


_CURRENT: ContextVar[_Chore | None] = ContextVar("chore", default=None)


async def run(work: Callable[[], T]) -> T:
    """If cancelled, it waits for the work to notice, so that nothing writes after a clean-up."""
    chore = _Chore()

    def in_thread() -> T:
        _CURRENT.set(chore)
        return work()

    task = asyncio.ensure_future(asyncio.to_thread(in_thread))
    try:
        return await asyncio.shield(task)
    finally:
        chore.stop.set()
        await asyncio.gather(task, return_exceptions=True)
        if chore.was_shown and (report := REPORTER.get()):
            report("")


def go_on(what: str, done: int, total: int) -> None:
    """For the work to call often. It raises if the work is to stop."""
    if (chore := _CURRENT.get()) is None:
        return
    if chore.stop.is_set():
        raise InterruptedError
    if time.monotonic() > chore.quiet_since + _QUIET_SECONDS and (report := REPORTER.get()):
        chore.quiet_since, chore.was_shown = time.monotonic(), True
        report(f"{what}: {done:,} of {total:,}")
