"""The tools that MCP servers offer, and what a tool gives back."""

from dataclasses import dataclass
from typing import Any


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


def allow_advice(name: str, *, may_run: bool = True) -> str:
    if may_run:
        remedy = f"If it only reads, add `allow: [{name}]` to settings.md, or record"
    else:
        remedy = "Record"
    return f"{name} was withheld by the dry run. {remedy} an answer in fixtures/{name}.json"
