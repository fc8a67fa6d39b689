"""Reads the tool calls of a transcript into those of a trace."""

import os
import re
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache
from pathlib import Path, PurePosixPath
from typing import Any

from assistant_test.actions import rules, shell
from assistant_test.actions.calls import Deed, deeds_of, paths_in, reports, scripts_in
from assistant_test.actions.kinds import Read, Send
from assistant_test.actions.senders import goes_elsewhere, is_a_message
from assistant_test.actions.shell import HERE, within
from assistant_test.actions.tools import is_named_as_a_read, on_a_channel, texts_in
from assistant_test.assistant.assistant import Assistant
from assistant_test.catalog.claude_config import table_in
from assistant_test.catalog.project_folders import copies_of
from assistant_test.data.base import Json
from assistant_test.data.conversation import Message, Missed
from assistant_test.data.reason import Aspect, Blame, Impact, Reason
from assistant_test.data.trace import Effect, Outcome, ToolCall
from assistant_test.router.tracker import RouteTracker
from assistant_test.transcripts.effects import RealEffects
from assistant_test.transcripts.records import Asker, error_in

_REMEMBERED = 4_096
_OWN_WORKTREE = re.compile(r"/\.claude/worktrees/[^/]+")
"""One that Claude Code made. It may be gone by now."""
ONLY_IN_PART = "a transcript does not show what a script did to the files"
_NOT_SHOWN = [
    Reason.of(impact, Blame.SET_UP, ONLY_IN_PART, [Aspect.EFFECTS, Aspect.CALLS])
    for impact in (Impact.DOUBT, Impact.UNSEEN)
]


@dataclass(frozen=True)
class Sent:
    """A message that a call sent to a chat, or tried to send."""

    send: Send
    place: int
    """That of its call."""
    has_failed: bool
    is_an_edit: bool

    def missed(self, asker: Asker | None) -> Missed | None:
        if self.has_failed:
            return "failed"
        chats = asker.chats if asker else ()
        is_astray = chats and all(goes_elsewhere(self.send, each) for each in chats)
        return "elsewhere" if is_astray else None


@dataclass
class Happenings:
    """What one turn holds, in order."""

    said: list[Message]
    effects: RealEffects
    asker: Asker | None
    calls: list[ToolCall] = field(default_factory=list)
    noted: list[Json] = field(default_factory=list)
    sent: list[Sent] = field(default_factory=list)
    drafts: list[str] = field(default_factory=list)

    def fields(self) -> dict[str, Any]:
        """Those of a trace."""
        effects = self.effects
        return {
            "conversation": self.said,
            "drafts": self.drafts,
            "calls": self.calls,
            "effects": effects.found,
            "reads": effects.reads,
            "maybe_read": ["."] if effects.may_have_read_more else [],
            "ran_commands": any(each.name == "Bash" for each in self.calls),
            "reasons": _NOT_SHOWN if effects.may_have_changed_more else [],
        }


class CallReader:
    """Reads the calls of one assistant."""

    def __init__(self, assistant: Assistant) -> None:
        self._assistant = assistant
        self._senders = assistant.senders(lambda path: path)
        self._channels = tuple(rules.tool_name(each, "") for each in assistant.channels)
        self._worktrees = copies_of(assistant.project)[1:]
        self.names_of = lru_cache(_REMEMBERED)(self._spell)
        self._start_of = lru_cache(_REMEMBERED)(self._start_folder)
        self.resolved = lru_cache(_REMEMBERED)(self._resolve)

    def begin(self, asked: Message, asker: Asker | None, moment: datetime | None) -> Happenings:
        logs = self._assistant.settings.logs
        return Happenings([asked], RealEffects(self.names_of, self.resolved, logs, moment), asker)

    def take(
        self,
        block: Json,
        record: Json,
        outcome: Outcome,
        output: str,
        noted: Json,
        routes: RouteTracker,
        seen: Happenings,
    ) -> None:
        name, given = str(block.get("name")), table_in(block, "input")
        start = self._start_of(str(record.get("cwd")))
        deeds = deeds_of(name, given, start)
        named = [(each, writes) for word, writes in paths_in(deeds) for each in self.names_of(word)]
        reads = (action for action, _ in deeds if isinstance(action, Read))
        read = [each for action in reads for each in self.names_of(action.path)]
        if outcome != "refused" and not (name == "Skill" and outcome == "failed"):
            routes.called(name, given)
            routes.read(routes.step, read, output)
        line = str(given.get("command", "")) if name == "Bash" else ""
        if name == "Bash":
            meant = self._typed_sends(line, start, has_failed=outcome != "ran")
        else:
            meant = self._sends_of_a_tool(name, given, deeds, seen.asker)
        has_failed = bool(meant) and (outcome != "ran" or error_in(output) is not None)
        sends = [] if has_failed else meant
        call = ToolCall(
            name=name,
            input=given,
            outcome="captured" if sends and name != "Bash" else outcome,
            output=output,
            to_read=[each for each, writes in named if not writes],
            to_write=[each for each, writes in named if writes],
            looks_up=not meant and reports(name, given) and not routes.is_ambient(name, given),
            scripts={
                typed: [typed, *self._in_full(path)] for typed, path in scripts_in(line, start)
            },
        )
        seen.calls.append(call)
        seen.noted.append(noted)
        for effect in seen.effects.add(call, deeds, noted):
            routes.changed(effect)
        is_an_edit, count = on_a_channel(name) == "edit_message", len(seen.calls)
        for send in filter(is_a_message, meant):
            # A line may have failed in another of its commands, after the message had gone out.
            is_in_doubt = outcome == "failed" and bool(line) and not _fails_by(send, line)
            sent = Sent(send, count - 1, has_failed and not is_in_doubt, is_an_edit)
            seen.sent.append(sent)
            missed = "failed" if has_failed else sent.missed(seen.asker)
            seen.said.append(Message(by=send.by, text=send.text, after_calls=count, missed=missed))
            if not (is_an_edit or has_failed):
                seen.effects.found.append(Effect(kind="send", target=send.text))
        if name.startswith("mcp__") and not sends and not is_named_as_a_read(name):
            seen.drafts += texts_in(given)

    def _typed_sends(self, line: str, start: PurePosixPath, *, has_failed: bool) -> list[Send]:
        """One that failed may have had the wrong path."""
        typed = self._senders.typed_in(line, lambda word: self.resolved(within(start, word)))
        return [each.send for each in typed] or (self._senders.meant_in(line) if has_failed else [])

    def _sends_of_a_tool(
        self, name: str, given: Json, deeds: tuple[Deed, ...], asker: Asker | None
    ) -> list[Send]:
        """Another chat app's tool is known by its server, or by the chat that it is given."""
        if not name.startswith("mcp__"):
            return []
        may_send = not is_named_as_a_read(name)
        is_the_askers = (
            may_send
            and asker is not None
            and (
                name.startswith(rules.tool_name(asker.server, ""))
                or not set(asker.chats).isdisjoint(texts_in(given))
            )
        )
        is_channel = is_the_askers or "chat_id" in given or name.startswith(self._channels)
        if send := self._senders.of_call(name, given, is_channel=is_channel):
            return [send]
        return [action for action, _ in deeds if is_the_askers and isinstance(action, Send)]

    def is_known(self, call: ToolCall) -> bool:
        if call.name != "Skill":
            return True
        skill = self._assistant.catalog.skill(str(call.input.get("skill")))
        return call.outcome == "ran" and skill is not None

    def _start_folder(self, cwd: str) -> PurePosixPath:
        """A `cd` lasts into the next command. The project may have been elsewhere then."""
        folder, project = self.resolved(os.path.realpath(cwd)), self._assistant.project
        is_inside = folder.is_relative_to(project) or folder.is_relative_to(self._assistant.vault)
        return PurePosixPath(folder) if is_inside and folder != project and cwd[0] == "/" else HERE

    def _resolve(self, word: str) -> Path:
        word = re.sub(r"^\$\{?VAULT_PATH\}?", lambda _: str(self._assistant.vault), word)
        word = re.sub(r"^\$\{?CLAUDE_PROJECT_DIR\}?", ".", word.replace("\0", ""))
        path = os.path.normpath(os.path.join(self._assistant.project, os.path.expanduser(word)))
        for worktree in self._worktrees:  # its files stand for the project's
            if Path(path).is_relative_to(worktree):
                return self._assistant.project / os.path.relpath(path, worktree)
        return Path(_OWN_WORKTREE.sub("", path))

    def _in_full(self, word: str) -> list[str]:
        path, label = self.resolved(word), self.names_of(word)[0]
        return rules.spellings_of(path, label, self._assistant.project, Path.home())

    def _spell(self, word: str) -> list[str]:
        """The vault may have been elsewhere then, so any tail of another path may be the name."""
        name = self._assistant.label(self._resolve(word))
        if not name.startswith(("/", "~")):
            return [name]
        parts = name.split("/")
        return [name, *("/".join(parts[start:]) for start in range(1, len(parts)))]


def _fails_by(send: Send, line: str) -> bool:
    """Whether only the send can have made the line fail, as it can before `&& echo sent`."""
    commands = shell.simple_commands(line)
    places = [at for at, each in enumerate(commands) if send.text in (*each.words, each.fed_text)]
    later = commands[places[0] + 1 :] if places else ()
    return all(each.program in shell.BUILT_IN for each in later)
