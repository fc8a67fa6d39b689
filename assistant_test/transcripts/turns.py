"""Reads a transcript turn by turn, each into a trace."""

from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

from assistant_test.assistant.assistant import Assistant
from assistant_test.catalog.claude_config import table_in
from assistant_test.data.base import Json
from assistant_test.data.conversation import Message
from assistant_test.data.trace import EditedFile, Outcome, Trace
from assistant_test.data.usage import Usage
from assistant_test.router.tracker import RouteTracker
from assistant_test.transcripts import grouping, records
from assistant_test.transcripts.calls import CallReader, Happenings
from assistant_test.transcripts.effects import RealEffects
from assistant_test.transcripts.grouping import TurnRecords, is_the_models
from assistant_test.transcripts.locate import is_in
from assistant_test.transcripts.records import Opening, Origin


@dataclass(frozen=True)
class Turn:
    """One message, and what the assistant made of it."""

    origin: Origin
    message: str
    """Without the wrapper that a channel or the `message` setting put around it."""
    trace: Trace
    """It has no route if the turn was cut short before one showed."""
    id: str
    """The same in a transcript that was forked from this one."""
    offset: int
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
    was_interrupted: bool
    was_rewound: bool = False
    """The user went back, and typed something else in its place."""


class TranscriptReader:
    """Reads the transcripts of one assistant."""

    def __init__(self, assistant: Assistant) -> None:
        self._assistant = assistant
        self._calls = CallReader(assistant)

    def turns_in(self, path: Path, start: int = 0, *, of_this_project: bool = False) -> list[Turn]:
        """With `of_this_project`, none if the transcript says that it is another folder's."""
        assistant, turns = self._assistant, list[Turn]()
        routes = RouteTracker(assistant.catalog, assistant.settings, self._calls.names_of)
        by_parent: dict[str, int] = {}
        for turn in grouping.records_by_turn(path, start):
            folder = turn.first.get("cwd") if of_this_project and not (turns or start) else None
            if folder and not is_in(str(folder), assistant.project):
                return []
            parent = turn.first.get("parentUuid")
            if isinstance(parent, str) and turn.opening.origin == "typed":
                if (first := by_parent.get(parent)) is not None:
                    turns[first:] = [replace(each, was_rewound=True) for each in turns[first:]]
                by_parent[parent] = len(turns)
            turn.opening = self._unwrapped(turn, is_first=not (turns or start))
            turns.append(self._read(turn, routes, path))
        return turns

    def _unwrapped(self, turn: TurnRecords, *, is_first: bool) -> Opening:
        """Behind a bot, what is not in its wrapper is the bot's own, or a job's."""
        assistant, opening = self._assistant, turn.opening
        found = assistant.wrapper.unwrap(opening.text)
        if found:
            opening = Opening(opening.origin, found.text, opening.has_file or found.has_file)
        is_by_a_program = str(turn.first.get("entrypoint")).startswith("sdk")
        if not (
            is_by_a_program and opening.origin == "typed" and assistant.settings.launch == "bot"
        ):
            return opening
        has_opening = bool(assistant.known_bot and assistant.known_bot.opening)
        if is_first and has_opening and (assistant.wrapper.is_plain or not found):
            return Opening("notice")
        is_the_owners = found or assistant.catalog.invoked_by(opening.text)
        return replace(opening, origin="bot" if is_the_owners else "scheduled")

    def _read(self, turn: TurnRecords, routes: RouteTracker, path: Path) -> Turn:
        opening, message = turn.opening, turn.opening.text
        routes.typed(message, is_the_case=True)
        must_send = opening.origin == "bot" and self._assistant.answers_by_sending
        asked = Message(
            by="user", text=message, by_channel=must_send or opening.origin == "channel"
        )
        seen = Happenings([asked], RealEffects(self._calls.names_of, self._assistant.settings.logs))
        replies = [each for each in turn.records if each.get("type") == "assistant"]
        of_the_model = list(filter(is_the_models, replies))
        self._follow(turn, of_the_model, routes, seen)
        was_interrupted = any(map(records.is_interruption, turn.records))
        has_ended = grouping.has_ended(turn)
        # With a line lost, or a skill that is gone, "no route" would be a guess.
        is_whole = has_ended and not (was_interrupted or turn.is_damaged)
        start, end = map(records.moment_of, (turn.first, (turn.records or [turn.first])[-1]))
        trace = Trace(
            executed=True,
            **routes.fields(has_ended=is_whole and all(map(self._calls.is_known, seen.calls))),
            reply=_reply_among(seen.said),
            conversation=seen.said,
            drafts=seen.drafts,
            calls=seen.calls,
            effects=seen.effects.found,
            reads=[e.to_read[0] for e in seen.calls if e.to_read and e.outcome == "ran"],
            ran_commands=any(each.name == "Bash" for each in seen.calls),
            usage=_usage_of(replies),
            model=str(of_the_model[0]["message"].get("model")) if of_the_model else None,
            seconds=(end - start).total_seconds() if start and end else 0,
        )
        version = turn.first.get("version")
        return Turn(
            opening.origin,
            message,
            trace,
            id=f"{turn.first.get('uuid') or (path.stem, turn.offset)} {start} {message[:20]}",
            offset=turn.offset,
            moment=start,
            last_moment=end or start,
            version=version if isinstance(version, str) else None,
            edited=seen.effects.edited,
            appended=seen.effects.appended,
            has_file=opening.has_file,
            has_ended=has_ended,
            is_damaged=turn.is_damaged,
            service_error=_service_error(replies),
            was_interrupted=was_interrupted,
        )

    def _follow(
        self, turn: TurnRecords, replies: list[Json], routes: RouteTracker, seen: Happenings
    ) -> None:
        results, step = _results_in(turn), None
        for record in replies:
            message = record["message"]
            if message.get("id") is None or message.get("id") != step:
                routes.step, step = routes.step + 1, message.get("id")
            if turn.is_damaged and (
                skill := self._assistant.catalog.skill(str(record.get("attributionSkill")))
            ):
                routes.take(skill.name)
            for block in records.blocks_of(message):
                if block.get("type") == "tool_use":
                    result = results.get(str(block.get("id")), ("ran", "", {}))
                    self._calls.take(block, *result, routes, seen)
                elif block.get("text") and not record.get("isSidechain"):
                    text, place = str(block["text"]), len(seen.calls)
                    seen.said.append(Message(by="assistant", text=text, after_calls=place))


def _results_in(turn: TurnRecords) -> dict[str, tuple[Outcome, str, Json]]:
    """By call: its outcome, its output, and what Claude Code noted beside that."""
    results: dict[str, tuple[Outcome, str, Json]] = {}
    for record in turn.records:
        blocks = (
            records.blocks_of(table_in(record, "message")) if record.get("type") == "user" else []
        )
        for block in blocks:
            if block.get("type") == "tool_result":
                outcome: Outcome = "failed" if block.get("is_error") else "ran"
                if records.was_refused(record, block):
                    outcome = "refused"
                output = records.text_of(records.blocks_of(block))
                noted = table_in(record, "toolUseResult")
                results[str(block.get("tool_use_id"))] = outcome, output, noted
    return results


def _reply_among(said: list[Message]) -> str:
    sent = [each.text for each in said if each.by == "send"]
    written = [each.text for each in said if each.by == "assistant"]
    return "\n\n".join(sent if sent or said[0].by_channel else written[-1:])


def _service_error(replies: list[Json]) -> str | None:
    if not replies or is_the_models(replies[-1]):
        return None
    return records.text_of(records.blocks_of(table_in(replies[-1], "message"))) or "no reply"


def _usage_of(replies: list[Json]) -> Usage:
    """Each block of a reply is a record of its own, and repeats the usage of the whole."""
    messages = (table_in(record, "message") for record in replies)
    by_id = {str(each.get("id") or id(each)): table_in(each, "usage") for each in messages}

    def total(key: str) -> int:
        return sum(count for usage in by_id.values() if type(count := usage.get(key)) is int)

    read, written = total("cache_read_input_tokens"), total("cache_creation_input_tokens")
    return Usage(
        input=total("input_tokens") + read + written,
        output=total("output_tokens"),
        cache_read=read,
        cache_written=written,
    )
