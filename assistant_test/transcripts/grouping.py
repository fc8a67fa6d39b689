"""Divides a transcript's records into turns, and gives each turn those of its subagents."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from assistant_test.catalog.claude_config import table_in
from assistant_test.data.base import Json
from assistant_test.transcripts import records
from assistant_test.transcripts.records import HookError, Opening, Result

_PARTS_OF_A_TURN = ("user", "assistant", "attachment")


@dataclass
class TurnRecords:
    """What the records of one turn say."""

    opening: Opening
    first: Json
    last: Json
    offset: int
    hook_errors: list[HookError]
    replies: list[Json] = field(default_factory=list)
    results: dict[str, Result] = field(default_factory=dict)
    """By the id of the call."""
    last_reply: Json = field(default_factory=dict)
    """A subagent's does not count."""
    stop_hooks: list[str] | None = None
    """The commands of those that ran. None if Claude Code noted none."""
    subagents: list[Path] = field(default_factory=list)
    """The files that hold the work of its subagents."""
    is_damaged: bool = False
    was_interrupted: bool = False

    @property
    def has_ended(self) -> bool:
        """Whether the last that the model did was to speak, and not to call a tool."""
        message = table_in(self.last_reply, "message")
        kinds = [each.get("type") for each in records.blocks_of(message)]
        is_whole = message.get("stop_reason") != "tool_use" and "tool_use" not in kinds
        return is_whole and "text" in kinds and records.is_the_models(self.last_reply)

    @property
    def working_stop_hooks(self) -> list[str] | None:
        failed = (each.hook.command for each in self.hook_errors)
        return self.stop_hooks and list(Counter(self.stop_hooks) - Counter(failed))

    def take(self, record: Json) -> None:
        is_own = not record.get("isSidechain")
        if is_own:
            self.last = record
        if record.get("type") == "assistant":
            self.replies.append(record)
            self.last_reply = record if is_own else self.last_reply
        elif results := records.results_in(record):
            self.results |= results
            self.last_reply = {} if is_own else self.last_reply
        else:
            self.was_interrupted |= records.is_interruption(record)

    def take_stop_hooks(self, summary: Json) -> None:
        commands = [str(each.get("command")) for each in records.blocks_of(summary, "hookInfos")]
        self.stop_hooks = (self.stop_hooks or []) + commands


def subagent_files(transcript: Path) -> list[Path]:
    return list((transcript.with_suffix("") / "subagents").rglob("*.jsonl"))


class _Subagents:
    """Each has a file of its own, which is read where the transcript first links to it."""

    def __init__(self, transcript: Path) -> None:
        self._unread = set(subagent_files(transcript))
        self.just_read: list[Path] = []
        self._by_link: dict[str, list[Path]] = defaultdict(list)
        for file in sorted(self._unread):
            # A skill with `context: fork` names no call, only the message that it serves.
            call = records.first_in(file.with_suffix(".meta.json")).get("toolUseId")
            link = call or records.first_in(file).get("promptId")
            for each in filter(None, [link, file.stem.removeprefix("agent-")]):
                self._by_link[str(each)].append(file)

    def started_by(self, record: Json) -> Iterator[Json]:
        if self._unread:
            for block in records.blocks_of(table_in(record, "message")):
                yield from self.linked_to(block.get("id"))
            yield from self.linked_to(table_in(record, "toolUseResult").get("agentId"))

    def linked_to(self, link: object, *, is_sidechain: bool = True) -> Iterator[Json]:
        """With the records of the subagents that those started in turn."""
        for file in self._by_link.get(str(link), ()):
            if file in self._unread:
                self._unread.remove(file)
                self.just_read.append(file)
                for _, record in records.records_in(file):
                    if record:
                        yield record | {"isSidechain": is_sidechain}
                        yield from self.started_by(record)


def records_by_turn(path: Path, start: int) -> Iterator[TurnRecords]:
    """From that offset on."""
    subagents = _Subagents(path)
    for turn in _divided(path, start, subagents):
        # A forked skill that the user typed is the whole turn: its words are the answer.
        forks = subagents.linked_to(turn.first.get("promptId"), is_sidechain=bool(turn.replies))
        for record in forks:
            turn.take(record)
        turn.subagents, subagents.just_read = subagents.just_read, []
        yield turn


def _divided(path: Path, start: int, subagents: _Subagents) -> Iterator[TurnRecords]:
    turn, follows_damage = None, False
    known: list[object] = []
    early_errors: list[HookError] = []  # those of hooks that ran before their turn began
    for offset, record in records.records_in(path, start):
        if record is None:
            follows_damage = True
            continue
        known.append(record.get("uuid", ""))
        if record.get("isSidechain") or record.get("type") not in _PARTS_OF_A_TURN:
            if turn and record.get("subtype") == "stop_hook_summary":
                turn.take_stop_hooks(record)
            continue
        if error := records.hook_error_in(record):
            is_early = error.hook.event == "SessionStart"
            (turn.hook_errors if turn and not is_early else early_errors).append(error)
        opening = records.opening_in(record)
        if turn and follows_damage and record.get("parentUuid") not in known:
            turn.is_damaged |= not turn.has_ended
            # After the end of a turn, it was the user's message that was lost.
            opening = opening or (Opening("unknown") if turn.has_ended else None)
        follows_damage = False
        if opening:
            if turn:
                yield turn
            turn = TurnRecords(opening, record, record, offset, early_errors)
            known, early_errors = known[-1:], []
        if turn:
            turn.take(record)
            for delegated in subagents.started_by(record):
                turn.take(delegated)
    if turn:
        yield turn
