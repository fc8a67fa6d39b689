"""The lines of a transcript, and what each of them is. The format is Claude Code's own."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic_core import from_json

from assistant_test.catalog.claude_config import table_in
from assistant_test.catalog.hooks import Hook
from assistant_test.data.base import Json
from assistant_test.data.trace import Outcome
from assistant_test.text.masking import redacted
from assistant_test.text.strings import excerpt

Origin = Literal["typed", "channel", "bot", "scheduled", "notice", "unknown"]
"""What began a turn. `unknown` is a line that was damaged."""
Result = tuple[Outcome, str, Json]
"""Of a call: its outcome, its output, and what Claude Code noted beside that."""

_ADDED = re.compile(r"<(system-reminder|local-command-\w+|ide_\w+|bash-\w+)>.*?</\1>", re.DOTALL)
_COMMAND = re.compile(
    r"<command-name>(.*?)</command-name>(?:.*<command-args>(.*)</command-args>)?", re.DOTALL
)
_CHANNEL = re.compile(r"<channel\b([^>]*)>(.*?)</channel>", re.DOTALL)
_ATTRIBUTE = re.compile(r'([\w-]+)="([^"]*)"')
_NAMES_A_CHAT = re.compile(r"(?:chat|channel|room|conversation)(?:_?id)?", re.IGNORECASE)
_NAMES_A_PERSON = re.compile(r"user|sender|from|author|thread|phone", re.IGNORECASE)
_SHOWS_A_FAILURE = re.compile(r'"(?:error|isError|ok|success)"')
OWNER_SAID_NO = "The user doesn't want to proceed with"
_REFUSALS = re.compile(
    rf"{OWNER_SAID_NO}|Permission (to use .* has been|for this .* was) denied"
    r"|Claude requested permissions to .* but you haven't granted"
)
"""How versions with no `toolDenialKind` begin the result of a refused call."""
_MADE_UP = "<synthetic>"
"""Stands for the model in a reply that Claude Code wrote itself."""
_BUFFER = 1 << 20
_NO_PART_OF_A_TURN = re.compile(
    rb'\{"type":"(?:api-request|call-started|cost-state|last-prompt|queue-operation)'
)
_START_OF_A_RECORD = b'{"parentUuid"'


@dataclass(frozen=True)
class Asker:
    """Someone in a chat, as far as the wrapper around their message tells."""

    chats: tuple[str, ...] = ()
    """Several if Claude Code took the messages of several chats at once."""
    message_id: str = ""
    server: str = ""
    is_sure: bool = True
    """False behind a bot with no wrapper, where a job's prompt looks the same."""


@dataclass(frozen=True)
class Opening:
    """What a turn begins with."""

    origin: Origin
    text: str = ""
    has_file: bool = False
    asker: Asker | None = None
    """None for what nobody in a chat wrote, such as a webhook's event."""
    tags: tuple[dict[str, str], ...] = ()
    """The attributes of each of a channel's messages, such as `source` and `user`."""
    is_queued: bool = False
    """It came in the middle of the turn before."""
    is_injected: bool = False
    """Claude Code marks it as written by no person."""


class HookError(NamedTuple):
    """A hook that failed, and blocked nothing. Claude Code does not note those that work."""

    hook: Hook
    stderr: str

    @property
    def words(self) -> str:
        """It is the last line of a traceback that says what is wrong."""
        line = redacted(self.stderr).strip().rpartition("\n")[2]
        return excerpt(line.removeprefix("Failed with non-blocking status code: "), 120)


def records_in(
    path: Path, start: int = 0, *, with_requests: bool = False
) -> Iterator[tuple[int, Json | None]]:
    """Each with the offset of its line; None for a damaged line.

    A whole record that follows a damaged one on the same line is still read. Bookkeeping and
    copies of the requests take much of a file, and are passed over unless they are wanted.
    """
    with suppress(OSError), path.open("rb", buffering=_BUFFER) as file:
        file.seek(start)
        for line in file:
            offset, start = start, start + len(line)
            if _NO_PART_OF_A_TURN.match(line) and not (with_requests or _START_OF_A_RECORD in line):
                continue
            if (record := _parsed(line)) is None and line.strip():
                yield offset, None
                record = _parsed(line[max(line.rfind(_START_OF_A_RECORD), 1) :])
            if record is not None:
                yield offset, record


def start_of_the_end(path: Path, size: int = 4 << 20) -> int:
    """The offset of its last `size` bytes."""
    with suppress(OSError):
        return max(path.stat().st_size - size, 0)
    return 0


def first_in(path: Path) -> Json:
    return next((record for _, record in records_in(path) if record), {})


def _parsed(line: bytes) -> Json | None:
    try:
        record = from_json(line, cache_strings="keys")
    except ValueError:
        try:  # half an emoji, or a byte order mark
            record = json.loads(line)
        except (ValueError, RecursionError):
            return None
    return record if isinstance(record, dict) else None


def blocks_of(holder: Json, key: str = "content") -> list[Json]:
    if isinstance(content := holder.get(key), str):
        return [{"type": "text", "text": content}]
    return [each for each in content if type(each) is dict] if type(content) is list else []


def text_of(blocks: list[Json]) -> str:
    return "\n".join(str(each["text"]) for each in blocks if each.get("text"))


def moment_of(record: Json) -> datetime | None:
    with suppress(ValueError, OverflowError):
        return datetime.fromisoformat(str(record.get("timestamp"))).astimezone()
    return None


def opening_in(record: Json) -> Opening | None:
    """None for what goes on within a turn, such as a skill's text or a hook's feedback."""
    if record.get("type") == "assistant" or "toolUseResult" in record:
        return None
    attachment = table_in(record, "attachment")
    is_queued = attachment.get("type") == "queued_command"
    if is_queued:
        blocks, is_meta = blocks_of(attachment, "prompt"), False
    elif record.get("type") == "user" and not record.get("isCompactSummary"):
        blocks, is_meta = blocks_of(table_in(record, "message")), bool(record.get("isMeta"))
    else:
        return None
    kinds = {str(each.get("type")) for each in blocks}
    if "tool_result" in kinds:
        return None
    text, has_file = _ADDED.sub("", text_of(blocks)).strip(), bool(kinds & {"image", "document"})
    if text.startswith("<channel") and (messages := _CHANNEL.findall(text)):
        has_file |= any(re.search(r"image_path=|attachment_\w+=", tag) for tag, _ in messages)
        said = "\n".join(body.strip() for _, body in messages)
        tags = tuple(dict(_ATTRIBUTE.findall(tag)) for tag, _ in messages)
        return Opening("channel", said, has_file, _asker_in(tags), tags, is_queued)
    if "<task-notification>" in text[:500] or attachment.get("commandMode") == "task-notification":
        return Opening("notice")
    if record.get("turnOrigin") == "scheduled":
        return Opening("scheduled", text)
    if is_meta or not (text or has_file) or is_interruption(record):
        return None
    if command := _COMMAND.search(text):
        text = f"/{command[1].lstrip('/')} {command[2] or ''}".strip()
    is_injected = table_in(record, "origin").get("kind") not in (None, "human")
    return Opening("typed", text, has_file, is_queued=is_queued, is_injected=is_injected)


def _asker_in(tags: tuple[dict[str, str], ...]) -> Asker | None:
    chats, last = [], tags[-1]
    for tag in tags:
        named = (value for name, value in tag.items() if _NAMES_A_CHAT.fullmatch(name))
        if chat := tag.get("chat_id") or next(named, None):
            chats.append(chat)
    if not (chats or any(map(_NAMES_A_PERSON.match, last))):
        return None
    return Asker(tuple(chats), last.get("message_id", ""), last.get("source", ""))


def hook_error_in(record: Json) -> HookError | None:
    given = table_in(record, "attachment")
    if given.get("type") != "hook_non_blocking_error":
        return None
    event, _, subject = str(given.get("hookName") or "Stop").partition(":")
    handler = {"type": "command", "command": given.get("command", "")}
    hook = Hook(event, "" if event == "SessionStart" else subject, handler, source="")
    return HookError(hook, str(given.get("stderr") or ""))


def is_interruption(record: Json) -> bool:
    if record.get("type") != "user" or "toolUseResult" in record:
        return False
    return text_of(blocks_of(table_in(record, "message"))).startswith("[Request interrupted")


def is_the_models(record: Json) -> bool:
    message = record.get("message")
    is_made_up = not isinstance(message, dict) or message.get("model") == _MADE_UP
    return not (is_made_up or record.get("isApiErrorMessage"))


def error_in(output: str) -> str | None:
    """That of an ordinary result whose JSON shows a failure at its top."""
    if not (output.lstrip().startswith("{") and _SHOWS_A_FAILURE.search(output)):
        return None
    top = _parsed(output.encode(errors="replace")) or {}
    if error := top.get("error"):
        return error if isinstance(error, str) else output
    has_failed = top.get("isError") is True or top.get("ok", top.get("success")) is False
    return output if has_failed else None


def results_in(record: Json) -> dict[str, Result]:
    """By the id of the call."""
    found: dict[str, Result] = {}
    for block in blocks_of(table_in(record, "message")):
        if block.get("type") == "tool_result":
            output = text_of(blocks_of(block))
            outcome: Outcome = "ran"
            if block.get("is_error"):
                was_refused = record.get("toolDenialKind") or _REFUSALS.match(output)
                outcome = "refused" if was_refused else "failed"
            noted = table_in(record, "toolUseResult")
            found[str(block.get("tool_use_id"))] = outcome, output, noted
    return found
