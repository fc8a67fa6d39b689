"""An MCP server for tests. `hang` and `die` make its calls misbehave, and `mute` its start.

A call with the argument `result` is answered with just that.
"""

import json
import os
import sys
import time

TOOLS = [
    {"name": "search", "annotations": {"readOnlyHint": True}},
    {"name": "list_labels"},
    {"name": "send_message"},
]

for request in map(json.loads, sys.stdin):
    method, reply = request["method"], {"error": {"code": -32601, "message": "unknown"}}
    if "mute" in sys.argv or "id" not in request:
        continue
    if method == "initialize":
        about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "mail", "version": "1"}}
        about |= {"instructions": "Search before you send."} if "instruct" in sys.argv else {}
        reply = {"result": {"protocolVersion": "2025-06-18", **about}}
    elif method == "tools/list":
        tools = [{**each, "inputSchema": {"type": "object"}} for each in TOOLS]
        if "strict" in sys.argv:
            tools[-1]["inputSchema"] |= {"properties": {"to": {}, "body": {}}, "required": ["to"]}
        reply = {"result": {"tools": tools}}
    elif method == "tools/call":
        if "die" in sys.argv:
            sys.exit(1)
        time.sleep(600 if "hang" in sys.argv else 0)
        text = f"really ran {request['params']['name']} {os.environ.get('MAIL_TOKEN', '')}"
        reply = {"result": {"content": [{"type": "text", "text": text}]}}
        reply["result"] = request["params"].get("arguments", {}).get("result", reply["result"])
    print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
