"""Reads the conversation that is going on: who spoke last, and what the model has read."""

import os
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Literal

from assistant_test.actions import rules, tools
from assistant_test.actions.kinds import FileChange, Look, Read
from assistant_test.actions.senders import chat_named_in
from assistant_test.assistant.assistant import Assistant
from assistant_test.catalog import channels
from assistant_test.catalog.claude_config import claude_home
from assistant_test.dryrun.tools.policy import SELF_CONTAINED
from assistant_test.settings.wrapper import objects_in, strings_in
from assistant_test.text.patterns import matches_path
from assistant_test.transcripts.calls import OUR_NAME, CallReader, RealCall, starts_the_tests
from assistant_test.transcripts.records import start_of_the_end
from assistant_test.transcripts.turns import TranscriptReader, Turn

COMMAND = re.compile(r"/assistant[-_]test(?:@\w+)?(?:\s+|$)")
_TAIL_BYTES = 8 << 20
_MOST_LAG_SECONDS = 2
"""Claude Code writes a call to the transcript a moment after it has started it."""
_QUIET_TOOLS = (*SELF_CONTAINED, "Skill", "Write", "Edit", "TaskCreate", "TaskUpdate")
_INSTRUCTIONS = ["**/.claude/skills/**", "CLAUDE.md"]
_PROSE = re.compile(r"(?:[^\W\d]+\W+){2}[^\W\d]|[\u3040-\u9fff]{4}")
"""Three words in a row. A script that prints the time or "sent" gives no orders."""
_INTERVIEW = 4
"""So many messages of the owner's may lead up to a new case."""
Source = Literal["note", "outside"]
"""`outside` is a mail, a page, an attachment, someone else's message, or whatever a script or a
server may have fetched."""


@dataclass(frozen=True)
class LiveTurn:
    """The turn in which a model has started this program."""

    moment: datetime
    said: list[str]
    """The owner's message, in each way that it can be read. Empty if they did not begin it."""
    said_before: list[str]
    """Their last few messages before that."""
    previous: datetime | None
    """When the last of those came."""
    last_reply: str
    """The assistant's, in the turn before."""
    is_direct: bool
    """The message came through no channel and no bot."""
    is_in_terminal: bool
    just_read: set[Source]
    read_earlier: set[Source]
    """In the other turns, which the model still has before it."""


def transcript() -> Path | None:
    """That of the Claude Code which started this process."""
    session = os.environ.get("CLAUDE_CODE_SESSION_ID", "")
    if not re.fullmatch(r"[\w-]+", session):
        return None
    found = (claude_home() / "projects").glob(f"*/{session}.jsonl")
    return max(found, key=os.path.getmtime, default=None)


def read(paths: list[Path], assistant: Assistant) -> LiveTurn | None:
    """From the transcript that has a call of ours under way, or else from the first."""
    reader = TranscriptReader(assistant)
    turns = _last_turns(paths, reader, assistant)
    if not turns or not (turn := turns[-1]).moment:
        return None
    before = [each for each in turns[:-1] if _is_the_owners(each, assistant)]
    said = _readings(turn.message, assistant) if _is_the_owners(turn, assistant) else []
    is_direct = turn.origin == "typed" and said == [turn.opening.text]
    sources = [_sources_of(each, reader.calls, assistant) for each in turns]
    start = -2 if turn.opening.is_queued else -1
    return LiveTurn(
        moment=turn.moment,
        said=said,
        said_before=[each.message for each in before[-_INTERVIEW:]],
        previous=before[-1].moment if before else None,
        last_reply=(turns[-2].trace.reply or "") if turns[1:] else "",
        is_direct=is_direct,
        is_in_terminal=is_direct and not turn.is_by_a_program,
        just_read=set().union(*sources[start:]),
        read_earlier=set().union(*sources[:start]),
    )


def _last_turns(paths: list[Path], reader: TranscriptReader, assistant: Assistant) -> list[Turn]:
    """Once a call without a result has been written, so has all that the model saw before it."""

    def end_of(path: Path) -> list[Turn]:
        return list(reader.turns_in(path, start_of_the_end(path, _TAIL_BYTES)))

    deadline = time.monotonic() + _MOST_LAG_SECONDS
    while time.monotonic() < deadline:
        for turns in filter(None, map(end_of, paths)):
            under_way = (call for call in turns[-1].calls if not call.output)
            if any(OUR_NAME.search(c.command) or _is_our_tool(c, assistant) for c in under_way):
                return turns
        time.sleep(0.1)
    return end_of(paths[0])


def _is_our_tool(call: RealCall, assistant: Assistant) -> bool:
    for name, server in assistant.all_servers.items():
        if call.name.startswith(rules.tool_name(name, "")):
            words = map(os.path.basename, [server.command or "", *server.args])
            return any(map(OUR_NAME.fullmatch, words))
    return False


def _is_the_owners(turn: Turn, assistant: Assistant) -> bool:
    opening = turn.opening
    if turn.origin == "channel":
        return turn.asker is not None and all(_names_the_owner(t, assistant) for t in opening.tags)
    usual_chat = chat_named_in(assistant.settings.message)
    if usual_chat and turn.asker and turn.asker.chats not in ((), (usual_chat,)):
        return False
    if opening.origin != "typed" or opening.is_injected:
        return False
    # A bot may pass a slash command on without its wrapper.
    return turn.origin in ("typed", "bot") or bool(COMMAND.match(opening.text))


def _names_the_owner(tag: dict[str, str], assistant: Assistant) -> bool:
    """A channel can also deliver mail and webhooks, or the words of others in a group."""
    source, setting = tag.get("source", ""), assistant.settings.channel
    if setting and not channels.server_named(setting, [source]):
        return False
    named = {tag.get("chat_id"), tag.get("user_id") or tag.get("user")}
    for folder in channels.state_folders(source, assistant.config.env | dict(os.environ)):
        if (owners := channels.owners_in(folder)) and named.isdisjoint(owners):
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


def _sources_of(turn: Turn, reader: CallReader, assistant: Assistant) -> set[Source]:
    """Where the text came from that it has shown the model."""
    is_a_strangers = turn.origin in ("channel", "bot") and not _is_the_owners(turn, assistant)
    found: set[Source] = {"outside"} if is_a_strangers or turn.has_file else set()
    for call in turn.calls:
        is_a_send = call.outcome == "captured" or tools.on_a_channel(call.name)
        if is_a_send or call.name in _QUIET_TOOLS or call.outcome == "refused" or not call.output:
            continue
        if call.name in ("Read", "Grep", "Glob") or (call.command and _PROSE.search(call.output)):
            found.update(_shown_by(call, reader))
        elif not (call.command or _is_our_tool(call, assistant)):
            found.add("outside")
    return found


def _shown_by(call: RealCall, reader: CallReader) -> Iterator[Source]:
    """The model obeys its instructions anyway. Any other note may hold planted text."""
    sends = [each.command for each in reader.senders.typed_in(call.command, reader.resolved)]
    for action, command in call.deeds:
        is_ours = command and starts_the_tests(command.plain)
        if isinstance(action, Look | Read):
            if not matches_path(_INSTRUCTIONS, reader.names_of(action.path)[0]):
                yield "note"
        elif not (isinstance(action, FileChange) or command in sends or is_ours):
            yield "outside"
