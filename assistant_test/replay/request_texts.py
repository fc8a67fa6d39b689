"""A request to the Messages API as the texts that the model is shown, each with its place."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from assistant_test.actions import programs, shell
from assistant_test.data.base import Json
from assistant_test.replay.ignored import by_file
from assistant_test.text.strings import digest

SETTINGS, PROMPT, TOOLS = "the model's settings", "the prompt", "the tools"
TOLD, CONTEXT, OUTPUT = "what it was told", "its context", "the output of "
"""The places of a part. The last is followed by the tool."""
FAILED = "(an error)"


class ShownText(NamedTuple):
    """One text of a request."""

    place: str
    text: str


def texts_of(request: Json) -> Iterator[ShownText]:
    """The model's own turns are left out: in a replay they are the recording's."""
    effort = (request.get("output_config") or {}).get("effort")
    thinking = (request.get("thinking") or {}).get("type")
    yield ShownText(SETTINGS, " ".join(filter(None, [request["model"], effort, thinking])))
    for text in _texts(request.get("system")):
        yield ShownText(PROMPT, text)
    yield ShownText(TOOLS, "\n".join(map(_definition, request.get("tools") or [])))
    calls: dict[str, Json] = {}
    for message in request["messages"]:
        blocks = _blocks(message["content"])
        if message["role"] == "assistant":
            calls = {block["id"]: block for block in blocks if block.get("type") == "tool_use"}
            continue
        results, others = {}, []
        for block in blocks:
            if block.get("type") == "tool_result":
                results[block["tool_use_id"]] = block
            else:
                others.append(block)
        # Results come in the order in which the calls finished. We take that of the calls.
        for call_id, call in calls.items():
            if call_id in results:
                yield _output(call, results[call_id])
        place = CONTEXT if message["role"] == "system" else TOLD
        yield from (ShownText(place, text) for text in _texts(others))


def are_alike(one: list[ShownText], other: list[ShownText]) -> bool:
    """What hooks and files add to calls that were made together may stand in any order."""

    def arranged(parts: list[ShownText]) -> tuple[list[ShownText], list[ShownText]]:
        outputs = [part for part in parts if part.place.startswith(OUTPUT)]
        return outputs, sorted(part for part in parts if not part.place.startswith(OUTPUT))

    return len(one) == len(other) and arranged(one) == arranged(other)


def text_of_servers(listing: str) -> str:
    """What the MCP servers offer, however Claude Code goes on to present it."""
    lines = []
    for server, offer in json.loads(listing).items():
        lines.append(f"{server}: {offer['instructions'] or ''}")
        for tool in offer["tools"]:
            lines += [f"{tool['name']}: {tool['description']}", _plain(tool["schema"])]
    return "\n".join(lines)


def _output(call: Json, result: Json) -> ShownText:
    lines = list(_texts(result.get("content")))
    if result.get("is_error"):
        lines.append(FAILED)
    text = "\n".join(lines)
    line = str((call.get("input") or {}).get("command", "")) if call.get("name") == "Bash" else ""
    return ShownText(_place_of(call), by_file(text) if programs.prints_in_any_order(line) else text)


def uses_the_web(request: Json) -> bool:
    """Whether the model service itself is to search or fetch, which a replay cannot do again."""
    return any(str(tool.get("type")).startswith("web_") for tool in request.get("tools") or [])


def _blocks(content: Any) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def _texts(content: Any) -> Iterator[str]:
    for block in _blocks(content):
        if block.get("type") == "text":
            yield block["text"]
        elif "source" in block:  # a picture or a document
            yield f"({block['type']} {digest(json.dumps(block['source'], sort_keys=True))})"
        else:
            yield _plain(block)


def _definition(tool: Json) -> str:
    return f"{tool.get('name')}: {tool.get('description', '')}\n{_plain(tool, 'description')}"


def _plain(block: Json, *left_out: str) -> str:
    kept = {name: block[name] for name in block if name not in ("cache_control", *left_out)}
    return json.dumps(kept, ensure_ascii=False, sort_keys=True)


def _place_of(call: Json) -> str:
    name, given = call.get("name", "a tool"), call.get("input") or {}
    if name == "Bash":
        commands = [each for each, _ in shell.named_files(str(given.get("command", "")))]
        commands.sort(key=lambda each: each.program in shell.BUILT_IN)
        commands.sort(key=lambda each: not programs.prints_files(each.program))
        name = commands[0].program if commands else name
        files = [word for each in commands[:1] for word in each.words[1:] if "." in word[1:-1]]
        given = {"file_path": files[0]} if len(files) == 1 and " " not in files[0] else {}
    subject = given.get("file_path") or given.get("skill")
    return f"{OUTPUT}{name}{f', {subject}' if subject else ''}"
