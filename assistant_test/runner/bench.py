"""A started backend inside its sandbox: what attempts are made on."""

import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cached_property

from assistant_test.assistant import Assistant
from assistant_test.backends.base import Backend
from assistant_test.backends.registry import BACKENDS
from assistant_test.checks.case_spec import CaseSpec
from assistant_test.data.layer import Layer
from assistant_test.data.reason import Impact, Reason
from assistant_test.data.trace import Prompt, Trace
from assistant_test.dryrun.sandbox import Sandbox, open_sandbox
from assistant_test.errors import describe
from assistant_test.runner import look_ups


class Bench:
    """A backend, started inside its sandbox."""

    def __init__(self, sandbox: Sandbox) -> None:
        self.sandbox = sandbox

    @cached_property
    def backend(self) -> Backend:
        """Started on first use, so that a run that reuses everything loads no SDK."""
        settings = self.sandbox.assistant.settings
        described = BACKENDS[settings.backend]
        return described.start(self.sandbox, described.identify(settings))

    async def observe(self, spec: CaseSpec, *, executes: bool) -> Trace:
        settings, case = self.sandbox.assistant.settings, spec.case
        prompt = Prompt(
            message=case.input,
            max_turns=spec.max_turns or settings.max_turns,
            timeout=spec.timeout or settings.timeout,
            before=tuple(case.before),
            answers=tuple(spec.answers),
        )
        backend, start = self.backend, time.monotonic()
        try:
            if not executes:
                return _timed(await backend.route(prompt), start)
            with self.sandbox.dry_run() as dry_run:
                trace = _timed(await backend.execute(prompt, dry_run), start)
                found = await look_ups.gather(spec, trace, dry_run, backend)
            return trace.model_copy(update={"findings": found})
        except (OSError, UnicodeError) as error:  # such as a full disk under the dry run
            reason = Reason.of(Impact.ERROR, Layer.SET_UP, f"the dry run failed: {describe(error)}")
            return _timed(Trace(reasons=[reason]), start)


def _timed(trace: Trace, start: float) -> Trace:
    return trace.model_copy(update={"seconds": round(time.monotonic() - start, 3)})


@asynccontextmanager
async def open_bench(assistant: Assistant) -> AsyncIterator[Bench]:
    async with open_sandbox(assistant) as sandbox:
        bench = Bench(sandbox)
        try:
            yield bench
        finally:
            if "backend" in vars(bench):
                await bench.backend.close()
