"""A started backend inside its fence: what attempts are made on."""

import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cached_property

from assistant_test.assistant import Assistant
from assistant_test.backends.base import Backend
from assistant_test.backends.registry import BACKENDS
from assistant_test.checks.contract import Contract
from assistant_test.dryrun.fence import Fence, open_fence
from assistant_test.errors import describe
from assistant_test.model.layer import Layer
from assistant_test.model.reason import Impact, Reason
from assistant_test.model.trace import Prompt, Trace
from assistant_test.runner import findings


class Bench:
    def __init__(self, fence: Fence) -> None:
        self.fence = fence

    @cached_property
    def backend(self) -> Backend:
        """Started on first use, so that a run that reuses everything loads no SDK."""
        settings = self.fence.assistant.settings
        spec = BACKENDS[settings.backend]
        return spec.start(self.fence, spec.identify(settings))

    async def observe(self, contract: Contract, *, executes: bool) -> Trace:
        settings, case = self.fence.assistant.settings, contract.case
        prompt = Prompt(
            message=case.input,
            max_turns=contract.max_turns or settings.max_turns,
            timeout=contract.timeout or settings.timeout,
            before=tuple(case.before),
            answers=tuple(contract.answers),
        )
        backend, start = self.backend, time.monotonic()
        try:
            if not executes:
                return _timed(await backend.route(prompt), start)
            with self.fence.dry_run() as dry_run:
                trace = _timed(await backend.execute(prompt, dry_run), start)
                found = await findings.gather(contract, trace, dry_run, backend)
            return trace.model_copy(update={"findings": found})
        except (OSError, UnicodeError) as error:  # such as a full disk under the dry run
            reason = Reason.of(Impact.ERROR, Layer.SET_UP, f"the dry run failed: {describe(error)}")
            return _timed(Trace(reasons=[reason]), start)


def _timed(trace: Trace, start: float) -> Trace:
    return trace.model_copy(update={"seconds": round(time.monotonic() - start, 3)})


@asynccontextmanager
async def open_bench(assistant: Assistant) -> AsyncIterator[Bench]:
    async with open_fence(assistant) as fence:
        bench = Bench(fence)
        try:
            yield bench
        finally:
            if "backend" in vars(bench):
                await bench.backend.close()
