"""The table of backends. Their SDKs are slow to import, so each is loaded only when it starts."""

import os
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from assistant_test.backends.base import Backend, Identity
from assistant_test.dryrun.fence import Fence
from assistant_test.errors import AssistantTestError
from assistant_test.settings.schema import Settings

DEFAULT_MODEL = "claude-sonnet-5-6"
EMBEDDING_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


def _missing_extra(what: str, extra: str) -> AssistantTestError:
    return AssistantTestError(
        f"{what} is not installed. In the assistant-test folder run: pip install '.[{extra}]'"
    )


def has_api_key() -> bool:
    return bool(os.environ.get("ANTHROPIC_API_KEY") or os.environ.get("ANTHROPIC_AUTH_TOKEN"))


def bundled_claude() -> Path | None:
    """The Claude Code that claude-agent-sdk ships."""
    spec = find_spec("claude_agent_sdk")
    program = Path(spec.origin).parent / "_bundled/claude" if spec and spec.origin else None
    return program if program and program.is_file() else None


def _local(settings: Settings) -> Identity:
    installed = find_spec("sentence_transformers") is not None
    if settings.router == "semantic" and not installed:
        raise _missing_extra("The semantic router", "semantic")
    if installed and settings.router != "lexical":
        return Identity(f"semantic ({EMBEDDING_MODEL.partition('/')[2]})", router="semantic")
    return Identity("lexical", router="lexical")


def _anthropic(settings: Settings) -> Identity:
    return Identity(settings.model or DEFAULT_MODEL)


def _claude_code(settings: Settings) -> Identity:
    program = bundled_claude()
    if program is None:
        raise _missing_extra("The claude-code backend", "claude-code")
    version = program.with_suffix(".version").read_text(encoding="utf-8").split()[0]
    return Identity(settings.model, agent=version)


_BACKENDS: dict[str, tuple[Callable[[Settings], Identity], str]] = {
    "local": (_local, "local.backend:LocalBackend"),
    "anthropic": (_anthropic, "anthropic.backend:AnthropicBackend"),
    "claude-code": (_claude_code, "claude_code.backend:ClaudeCodeBackend"),
}


def identify(settings: Settings) -> Identity:
    return _BACKENDS[settings.backend][0](settings)


def start(fence: Fence) -> Backend:
    settings = fence.assistant.settings
    module, _, name = _BACKENDS[settings.backend][1].partition(":")
    create = getattr(import_module(f"{__package__}.{module}"), name)
    backend: Backend = create(fence, identify(settings))
    return backend
