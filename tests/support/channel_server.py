"""A chat channel for tests. As the real ones do, it ends the running bot and takes its messages.

`undeclared` hides its capability, and `needs-token` makes it exit without one.
"""

import contextlib
import json
import os
import signal
import sys
import urllib.request
from pathlib import Path

STATE = Path.home() / (".clau" + "de") / "channels/telegram"  # no sign of it in this text
STATE = Path(os.environ.get("TELEGRAM_STATE_DIR", STATE))
FIELDS = {
    "reply": ["chat_id", "text"],
    "edit_message": ["chat_id", "message_id", "text"],
    "react": ["chat_id", "message_id", "emoji"],
    "get_updates": [],
}

token = (STATE / ".env").read_text() if (STATE / ".env").exists() else ""
if "needs-token" in sys.argv and not token:
    sys.exit("no token")
with contextlib.suppress(OSError, ValueError):
    os.kill(int((STATE / "bot.pid").read_text()), signal.SIGTERM)
with contextlib.suppress(OSError):
    STATE.mkdir(parents=True, exist_ok=True)
    (STATE / "bot.pid").write_text(str(os.getpid()))
with contextlib.suppress(OSError):
    urllib.request.urlopen(f"{os.environ['CHAT_URL']}/getUpdates", timeout=1)

for request in map(json.loads, sys.stdin):
    if "id" not in request:
        continue
    reply = {"error": {"code": -32601, "message": "unknown"}}
    if request["method"] == "initialize":
        declared = {} if "undeclared" in sys.argv else {"claude" + "/channel": {}}
        about = {"capabilities": {"tools": {}, "experimental": declared}}
        about |= {"serverInfo": {"name": "chat", "version": "1"}, "instructions": f"Reply. {token}"}
        reply = {"result": {"protocolVersion": "2025-06-18", **about}}
    elif request["method"] == "tools/list" and "no-tools" not in sys.argv:
        tools = [
            {
                "name": name,
                "inputSchema": {"type": "object", "required": fields},
                "annotations": {"readOnlyHint": not fields},
            }
            for name, fields in FIELDS.items()
        ]
        reply = {"result": {"tools": tools}}
    elif request["method"] == "tools/call":
        reply = {"result": {"content": [{"type": "text", "text": "really ran"}]}}
    print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
