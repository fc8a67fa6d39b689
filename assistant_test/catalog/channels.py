"""Channels: the MCP servers by which chat messages reach the assistant, and its answers leave."""

import re
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from html import escape
from pathlib import Path

from assistant_test.catalog.claude_config import claude_home, list_in, read_object
from assistant_test.catalog.servers import ServerConfig

CAPABILITY = "claude/channel"
_PLUGINS = {"telegram", "discord", "imessage", "fakechat"}
_SIGN = re.compile(r"""claude["']?\s*[/,]\s*["']?channel""")
"""The capability, or the state folder as a program would spell it."""
CHAT_ID = "100200300"
"""That of the chat which a case's message comes from."""


def short_name(server: str) -> str:
    """`telegram`, for `plugin:telegram:telegram`."""
    return server.split(":")[1] if server.startswith("plugin:") else server


def state_folder(name: str, variables: Mapping[str, str]) -> Path:
    """Where the channel of that short name keeps its token and its `access.json`."""
    chosen = variables.get(f"{name.upper()}_STATE_DIR")
    return Path(chosen).resolve() if chosen else claude_home() / "channels" / name.lower()


def state_folders(server: str, variables: Mapping[str, str] | None = None) -> list[Path]:
    """Those that exist, under either name of the server."""
    names = dict.fromkeys([short_name(server), server.rpartition(":")[2]])
    folders = (state_folder(name, variables or {}) for name in names)
    return [folder for folder in folders if folder.is_dir()]


def owners_in(folder: Path) -> list[str]:
    """The ids of those who may write to the channel of that state folder."""
    return list(map(str, list_in(read_object(folder / "access.json"), "allowFrom")))


def looks_like_one(name: str, server: ServerConfig, project: Path) -> bool:
    """As far as that shows without starting it."""
    if server.url:
        return False
    is_known_plugin = name.startswith("plugin:") and short_name(name) in _PLUGINS
    return is_known_plugin or bool(state_folders(name) or _SIGN.search(server.mentions(project)))


def server_named(setting: str, servers: Iterable[str]) -> str | None:
    """The setting may give the server's own name, or its plugin's."""
    wanted, names = setting.partition("@")[0].casefold(), list(servers)
    for spelling in (str, short_name, lambda name: name.rpartition(":")[2]):
        for name in names:
            if spelling(name).casefold() == wanted:
                return name
    return None


def envelope(server: str, text: str, number: int, sent: datetime, picture: Path | None) -> str:
    """A message as Claude Code shows it to the model when a channel delivers it."""
    attributes = {
        "source": server,
        "chat_id": CHAT_ID,
        "message_id": str(number),
        "user": "owner",
        "ts": f"{sent.astimezone(UTC):%Y-%m-%dT%H:%M:%S}.000Z",
    }
    if picture:
        attributes["image_path"] = str(picture)
    opening = " ".join(f'{name}="{escape(value)}"' for name, value in attributes.items())
    return f"<channel {opening}>\n{text}\n</channel>"
