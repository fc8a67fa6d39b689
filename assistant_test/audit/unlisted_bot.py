"""Learns the owner's bot from the history, as `init` does, where settings.md does not name it."""

from collections import Counter
from dataclasses import replace
from itertools import islice
from typing import Any

from assistant_test.actions.calls import actions_of
from assistant_test.actions.kinds import Send
from assistant_test.actions.senders import chat_named_in
from assistant_test.assistant.assistant import Assistant
from assistant_test.bot import conversations, habits, launch
from assistant_test.bot.message_template import wrapper_of
from assistant_test.bot.sources import Sources
from assistant_test.settings.wrapper import Wrapper
from assistant_test.text.masking import redacted
from assistant_test.transcripts.launches import SeenLaunch
from assistant_test.transcripts.turns import Turn

_LOOKED_AT = 200
"""Conversations that a program started. Most may be a job's."""
_CONVERSATIONS = 30
_ENOUGH = 20
"""After so many messages with no send, it is sure that the bot passes the answers on itself."""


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
    launches = list(islice(conversations.launches_in(assistant.project), _LOOKED_AT))
    learned: dict[str, Any] = {"launch": "bot"}
    wrapper = assistant.wrapper
    if wrapper.is_plain:
        if not (group := conversations.likeliest_bot(launches) or _from_chats(launches)):
            return {}
        learned["message"] = redacted(wrapper_of(group, Sources(assistant, group[0].started)))
        wrapper = Wrapper(learned["message"])
        if not conversations.is_how_the_owner_talks(group, launches, wrapper):
            return {}
        launches = group if wrapper.is_plain else launches
    talks = [each for each in launches if any(conversations.owners_messages(each, wrapper))]
    behind = with_its_bot(assistant, learned)
    turns = launch.recent_turns(behind, talks[:_CONVERSATIONS])
    turns.sort(key=lambda each: each.moment.timestamp() if each.moment else 0)
    # If it has stopped sending, which is the fault to find, only the earlier turns show the habit.
    send, notify = _senders_in(turns, behind)
    if not send and len(turns) > 2:
        earlier = _senders_in(turns[: (len(turns) + 1) // 2], behind)
        send, notify = earlier if earlier[0] else (send, notify)
    if send or len(turns) >= _ENOUGH:
        learned["send"] = send
    return learned | {"notify": notify, "logs": habits.logs_in(turns, behind)} if turns else {}


def _senders_in(turns: list[Turn], assistant: Assistant) -> tuple[list[str], list[str]]:
    """Also a tool that the bot serves itself. It needs no recipient, and carries most answers."""
    send, notify = habits.senders_in(turns, assistant)
    uses: Counter[str] = Counter()
    for turn in turns:
        tools = set()
        for call in turn.trace.calls or []:
            if any(isinstance(e, Send) and not e.to for e in actions_of(call.name, call.input)):
                tools.add(call.name)
        uses.update(tools)
    usual = [name for name, count in uses.items() if 2 * count > len(turns) and "mail" not in name]
    return send or usual, [each for each in notify if send or each not in usual]


def _from_chats(launches: list[SeenLaunch]) -> list[SeenLaunch]:
    """Messages that name their chat and never repeat are no job's, whenever they came."""
    named = [each for each in launches if chat_named_in(each.messages[-1].text)]
    return named if len(conversations.different_messages(named)) >= len(named) else []
