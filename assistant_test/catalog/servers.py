"""The MCP servers that are configured for the assistant."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from pydantic import BaseModel, ValidationError

from assistant_test.catalog.claude_config import ClaudeConfig, claude_state_file, list_in, table_in
from assistant_test.catalog.plugins import Plugin
from assistant_test.data.base import Json
from assistant_test.disk import files
from assistant_test.errors import AssistantTestError

_VARIABLE = re.compile(r"\$\{([\w.]+)(?::-([^}]*))?\}")


class ServerConfig(BaseModel, defer_build=True, coerce_numbers_to_str=True):
    """How to reach one MCP server."""

    type: str = "stdio"
    command: str | None = None
    args: list[str] = []
    env: dict[str, str] = {}
    url: str | None = None
    headers: dict[str, str] = {}
    source: Path
    variables: dict[str, str] = {}
    """Those that its plugin adds."""

    def paths_in(self, words: Iterable[str], project: Path) -> list[Path]:
        """The real files and folders that some of its words name."""
        variables = {**os.environ, "CLAUDE_PROJECT_DIR": str(project), **self.variables}
        found = []
        for word in words:
            name = os.path.expanduser(expand(re.sub(r"^--?[\w-]+=", "", word), variables))
            if name and os.path.exists(project / name):
                found.append(Path(os.path.realpath(project / name)))
        return found

    def mentions(self, project: Path) -> str:
        """Its configuration, and the script that it starts: where its folders may be named."""
        words = [self.command or "", *self.args]
        scripts = (files.text_or_none(path, files.MB) for path in self.paths_in(words, project))
        return "\n".join([*words, *self.env.values(), *filter(None, scripts)])


def find_servers(
    config: ClaudeConfig, plugins: Iterable[Plugin], *, user: bool
) -> dict[str, ServerConfig]:
    """Of one name, a local server beats the project's, and that the user's."""
    local = config.project_state if user else {}
    shared: dict[str, ServerConfig] = {}
    for folder in reversed([config.project, *config.project.parents]):
        shared |= _servers(config.read(folder / ".mcp.json"), folder / ".mcp.json")
    for scope in (*config.scopes.values(), local):
        for name in list_in(scope, "disabledMcpjsonServers"):
            shared.pop(name, None)
    servers = _servers(config.state if user else {}, claude_state_file())
    servers |= shared | _servers(local, claude_state_file())
    for plugin in plugins:
        options = table_in(table_in(config.table("pluginConfigs"), plugin.id), "options")
        variables = plugin.variables | {f"user_config.{key}": str(v) for key, v in options.items()}
        for path, document in plugin.documents("mcpServers", ".mcp.json"):
            for name, server in _servers(document, path, variables).items():
                servers[f"plugin:{plugin.name}:{name}"] = server
    disabled = list_in(local, "disabledMcpServers")
    return {name: server for name, server in servers.items() if name not in disabled}


def expand(text: str, variables: dict[str, str]) -> str:
    """Fill in `${NAME}` and `${NAME:-default}`."""
    return _VARIABLE.sub(lambda match: variables.get(match[1]) or match[2] or "", text)


def _servers(
    document: Json, path: Path, variables: dict[str, str] | None = None
) -> dict[str, ServerConfig]:
    ours = {"source": path, "variables": variables or {}}
    try:
        entries = document.get("mcpServers", {}).items()
        return {name: ServerConfig.model_validate(config | ours) for name, config in entries}
    except (ValidationError, AttributeError, TypeError):
        raise AssistantTestError(
            f"{path}: each entry of mcpServers needs a `command` with a list of `args`, or a `url`."
        ) from None
