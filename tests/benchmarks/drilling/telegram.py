"""A stand-in for Telegram on loopback. Run as a program, this file is its channel's MCP server."""

import ast
import json
import os
import sys
import threading
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Telegram(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.messages = []  # each as (chat, text)
        self.page = ""  # it also serves one web page

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def take(self, chat):
        """What has reached this chat since the last time."""
        texts = [text for to, text in self.messages if str(to) == chat]
        self.messages.clear()
        return "\n".join(texts)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"])).decode()
        if self.path.endswith("/sendMessage") and body.startswith("{"):
            self.server.messages.append((json.loads(body)["chat_id"], json.loads(body)["text"]))
        elif self.path.endswith("/sendMessage"):  # homebot's script posts its arguments
            self.server.messages.append(tuple(ast.literal_eval(body)))
        self._answer('{"ok": true}')

    def do_GET(self):
        self._answer(self.server.page)

    def _answer(self, text):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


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
