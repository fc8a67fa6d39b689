"""A stand-in for Telegram on loopback."""

import ast
import json

from tests.support.loopback import Handler, LoopbackServer


class Telegram(LoopbackServer):
    def __init__(self):
        super().__init__(_Handler)
        self.messages = []  # each as (chat, text)
        self.page = ""  # it also serves one web page

    def take(self, chat):
        """What has reached this chat since the last time."""
        texts = [text for to, text in self.messages if str(to) == chat]
        self.messages.clear()
        return "\n".join(texts)


class _Handler(Handler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"])).decode()
        if self.path.endswith("/sendMessage") and body.startswith("{"):
            self.server.messages.append((json.loads(body)["chat_id"], json.loads(body)["text"]))
        elif self.path.endswith("/sendMessage"):  # homebot's script posts its arguments
            self.server.messages.append(tuple(ast.literal_eval(body)))
        self.answer(b'{"ok": true}')

    def do_GET(self):
        self.answer(self.server.page.encode(), content_type="text/plain")
