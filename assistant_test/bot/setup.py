"""`init` on an assistant behind a bot: finds the bot in the history, and writes its settings."""

from collections.abc import Callable
from itertools import islice
from typing import Any

from assistant_test.assistant.assistant import Assistant
from assistant_test.bot import conversations, habits, launch
from assistant_test.bot.message_template import wrapper_of
from assistant_test.catalog.bot import NOT_SEEN, Bot
from assistant_test.data.base import Record
from assistant_test.settings import loader, splicing
from assistant_test.settings.launch_note import PromptPart
from assistant_test.settings.wrapper import Wrapper
from assistant_test.text.strings import plural

_CONVERSATIONS = 30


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
    turns = launch.recent_turns(assistant, list(islice(recent, _CONVERSATIONS)))
    for key, globs in zip(("send", "notify"), habits.senders_in(turns, assistant), strict=True):
        theirs = {*assistant.settings.send, *assistant.settings.notify}
        add(key, [each for each in globs if each not in theirs])
    add("logs", habits.logs_in(turns, assistant))
    troubles = [each.message for each in launch.keep_up(reopen(), afresh=True)]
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
