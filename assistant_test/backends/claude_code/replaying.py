"""How Claude Code is started to talk to a recording, and to no model."""

import os

from assistant_test.assistant import Assistant
from assistant_test.replay.shown import TOOLS
from assistant_test.replay.tape import Player, Tape

_CLOUDS = ("BEDROCK", "VERTEX", "FOUNDRY", "MANTLE", "ANTHROPIC_AWS")
_NO_LOGIN = {
    "ANTHROPIC_API_KEY": "offline",
    "ANTHROPIC_AUTH_TOKEN": "",
    "CLAUDE_CODE_OAUTH_TOKEN": "",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
}


def variables_for(tape: Tape, assistant: Assistant) -> dict[str, str]:
    """All but the server's address. Unless offline it keeps its login, and so its connectors."""
    if not isinstance(tape, Player):
        return {}
    theirs = os.environ | assistant.config.env
    hosts = ",".join(filter(None, [theirs.get("NO_PROXY") or theirs.get("no_proxy"), "127.0.0.1"]))
    variables = {f"CLAUDE_CODE_USE_{name}": "0" for name in _CLOUDS}
    variables |= {"NO_PROXY": hosts, "no_proxy": hosts, "CLAUDE_CODE_MAX_RETRIES": "0"}
    # With an address other than Anthropic's, it would offer every tool at once.
    tools = (
        part.text for each in tape.take.exchanges[:1] for part in each.shown if part.place == TOOLS
    )
    if any("\nToolSearch: " in text for text in tools) and "ENABLE_TOOL_SEARCH" not in theirs:
        variables["ENABLE_TOOL_SEARCH"] = "true"
    if not tape.offline:
        return variables
    # Which model it takes by default depends on the login.
    is_chosen = (
        assistant.settings.model or assistant.config.value("model") or "ANTHROPIC_MODEL" in theirs
    )
    model = {} if is_chosen or not tape.take.model else {"ANTHROPIC_MODEL": tape.take.model}
    return variables | _NO_LOGIN | model
