"""Finds, in a Claude Code transcript, each message that the user typed and where it went."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from assistant_test.assistant import Assistant
from assistant_test.catalog.claude_config import table_in
from assistant_test.data.catalog import DIRECT, Catalog
from assistant_test.errors import AssistantTestError
from assistant_test.router.recognition import (
    files_named,
    route_of_call,
    route_of_reading,
    skills_among,
)

Json = dict[str, Any]
_INJECTED = re.compile(
    r"<(system-reminder|local-command-\w+|ide_\w+|task-notification|bash-\w+)>.*?</\1>", re.DOTALL
)
_COMMAND = re.compile(
    r"<command-name>(.*?)</command-name>(?:.*<command-args>(.*)</command-args>)?", re.DOTALL
)
_CHANNEL = re.compile(r"<channel\b[^>]*>(.*)</channel>", re.DOTALL)


def read_transcript(path: Path, text: str, assistant: Assistant) -> Iterator[tuple[str, str]]:
    message = ""
    calls: list[Json] | None = None  # None until the assistant has answered
    for entry, blocks in [*_entries(path, text), ({"type": "end"}, [])]:
        typed = _typed(entry, blocks, assistant) if entry["type"] == "user" else None
        if entry["type"] == "assistant":
            calls = [*(calls or []), *(each for each in blocks if each.get("type") == "tool_use")]
        elif typed is not None or entry["type"] == "end":
            if skill := assistant.catalog.invoked_by(message):
                yield message, skill.name
            # Claude Code's own commands, and ours, are not messages to the assistant.
            elif message and not message.startswith("/") and calls is not None:
                yield message, _route(calls, assistant.catalog)
            message, calls = typed or "", None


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


def _route(calls: list[Json], catalog: Catalog) -> str:
    made = [(str(call.get("name")), table_in(call, "input")) for call in calls]
    read = [tail for call in made for path in files_named(*call) for tail in _tails(path)]
    found = [
        *(route_of_call(catalog, *call, _tails) for call in made),
        *(skill.name for skill in skills_among(catalog, read)),
        route_of_reading(catalog, read),
    ]
    return next(filter(None, found), DIRECT)


def _tails(path: str) -> list[str]:
    """The vault may have been elsewhere then, so any tail of a path may be the note's name."""
    parts = path.split("/")
    return ["/".join(parts[at:]) for at in range(len(parts))]
