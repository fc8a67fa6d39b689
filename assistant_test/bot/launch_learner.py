"""Writes launch.md from the bot's last conversation, and keeps it up to date."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

from assistant_test.assistant.assistant import Assistant
from assistant_test.assistant.redaction import Redactor, known_secrets
from assistant_test.bot import conversations, equipment
from assistant_test.bot.sources import Sources
from assistant_test.catalog.bot import Bot
from assistant_test.data.base import MASK
from assistant_test.data.capabilities import Capabilities
from assistant_test.data.problem import Problem
from assistant_test.disk import files
from assistant_test.errors import AssistantTestError
from assistant_test.settings import launch_note
from assistant_test.settings.launch_note import LaunchNote, PromptPart
from assistant_test.settings.wrapper import MESSAGE, tokens_in, with_placeholders
from assistant_test.text.strings import digest, excerpt
from assistant_test.transcripts.launches import SeenLaunch
from assistant_test.transcripts.locate import transcripts_of
from assistant_test.transcripts.records import start_of_the_end
from assistant_test.transcripts.turns import TranscriptReader, Turn

_RECENT = 10
_LINE = re.compile(".+")
_NOT_YET_SEEN = "edited since"


def keep_up(assistant: Assistant, *, afresh: bool = False) -> list[Problem]:
    """Renews launch.md if the bot has spoken since. Returns why that could not be done."""
    # The bot is the same whichever backend is tested, and the caller's must not cache the old one.
    assistant = replace(assistant, backend=Capabilities(has_user_scope=True))
    path = assistant.tests / launch_note.FILE_NAME
    memory = files.cache_entry("launches", str(path))
    with suppress(AssistantTestError, ValueError):
        state, trouble = files.read_json(memory)
        if state == _state_of(assistant) and not afresh:
            return _problems(trouble)
    try:
        trouble = _renew(assistant, path, afresh=afresh)
    except AssistantTestError as error:
        return _problems(str(error))
    with suppress(AssistantTestError):
        files.write_atomically(memory, json.dumps([_state_of(assistant), trouble]))
    return _problems(trouble)


def _problems(trouble: str | None) -> list[Problem]:
    return [Problem.warning(launch_note.FILE_NAME, None, trouble)] if trouble else []


def _state_of(assistant: Assistant) -> str:
    transcripts = transcripts_of(assistant.project, at_its_top=True)
    paths = [assistant.tests / launch_note.FILE_NAME, *transcripts]
    stamps = [(each.name, each.stat().st_mtime_ns) for each in paths if each.exists()]
    return digest(str([assistant.settings.message, stamps]))


def _renew(assistant: Assistant, path: Path, *, afresh: bool) -> str | None:
    known = assistant.known_bot
    found = conversations.of_the_bot(assistant.project, assistant.wrapper, known)
    # One in which the model never answered, as with an expired login, shows too little.
    recent = list(islice((each for each in found if each.calls or each.model), _RECENT))
    if known and (not recent or recent[0].ended < known.note.seen):
        return _why_outdated(assistant, known)
    if not recent:
        return None
    if not recent[0].is_whole:
        return (
            f"the bot's last conversation, on Claude Code {recent[0].version}, does not say how it "
            "was started, so a change to its prompt, model or tools would go unseen. Upgrade "
            "assistant-test and Claude Code, and start the bot without --bare or "
            "--system-prompt-snapshot off."
        )
    sources = Sources(assistant, recent[0].started)
    if known and any(sources.changed_after(name, recent[0].ended) for name in known.edited):
        return None  # the bot has not spoken since
    note = _Learner(assistant, recent, sources).note()
    is_new = not known or note != known.note.model_copy(update={"seen": note.seen})
    if is_new or afresh:
        launch_note.write(path, note)
    return None


def _why_outdated(assistant: Assistant, known: Bot) -> str | None:
    launches = islice(conversations.launches_in(assistant.project), _RECENT)
    newer = [each for each in launches if each.started > known.note.seen]
    if len(conversations.different_messages(conversations.without_jobs(newer))) < 3:
        return None
    return (
        "a program has passed on messages since, and none came in the wrapper of `message`. If "
        "that was your bot, delete `message` from settings.md and run `assistant-test init`."
    )


def recent_turns(assistant: Assistant, launches: list[SeenLaunch]) -> list[Turn]:
    """The owner's latest messages to the bot."""
    reader, turns = TranscriptReader(assistant), list[Turn]()
    for launch in launches:
        turns += reader.turns_in(launch.path, start_of_the_end(launch.path))
    return [each for each in turns if each.origin == "bot" and each.has_ended]


class _Learner:
    """`recent` are the bot's conversations, and the first of them is the one to reproduce."""

    def __init__(self, assistant: Assistant, recent: list[SeenLaunch], sources: Sources) -> None:
        self._assistant = assistant
        self._recent = recent
        self._launch = recent[0]
        self._known = assistant.known_bot
        self._sources = sources
        self._turns = recent_turns(assistant, recent)
        self._redactor = Redactor(known_secrets(assistant))
        self._lacks: list[str] = []

    def note(self) -> LaunchNote:
        assistant, launch, sources = self._assistant, self._launch, self._sources
        replaced = None if launch.replaced_prompt is None else self._traced(launch.replaced_prompt)
        appended, opening = self._traced(launch.appended_prompt), self._traced(self._opening())
        passages = [*(replaced or []), *appended, *opening]
        if self._known and self._has_not_taken_up_an_edit(self._known, passages):
            return self._known.note
        names = [os.path.basename(each.file) for each in passages if each.file]
        launchers = sources.launchers([*names, str(launch.model), *self._wrappers_words()])
        code = "\n".join(assistant.bot_files.text(name) or "" for name in launchers)
        if sources.has_unknown_text:
            words = excerpt(" ".join(sources.unknown), 50)
            self._lacks.append(
                f"an edit to the words '{words}' of the bot's prompt, until its next conversation. "
                "They are in no file of the project or of `folders`"
            )
        if self._drops_lines():
            self._lacks.append("the lines that come and go around a message, such as earlier ones")
        since = []  # the turns of the bot as its code now stands
        for turn in self._turns:
            if turn.moment and not any(sources.changed_after(n, turn.moment) for n in launchers):
                since.append(turn)
        note = equipment.note_of(assistant, self._recent, since, code)
        words_and_files = {
            "replaced_prompt": replaced,
            "appended_prompt": appended,
            "opening": opening,
            "answers_by_sending": self._answers_by_sending(),
            "watched": self._watched(launchers, passages),
            "words_of_no_file": len(sources.unknown),
            "not_reproduced": [*self._lacks, *note.not_reproduced],
        }
        return self._without_secrets(note.model_copy(update=words_and_files))

    def _has_not_taken_up_an_edit(self, known: Bot, shown: list[PromptPart]) -> bool:
        """A bot that was not restarted still shows words that its files have lost."""
        old, today = known.note.passages, self._assistant.bot_files.passage
        text = self._redactor.text("".join(each.text for each in shown))
        if text != "".join(each.text for each in old):
            return False
        is_followed = any(today(each) not in (None, each.text) for each in old if each.file)
        return is_followed or len(self._sources.unknown) > known.note.words_of_no_file

    def _without_secrets(self, note: LaunchNote) -> LaunchNote:
        safe = self._redactor.record(note)
        lacks = list(dict.fromkeys(safe.not_reproduced))
        if any(MASK in each.text and not each.file for each in safe.passages):
            lacks.append("a secret in the bot's prompt")
        return safe.model_copy(update={"not_reproduced": lacks})

    def _opening(self) -> str:
        """What the bot says by itself, before it passes the first message on."""
        wrapper, first = self._assistant.wrapper, self._launch.messages[0]
        if first.origin != "typed":
            return ""
        if not wrapper.is_plain:
            openings = [each.messages[0].text for each in self._recent]
            if unwrapped := wrapper.unwrap(first.text):
                return "" if wrapper.has_context else first.text[: unwrapped.start].strip()
            is_usual = 2 * sum(not wrapper.unwrap(text) for text in openings) >= len(openings)
            return first.text if is_usual else ""
        probe = Sources(self._assistant, first.moment)
        is_written_down = any(each.file for each in probe.trace(first.text)) or probe.holders
        is_repeated = [each.messages[0].text for each in self._recent].count(first.text) > 1
        is_all_in_files = is_written_down and not probe.has_unknown_text
        is_instruction = is_all_in_files or (is_repeated and len(first.text) > 200)
        return first.text if is_instruction and len(self._launch.messages) > 1 else ""

    def _traced(self, text: str) -> list[PromptPart]:
        passages = []
        for each in self._sources.trace(text):
            if not each.file:
                lines = filter(self._is_steady, each.text.split("\n"))
                portable = self._assistant.bot_files.places.masked("\n".join(lines))
                each = PromptPart(text=with_placeholders(portable, self._launch.started))
            passages.append(each)
        return passages

    def _is_steady(self, line: str) -> bool:
        """A line that quotes earlier talk would give a case its answer."""
        said = (text for each in self._turns for text in (each.message, each.trace.reply or ""))
        is_quoted = any(len(text) > 10 and text[:60].partition("\n")[0] in line for text in said)
        if is_quoted and not self._sources.is_written_down(line):
            self._lacks.append("the earlier messages that the bot puts into its prompt")
            return False
        return True

    def _drops_lines(self) -> bool:
        for each in self._launch.messages if self._assistant.wrapper.has_context else ():
            if said := self._assistant.wrapper.unwrap(each.text):
                ours = self._assistant.wrap(said.text, each.moment)
                if len(_LINE.findall(ours)) < len(_LINE.findall(each.text)):
                    return True
        return False

    def _wrappers_words(self) -> Iterator[str]:
        """Such as `[Chat event]`, by which the program that wraps messages is known."""
        before = self._assistant.settings.message.partition(MESSAGE)[0]
        for token in islice(tokens_in(before), 1):
            words = re.split(r"[\d{]", before[token.start : token.end])[0].strip()
            yield from [words] if len(words) > 5 else []

    def _watched(self, launchers: list[str], passages: list[PromptPart]) -> dict[str, str]:
        sources, ended = self._sources, self._launch.ended
        wrapping = sources.programs_with(list(self._wrappers_words()))
        watched = {}
        for name in sorted({*launchers, *sources.holders, *wrapping[:3]}):
            watched[name] = self._assistant.bot_files.hash(name, passages)
            is_as_known = self._known and self._known.note.watched.get(name) == watched[name]
            if sources.changed_after(name, ended) and not is_as_known:
                watched[name] = _NOT_YET_SEEN
        for name in {each.file for each in passages if each.file} - set(watched):
            if sources.has_unknown_text and sources.changed_after(name, ended) and not self._known:
                watched[name] = _NOT_YET_SEEN  # the text of no file may be what it has lost
        return watched

    def _answers_by_sending(self) -> bool:
        """Once seen, it stays: an assistant that has stopped sending is broken."""
        if not self._assistant.settings.send:
            return False
        if self._known and self._known.note.answers_by_sending:
            return True
        sent = sum(any(each.send.by == "send" for each in turn.sent) for turn in self._turns)
        return 2 * sent > len(self._turns)
