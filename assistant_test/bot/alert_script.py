"""Learns the setting `alert` from how the assistant answers its owner by a send script."""

import os
import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import date
from pathlib import Path, PurePosixPath

from assistant_test.actions import shell
from assistant_test.actions.send_words import CHAT, LAUNCHER
from assistant_test.actions.senders import TypedSend, is_a_group, is_a_message
from assistant_test.assistant.assistant import Assistant
from assistant_test.assistant.redaction import dotenv_variables
from assistant_test.errors import AssistantTestError
from assistant_test.settings.schema import ALERT_TEXT
from assistant_test.text.masking import redacted
from assistant_test.text.strings import with_variables
from assistant_test.transcripts.turns import Turn

_NAMES_A_CHAT = re.compile(r"CHAT|OWNER|ADMIN|ALLOW|AUTHORI[SZ]ED|USER_?ID")
_NUMBER = re.compile(r"(--?[\w-]+=)?\d+")
_OWN_CHAT = ""
"""That of a script that takes none, because it knows where to send."""


@dataclass(frozen=True)
class _Reply:
    """One real send, with `{text}` in the place of its words."""

    program: tuple[str, ...]
    arguments: tuple[str, ...]
    chat: str
    day: date | None


class SendScriptFinder:
    """It is shown the turns oldest first."""

    def __init__(self, assistant: Assistant) -> None:
        self._assistant = assistant
        self._senders = assistant.senders()
        self._variables = dict(dotenv_variables(assistant.project)) | assistant.config.env
        self._variables["CLAUDE_PROJECT_DIR"] = str(assistant.project)
        self._variables["VAULT_PATH"] = str(assistant.vault)
        self._replies: dict[str, list[_Reply]] = defaultdict(list)
        allowed = [value for name, value in self._variables.items() if _NAMES_A_CHAT.search(name)]
        ids = (word for value in allowed for word in re.findall(r"[^\s,;\[\]\"']+", value))
        self._named = {each for each in ids if _chat_in(each) and not is_a_group(each)}
        """The private chats that the bot's own settings name."""

    def see_turn(self, turn: Turn) -> None:
        replies: list[_Reply] = []
        for line in (call.command for call in turn.calls if call.outcome == "ran"):
            for typed in self._senders.typed_in(line, self._resolve):
                folder = dict(shell.named_files(line))[typed.command]
                replies += filter(None, [self._reply(typed, folder, turn)])
        # A turn that writes to two chats does not show which asked. A job may write to anybody.
        if len({each.chat for each in replies}) == 1:
            chat = replies[0].chat
            if turn.origin == "bot" or chat == _OWN_CHAT or chat in self._named:
                self._replies[chat].append(replies[-1])

    def alert(self) -> list[str]:
        """Raises why the history does not show one."""
        replies = self._replies[self._owners_chat()]
        program = Counter(each.program for each in replies).most_common(1)[0][0]
        uses = [each.arguments for each in replies if each.program == program]
        # The shortest has the fewest extras, such as a picture or the message that it answers.
        kept: list[str] = []
        for word in min(reversed(uses), key=len):
            is_ours = ALERT_TEXT in word or _chat_in(word) == replies[0].chat
            is_usual = 2 * sum(word in each for each in uses) > len(uses)
            if is_ours or (is_usual and not _NUMBER.fullmatch(word)):
                kept.append(word)
            elif kept and word[:1] != "-" and re.fullmatch(r"--?[A-Za-z][\w-]*", kept[-1]):
                kept.pop()  # the flag of this value
        return [*program, *kept]

    def _owners_chat(self) -> str:
        chats = [chat for chat in self._replies if not is_a_group(chat)]
        if not self._replies:
            raise AssistantTestError("there is no channel, and the history shows no send script")
        if not chats:
            raise AssistantTestError("the history shows answers only in groups")
        if self._named:
            chats = [chat for chat in chats if chat in (*self._named, _OWN_CHAT)]
        if not chats:
            raise AssistantTestError("the history shows no answer to a chat that your .env names")
        first, *others = sorted(chats, key=lambda chat: -len(self._replies[chat]))
        for other in others:
            talks_most = len(self._replies[first]) >= 2 * len(self._replies[other])
            # A stranger may talk a lot, but comes later and on fewer days.
            days = [len({each.day for each in self._replies[chat]}) for chat in (first, other)]
            is_at_home = days[0] > days[1] or (days[0] == days[1] and first == chats[0])
            if not (talks_most and is_at_home):
                raise AssistantTestError(f"the history does not tell if you are {first} or {other}")
        return first

    def _reply(self, typed: TypedSend, folder: PurePosixPath, turn: Turn) -> _Reply | None:
        """None unless it is a script that can be started again with no shell, and no secret."""
        words, text = list(typed.command.words), typed.send.text
        at = next((at for at, word in enumerate(words) if not LAUNCHER.fullmatch(word)), 0)
        script = self._resolve(shell.within(folder, words[at]))
        is_fed = typed.command.is_piped_to or typed.command.fed_text or typed.command.inputs
        if not (os.path.isfile(script) and (is_a_message(typed.send) or is_fed)):
            return None
        arguments = []
        for word in words[at + 1 :]:
            if text and (word == text or word.endswith(f"={text}")) and not _chat_in(word):
                arguments.append(word.removesuffix(text) + ALERT_TEXT)
            else:
                arguments.append(self._filled(word))
        launcher = [self._portable(self._filled(word)) for word in words[:at]]
        name = self._portable(str(script))
        program = [*launcher, name if launcher or "/" in name else f"./{name}"]
        if "=" in program[0]:
            program.insert(0, "env")
        is_safe = all("$" not in word and redacted(word) == word for word in program + arguments)
        if not (is_safe and (is_fed or any(ALERT_TEXT in word for word in arguments))):
            return None
        chat = next(filter(None, map(_chat_in, arguments)), _OWN_CHAT)
        return _Reply(tuple(program), tuple(arguments), chat, turn.moment and turn.moment.date())

    def _filled(self, word: str) -> str:
        return with_variables(word, self._variables)

    def _resolve(self, word: str) -> Path:
        path = self._assistant.project / os.path.expanduser(self._filled(word))
        return Path(os.path.realpath(str(path).replace("\0", "")))

    def _portable(self, word: str) -> str:
        """The settings may be synced to another machine."""
        for base, prefix in ((self._assistant.project, ""), (Path.home().resolve(), "~/")):
            if Path(word).is_relative_to(base):
                return f"{prefix}{Path(word).relative_to(base)}"
        return word


def _chat_in(word: str) -> str | None:
    value = word.rpartition("=")[2]
    return value if CHAT.fullmatch(value) else None
