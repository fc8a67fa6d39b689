"""Finds, in a Claude Code transcript, each message that the user typed and where it went."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from assistant_test.assistant import Assistant
from assistant_test.catalog.claude_config import table_in
from assistant_test.data.catalog import DIRECT
from assistant_test.errors import AssistantTestError
from assistant_test.router.recognition import route_of_call

Json = dict[str, Any]
_INJECTED = re.compile(
    r"<(system-reminder|local-command-\w+|ide_\w+|task-notification|bash-\w+)>.*?</\1>", re.DOTALL
)
_COMMAND = re.compile(
    r"<command-name>(.*?)</command-name>(?:.*<command-args>(.*)</command-args>)?", re.DOTALL
)
_CHANNEL = re.compile(r"<channel\b[^>]*>(.*)</channel>", re.DOTALL)


def read_transcript(path: Path, text: str, assistant: Assistant) -> Iterator[tuple[str, str]]:
    message, route = "", None
    for entry, blocks in _entries(path, text):
        if entry["type"] == "user" and (typed := _typed(entry, blocks, assistant)) is not None:
            if message and route:
                yield message, route
            skill = assistant.catalog.invoked_by(typed)
            # Claude Code's own commands, and ours, are not messages to the assistant.
            message = "" if typed.startswith("/") and not skill else typed
            route = skill.name if skill else None
        elif entry["type"] == "assistant" and route in (None, DIRECT):
            calls = (block for block in blocks if block.get("type") == "tool_use")
            route = next(filter(None, (_route(call, assistant) for call in calls)), DIRECT)
    if message and route:
        yield message, route


def _entries(path: Path, text: str) -> Iterator[tuple[Json, list[Json]]]:
    lines = text.split("\n")
    for number, line in enumerate(lines, start=1):
        try:
            entry = json.loads(line.strip() or "{}")
            aside = entry.get("isSidechain") or entry.get("isApiErrorMessage")
            if entry.get("type") in ("user", "assistant") and not aside:
                content = entry["message"]["content"]
                yield (
                    entry,
                    [{"text": content}] if isinstance(content, str) else list(map(dict, content)),
                )
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
            if number < len(lines) or number == 1:  # a live session's last line may be half written
                raise AssistantTestError(
                    f"{path}:{number}: not a line of a Claude Code transcript."
                ) from None


def _typed(entry: Json, blocks: list[Json], assistant: Assistant) -> str | None:
    """None for what Claude Code itself put in the user's place."""
    text = _INJECTED.sub("", "\n".join(str(block.get("text", "")) for block in blocks)).strip()
    if channel := _CHANNEL.fullmatch(text):
        return channel[1].strip()
    results = any(block.get("type") == "tool_result" for block in blocks)
    if not text or results or entry.get("isMeta") or entry.get("isCompactSummary"):
        return None
    if text.startswith("[Request interrupted"):
        return ""
    if command := _COMMAND.search(text):
        return f"/{command[1].lstrip('/')} {command[2] or ''}".strip()
    before, _, after = assistant.settings.message.partition("{message}")
    return text.removeprefix(before).removesuffix(after)


def _route(call: Json, assistant: Assistant) -> str | None:
    arguments = table_in(call, "input")
    return route_of_call(assistant.catalog, str(call.get("name")), arguments, _tails)


def _tails(path: str) -> list[str]:
    """The vault may have been elsewhere then, so any tail of a path may be the note's name."""
    parts = path.split("/")
    return ["/".join(parts[at:]) for at in range(len(parts))]
