"""Learns the settings `send`, `notify` and `logs` from what the assistant usually does."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from assistant_test.actions import shell
from assistant_test.actions.send_words import CHAT, LAUNCHER, text_among
from assistant_test.actions.tools import texts_in
from assistant_test.assistant.assistant import Assistant
from assistant_test.catalog.program_text import is_program, may_go_online
from assistant_test.router.recognition import route_of_changes
from assistant_test.text.strings import with_variables
from assistant_test.transcripts.calls import RealCall
from assistant_test.transcripts.turns import Turn

_SENDS = {"send", "reply", "say", "tell", "notify", "respond", "answer", "typing", "react"}
_DOES_NOT_SEND = {
    *("get", "list", "search", "read", "find", "fetch", "history", "download", "pull", "poll"),
    *("log", "logger", "remember", "save", "mail", "email", "gmail"),
}
_CHAT_SERVICE = re.compile(
    r"send(?:Message|ChatAction|Photo|Document)|send_message|setMessageReaction|chat\.postMessage"
    r"|discord(?:app)?\.com/api|hooks\.slack\.com|ntfy\.sh|twilio|signal-cli|outbox",
    re.IGNORECASE,
)
_LOG = re.compile(r"(?<![a-z])(?:logs?|history|conversations?|chats?|transcripts?)(?![a-z])")
_ID = re.compile(rf"{CHAT.pattern}|\d{{4,}}|\$\{{?\w+\}}?|typing")
_RECEIPT = 300
"""A send prints little, or the service's own answer."""


@dataclass(frozen=True)
class _Use:
    """One call of a script or a tool."""

    turn: int
    mode: str
    """Its first argument, if that is a word such as `typing`."""
    text: str
    has_the_chat: bool
    prints_much: bool


def senders_in(turns: list[Turn], assistant: Assistant) -> tuple[list[str], list[str]]:
    """The globs for `send` and for `notify`."""
    uses: dict[str, dict[str, list[_Use]]] = defaultdict(lambda: defaultdict(list))
    for number, turn in enumerate(turns):
        for call in turn.calls:
            for name, use in _uses_in(call, number, assistant):
                uses[name][use.mode].append(use)
    with_text, without_text, answered = list[str](), list[str](), set[int]()
    for name, modes in uses.items():
        sending = {m: each for m, each in modes.items() if _sends(name, m, each, assistant)}
        speaking = {m for m, each in sending.items() if _carries_words(f"{name} {m}", each)}
        is_uniform = len(sending) == len(modes) and len(speaking) in (0, len(modes))
        for mode, each in sending.items():
            glob = name if name.startswith(("mcp__", "*")) else f"{name} *"
            glob = glob if is_uniform or not mode else f"{name} {mode} *"
            (with_text if mode in speaking else without_text).append(glob)
            answered |= {use.turn for use in each if mode in speaking}
    if 2 * len(answered) <= len(turns):  # the bot passes the answer on itself
        with_text, without_text = [], [*with_text, *without_text]
    return list(dict.fromkeys(with_text)), list(dict.fromkeys(without_text))


def _carries_words(name: str, uses: list[_Use]) -> bool:
    """One word that never changes says to whom, or is a flag."""
    texts = {use.text for use in uses} - {""}
    is_one_word = len(uses) > 1 and len(texts) == 1 and " " not in min(texts)
    return bool(texts) and not is_one_word and "typing" not in name.lower()


def _uses_in(call: RealCall, turn: int, assistant: Assistant) -> Iterator[tuple[str, _Use]]:
    if call.outcome not in ("ran", "captured"):
        return
    chats = set(re.findall(r"[+-]?\d{4,}", assistant.settings.message))
    prints_much = len(call.output) > _RECEIPT and "message_id" not in call.output
    if call.name.startswith("mcp__"):
        words = texts_in(call.input)
        yield call.name, _Use(turn, "", _prose(words), not chats.isdisjoint(words), prints_much)
    commands = list(shell.named_files(call.command))
    for command, folder in commands:
        words = list(command.words)
        while words[1:] and LAUNCHER.fullmatch(words[0]):
            del words[0]
        name = _name_of(words, shell.within(folder, words[0]), assistant)
        if name:
            has_mode = words[2:] and re.fullmatch(r"-{0,2}[a-z][a-z_-]*", words[1])
            rest = words[2 if has_mode else 1 :]
            text = _prose(rest) or command.fed_text or ("…" if command.is_piped_to else "")
            has_the_chat, is_alone = not chats.isdisjoint(rest), len(commands) == 1
            mode = words[1] if has_mode else ""
            yield name, _Use(turn, mode, text, has_the_chat, prints_much and is_alone)


def _name_of(words: list[str], path: str, assistant: Assistant) -> str | None:
    """How `send` would name it: a script by its path, and `curl` by the service's method."""
    if words[0] in ("curl", "wget"):
        service = _CHAT_SERVICE.search(" ".join(words))
        return f"*{service[0]}*" if service else None
    places = {"CLAUDE_PROJECT_DIR": assistant.project, "VAULT_PATH": assistant.vault}
    path = os.path.expanduser(with_variables(path, places))
    script = Path(os.path.normpath(assistant.project / path))
    is_gone = "/" in words[0] and script.suffix and not os.path.lexists(script)
    if is_gone or (os.path.isfile(script) and is_program(script)):
        return assistant.label(script)
    return words[0] if re.fullmatch(r"[\w.-]+", words[0]) else None


def _prose(words: list[str]) -> str:
    text = text_among([word for word in words if not _ID.fullmatch(word)])
    return text if re.search(r"\w", text) else ""


def _sends(name: str, mode: str, uses: list[_Use], assistant: Assistant) -> bool:
    """To take a look-up for a send would hide its answer, so it takes a sign of a chat."""
    named = {*re.findall(r"[a-z]+", f"{re.split('/|__', name)[-1]} {mode}".lower())}
    if named & _DOES_NOT_SEND or any(use.prints_much for use in uses):
        return False
    has_the_chat = any(use.has_the_chat for use in uses)
    if name.startswith("mcp__"):
        is_its_own = assistant.known_bot is not None and name in assistant.known_bot.note.own_tools
        return bool(named & _SENDS) and (has_the_chat or is_its_own)
    source = _source_of(name, assistant)
    is_for_a_chat = _CHAT_SERVICE.search(f"{name} {source}") or named & _SENDS
    return bool(is_for_a_chat or (has_the_chat and may_go_online(source)))


def _source_of(script: str, assistant: Assistant) -> str:
    texts = (assistant.bot_files.text(name) for name in (script, f"$VAULT_PATH/{script}"))
    return next(filter(None, texts), "")


def logs_in(turns: list[Turn], assistant: Assistant) -> list[str]:
    """What is added to whatever the message. In the vault, it must also be named like a log."""
    times: Counter[str] = Counter()
    for turn in turns:
        names = {name for name in _appended_to(turn, assistant) if not name.startswith(("/", "$"))}
        times.update({re.sub(r"\d{4}(?:[-/_]?\d\d){1,2}", "*", name) for name in names})
    found = []
    for glob, count in times.items():
        is_outside = assistant.project != assistant.vault and any(assistant.project.glob(glob))
        is_a_habit = is_outside and count > 1 and count >= 0.8 * len(turns)
        is_a_log = _LOG.search(glob.lower()) and 3 * count >= len(turns)
        if (is_a_log or is_a_habit) and not route_of_changes(assistant.catalog, [glob]):
            found.append(glob)
    return found


def _appended_to(turn: Turn, assistant: Assistant) -> Iterator[str]:
    yield from turn.appended
    for call in turn.calls:
        for name, _ in _uses_in(call, 0, assistant):  # a script may keep the log
            for path in re.findall(r"[\w./-]+\.(?:md|log|txt|jsonl)", _source_of(name, assistant)):
                if _LOG.search(path.lower()) and (assistant.project / path).is_file():
                    yield path
