"""Finds, in a Claude Code transcript, each message that the user typed and where it went."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from assistant_test.assistant import Assistant
from assistant_test.catalog.claude_config import list_in, table_in
from assistant_test.data.catalog import DIRECT, Catalog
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
_CHANNEL = re.compile(r"<channel\b[^>]*>(.*?)</channel>", re.DOTALL)


@dataclass
class Turn:
    """One message of the user's, and what the assistant made of it."""

    message: str
    """Empty for an interruption, and for what is no message to the assistant."""
    moment: datetime | None = None
    route: str | None = None
    """None if it was not answered, or by a skill that is no longer there."""
    reply: str = ""
    has_picture: bool = False


def turns_in(entries: Iterable[Any], assistant: Assistant) -> list[Turn]:
    turns: list[tuple[Turn, list[Json]]] = []
    for entry in (each for each in entries if isinstance(each, dict)):
        message = table_in(entry, "message")
        content = message.get("content")
        blocks = [{"text": content}] if isinstance(content, str) else list_in(message, "content")
        blocks = [each for each in blocks if isinstance(each, dict)]
        if entry.get("isSidechain") or entry.get("isApiErrorMessage"):
            continue
        if entry.get("type") == "assistant" and turns:
            turns[-1][1].extend(blocks)
        elif (
            entry.get("type") == "user" and (typed := _typed(entry, blocks, assistant)) is not None
        ):
            has_picture = any(each.get("type") in ("image", "document") for each in blocks)
            turns.append((Turn(typed, _moment(entry), has_picture=has_picture), []))
    return [_answered(turn, blocks, assistant.catalog) for turn, blocks in turns]


def _moment(entry: Json) -> datetime | None:
    with suppress(ValueError):
        return datetime.fromisoformat(str(entry.get("timestamp"))).astimezone()
    return None


def _answered(turn: Turn, blocks: list[Json], catalog: Catalog) -> Turn:
    calls = [each for each in blocks if each.get("type") == "tool_use"]
    reply = "\n".join(str(each["text"]) for each in blocks if each.get("text"))
    if skill := catalog.invoked_by(turn.message):
        return replace(turn, route=skill.name, reply=reply)
    # Claude Code's own commands, and all that is about the tests, are no requests.
    if re.match(r"/[\w:-]+(\s|$)", turn.message) or any(map(_runs_the_tests, calls)):
        return replace(turn, message="")
    asked = [
        str(table_in(each, "input").get("skill")) for each in calls if each.get("name") == "Skill"
    ]
    is_known = blocks and all(map(catalog.skill, asked[:1]))
    return replace(turn, route=_route(calls, catalog) if is_known else None, reply=reply)


def _runs_the_tests(call: Json) -> bool:
    given = table_in(call, "input")
    return bool(
        re.search(r"assistant[-_]test(-add)?(\s|$)", f"{given.get('skill')} {given.get('command')}")
    )


def _typed(entry: Json, blocks: list[Json], assistant: Assistant) -> str | None:
    """None for what Claude Code itself put in the user's place."""
    text = _INJECTED.sub("", "\n".join(str(block.get("text", "")) for block in blocks)).strip()
    if channels := _CHANNEL.findall(text) if text.startswith("<channel") else []:
        return _unwrapped("\n".join(map(str.strip, channels)), assistant)
    results = any(block.get("type") == "tool_result" for block in blocks)
    if not text or results or entry.get("isMeta") or entry.get("isCompactSummary"):
        return None
    if text.startswith("[Request interrupted"):
        return ""
    if command := _COMMAND.search(text):
        return f"/{command[1].lstrip('/')} {command[2] or ''}".strip()
    return _unwrapped(text, assistant)


def _unwrapped(text: str, assistant: Assistant) -> str:
    """A time or an id in the wrapper differs from one message to the next."""
    parts = assistant.settings.message.partition("{message}")[::2]
    before, after = (re.sub(r"\d+", r"\\d+", re.escape(each.strip())) for each in parts)
    return re.sub(rf"\A{before}|{after}\Z", "", text).strip()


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
