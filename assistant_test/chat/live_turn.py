"""Reads the conversation that is going on: who spoke last, and what the model has read since."""

import os
import re
import time
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from assistant_test.actions import rules, tools
from assistant_test.actions.calls import deeds_of
from assistant_test.actions.kinds import FileChange, Look, Read
from assistant_test.actions.senders import chat_named_in
from assistant_test.assistant.assistant import Assistant
from assistant_test.catalog import channels
from assistant_test.catalog.claude_config import claude_home, table_in
from assistant_test.data.base import Json
from assistant_test.data.trace import ToolCall
from assistant_test.settings.wrapper import objects_in, strings_in
from assistant_test.text.patterns import matches_path
from assistant_test.transcripts import records
from assistant_test.transcripts.calls import CallReader
from assistant_test.transcripts.own_runs import starts_the_tests
from assistant_test.transcripts.turns import TranscriptReader, Turn

COMMAND = re.compile(r"/assistant[-_]test(?:@\w+)?(?:\s+|$)")
_PROGRAM = re.compile(r"(.*/)?assistant[-_]test")
_TAIL_BYTES = 8 << 20
_MOST_LAG_SECONDS = 2
"""Claude Code writes a call to the transcript a moment after it has started it."""
_QUIET_TOOLS = ("Skill", "ToolSearch", "TodoWrite", "Write", "Edit")
_INSTRUCTIONS = ["**/.claude/skills/**", "CLAUDE.md"]
_PROSE = re.compile(r"(?:[^\W\d]+\W+){2}[^\W\d]|[\u3040-\u9fff]{4}")
"""Three words in a row. A script that prints the time or "sent" gives no orders."""


@dataclass(frozen=True)
class LiveTurn:
    """The turn in which a model has started this program."""

    moment: datetime
    said: list[str]
    """The owner's message, in each way that it can be read. Empty if they did not begin it."""
    previous: datetime | None
    """When the owner spoke before that."""
    is_direct: bool
    """The message came through no channel and no bot."""
    is_in_terminal: bool
    has_read_notes: bool
    has_read_outside: bool
    """A mail, a page, an attachment, or whatever a script or a server may have fetched."""


def transcript() -> Path | None:
    """That of the Claude Code which started this process."""
    session = os.environ.get("CLAUDE_CODE_SESSION_ID", "")
    if not re.fullmatch(r"[\w-]+", session):
        return None
    found = (claude_home() / "projects").glob(f"*/{session}.jsonl")
    return max(found, key=os.path.getmtime, default=None)


def read(paths: list[Path], assistant: Assistant) -> LiveTurn | None:
    """From the transcript that has a call of ours under way, or else from the first."""
    path, turns = _last_turns(paths, assistant)
    if not turns or not (turn := turns[-1]).moment:
        return None
    first = _first_record(path, turn)
    is_owners = _is_the_owners(turn, first, assistant)
    previous = None
    for each in reversed(turns[:-1]):
        if _is_the_owners(each, _first_record(path, each), assistant):
            previous = each.moment
            break
    calls = list(turn.trace.calls or [])
    if turns[1:] and table_in(first, "attachment"):  # the message came in the middle of that turn
        calls += turns[-2].trace.calls or []
    texts = _TextsRead(assistant)
    for call in calls:
        texts.take(call)
    said = _readings(turn.message, assistant) if is_owners else []
    opening = records.opening_in(first)
    is_direct = turn.origin == "typed" and opening is not None and said == [opening.text]
    return LiveTurn(
        moment=turn.moment,
        said=said,
        previous=previous,
        is_direct=is_direct,
        is_in_terminal=is_direct and not turn.is_by_a_program,
        has_read_notes=texts.has_notes,
        has_read_outside=texts.has_outside or turn.has_file,
    )


def _last_turns(paths: list[Path], assistant: Assistant) -> tuple[Path, list[Turn]]:
    """Once a call without a result has been written, so has all that the model saw before it."""
    deadline = time.monotonic() + _MOST_LAG_SECONDS
    while time.monotonic() < deadline:
        for path in paths:
            turns = _tail_of(path, assistant)
            calls = (turns[-1].trace.calls or []) if turns else []
            if any(not call.output and _names_us(call, assistant) for call in calls):
                return path, turns
        time.sleep(0.1)
    return paths[0], _tail_of(paths[0], assistant)


def _tail_of(path: Path, assistant: Assistant) -> list[Turn]:
    start = max(path.stat().st_size - _TAIL_BYTES, 0)
    return list(TranscriptReader(assistant).turns_in(path, start))


def _names_us(call: ToolCall, assistant: Assistant) -> bool:
    is_a_command = call.name == "Bash" and _PROGRAM.search(str(call.input.get("command")))
    return bool(is_a_command) or _is_our_tool(call, assistant)


def _is_our_tool(call: ToolCall, assistant: Assistant) -> bool:
    for name, server in assistant.all_servers.items():
        if call.name.startswith(rules.tool_name(name, "")):
            return any(map(_PROGRAM.fullmatch, [server.command or "", *server.args]))
    return False


def _first_record(path: Path, turn: Turn) -> Json:
    return next(record for _, record in records.records_in(path, turn.offset) if record)


def _is_the_owners(turn: Turn, first: Json, assistant: Assistant) -> bool:
    if turn.origin == "channel":
        return turn.asker is not None and _is_from_the_owners_chat(first, assistant)
    usual_chat = chat_named_in(assistant.settings.message)
    if usual_chat and turn.asker and turn.asker.chats not in ((), (usual_chat,)):
        return False
    opening = records.opening_in(first)
    is_from_a_person = table_in(first, "origin").get("kind") in (None, "human")
    if not (opening and opening.origin == "typed" and is_from_a_person):
        return False
    # A bot may pass a slash command on without its wrapper.
    return turn.origin in ("typed", "bot") or bool(COMMAND.match(opening.text))


def _is_from_the_owners_chat(first: Json, assistant: Assistant) -> bool:
    """A channel can also deliver mail and webhooks, or the words of others in a group."""
    blocks = records.blocks_of(table_in(first, "message"))
    text = records.text_of(blocks or records.blocks_of(table_in(first, "attachment"), "prompt"))
    for tag in re.findall(r"<channel\b([^>]*)>", text):
        given = dict(re.findall(r'(\w+)="([^"]*)"', tag))
        source, setting = given.get("source", ""), assistant.settings.channel
        if setting and not channels.server_named(setting, [source]):
            return False
        for folder in channels.state_folders(source, assistant.config.env | dict(os.environ)):
            owners = set(channels.owners_in(folder))
            sender = given.get("user_id") or given.get("user")
            if owners and owners.isdisjoint({given.get("chat_id"), sender}):
                return False
    return True


def _readings(message: str, assistant: Assistant) -> list[str]:
    """Where `message` is not set, the words may still stand in a bot's label or in its JSON."""
    if not assistant.wrapper.is_plain or not message.startswith(("[", "{")):
        return [message]
    readings = [re.sub(r"^(\[[^\]\n]*\]:?\s*)+", "", message)]
    for _, _, value in objects_in(message):
        readings += [text for path, text in strings_in(value) if len(path) == 1]
    return readings


class _TextsRead:
    """Where the text came from that the calls of a turn have shown the model."""

    def __init__(self, assistant: Assistant) -> None:
        self._assistant = assistant
        self._senders = assistant.senders(lambda path: path)
        self._resolved = CallReader(assistant).resolved
        self.has_notes = self.has_outside = False

    def take(self, call: ToolCall) -> None:
        is_a_send = call.outcome == "captured" or tools.on_a_channel(call.name)
        if is_a_send or call.name in _QUIET_TOOLS or call.outcome == "refused" or not call.output:
            return
        if call.name not in ("Bash", "Read", "Grep", "Glob"):
            self.has_outside |= not _is_our_tool(call, self._assistant)
        elif call.name != "Bash" or _PROSE.search(call.output):
            self._take_deeds(call)

    def _take_deeds(self, call: ToolCall) -> None:
        line = str(call.input.get("command", ""))
        sends = [each.command for each in self._senders.typed_in(line, self._resolved)]
        for action, command in deeds_of(call.name, call.input):
            if isinstance(action, Look | Read):
                self.has_notes |= not self._is_an_instruction(action.path)
            elif not (isinstance(action, FileChange) or command in sends):
                self.has_outside |= not (command and starts_the_tests(command.plain))

    def _is_an_instruction(self, word: str) -> bool:
        """The model obeys these anyway. Any other note, memory too, may hold planted text."""
        name = self._assistant.label(self._resolved(word))
        return matches_path(_INSTRUCTIONS, name)
