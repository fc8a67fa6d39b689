"""The tools that MCP servers offer, what they answer, and what Claude Code shows of that."""

import base64
import json
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from assistant_test.actions.rules import tool_name
from assistant_test.actions.tools import texts_in
from assistant_test.catalog.bot import Bot
from assistant_test.catalog.channels import short_name
from assistant_test.data.base import Json

Answer = str | Json
"""A text. An answer that is more than one text is the whole result, as MCP spells it."""
CallResult = tuple[Answer, int]
"""With 1 if the call failed."""
_FIELDS = {"content", "structuredContent", "isError"}
_KINDS = ("text", "image", "audio", "resource", "resource_link")

# The tools of a channel, each with its description, and its required and its optional arguments.
_REPLY = ("reply", "Send a message to the chat.", "chat_id text", "files")
_USUAL = [
    _REPLY,
    ("edit_message", "Change a message that you sent.", "chat_id message_id text", ""),
    ("react", "Put an emoji on a message.", "chat_id message_id emoji", ""),
]
_BY_PLUGIN = {
    "telegram": [
        *_USUAL,
        ("download_attachment", "Save a file that was sent to you.", "file_id", ""),
    ],
    "discord": [
        *_USUAL,
        ("fetch_messages", "Get a channel's last messages.", "channel", "limit"),
        ("download_attachment", "Save the files of a message.", "chat_id message_id", ""),
    ],
    "imessage": [_REPLY, ("chat_messages", "Get a chat's last messages.", "", "chat_guid limit")],
}
_TEXT = {"type": "string"}
_TYPES = {"files": {"type": "array", "items": _TEXT}, "limit": {"type": "number"}}


@dataclass(frozen=True)
class Tool:
    """A tool of an MCP server."""

    name: str
    server: str
    local_name: str
    description: str
    schema: Json
    read_only: bool = False
    writes: bool = False
    """Its server says that it is destructive, or not read-only. Many servers say nothing."""


@dataclass(frozen=True)
class Offer:
    """What an MCP server gives the model."""

    instructions: str | None
    tools: list[Tool]
    is_channel: bool = False


class Binary(NamedTuple):
    """A picture, a sound or a file in an answer."""

    mime_type: str
    content: bytes

    def __str__(self) -> str:
        return f"({self.mime_type}, {len(self.content)} bytes)"


def usual_channel(server: str) -> Offer:
    """For a channel that cannot be asked: the tools of its namesake, or else those of most."""
    known = (tools for name, tools in _BY_PLUGIN.items() if name in short_name(server).lower())
    tools = []
    for name, description, required, optional in next(known, _USUAL):
        properties = {each: _TYPES.get(each, _TEXT) for each in f"{required} {optional}".split()}
        schema = {"type": "object", "properties": properties, "required": required.split()}
        tools.append(Tool(tool_name(server, name), server, name, description, schema))
    instructions = "The sender sees only what you pass to the reply tool, with their chat_id."
    return Offer(instructions, tools, is_channel=True)


def served_by(bot: Bot | None) -> dict[str, Offer]:
    """The servers in a bot's own process."""
    offers: dict[str, Offer] = {}
    for name, own in bot.note.own_tools.items() if bot else ():
        server, _, local_name = name.removeprefix("mcp__").partition("__")
        tool = Tool(name, server, local_name, own.description, own.input_schema or {})
        offers.setdefault(server, Offer(None, [])).tools.append(tool)
    return offers


def answer_from(content: list[Json], structured: Any) -> Answer:
    if structured is not None:
        return {"content": content, "structuredContent": structured}
    if [block["type"] for block in content] == ["text"]:
        return str(content[0]["text"])
    return {"content": content}


def is_a_result(value: Any) -> bool:
    """Whether a fixture's answer is a whole result, and not just some JSON."""
    if not (isinstance(value, dict) and value.keys() <= _FIELDS):
        return False
    blocks = value.get("content")
    if not isinstance(blocks, list):
        return False
    return all(isinstance(block, dict) and block.get("type") in _KINDS for block in blocks)


def parts_of(result: Json, tool: str) -> list[str | Binary]:
    """Structured content takes the place of the texts, as it does in Claude Code."""
    structured = result.get("structuredContent")
    parts: list[str | Binary] = []
    for block in result["content"]:
        if block["type"] != "text" or structured is None:
            parts += _parts_of_block(block, tool.removeprefix("mcp__").partition("__")[0])
    if structured is not None:
        parts.append(json.dumps(structured, ensure_ascii=False, separators=(",", ":")))
    return parts


def as_text(answer: Answer, tool: str) -> str:
    """For the trace and its checks."""
    if isinstance(answer, str):
        return answer
    texts = [block.get("text") for block in answer["content"]]
    if texts_in(answer.get("structuredContent")) == texts:
        # Many servers only wrap their text, in whose JSON no line of a note would be found.
        answer = {"content": answer["content"]}
    return "\n".join(map(str, parts_of(answer, tool)))


def _parts_of_block(block: Json, server: str) -> list[str | Binary]:
    match block:
        case {"type": "text", "text": text}:
            return [str(text)]
        case {"type": "resource_link", "name": name, "uri": uri}:
            about = f" ({block['description']})" if block.get("description") else ""
            return [f"[Resource link: {name}] {uri}{about}"]
        case {"type": "resource", "resource": {"uri": uri, "text": text}}:
            return [f"[Resource from {server} at {uri}] {text}"]
        case {"type": "resource", "resource": {"uri": uri, "blob": data} as resource}:
            return [f"[Resource from {server} at {uri}] ", _binary(resource, data)]
        case {"data": data}:
            return [_binary(block, data)]
    return [json.dumps(block, ensure_ascii=False)]


def _binary(block: Json, data: Any) -> Binary:
    content = b""
    with suppress(ValueError):
        content = base64.b64decode(str(data))
    return Binary(block.get("mimeType", "a file"), content)
