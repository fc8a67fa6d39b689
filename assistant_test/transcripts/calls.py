"""Reads the tool calls of a transcript into those of a trace."""

import os
import re
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from assistant_test.actions import rules
from assistant_test.assistant.assistant import Assistant
from assistant_test.catalog.claude_config import table_in
from assistant_test.data.base import Json
from assistant_test.data.conversation import Message
from assistant_test.data.trace import Effect, Outcome, ToolCall
from assistant_test.dryrun.tools.external import is_named_as_a_read
from assistant_test.dryrun.tools.senders import Send, Senders, texts_in
from assistant_test.router.recognition import files_named, is_search
from assistant_test.router.tracker import RouteTracker
from assistant_test.transcripts.effects import RealEffects

_REMEMBERED = 4_096


@dataclass
class Happenings:
    """What one turn holds, in order."""

    said: list[Message]
    effects: RealEffects
    calls: list[ToolCall] = field(default_factory=list)
    drafts: list[str] = field(default_factory=list)


class CallReader:
    """Reads the calls of one assistant."""

    def __init__(self, assistant: Assistant) -> None:
        self._assistant = assistant
        self._senders = Senders(assistant, lambda path: path)
        self._channels = tuple(rules.tool_name(each, "") for each in assistant.channels)
        self.names_of = lru_cache(_REMEMBERED)(self._spell)
        self._resolved = lru_cache(_REMEMBERED)(self._resolve)

    def take(
        self,
        block: Json,
        outcome: Outcome,
        output: str,
        noted: Json,
        routes: RouteTracker,
        seen: Happenings,
    ) -> None:
        name, given = str(block.get("name")), table_in(block, "input")
        read = [each for word in files_named(name, given) for each in self.names_of(word)]
        if outcome != "refused" and not (name == "Skill" and outcome == "failed"):
            routes.called(name, given)
            routes.read(routes.step, read, output)
        named = list(rules.paths_named(name, given))
        sends = self._sent_by(name, given) if outcome == "ran" else []
        call = ToolCall(
            name=name,
            input=given,
            outcome="captured" if sends and name != "Bash" else outcome,
            output=output,
            to_read=[n for word, writes in named if not writes for n in self.names_of(word)],
            to_write=[n for word, writes in named if writes for n in self.names_of(word)],
            looks_up=bool(read) or is_search(name, given),
        )
        seen.calls.append(call)
        known = len(seen.effects.found)
        seen.effects.add(call, noted)
        for effect in seen.effects.found[known:] if name == "Bash" else ():
            routes.changed(effect)
        for send in (each for each in sends if each.is_a_message):
            seen.said.append(Message(by=send.by, text=send.text, after_calls=len(seen.calls)))
            if not name.endswith("__edit_message"):
                seen.effects.found.append(Effect(kind="send", target=send.text))
        if name.startswith("mcp__") and not sends and not is_named_as_a_read(name):
            seen.drafts += texts_in(given)

    def _sent_by(self, name: str, given: Json) -> list[Send]:
        if name == "Bash":
            typed = self._senders.typed_in(str(given.get("command", "")), self._resolved)
            return [each.send for each in typed]
        is_channel = "chat_id" in given or name.startswith(self._channels)
        send = self._senders.of_call(name, given, is_channel=is_channel)
        return [send] if send else []

    def is_known(self, call: ToolCall) -> bool:
        if call.name != "Skill":
            return True
        skill = self._assistant.catalog.skill(str(call.input.get("skill")))
        return call.outcome == "ran" and skill is not None

    def _resolve(self, word: str) -> Path:
        word = re.sub(r"^\$\{?VAULT_PATH\}?", lambda _: str(self._assistant.vault), word)
        return Path(os.path.normpath(self._assistant.project / os.path.expanduser(word)))

    def _spell(self, word: str) -> list[str]:
        """The vault may have been elsewhere then, so any tail of another path may be the name."""
        name = self._assistant.label(self._resolve(word.replace("\0", "")))
        if not name.startswith(("/", "~")):
            return [name]
        parts = name.split("/")
        return [name, *("/".join(parts[start:]) for start in range(1, len(parts)))]
