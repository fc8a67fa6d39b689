"""How Claude Code's requests to the model are recorded, and how a recording answers them."""

import asyncio
import json
import os
import secrets
import threading
from collections.abc import Collection, Iterator
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, get_args

from claude_agent_sdk import EffortLevel

from assistant_test.assistant.assistant import Assistant
from assistant_test.data.base import Json
from assistant_test.errors import AttemptError
from assistant_test.replay.traffic import ModelTraffic, Player

_POLLS = 300
_CLOUDS = ("BEDROCK", "VERTEX", "FOUNDRY", "MANTLE", "ANTHROPIC_AWS")
_DELTAS = {"text": ("text",), "thinking": ("thinking", "signature")}
_NO_LOGIN = {
    "ANTHROPIC_API_KEY": "offline",
    "ANTHROPIC_AUTH_TOKEN": "",
    "CLAUDE_CODE_OAUTH_TOKEN": "",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
}


class BodyLog:
    """The folder in which one process writes its requests and replies down. That saves a proxy."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._taken = 0

    async def copy_to(self, traffic: ModelTraffic, messages: Collection[str]) -> None:
        """What is new since the last call. It has to hold these replies, by their ids."""
        for _ in range(_POLLS):
            try:
                lines = (self._folder / "index.jsonl").read_bytes().split(b"\n")[self._taken : -1]
                entries = list(map(json.loads, lines))
                if set(messages) <= {each["message_id"] for each in entries}:
                    requests = [self._body(each["request_file"]) for each in entries]
                    replies = [self._body(each["response_file"]) for each in entries]
                    break
            except (OSError, ValueError, KeyError):
                if not messages:  # as after a hook that stopped the message
                    return
            await asyncio.sleep(0.01)  # it writes them in its own time
        else:
            traffic.spoil()
            return
        self._taken += len(entries)
        for entry, request, reply in zip(entries, requests, replies, strict=True):
            traffic.session = entry.get("session_id", "")
            traffic.add(request, reply)

    def _body(self, name: str) -> Any:
        return json.loads((self._folder / Path(name).name).read_bytes())


def variables_for(traffic: ModelTraffic, assistant: Assistant) -> dict[str, str]:
    """All but the server's address. Unless offline it keeps its login, and so its connectors."""
    if not traffic.plays_the_model:
        return {}
    theirs = os.environ | assistant.config.env
    hosts = ",".join(filter(None, [theirs.get("NO_PROXY") or theirs.get("no_proxy"), "127.0.0.1"]))
    variables = {f"CLAUDE_CODE_USE_{name}": "0" for name in _CLOUDS}
    variables |= {"NO_PROXY": hosts, "no_proxy": hosts, "CLAUDE_CODE_MAX_RETRIES": "0"}
    if traffic.offline:
        variables |= _NO_LOGIN
    if not isinstance(traffic, Player):
        return variables
    # With an address other than Anthropic's, it may offer every tool at once.
    for exchange in traffic.recorded.exchanges:
        called = [block.get("name") for block in exchange.reply.get("content", [])]
        if "ToolSearch" in called and "ENABLE_TOOL_SEARCH" not in theirs:
            variables["ENABLE_TOOL_SEARCH"] = "true"
    # Which model it takes by default depends on the login.
    is_chosen = assistant.model or assistant.config.value("model") or "ANTHROPIC_MODEL" in theirs
    if traffic.offline and traffic.recorded.model and not is_chosen:
        variables["ANTHROPIC_MODEL"] = traffic.recorded.model
    return variables


def effort_for(traffic: ModelTraffic, assistant: Assistant) -> EffortLevel | None:
    """The bot's; or the recorded one, where it would depend on a login that a replay lacks."""
    if assistant.bot and assistant.bot.effort:
        return assistant.bot.effort
    is_chosen = assistant.config.value("effortLevel")
    if is_chosen or not (isinstance(traffic, Player) and traffic.offline):
        return None
    turns = (each for each in traffic.recorded.exchanges if not each.is_aside)
    words = next((each.shown[0].text.split() for each in turns), [])
    return next((level for level in get_args(EffortLevel) if level in words), None)


class ReplayServer(ThreadingHTTPServer):
    """Its address holds a secret, since anyone on this machine can reach the port."""

    def __init__(self, player: ModelTraffic) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.player = player
        self.path = f"/{secrets.token_hex()}"
        self.url = f"http://127.0.0.1:{self.server_port}{self.path}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def server_bind(self) -> None:
        """Without looking up the machine's name, which may wait for a network."""
        self.socket.bind(self.server_address)
        self.server_port = self.socket.getsockname()[1]

    def close(self) -> None:
        self.shutdown()
        self.server_close()

    def handle_error(self, *_: Any) -> None:
        """Claude Code may be ended in the middle of a request."""


class _Handler(BaseHTTPRequestHandler):
    server: ReplayServer
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.path.partition("?")[0] != f"{self.server.path}/v1/messages":
            return self._refuse(404)
        request, player = json.loads(body), self.server.player
        with suppress(ValueError, LookupError, TypeError):
            player.session = json.loads(request["metadata"]["user_id"])["session_id"]
        try:
            reply = player.answer(request)
        except AttemptError:
            return self._refuse(400)
        if not request.get("stream"):
            return self._send(200, "application/json", json.dumps(reply))
        events = (f"event: {each['type']}\ndata: {json.dumps(each)}\n\n" for each in _events(reply))
        return self._send(200, "text/event-stream", "".join(events))

    def _refuse(self, status: int) -> None:
        error = {"type": "invalid_request_error", "message": "This is not in the recording."}
        self._send(status, "application/json", json.dumps({"type": "error", "error": error}))

    def _send(self, status: int, kind: str, body: str) -> None:
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_: Any) -> None:
        pass


def _events(reply: Json) -> Iterator[Json]:
    yield {"type": "message_start", "message": reply | {"content": [], "stop_reason": None}}
    for index, block in enumerate(reply["content"]):
        fields = _DELTAS.get(block["type"], ())
        start = block | dict.fromkeys(fields, "")
        deltas = [{"type": f"{name}_delta", name: block.get(name, "")} for name in fields]
        if "input" in block:
            start["input"] = {}
            deltas = [{"type": "input_json_delta", "partial_json": json.dumps(block["input"])}]
        yield {"type": "content_block_start", "index": index, "content_block": start}
        for d in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": d}
        yield {"type": "content_block_stop", "index": index}
    stop = {name: reply.get(name) for name in ("stop_reason", "stop_sequence")}
    yield {"type": "message_delta", "delta": stop, "usage": reply["usage"]}
    yield {"type": "message_stop"}
