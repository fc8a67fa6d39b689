"""Learns the owner's bot from the history, as `init` does, where settings.md does not name it."""

from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

from assistant_test.actions.kinds import Send
from assistant_test.actions.senders import chat_named_in
from assistant_test.assistant.assistant import Assistant
from assistant_test.bot import conversations, habits, launch
from assistant_test.bot.conversations import prompt_key
from assistant_test.bot.message_template import wrapper_of
from assistant_test.settings.wrapper import Wrapper
from assistant_test.transcripts.launches import SeenLaunch, launch_in
from assistant_test.transcripts.locate import transcripts_of
from assistant_test.transcripts.records import start_of_the_end
from assistant_test.transcripts.turns import Turn

_MESSAGES = 60
"""It learns from about so many different ones, the latest that a program has passed on."""
_ALIKE = 6
"""Conversations that begin with the same prompt. A job may have thousands."""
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
    turns = launch.recent_turns(behind, talks)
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
