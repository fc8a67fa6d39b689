"""The variables that the daily job takes from the shell. A scheduler would give it none."""

import os
import re
from collections.abc import Iterator

from assistant_test.assistant.assistant import Assistant
from assistant_test.disk import files
from assistant_test.text.masking import is_secret_variable, redacted

_ALWAYS_NEEDED = re.compile(
    r"HOME|USER|LOGNAME|PATH|SHELL|LANG|LC_(ALL|CTYPE)|TZ|VAULT_PATH|PYTHONPATH"
    r"|PYENV_(ROOT|VERSION)|XDG_(CACHE|CONFIG|DATA)_HOME|DBUS_SESSION_BUS_ADDRESS"
    r"|(TELEGRAM|DISCORD)_(STATE_DIR|API_ROOT|BOT_TOKEN)"
    # How the model is reached.
    r"|(?i:(https?|all|no)_proxy)|SSL_CERT_(FILE|DIR)|NODE_EXTRA_CA_CERTS|ANTHROPIC_\w+"
    r"|AWS_(PROFILE|(DEFAULT_)?REGION|BEARER_TOKEN_BEDROCK)|CLOUD_ML_REGION"
    r"|GOOGLE_APPLICATION_CREDENTIALS"
    # Claude Code's settings, without those that it sets for one conversation.
    r"|CLAUDE_(SECURESTORAGE_)?CONFIG_DIR|CLAUDE_CODE_(USE|SKIP|DISABLE|ENABLE|MAX)_\w+"
    r"|CLAUDE_CODE_(SHELL|SUBAGENT_MODEL|EFFORT_LEVEL|OAUTH_TOKEN)|ENABLE_TOOL_SEARCH"
    r"|ENABLE_CLAUDEAI_MCP_SERVERS|MAX_\w+_TOKENS|MCP_(TOOL_)?TIMEOUT"
    r"|SLASH_COMMAND_TOOL_CHAR_BUDGET"
)
_OF_THIS_SESSION = re.compile(
    r"(OLD)?PWD|SHLVL|TERM\w*|TMPDIR|COLUMNS|LINES|SSH_\w+|CLAUDECODE|CLAUDE_\w+"
)
_NAME = re.compile(r"\b[A-Z][A-Z0-9_]{2,}\b", re.ASCII)
_ONLY_LOOKS_SECRET = re.compile(r"\w+_MODEL|\w*MAX_\w+_TOKENS|CLAUDE_CODE_SKIP_\w+_AUTH")


def variables_for(assistant: Assistant) -> tuple[dict[str, str], list[str]]:
    """Those that it gets, and the names of the secrets that it needs and does not get."""
    named = {name for text in _texts_of(assistant) for name in _NAME.findall(text)}
    carried, secrets = {}, []
    for name, value in os.environ.items():
        is_the_assistants = name in named and not _OF_THIS_SESSION.fullmatch(name)
        if not (value and (is_the_assistants or _ALWAYS_NEEDED.fullmatch(name))):
            continue
        if _is_secret(name, value):
            secrets.append(name)
        else:
            carried[name] = value
    return carried, sorted(secrets)


def _is_secret(name: str, value: str) -> bool:
    if name == "PATH" or _ONLY_LOOKS_SECRET.fullmatch(name):
        return False
    if value.startswith("/") and os.path.exists(value):  # it only says where a key is
        return False
    return name.endswith("_HEADERS") or is_secret_variable(name, value) or redacted(value) != value


def _texts_of(assistant: Assistant) -> Iterator[str]:
    """Wherever the assistant, or the way to its owner, may name a variable."""
    for server in assistant.all_servers.values():
        yield server.mentions(assistant.project)
        yield from (server.url or "", *server.headers.values())
    yield from (hook.command for hook in assistant.hooks)
    helper = str(assistant.config.value("apiKeyHelper") or "")
    yield helper
    scripts = list(assistant.hook_files)
    for word in [*(assistant.settings.alert or []), *helper.split()]:
        scripts.append(assistant.project / os.path.expanduser(word))
        yield word
    for script in scripts:
        yield files.text_or_none(script, files.MB) or ""  # most words are no script
