"""The `claude-code` backend: the real Claude Code, inside the dry run."""

import os
import sys
from dataclasses import replace

from assistant_test.assistant.assistant import Assistant
from assistant_test.backends.base import Backend, BackendSpec, Identity, missing_extra
from assistant_test.backends.claude_code.contained_config import agent_files
from assistant_test.backends.claude_code.installation import bundled_claude, chosen
from assistant_test.catalog.claude_config import (
    claude_home,
    claude_state_file,
    login_folder,
    read_object,
    table_in,
)
from assistant_test.data.capabilities import Capabilities
from assistant_test.dryrun.sandbox import Sandbox
from assistant_test.errors import AssistantTestError

_LOGINS = (
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "CLAUDE_CODE_OAUTH_TOKEN",
    "CLAUDE_CODE_USE_BEDROCK",
    "CLAUDE_CODE_USE_VERTEX",
    "CLAUDE_CODE_USE_FOUNDRY",
)


def _start(sandbox: Sandbox, identity: Identity) -> Backend:
    from assistant_test.backends.claude_code.backend import ClaudeCodeBackend

    return ClaudeCodeBackend(sandbox, identity)


def _identify(assistant: Assistant) -> Identity:
    if sys.platform == "win32":
        raise AssistantTestError(
            "On Windows the claude-code backend needs WSL: install and run assistant-test there. "
            "Without it, use --backend anthropic or local."
        )
    if bundled_claude() is None:
        raise missing_extra("The claude-code backend", "claude-code")
    found = chosen(assistant.settings.claude, assistant.tests.parents[1])
    return replace(found, model=assistant.model)


def _seems_usable() -> bool:
    """It has to find a login."""
    if sys.platform == "win32" or bundled_claude() is None:
        return False
    settings = read_object(claude_home() / "settings.json")
    variables = os.environ | table_in(settings, "env")
    return (
        any(variables.get(name) not in (None, "", "0") for name in _LOGINS)
        or bool(settings.get("apiKeyHelper"))
        or (login_folder() / ".credentials.json").exists()
        or "oauthAccount" in read_object(claude_state_file())
    )


CLAUDE_CODE = BackendSpec(
    "claude-code",
    _start,
    Capabilities(runs_hooks=True, has_user_scope=True, shows_prompts=True, starts_an_agent=True),
    agent_files=agent_files,
    prompt_tokens=15_000,
    identify=_identify,
    seems_usable=_seems_usable,
)
