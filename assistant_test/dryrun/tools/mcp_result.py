"""What an MCP tool answers, and what Claude Code shows a model of that."""

import base64
import json
from contextlib import suppress
from typing import Any, NamedTuple

from assistant_test.actions.tools import texts_in
from assistant_test.data.base import Json

Answer = str | Json
"""A text. An answer that is more than one text is the whole result, as MCP spells it."""
_FIELDS = {"content", "structuredContent", "isError"}
_KINDS = ("text", "image", "audio", "resource", "resource_link")


class Binary(NamedTuple):
    """A picture, a sound or a file in an answer."""

    mime_type: str
    content: bytes

    def __str__(self) -> str:
        return f"({self.mime_type}, {len(self.content)} bytes)"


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
