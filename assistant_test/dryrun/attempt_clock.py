"""The time that an attempt takes, and its limit."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager


class AttemptClock:
    """Times an attempt and bounds it. It stands still while the harness does its own work."""

    def __init__(self) -> None:
        self.seconds: float | None = None
        """None until it has run."""
        self._limit: asyncio.Timeout | None = None
        self._stops = 0
        self._stopped_at = 0.0
        self._stood_still = 0.0
        self._left = 0.0

    @asynccontextmanager
    async def running(self, limit: float) -> AsyncIterator[None]:
        start, self._stood_still = time.monotonic(), 0.0
        try:
            async with asyncio.timeout(limit) as self._limit:
                yield
        finally:
            self._limit = None
            self.seconds = max(time.monotonic() - start - self._stood_still, 0)

    @contextmanager
    def stopped(self) -> Iterator[None]:
        """Calls that are made together may each stop it."""
        self._stops += 1
        if self._stops == 1:
            self._stopped_at = time.monotonic()
            if self._limit and not self._limit.expired():
                self._left = (self._limit.when() or 0) - asyncio.get_running_loop().time()
                self._limit.reschedule(None)
        try:
            yield
        finally:
            self._stops -= 1
            if self._stops == 0:
                self._stood_still += time.monotonic() - self._stopped_at
                if self._limit and self._limit.when() is None:
                    self._limit.reschedule(asyncio.get_running_loop().time() + self._left)
