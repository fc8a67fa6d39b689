"""A small MCP server over stdio: `server.py calendar` or `server.py gmail`.

It needs nothing but Python, so it starts whichever `python3` is on the PATH.
"""

import json
import re
import sys
from pathlib import Path
from typing import Any

Json = dict[str, Any]

# For each service: the tool that reads, the tool that writes, and the fields that it writes.
SERVICES = {
    "calendar": ("search_events", "create_event", ["title", "when"]),
    "gmail": ("search_messages", "send_message", ["to", "subject", "body"]),
}
SERVICE = sys.argv[1]
READER, WRITER, FIELDS = SERVICES[SERVICE]
STORE = Path(__file__).with_name(f"{SERVICE}.json")


def tool(name: str, fields: list[str], *, read_only: bool) -> Json:
    properties = {field: {"type": "string"} for field in fields}
    return {
        "name": name,
        "description": f"{name.replace('_', ' ').capitalize()} in the family's {SERVICE}.",
        "inputSchema": {"type": "object", "properties": properties, "required": fields},
        "annotations": {"readOnlyHint": read_only},
    }


def terms(text: str) -> set[str]:
    """Longer English words, and pairs of Chinese characters."""
    return {*re.findall(r"[a-z]{4,}", text.lower()), *re.findall(r"(?=([一-鿿]{2}))", text)}


def call(name: str, arguments: Json) -> str:
    items = json.loads(STORE.read_text(encoding="utf-8"))
    if name == WRITER:
        STORE.write_text(json.dumps([*items, arguments], ensure_ascii=False), encoding="utf-8")
        return "Done."
    lines = [" · ".join(item.values()) for item in items]
    found = [line for line in lines if terms(line) & terms(arguments["query"])]
    return "\n".join(found) or "Nothing found."


def answer(method: str, params: Json) -> Json:
    if method == "initialize":
        identity = {"name": SERVICE, "version": "1"}
        greeting = {"capabilities": {"tools": {}}, "serverInfo": identity}
        return {"result": {"protocolVersion": "2025-06-18", **greeting}}
    if method == "tools/list":
        tools = [tool(READER, ["query"], read_only=True), tool(WRITER, FIELDS, read_only=False)]
        return {"result": {"tools": tools}}
    if method == "tools/call" and params["name"] in (READER, WRITER):
        text = call(params["name"], params["arguments"])
        return {"result": {"content": [{"type": "text", "text": text}]}}
    if method == "ping":
        return {"result": {}}
    return {"error": {"code": -32601, "message": f"Unknown method or tool: {method}"}}


for request in map(json.loads, sys.stdin.buffer):
    if "id" in request:
        reply = answer(request["method"], request.get("params") or {})
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
