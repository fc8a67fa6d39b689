"""Reads the tool calls of a transcript. Each is interpreted once, here."""

import os
import re
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path, PurePosixPath

from pydantic import Field, SkipValidation

from assistant_test.actions import rules, shell
from assistant_test.actions.calls import Deed, deeds_of, paths_in, reports, script_names
from assistant_test.actions.kinds import Read, Send
from assistant_test.actions.send_words import LAUNCHER
from assistant_test.actions.senders import goes_elsewhere, is_a_message
from assistant_test.actions.tools import is_named_as_a_read, on_a_channel, texts_in
from assistant_test.assistant.assistant import Assistant
from assistant_test.catalog.claude_config import table_in
from assistant_test.catalog.project_folders import copies_of
from assistant_test.data.base import Json
from assistant_test.data.conversation import Missed
from assistant_test.data.trace import ToolCall
from assistant_test.router.tracker import RouteTracker
from assistant_test.transcripts.records import Asker, Result, error_in

_REMEMBERED = 4_096
_OWN_WORKTREE = re.compile(r"/\.claude/worktrees/[^/]+")
"""One that Claude Code made. It may be gone by now."""
OUR_NAME = re.compile(r"assistant[-_]test")
_OUR_SKILL = re.compile(r"(?:[\w-]+:)?assistant-test(?:-add)?")
_OUR_TOOL = re.compile(r"mcp__(?:plugin_[\w-]+_)?assistant[-_]test__")
_NOT_FOUND = "Exit code 127"


@dataclass(frozen=True)
class Sent:
    """A message that a call sent to a chat, or tried to send."""

    send: Send
    has_failed: bool
    is_an_edit: bool

    def missed(self, asker: Asker | None) -> Missed | None:
        if self.has_failed:
            return "failed"
        chats = asker.chats if asker else ()
        is_astray = chats and all(goes_elsewhere(self.send, each) for each in chats)
        return "elsewhere" if is_astray else None


class RealCall(ToolCall):
    """A call of a real conversation, with what was worked out of it. That part is never saved."""

    output: str
    command: str = Field(exclude=True)
    """Empty for any tool but Bash."""
    deeds: SkipValidation[tuple[Deed, ...]] = Field(exclude=True)
    sent: SkipValidation[list[Sent]] = Field(exclude=True)
    noted: SkipValidation[Json] = Field(exclude=True)
    """What Claude Code wrote down beside the output."""
    error: str | None = Field(exclude=True)
    """That which the JSON of its output shows at its top."""

    @property
    def has_worked(self) -> bool:
        return self.outcome in ("ran", "captured") and not self.error

    @property
    def runs_the_tests(self) -> bool:
        """To name assistant-test, as a commit message or a search may, is not to run it."""
        if self.outcome == "refused" or self.output.startswith(_NOT_FOUND):
            return False
        if self.name == "Skill":
            skill = str(self.input.get("skill"))
            return self.outcome == "ran" and bool(_OUR_SKILL.fullmatch(skill))
        if OUR_NAME.search(self.command):
            return any(map(starts_the_tests, shell.invocations(self.command)))
        return bool(_OUR_TOOL.match(self.name))


def starts_the_tests(words: tuple[str, ...]) -> bool:
    """For one command, such as `python3 -m assistant_test stats`."""
    started = (word for word in words if not (LAUNCHER.fullmatch(word) or word == "pipx"))
    is_a_look = words[:2] == ("command", "-v")
    return bool(OUR_NAME.fullmatch(os.path.basename(next(started, "")))) and not is_a_look


class CallReader:
    """Reads the calls of one assistant."""

    def __init__(self, assistant: Assistant) -> None:
        self.senders = assistant.senders()
        self.resolved = lru_cache(_REMEMBERED)(self._resolve)
        self.names_of = lru_cache(_REMEMBERED)(self._spell)
        self._in_full = lru_cache(_REMEMBERED)(self._spell_in_full)
        self._start_of = lru_cache(_REMEMBERED)(self._start_folder)
        self._assistant = assistant
        self._channels = tuple(rules.tool_name(each, "") for each in assistant.channels)
        self._worktrees = copies_of(assistant.project)[1:]

    def read(
        self, block: Json, cwd: str, result: Result, asker: Asker | None, routes: RouteTracker
    ) -> RealCall:
        """Also tells `routes` of it."""
        name, given, start = str(block.get("name")), table_in(block, "input"), self._start_of(cwd)
        outcome, output, noted = result
        deeds, error = deeds_of(name, given, start), error_in(output)
        to_read, to_write, shown = list[str](), list[str](), list[str]()
        for word, writes in paths_in(deeds):
            (to_write if writes else to_read).extend(self.names_of(word))
        for action, _ in deeds:
            if isinstance(action, Read):
                shown += self.names_of(action.path)
        if outcome != "refused" and not (name == "Skill" and outcome == "failed"):
            routes.called(name, given)
            routes.read(routes.step, shown, output)
        line, sends, scripts = "", [], {}
        if name == "Bash":
            line = str(given.get("command", ""))
            sends = self._typed_sends(line, start, has_failed=outcome != "ran")
            scripts = script_names(line, self._in_full, self._is_a_file, start)
        elif name.startswith("mcp__"):
            sends = self._sends_of_a_tool(name, given, deeds, asker)
        has_failed, sent = outcome != "ran" or bool(error), []
        for send in filter(is_a_message, sends):
            # A line may have failed in another of its commands, after the message had gone out.
            is_in_doubt = outcome == "failed" and bool(line) and not _fails_by(send, line)
            is_an_edit = on_a_channel(name) == "edit_message"
            sent.append(Sent(send, has_failed and not is_in_doubt, is_an_edit))
        return RealCall(
            name=name,
            input=given,
            outcome="captured" if sends and not (line or has_failed) else outcome,
            output=output,
            to_read=to_read,
            to_write=to_write,
            looks_up=not sends and reports(name, given) and not routes.is_ambient(name, given),
            scripts=scripts,
            command=line,
            deeds=deeds,
            sent=sent,
            noted=noted,
            error=error,
        )

    def _typed_sends(self, line: str, start: PurePosixPath, *, has_failed: bool) -> list[Send]:
        """One that failed may have had the wrong path."""
        typed = self.senders.typed_in(line, lambda word: self.resolved(shell.within(start, word)))
        return [each.send for each in typed] or (self.senders.meant_in(line) if has_failed else [])

    def _sends_of_a_tool(
        self, name: str, given: Json, deeds: tuple[Deed, ...], asker: Asker | None
    ) -> list[Send]:
        """Another chat app's tool is known by its server, or by the chat that it is given."""
        is_the_askers = False
        if asker and not is_named_as_a_read(name):
            names_the_chat = not set(asker.chats).isdisjoint(texts_in(given))
            is_the_askers = names_the_chat or name.startswith(rules.tool_name(asker.server, ""))
        is_channel = is_the_askers or "chat_id" in given or name.startswith(self._channels)
        if send := self.senders.of_call(name, given, is_channel=is_channel):
            return [send]
        return [action for action, _ in deeds if is_the_askers and isinstance(action, Send)]

    def _start_folder(self, cwd: str) -> PurePosixPath:
        """A `cd` lasts into the next command. The project may have been elsewhere then."""
        folder, project = self.resolved(os.path.realpath(cwd)), self._assistant.project
        is_inside = folder.is_relative_to(project) or folder.is_relative_to(self._assistant.vault)
        is_elsewhere = is_inside and folder != project and cwd[0] == "/"
        return PurePosixPath(folder) if is_elsewhere else shell.HERE

    def _resolve(self, word: str) -> Path:
        word = re.sub(r"^\$\{?VAULT_PATH\}?", lambda _: str(self._assistant.vault), word)
        word = re.sub(r"^\$\{?CLAUDE_PROJECT_DIR\}?", ".", word.replace("\0", ""))
        path = os.path.normpath(os.path.join(self._assistant.project, os.path.expanduser(word)))
        for worktree in self._worktrees:  # its files stand for the project's
            if Path(path).is_relative_to(worktree):
                return self._assistant.project / os.path.relpath(path, worktree)
        return Path(_OWN_WORKTREE.sub("", path))

    def _is_a_file(self, word: str) -> bool:
        return os.path.isfile(self.resolved(word))

    def _spell_in_full(self, word: str) -> list[str]:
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
