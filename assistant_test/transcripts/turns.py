"""Reads a transcript turn by turn, each into a trace."""

import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property
from pathlib import Path

from assistant_test.actions.senders import chat_named_in
from assistant_test.assistant.assistant import Assistant
from assistant_test.catalog.claude_config import table_in
from assistant_test.data.base import Json
from assistant_test.data.conversation import Message
from assistant_test.data.trace import EditedFile, Trace
from assistant_test.data.usage import Usage
from assistant_test.router.tracker import RouteTracker
from assistant_test.transcripts import grouping, records
from assistant_test.transcripts.calls import CallReader, RealCall, Sent
from assistant_test.transcripts.effects import RealEffects, StopHooks
from assistant_test.transcripts.grouping import TurnRecords
from assistant_test.transcripts.locate import transcripts_of
from assistant_test.transcripts.records import Asker, HookError, Opening, Origin, is_the_models

_FURTHEST_REWIND = 8 << 20
"""In bytes of the transcript. So much is held back, in case the user takes it back."""
_MOST_DAYS = 20_000
_BLANK = Trace(executed=True)
"""To copy it is several times quicker than to make a new trace, with all its empty lists."""
_MESSAGE_ID = re.compile(r"""message_?id["']?[\s:=]+["']?(\w+)""", re.IGNORECASE)


@dataclass
class Turn:
    """One message, and what the assistant made of it."""

    origin: Origin
    message: str
    """Without the wrapper that a channel or the `message` setting put around it."""
    opening: Opening
    """As it reached Claude Code."""
    trace: Trace
    """It has no route if the turn was cut short before one showed."""
    calls: list[RealCall]
    """Those of the trace."""
    id: str
    """The same in a transcript that was forked from this one."""
    is_new: bool
    """It is of the days that are read, and no copy of a turn in a transcript read before."""
    is_a_copy: bool
    is_first: bool
    offset: int
    parent: str | None
    """The record that it follows, if the user typed it."""
    moment: datetime | None
    last_moment: datetime | None
    version: str | None
    """Claude Code's."""
    edited: dict[str, EditedFile]
    """The files whose changes the transcript shows."""
    appended: set[str]
    has_file: bool
    has_ended: bool
    is_damaged: bool
    service_error: str | None
    """What Claude Code said in place of the model, if the turn ended on that."""
    replying_hook: str | None
    """The command of a Stop hook that may have sent a reply."""
    was_interrupted: bool
    asker: Asker | None
    """Who wrote it, if it came from a chat."""
    is_by_a_program: bool
    """A program started Claude Code, as a bot and a job of cron do."""
    hook_errors: list[HookError]
    error_kind: str | None
    """Claude Code's name for the service's error, such as `rate_limit`. It may be empty."""
    subagents: list[Path]
    was_rewound: bool = False
    """The user went back, and typed something else in its place."""

    @property
    def sent(self) -> list[Sent]:
        return [each for call in self.calls for each in call.sent]

    @cached_property
    def runs_the_tests(self) -> bool:
        return any(call.runs_the_tests for call in self.calls)

    @property
    def may_be_a_job(self) -> bool:
        """A scheduler began it, or a program did and nothing shows that a person wrote it."""
        is_a_persons = self.origin not in ("typed", "bot") or (self.asker and self.asker.is_sure)
        return self.origin == "scheduled" or (self.is_by_a_program and not is_a_persons)


class TranscriptReader:
    """Reads the transcripts of one assistant: those of the last `days`, or else all."""

    def __init__(self, assistant: Assistant, days: float | None = None) -> None:
        now = datetime.now().astimezone()
        self.since = now - timedelta(days=min(days, _MOST_DAYS)) if days else None
        self._assistant = assistant
        self.calls = CallReader(assistant)
        self._hooks = StopHooks(assistant, self.calls)
        # Without launch.md, the owner's own `send` is all that tells how the bot answers.
        has_only_send = assistant.settings.send and not assistant.known_bot
        self._must_send = assistant.answers_by_sending or bool(has_only_send)
        self._first_places: dict[int, int] = {}
        """Where each turn was first seen. Hashes take less room."""

    def transcripts(self, reaching_back: timedelta = timedelta()) -> list[Path]:
        """The oldest first. Those of `reaching_back` are among them, with no turn that is new."""
        since = self.since and min(self.since, datetime.now().astimezone() - reaching_back)
        return transcripts_of(self._assistant.project, since)[::-1]

    def turns_in(self, path: Path, start: int = 0) -> Iterator[Turn]:
        """From that offset on. The file is read as the turns are taken, and never held whole."""
        assistant = self._assistant
        routes = RouteTracker(assistant.catalog, assistant.settings, self.calls.names_of)
        found = enumerate(grouping.records_by_turn(path, start))
        turns = (self._read(turn, routes, path, is_first=not (at or start)) for at, turn in found)
        return _with_rewinds(turns)

    def _unwrapped(self, raw: Opening, *, is_by_a_program: bool, is_first: bool) -> Opening:
        """Behind a bot, what is not in its wrapper is the bot's own, or a job's."""
        assistant, opening = self._assistant, raw
        found = assistant.wrapper.unwrap(opening.text)
        if found:
            opening = replace(opening, text=found.text, has_file=opening.has_file or found.has_file)
        if not (is_by_a_program and raw.origin == "typed" and assistant.settings.launch == "bot"):
            return opening
        bot, may_open = assistant.known_bot, is_first and (assistant.wrapper.is_plain or not found)
        if may_open and bot and bot.opens_with(opening.text):
            return Opening("notice")
        is_the_owners = found or assistant.catalog.invoked_by(opening.text)
        if found and not assistant.wrapper.is_plain:
            opening = replace(opening, asker=_asker_in(raw.text.replace(found.text, "")))
        elif found and not is_first:  # a job mostly has a conversation of its own
            opening = replace(opening, asker=Asker(is_sure=False))
        return replace(opening, origin="bot" if is_the_owners else "scheduled")

    def _read(self, turn: TurnRecords, routes: RouteTracker, path: Path, *, is_first: bool) -> Turn:
        is_by_a_program = str(turn.first.get("entrypoint")).startswith("sdk")
        opening = self._unwrapped(turn.opening, is_by_a_program=is_by_a_program, is_first=is_first)
        message, has_ended = opening.text, turn.has_ended
        start, end = records.moment_of(turn.first), records.moment_of(turn.last)
        effects = RealEffects(self.calls, self._assistant.settings.logs, start)
        replies = list(filter(is_the_models, turn.replies))
        said, calls = self._follow(turn, opening, replies, routes, effects)
        # With a line lost, or a skill that is gone, "no route" would be a guess.
        is_whole = has_ended and not (turn.was_interrupted or turn.is_damaged)
        seen = {
            **routes.fields(has_ended=is_whole and all(map(self._is_known, calls))),
            **effects.fields(),
            "reply": _reply_among(said),
            "conversation": said,
            "calls": calls,
            "ran_commands": any(each.name == "Bash" for each in calls),
            "usage": _usage_of(turn.replies),
            "model": str(replies[0]["message"].get("model")) if replies else None,
            "seconds": (end - start).total_seconds() if start and end else 0.0,
        }
        version, parent = turn.first.get("version"), turn.first.get("parentUuid")
        turn_id = f"{turn.first.get('uuid') or (path.stem, turn.offset)} {start} {message[:20]}"
        place = hash((path, turn.offset))
        is_a_copy = self._first_places.setdefault(hash(turn_id), place) != place
        return Turn(
            opening.origin,
            message,
            turn.opening,
            _BLANK.model_copy(update=seen),
            calls,
            id=turn_id,
            is_new=not (is_a_copy or (self.since and start and start < self.since)),
            is_a_copy=is_a_copy,
            is_first=is_first,
            offset=turn.offset,
            parent=str(parent) if parent and turn.opening.origin == "typed" else None,
            moment=start,
            last_moment=end or start,
            version=version if isinstance(version, str) else None,
            edited=effects.edited,
            appended=effects.appended,
            has_file=opening.has_file,
            has_ended=has_ended,
            is_damaged=turn.is_damaged,
            service_error=_service_error(turn.last_reply),
            replying_hook=self._hooks.replying(turn.working_stop_hooks) if has_ended else None,
            was_interrupted=turn.was_interrupted,
            asker=opening.asker,
            is_by_a_program=is_by_a_program,
            hook_errors=turn.hook_errors,
            error_kind=_error_kind(turn.last_reply),
            subagents=turn.subagents,
        )

    def _follow(
        self,
        turn: TurnRecords,
        opening: Opening,
        replies: list[Json],
        routes: RouteTracker,
        effects: RealEffects,
    ) -> tuple[list[Message], list[RealCall]]:
        """All that was said and called, in order."""
        by_channel = opening.origin == "channel" or (opening.origin == "bot" and self._must_send)
        said = [Message(by="user", text=opening.text, by_channel=by_channel)]
        calls, step = list[RealCall](), None
        routes.typed(opening.text, is_the_case=True)
        for record in replies:
            message, cwd = record["message"], str(record.get("cwd"))
            if message.get("id") is None or message.get("id") != step:
                routes.step, step = routes.step + 1, message.get("id")
            if turn.is_damaged:
                skill = self._assistant.catalog.skill(str(record.get("attributionSkill")))
                routes.take(skill.name if skill else None)
            for block in records.blocks_of(message):
                if block.get("type") == "tool_use":
                    result = turn.results.get(str(block.get("id")), ("ran", "", {}))
                    calls.append(self.calls.read(block, cwd, result, opening.asker, routes))
                    said += _sent_by_the_last(calls, opening.asker)
                    for effect in effects.add(calls[-1]):
                        routes.changed(effect)
                elif block.get("text") and not record.get("isSidechain"):
                    text = str(block["text"])
                    said.append(Message(by="assistant", text=text, after_calls=len(calls)))
        return said, calls

    def _is_known(self, call: RealCall) -> bool:
        if call.name != "Skill":
            return True
        skill = self._assistant.catalog.skill(str(call.input.get("skill")))
        return call.outcome == "ran" and skill is not None


def _sent_by_the_last(calls: list[RealCall], asker: Asker | None) -> Iterator[Message]:
    for each in calls[-1].sent:
        missed = each.missed(asker) if calls[-1].has_worked else "failed"
        yield Message(by=each.send.by, text=each.send.text, after_calls=len(calls), missed=missed)


def _with_rewinds(turns: Iterator[Turn]) -> Iterator[Turn]:
    """Two messages that follow the same record: the user took the first back, and all after it."""
    held: deque[Turn] = deque()
    offsets: dict[int, int] = {}
    for turn in turns:
        if turn.parent:
            if (first := offsets.get(hash(turn.parent))) is not None:
                for each in held:
                    each.was_rewound |= each.offset >= first
            offsets[hash(turn.parent)] = turn.offset
        held.append(turn)
        while held and (not offsets or turn.offset - held[0].offset > _FURTHEST_REWIND):
            yield held.popleft()
    yield from held


def _asker_in(wrapper: str) -> Asker:
    chat, number = chat_named_in(wrapper), _MESSAGE_ID.search(wrapper)
    return Asker((chat,) if chat else (), number[1] if number else "")


def _reply_among(said: list[Message]) -> str:
    sent = [each.text for each in said if each.by == "send" and each.was_seen]
    written = [each.text for each in said if each.by == "assistant"]
    return "\n\n".join(sent if sent or said[0].by_channel else written[-1:])


def _service_error(last_reply: Json) -> str | None:
    if not last_reply or is_the_models(last_reply):
        return None
    return records.text_of(records.blocks_of(table_in(last_reply, "message"))) or "no reply"


def _error_kind(last_reply: Json) -> str | None:
    return str(last_reply.get("error") or "") if last_reply.get("isApiErrorMessage") else None


def _usage_of(replies: list[Json]) -> Usage:
    """Each block of a reply is a record of its own, and repeats the usage of the whole."""
    messages = (table_in(record, "message") for record in replies)
    by_id = {str(each.get("id") or id(each)): table_in(each, "usage") for each in messages}
    return Usage.from_api(*by_id.values())
