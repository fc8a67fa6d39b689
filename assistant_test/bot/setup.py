"""Finds the owner's bot in the history, and works out its settings.

`init` writes them, by `adopt_bot`. Until then, the audit learns them for itself, by `with_its_bot`.
"""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from assistant_test.actions.kinds import Send
from assistant_test.actions.senders import chat_named_in
from assistant_test.assistant.assistant import Assistant
from assistant_test.bot import conversations, habits, launch_learner
from assistant_test.bot.conversations import prompt_key
from assistant_test.bot.message_template import wrapper_of
from assistant_test.catalog.bot import NOT_SEEN, Bot
from assistant_test.data.base import Record
from assistant_test.settings import loader, splicing
from assistant_test.settings.launch_note import PromptPart
from assistant_test.settings.wrapper import Wrapper
from assistant_test.text.strings import plural
from assistant_test.transcripts.launches import SeenLaunch, launch_in
from assistant_test.transcripts.locate import transcripts_of
from assistant_test.transcripts.records import start_of_the_end
from assistant_test.transcripts.turns import Turn

_CONVERSATIONS = 30
_MESSAGES = 60
"""It learns from about so many different ones, the latest that a program has passed on."""
_ALIKE = 6
"""Conversations that begin with the same prompt. A job may have thousands."""
_ENOUGH = 20
"""After so many messages with no send, it is sure that the bot passes the answers on itself."""


class FoundBot(Record):
    """What the history shows of the bot."""

    settings: dict[str, Any] = {}
    """Those that were added to settings.md."""
    launch: list[str] = []
    """How it starts Claude Code, in words."""
    warnings: list[str] = []


def adopt_bot(reopen: Callable[[], Assistant]) -> FoundBot | None:
    """A setting that the owner has written stays, even with no value."""
    assistant = reopen()
    path, written = assistant.tests / loader.FILE_NAME, {}

    def add(key: str, value: Any) -> None:
        if value and not loader.has_key(path, key):
            splicing.set_key(path, key, value)
            written[key] = value

    is_a_bot = assistant.settings.launch == "bot"
    if not is_a_bot and (loader.has_key(path, "launch") or assistant.settings.channel):
        return None
    launches = list(conversations.launches_in(assistant.project, only_by_a_program=False))
    if group := conversations.likeliest_bot(launches):
        template = wrapper_of(group, assistant)
        wrapper = Wrapper(template)
        if not (is_a_bot or conversations.is_how_the_owner_talks(group, launches, wrapper)):
            return None
        add("message", None if wrapper.is_plain else template)
        own = reopen().wrapper
        fits = any(conversations.carries_a_message(each, own) for each in group)
        if not fits or own.is_plain != wrapper.is_plain:
            advice = f"`message` does not fit your bot, whose messages are {template!r}."
            return FoundBot(warnings=[f"{advice} Delete it from settings.md, and run init again."])
        add("launch", "bot")
    elif not is_a_bot:
        return None
    assistant = reopen()
    recent = conversations.of_the_bot(assistant.project, assistant.wrapper, assistant.known_bot)
    turns = launch_learner.recent_turns(assistant, list(islice(recent, _CONVERSATIONS)))
    for key, globs in zip(("send", "notify"), habits.senders_in(turns, assistant), strict=True):
        theirs = {*assistant.settings.send, *assistant.settings.notify}
        add(key, [each for each in globs if each not in theirs])
    add("logs", habits.logs_in(turns, assistant))
    troubles = [each.message for each in launch_learner.keep_up(reopen(), afresh=True)]
    bot = reopen().known_bot
    if bot is None:
        return FoundBot(settings=written, warnings=troubles or [NOT_SEEN])
    return FoundBot(settings=written, launch=_in_words(bot), warnings=troubles + bot.warnings)


def _in_words(bot: Bot) -> list[str]:
    note = bot.note
    if note.replaced_prompt is None:
        prompt = "Claude Code's own"
    elif note.replaced_prompt:
        prompt = f"its own{_origin_of(note.replaced_prompt)}"
    else:
        prompt = "the SDK's minimal one"
    if note.appended_prompt:
        prompt += f", with more appended{_origin_of(note.appended_prompt)}"
    effort = f", at {note.effort} effort" if note.effort else ""
    lines = [f"model: {note.model}{effort}", f"prompt: {prompt}"]
    if note.opening:
        lines.append(f"opening turn: its own{_origin_of(note.opening)}")
    own = f", {len(note.own_tools)} of them its own" if note.own_tools else ""
    return [*lines, f"{plural(len(note.tools), 'tool')}{own}; mode: {note.permission_mode}"]


def _origin_of(passages: list[PromptPart]) -> str:
    names = dict.fromkeys(each.file for each in passages if each.file)
    return f" (from {', '.join(names)})" if names else ""


def with_its_bot(assistant: Assistant, learned: dict[str, Any] | None = None) -> Assistant:
    """Only for reading transcripts. `learned` is what `settings_of_the_bot` once gave."""
    learned = settings_of_the_bot(assistant) if learned is None else learned
    given = assistant.settings.model_fields_set
    added = {key: value for key, value in learned.items() if key not in given}
    if not added or not is_unlisted(assistant):
        return assistant
    settings = assistant.settings.model_copy(update=added)
    return replace(assistant, settings=settings, known_notes=assistant.notes)


def is_unlisted(assistant: Assistant) -> bool:
    """Whether the settings leave it open. What the owner has written stands."""
    settings = assistant.settings
    if settings.launch == "bot":
        return "send" not in settings.model_fields_set and not assistant.known_bot
    return "launch" not in settings.model_fields_set


def settings_of_the_bot(assistant: Assistant) -> dict[str, Any]:
    """Empty if the history shows none."""
    if not is_unlisted(assistant):
        return {}
    launches = _latest_launches(assistant.project)
    learned: dict[str, Any] = {"launch": "bot"}
    wrapper = assistant.wrapper
    if wrapper.is_plain:
        if not (group := conversations.likeliest_bot(launches) or _from_chats(launches)):
            return {}
        learned["message"] = wrapper_of(group, assistant)
        wrapper = Wrapper(learned["message"])
        if not conversations.is_how_the_owner_talks(group, launches, wrapper):
            return {}
        launches = group if wrapper.is_plain else launches
    talks = [each for each in launches if conversations.carries_a_message(each, wrapper)]
    behind = with_its_bot(assistant, learned)
    turns = launch_learner.recent_turns(behind, talks)
    turns.sort(key=lambda each: each.moment.timestamp() if each.moment else 0)
    # If it has stopped sending, which is the fault to find, only the earlier turns show the habit.
    send, notify = _senders_in(turns, behind)
    if not send and len(turns) > 2:
        earlier = _senders_in(turns[: (len(turns) + 1) // 2], behind)
        send, notify = earlier if earlier[0] else (send, notify)
    if send or len(turns) >= _ENOUGH:
        learned["send"] = send
    return learned | {"notify": notify, "logs": habits.logs_in(turns, behind)} if turns else {}


def _latest_launches(project: Path) -> list[SeenLaunch]:
    """The newest first. To read them all would take as long as the audit itself."""
    found, said, hours = list[SeenLaunch](), set[str](), defaultdict[str, set[str]](set)
    for path in transcripts_of(project, at_its_top=True):
        start = launch_in(path, only_its_start=True)
        if not (start and start.is_by_a_program):
            continue
        seen = hours[prompt_key(start.messages[0].text, start.started)]
        hour = f"{start.started:%F %H}"
        if len(seen) >= _ALIKE or (hour in seen and len(found) >= _ALIKE):
            continue
        seen.add(hour)
        if whole := launch_in(path, start_of_the_end(path)):
            found.append(whole)
            said.update(prompt_key(each.text, each.moment) for each in whole.messages)
        if len(said) >= _MESSAGES:
            break
    return found


def _senders_in(turns: list[Turn], assistant: Assistant) -> tuple[list[str], list[str]]:
    """Also a tool that the bot serves itself. It needs no recipient, and carries most answers."""
    send, notify = habits.senders_in(turns, assistant)
    uses: Counter[str] = Counter()
    for turn in turns:
        deeds = ((call.name, action) for call in turn.calls for action, _ in call.deeds)
        uses.update({name for name, action in deeds if isinstance(action, Send) and not action.to})
    usual = [name for name, count in uses.items() if 2 * count > len(turns) and "mail" not in name]
    return send or usual, [each for each in notify if send or each not in usual]


def _from_chats(launches: list[SeenLaunch]) -> list[SeenLaunch]:
    """Messages that name their chat and never repeat are no job's, whenever they came."""
    named = [each for each in launches if chat_named_in(each.messages[-1].text)]
    return named if len(conversations.different_messages(named)) >= len(named) else []
