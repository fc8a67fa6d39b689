"""Tools that reach outside the files, and what is known about them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

OUTAGE = "Error: the service is unavailable (503)."
WEB_TOOLS = ("WebSearch", "WebFetch")
_READING = {"get", "list", "search", "read", "find", "fetch", "query", "lookup", "view", "show"}
_WRITING = {
    *("send", "create", "delete", "update", "add", "remove", "write", "reply", "forward", "move"),
    *("modify", "edit", "insert", "cancel", "mark", "upload", "respond", "save", "append", "set"),
    *("prepend", "patch", "rename", "replace", "clear", "purge", "destroy", "erase", "wipe"),
    *("upsert", "put", "publish", "submit", "toggle", "overwrite", "truncate"),
}
"""Not `book`, `post` or `draft`, which may as well name what is looked up."""
_MAYBE_WRITING = {
    *("archive", "trash", "drop", "reset", "merge", "sync", "import", "assign", "share", "invite"),
    *("run", "exec", "execute", "apply", "complete", "close", "restore", "copy", "pay", "buy"),
    *("pop", "push", "accept", "approve", "consume", "and", "or", "then"),
}
"""They may name a change, or lead on to a second action that we have no word for."""
_ABOUT_FILES = re.compile(r"note|vault|obsidian|file|path|folder|director", re.IGNORECASE)


@dataclass(frozen=True)
class Tool:
    """A tool of an MCP server."""

    name: str
    server: str
    local_name: str
    description: str
    schema: dict[str, Any]
    read_only: bool
    writes: bool = False
    """Its server says that it is destructive, or not read-only. Many servers say nothing."""


@dataclass(frozen=True)
class Offer:
    """What an MCP server gives the model."""

    instructions: str | None
    tools: list[Tool]
    is_channel: bool = False


@dataclass(frozen=True)
class ToolResult:
    """What a tool gives back to the model."""

    text: str
    failed: bool = False
    media: dict[str, Any] | None = None
    """A picture or a PDF, as a block of the Messages API. The text then only names it."""


def may_be_a_read(name: str, *, said_to_write: bool = False) -> bool:
    """Whether withholding this tool may have cost the assistant facts. Never a reason to run it.

    Some libraries mark every tool as one that writes, so that mark alone does not settle it.
    """
    if not name.startswith("mcp__"):
        return name in WEB_TOOLS
    if said_to_write:
        return _WRITING.isdisjoint(_words(name))
    return _verb(name) not in _WRITING


def is_named_as_a_read(name: str) -> bool:
    """`list_items` is, and `list_delete_item` is not."""
    if not name.startswith("mcp__"):
        return name in WEB_TOOLS
    return _verb(name) in _READING and (_WRITING | _MAYBE_WRITING).isdisjoint(_words(name))


def may_touch_notes(name: str, arguments: Mapping[str, Any]) -> bool:
    """Whether a tool of an MCP server may read or write the vault, by what it is given."""
    places = (key for key in arguments if key.lower() not in ("note", "notes"))  # as of an event
    names_a_note = any(str(value).endswith(".md") for value in arguments.values())
    words = " ".join([name.replace("profile", ""), *places])
    return name.startswith("mcp__") and (names_a_note or bool(_ABOUT_FILES.search(words)))


def program_may_write_notes(command: str) -> bool:
    """As `obsidian daily:append` may, going by the words that it starts with."""
    is_about_notes = _ABOUT_FILES.search(command) or ".md" in command
    return bool(is_about_notes) and _verb(" ".join(command.split()[:3])) in _WRITING


def _verb(name: str) -> str | None:
    for word in _words(name):
        if word in _READING | _WRITING:
            return word
    return None


def _words(name: str) -> list[str]:
    """Those of the tool's own name, in snake_case, kebab-case, camelCase or capitals."""
    own = name.split("__", 2)[-1]
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", own)]


def allow_advice(name: str, *, may_run: bool = True) -> str:
    if may_run:
        remedy = f"If it only reads, add `allow: [{name}]` to settings.md, or record"
    else:
        remedy = "Record"
    return f"{name} was withheld by the dry run. {remedy} an answer in fixtures/{name}.json"
