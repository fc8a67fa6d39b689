"""The MCP server of a Telegram plugin. Its replies go to the stand-in at CHAT_URL."""

import json
import os
import sys
import urllib.request


def _result_of(request):
    if request["method"] == "initialize":
        about = {"protocolVersion": "2025-06-18", "serverInfo": {"name": "chat", "version": "1"}}
        return about | {"capabilities": {"tools": {}, "experimental": {"claude/channel": {}}}}
    if request["method"] == "tools/list":
        schema = {"type": "object", "required": ["chat_id", "text"]}
        return {"tools": [{"name": "reply", "inputSchema": schema}]}
    if request["method"] == "tools/call":
        message = json.dumps(request["params"]["arguments"]).encode()
        urllib.request.urlopen(f"{os.environ['CHAT_URL']}/sendMessage", message)
        return {"content": [{"type": "text", "text": "sent (id: 7)"}]}
    return {}


if __name__ == "__main__":
    for request in map(json.loads, sys.stdin):
        if "id" in request:
            reply = {"jsonrpc": "2.0", "id": request["id"], "result": _result_of(request)}
            print(json.dumps(reply), flush=True)
