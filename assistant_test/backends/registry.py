"""The table of backends. A new one is a file with a `BackendSpec`, and a line here.

`--help` reads the table, so nothing of ours is imported until it is needed.
"""

from __future__ import annotations

from contextlib import AbstractAsyncContextManager, aclosing
from pkgutil import resolve_name
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from assistant_test.assistant.assistant import Assistant
    from assistant_test.backends.base import Backend, BackendSpec, Identity
    from assistant_test.data.capabilities import Capabilities
    from assistant_test.dryrun.files.mount_plan import MountPlan
    from assistant_test.dryrun.sandbox import Sandbox

BACKENDS = {  # from the simplest to the closest to the real assistant
    "local": "local.backend:LOCAL",
    "anthropic": "anthropic.spec:ANTHROPIC",
    "claude-code": "claude_code.spec:CLAUDE_CODE",
}


def backend_spec(name: str) -> BackendSpec:
    spec: BackendSpec = resolve_name(f"{__package__}.{BACKENDS[name]}")
    return spec


def spec_for(assistant: Assistant) -> BackendSpec:
    return backend_spec(assistant.settings.backend)


def sandbox_for(
    assistant: Assistant, mounts: MountPlan | None = None
) -> AbstractAsyncContextManager[Sandbox]:
    from assistant_test.dryrun.files.mount_plan import MountPlan
    from assistant_test.dryrun.sandbox import open_sandbox

    mounts = mounts or MountPlan(assistant)
    return open_sandbox(assistant, mounts, spec_for(assistant).agent_files(assistant, mounts))


def start_backend(sandbox: Sandbox) -> AbstractAsyncContextManager[Backend]:
    return aclosing(spec_for(sandbox.assistant).start(sandbox, identity_of(sandbox.assistant)))


def identity_of(assistant: Assistant) -> Identity:
    """What a run would test. Raises if the backend cannot run here."""
    return spec_for(assistant).identify(assistant)


def capabilities_of(saved: str | None) -> Capabilities:
    """Those of the backend that a saved run names. The prompt-only skill named none."""
    from assistant_test.data.capabilities import Capabilities

    if saved in BACKENDS:
        return backend_spec(saved).capabilities
    return Capabilities(is_noisy=saved is not None)


def caveat_of(saved: str | None) -> str | None:
    return backend_spec(saved).caveat if saved in BACKENDS else None


def best_backend() -> BackendSpec:
    """The closest to the real assistant that this machine seems able to run."""
    specs = map(backend_spec, reversed(BACKENDS))
    return next(spec for spec in specs if spec.seems_usable())
