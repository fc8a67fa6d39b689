"""The MCP servers that are configured for the assistant."""

import os
import re
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from assistant_test import files
from assistant_test.errors import AssistantTestError

_VARIABLE = re.compile(r"\$\{(\w+)(?::-([^}]*))?\}")


class ServerConfig(BaseModel, defer_build=True, coerce_numbers_to_str=True):
    type: str = "stdio"
    command: str | None = None
    args: list[str] = []
    env: dict[str, str] = {}
    url: str | None = None
    headers: dict[str, str] = {}


def project_servers(project: Path) -> dict[str, ServerConfig]:
    """Those of .mcp.json that the project's own settings do not switch off."""
    path = project / ".mcp.json"
    servers = _servers(read_object(path), path)
    for name in ("settings.json", "settings.local.json"):
        for disabled in read_object(project / ".claude" / name).get("disabledMcpjsonServers", []):
            servers.pop(disabled, None)
    return servers


def user_servers(state_file: Path, project: Path) -> dict[str, ServerConfig]:
    """Those added with `claude mcp add`, for all projects or for this one."""
    state = read_object(state_file)
    here = state.get("projects", {}).get(str(project), {})
    servers = _servers(state, state_file) | _servers(here, state_file)
    return {name: servers[name] for name in servers.keys() - here.get("disabledMcpServers", [])}


def expand(text: str, variables: dict[str, str]) -> str:
    """Fill in `${NAME}` and `${NAME:-default}`."""
    return _VARIABLE.sub(lambda match: variables.get(match[1]) or match[2] or "", text)


def read_object(path: Path) -> dict[str, Any]:
    content = files.read_json(path, 64 * files.MB) if os.path.isfile(path) else {}
    if not isinstance(content, dict):
        raise AssistantTestError(f"{path} should hold one JSON object, in braces.")
    return content


def _servers(document: dict[str, Any], path: Path) -> dict[str, ServerConfig]:
    try:
        entries = document.get("mcpServers", {}).items()
        return {name: ServerConfig.model_validate(config) for name, config in entries}
    except (ValidationError, AttributeError):
        raise AssistantTestError(
            f"{path}: each entry of mcpServers needs a `command` with a list of `args`, or a `url`."
        ) from None
