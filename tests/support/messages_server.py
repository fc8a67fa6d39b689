"""A Messages API on loopback that answers from a script. It shows protocol, never accuracy."""

import itertools
import json
import re
from dataclasses import dataclass, field, replace

from tests.support.loopback import Handler, LoopbackServer

_ids = itertools.count(1)
_REMINDER = re.compile(r"<(system-reminder|local-command-\w+|command-\w+)>.*?</\1>", re.DOTALL)
DELEGATED = "Find it for me"
USAGE = {
    "input_tokens": 100,
    "cache_read_input_tokens": 20,
    "cache_creation_input_tokens": 3,
    "output_tokens": 10,
}


@dataclass
class Answer:
    content: list = field(default_factory=list)
    stop_reason: str = "end_turn"
    status: int = 200
    raw: bytes | None = None
    headers: dict = field(default_factory=dict)


def say(text, stop_reason="end_turn"):
    return Answer([{"type": "text", "text": text}], stop_reason)


def call(tool, **arguments):
    return Answer([{"type": "tool_use", "name": tool, "input": arguments}], "tool_use")


def bash(command):
    return call("Bash", command=command)


def use(skill, **more):
    return call("Skill", skill=skill, **more)


def delegate(kind="general-purpose"):
    return call("Agent", description="Look up", prompt=DELEGATED, subagent_type=kind)


def together(*answers):
    return Answer([block for answer in answers for block in answer.content], "tool_use")


def refuse(status):
    return Answer(status=status)


def with_allowance(answer, **values):
    """An answer with the headers in which the service tells a subscriber how much is left."""
    values = {"reset": 4102444800, "representative_claim": "five_hour"} | values
    prefix = "anthropic-ratelimit-unified-"
    return replace(answer, headers={prefix + k.replace("_", "-"): v for k, v in values.items()})


def blocks_of(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def text_of(content):
    return "\n".join(block.get("text", "") for block in blocks_of(content))


class Request:
    """One request, seen the way a script needs it."""

    def __init__(self, body, authorization):
        self.body = body
        self.authorization = authorization
        self.dump = json.dumps(body, ensure_ascii=False)
        self.tools = [tool["name"] for tool in body.get("tools", [])]
        self.said = []  # what the user typed, oldest first
        self.results = []  # tool results since the last thing that the user typed
        self.step = 0  # answers since then
        for message in body["messages"]:
            blocks = blocks_of(message["content"])
            results = [block for block in blocks if block["type"] == "tool_result"]
            typed = _REMINDER.sub("", text_of(blocks)).strip()
            if message["role"] == "assistant":
                self.step += 1
            elif results:
                self.results += [text_of(block.get("content", "")) for block in results]
            elif message["role"] == "user" and typed:
                self.said.append(typed)
                self.results, self.step = [], 0

    @property
    def message(self):
        return self.said[-1] if self.said else ""


def steps(*answers, ending=""):
    """A script that gives these answers in turn, then repeats the tool results as its reply."""

    def script(request):
        if request.step < len(answers):
            return resolved(answers[request.step], request)
        return say(("\n".join(request.results) or "ok") + ending)

    return script


def if_seen(text, then, otherwise):
    """An answer that depends on whether the text stands anywhere in the request."""
    return lambda request: then if text in request.dump else otherwise


def resolved(answer, request):
    while callable(answer):
        answer = answer(request)
    return say(answer) if isinstance(answer, str) else answer


def _events(message):
    yield {"type": "message_start", "message": {**message, "content": [], "stop_reason": None}}
    for index, block in enumerate(message["content"]):
        if block["type"] == "text":
            start, delta = {**block, "text": ""}, {"type": "text_delta", "text": block["text"]}
        elif block["type"] == "thinking":
            start, delta = block, {"type": "thinking_delta", "thinking": ""}
        else:
            start = {**block, "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        yield {"type": "content_block_start", "index": index, "content_block": start}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    stop = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    yield {"type": "message_delta", "delta": stop, "usage": USAGE}
    yield {"type": "message_stop"}


class _Handler(Handler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    more_headers = ()

    def do_GET(self):
        self.server.strays.append(self.path)
        self._send(404, b"{}")

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path.split("?")[0] != "/v1/messages":
            self.server.strays += [] if self.path.startswith("/v1/") else [self.path]
            return self._send(200, b'{"input_tokens": 100}')
        request = Request(body, self.headers["Authorization"] or self.headers["X-Api-Key"])
        self.server.requests.append(request)
        answer = self.server.script(request)
        self.more_headers = answer.headers.items()
        if answer.raw is not None:
            return self._send(200, answer.raw)
        if answer.status != 200:
            kind = {401: "authentication_error", 429: "rate_limit_error"}.get(
                answer.status, "api_error"
            )
            error = {"type": "error", "error": {"type": kind, "message": "scripted refusal"}}
            return self._send(answer.status, json.dumps(error).encode())
        message = {
            "id": f"msg_{next(_ids)}",
            "type": "message",
            "role": "assistant",
            "model": body["model"],
            "content": [
                {**block, "id": f"toolu_{next(_ids)}"} if block["type"] == "tool_use" else block
                for block in answer.content
            ],
            "stop_reason": answer.stop_reason,
            "stop_sequence": None,
            "usage": USAGE,
        }
        if not body.get("stream"):
            return self._send(200, json.dumps(message).encode())
        stream = "".join(f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in _events(message))
        return self._send(200, stream.encode(), "text/event-stream")

    def _send(self, status, payload, content_type="application/json"):
        self.answer(payload, status, content_type, [("retry-after-ms", "1"), *self.more_headers])


class ScriptedServer(LoopbackServer):
    def __init__(self, script=None):
        super().__init__(_Handler)
        self.script = script or steps()
        self.requests = []
        self.strays = []  # paths that were asked for by something other than a model's client
        self.environment = {
            "ANTHROPIC_BASE_URL": self.url,
            "ANTHROPIC_API_KEY": "sk-ant-dummy-key-for-tests",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }
