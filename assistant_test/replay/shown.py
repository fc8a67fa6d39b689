"""A request to the Messages API as the texts that the model is shown, each with its place."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from assistant_test import shell
from assistant_test.replay.ignored import by_file
from assistant_test.text import digest

Json = dict[str, Any]
TOOLS = "the tools"


class Part(NamedTuple):
    """One text of a request."""

    place: str
    text: str


def parts_of(request: Json) -> Iterator[Part]:
    """The model's own turns are left out: in a replay they are the recording's."""
    effort = (request.get("output_config") or {}).get("effort")
    thinking = (request.get("thinking") or {}).get("type")
    yield Part("the model's settings", " ".join(filter(None, [request["model"], effort, thinking])))
    yield from (Part("the prompt", text) for text in _texts(request.get("system")))
    yield Part(TOOLS, "\n".join(map(_definition, request.get("tools") or [])))
    calls: dict[str, Json] = {}
    for message in request["messages"]:
        for block in _blocks(message["content"]):
            if message["role"] == "assistant":
                calls |= {block["id"]: block} if block.get("type") == "tool_use" else {}
            elif block.get("type") == "tool_result":
                lines = [
                    *_texts(block.get("content")),
                    *["(an error)"] * bool(block.get("is_error")),
                ]
                call, text = calls.get(block["tool_use_id"], {}), "\n".join(lines)
                yield Part(_place_of(call), by_file(text) if _is_search(call) else text)
            else:
                yield from (Part("what it was told", text) for text in _texts([block]))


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
    kept = {
        name: value for name, value in block.items() if name not in ("cache_control", *left_out)
    }
    return json.dumps(kept, ensure_ascii=False, sort_keys=True)


def _is_search(call: Json) -> bool:
    line = str((call.get("input") or {}).get("command", "")) if call.get("name") == "Bash" else ""
    programs = {words[0] for words in shell.invocations(line)} if line else set()
    is_ordered = "--sort" in line or not programs.isdisjoint({"sort", "ls"})
    return not is_ordered and not programs.isdisjoint({"grep", "egrep", "rg", "find"})


def _place_of(call: Json) -> str:
    name, given = call.get("name", "a tool"), call.get("input") or {}
    if name == "Bash":
        commands = [each for each, _ in shell.named_files(str(given.get("command", "")))]
        commands.sort(
            key=lambda each: (each.program not in shell.READERS, each.program in shell.BUILT_IN)
        )
        name = commands[0].program if commands else name
        files = [word for each in commands[:1] for word in each.words[1:] if "." in word[1:-1]]
        given = {"file_path": files[0]} if len(files) == 1 and " " not in files[0] else {}
    subject = given.get("file_path") or given.get("skill")
    return f"the output of {name}{f', {subject}' if subject else ''}"
