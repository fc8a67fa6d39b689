"""What the settings `send` and `notify` name, by whatever path a command or a call reaches it."""

import os
import re
import shlex
from collections.abc import Callable, Iterator, Mapping
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from assistant_test.actions import programs, send_words, shell, tools
from assistant_test.actions.kinds import Send
from assistant_test.actions.rules import Rule, command_glob
from assistant_test.data.conversation import Speaker

Resolve = Callable[[str], Path | None]
"""From a path as the model wrote it to where it leads."""
_ONLY_A_CHAT = re.compile(rf"(?:(?:\w+=)?(?:{send_words.CHAT.pattern}|\d{{5}}|typing)(?:\s+|$))*")
_CHAT_ID = re.compile(r"-?\d{6,}")
_CHAT_OF_A_MESSAGE = re.compile(r"""chat(?:[_ ]?id)?["']?[\s:=#]+["']?(-?\d{6,})""", re.IGNORECASE)
_GROUP = re.compile(r"-\d+|\S+@g\.us|@\w+|[CG](?=\w*\d)[A-Z\d]{8,10}|.*;\+;.*")
_FUNCTION_NAME = re.compile(r"[\w./+-]+")


def is_a_message(send: Send) -> bool:
    """To show "typing" in a chat is none."""
    return send.by != "notify" or not _ONLY_A_CHAT.fullmatch(send.text)


def chat_named_in(wrapper: str) -> str | None:
    """The chat that a message comes from, if what a bot puts around it tells."""
    found = _CHAT_OF_A_MESSAGE.search(wrapper)
    return found[1] if found else None


def is_a_group(chat: str) -> bool:
    """By how Telegram, WhatsApp, Slack and iMessage spell the id of a group or a public channel."""
    return bool(_GROUP.fullmatch(chat))


def goes_elsewhere(send: Send, chat: str) -> bool:
    """Whether it names chats, and not this one."""
    words = [word.rpartition("=")[2] for word in send.arguments if word != send.text]
    named = send.to.split(", ") if send.to else list(filter(_CHAT_ID.fullmatch, words))
    return bool(named) and chat not in named


class TypedSend(NamedTuple):
    """A sending command, as the model typed it."""

    command: shell.SimpleCommand
    send: Send
    is_known: bool
    """Whether the rules will also know it when it runs."""

    @property
    def has_unseen_input(self) -> bool:
        """With a message among its arguments, what is piped into it is not read."""
        is_fed = self.command.is_piped_to or bool(self.command.inputs)
        return is_fed and send_words.text_among(self.send.arguments[:-1], lambda: "\0") != "\0"


class Senders:
    """The sending commands of one assistant. `place` says where commands find a real path."""

    def __init__(
        self, send: list[str], notify: list[str], bases: list[Path], place: Callable[[Path], Path]
    ) -> None:
        """A script's relative path starts at one of the `bases`."""
        self._bases = bases
        self._place = place
        # `notify` first: it may be the same script with a flag.
        kinds: dict[str, Speaker] = dict.fromkeys(notify, "notify")
        kinds |= {glob: "send" for glob in send if glob not in kinds}
        self._tools: dict[Rule, Speaker] = {}
        self._globs: dict[str, Speaker] = {}
        for text, kind in kinds.items():
            if text.startswith("mcp__"):
                self._tools[Rule.parse(text)] = kind
            else:
                self._globs[command_glob(text)] = kind
        self.rules = [self._rule(glob, kind) for glob, kind in self._globs.items() if glob.strip()]

    @property
    def names(self) -> set[str]:
        """The usual ways to start one, for the shell to catch where system calls are not seen."""
        names = {glob.partition(" ")[0] for glob in self._globs}
        for _, program, paths, _ in self.rules:
            relative = [f"./{program}", f"./{os.path.basename(program)}"]
            if paths:
                names |= {program, *paths, *relative}
        return set(filter(_FUNCTION_NAME.fullmatch, names))

    def of_call(self, tool: str, arguments: Mapping[str, Any], *, is_channel: bool) -> Send | None:
        """What this call of an MCP tool would send, if it is a send."""
        named = (kind for rule, kind in self._tools.items() if rule.matches(tool, arguments))
        is_a_reply = is_channel and tools.on_a_channel(tool) in ("reply", "edit_message")
        by = next(named, "send" if is_a_reply else None)
        return by and tools.send_by(arguments, by)

    def typed_in(self, line: str, resolve: Resolve) -> Iterator[TypedSend]:
        """The sends that a command line shows before it runs."""
        return self._typed(line, partial(self._leads_to, resolve))

    def _typed(self, line: str, leads_to: Callable[[Any, str], str]) -> Iterator[TypedSend]:
        if self._globs:
            for command, folder in shell.named_files(line):
                found = send_words.match(self.rules, command.words, partial(leads_to, folder))
                kind, arguments = found or next(self._by_whole_line(command), ("", ()))
                if kind:
                    by: Speaker = "send" if kind == "send" else "notify"
                    text = send_words.text_among(arguments, partial(str, command.fed_text))
                    send = Send(by, text, (*arguments, command.fed_text))
                    yield TypedSend(command, send, is_known=bool(found))

    def meant_in(self, line: str) -> list[Send]:
        """Also those with a wrong path, which go by the script's name alone."""
        scripts = {os.path.basename(path): path for rule in self.rules for path in rule[2]}
        typed = self._typed(line, lambda _, word: scripts.get(os.path.basename(word), word))
        return [each.send for each in typed]

    def lone(self, line: str, resolve: Resolve) -> TypedSend | None:
        """The send of a line that does nothing else."""
        if self._globs and len(list(shell.named_files(line))) == 1:
            return next(self.typed_in(line, resolve), None)
        return None

    def _leads_to(self, resolve: Resolve, folder: Any, word: str) -> str:
        path = resolve(shell.within(folder, word))
        return str(self._place(path)) if path else word

    def _by_whole_line(self, command: shell.SimpleCommand) -> Iterator[tuple[str, tuple[str, ...]]]:
        """For a glob such as `*api.telegram.org*`, which names no program."""
        if not programs.prints_files(command.program):
            for glob, kind in self._globs.items():
                if glob.startswith("*") and fnmatchcase(" ".join(command.words), glob):
                    yield kind, command.words[1:]

    def _rule(self, glob: str, kind: str) -> send_words.SendRule:
        try:
            words = shlex.split(glob)
        except ValueError:  # a lone quote, which is then part of the text
            words = glob.split()
        for at, word in enumerate(words):
            if send_words.LAUNCHER.fullmatch(word):
                continue
            name = word.removesuffix("*")
            script = os.path.expanduser(name)
            paths = [Path(os.path.realpath(base / script)) for base in self._bases]
            is_path = "/" in word and not re.search(r"[*?\[:]", word)
            if is_path or any(map(os.path.isfile, paths)):
                arguments = " ".join(words[at + 1 :]) or word[len(name) :]
                return kind, name, tuple(str(self._place(each)) for each in paths), arguments
            break
        return kind, words[0], (), " ".join(words[1:]) or ("*" if glob.endswith("*") else "")
