"""Tells the bot's conversations from a terminal's, a channel's and a scheduled job's."""

import re
from calendar import day_name
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime
from difflib import SequenceMatcher
from itertools import islice
from pathlib import Path

from assistant_test.catalog.bot import Bot
from assistant_test.settings.wrapper import Wrapper, with_placeholders
from assistant_test.text.strings import digest, fold, without_figures
from assistant_test.transcripts.launches import Arrival, SeenLaunch, launch_in
from assistant_test.transcripts.locate import transcripts_of

PROMPT_START = 200
"""A prompt is known by its start. What follows may be the day's data."""
_WEEKDAYS = [re.compile(rf"\b{name}\b|(?:星期|周|週)[一二三四五六日天]") for name in day_name]
_LOOKED_AT = 50
_REGULAR = 3
"""How often something must recur to be a job's."""


def launches_in(project: Path, *, only_by_a_program: bool = True) -> Iterator[SeenLaunch]:
    """The newest first."""
    for path in transcripts_of(project, at_its_top=True):
        if launch := launch_in(path, only_by_a_program=only_by_a_program):
            yield launch


def likeliest_bot(launches: list[SeenLaunch]) -> list[SeenLaunch]:
    """The conversations that were started in one way, and carried the most talk."""
    groups: dict[object, list[SeenLaunch]] = defaultdict(list)
    for each in without_jobs([each for each in launches if each.is_by_a_program]):
        start = without_figures(_prompt_of(each))[:40]
        groups[each.entrypoint, each.replaced_prompt is None, start].append(each)

    def talk(group: list[SeenLaunch]) -> int:
        """A bot may also ask for a title or a summary of each message, which takes no tools."""
        return len(different_messages(group)) * (2 if any(each.calls for each in group) else 1)

    return max(groups.values(), key=talk, default=[])


def is_how_the_owner_talks(
    group: list[SeenLaunch], launches: list[SeenLaunch], wrapper: Wrapper
) -> bool:
    """A few `claude -p` by hand are no bot. Who has one also types in a terminal, to work on it."""
    count = len(different_messages(group))
    by_channel = len(different_messages(launches, "channel"))
    typed = len(different_messages(each for each in launches if not each.is_by_a_program))
    if count <= by_channel:
        return False
    if not wrapper.is_plain or any(each.replaced_prompt is not None for each in group):
        return count > 1 or not typed
    if any(each.appended_prompt for each in group):
        return count > min(typed, 1)
    return count >= max(typed, _REGULAR)


def different_messages(launches: Iterable[SeenLaunch], origin: str = "typed") -> list[Arrival]:
    """The newest first. A time or an id makes no difference."""
    found: dict[str, Arrival] = {}
    for launch in launches:
        for each in reversed(launch.messages):
            if each.origin == origin and each.text:
                found.setdefault(_gist(each), each)
    return list(found.values())


def without_jobs(launches: list[SeenLaunch]) -> list[SeenLaunch]:
    """A job is started as a bot is. But it says the same each time, or comes by the clock."""
    alike: dict[str, list[SeenLaunch]] = defaultdict(list)
    for each in launches:
        if len(each.messages) == 1:
            alike[_gist(each.messages[0])[:30]].append(each)
    jobs = set()
    for runs in alike.values():
        hours = {f"{each.started:%F %H}" for each in runs}
        minutes = {each.started.minute for each in runs}
        is_repeated = len(hours) > 1 and len(different_messages(runs)) == 1
        if is_repeated or (len(minutes) <= 6 and len(hours) >= _REGULAR * len(minutes)):
            jobs |= {each.path for each in runs}
    return [each for each in launches if each.path not in jobs]


def of_the_bot(project: Path, wrapper: Wrapper, known: Bot | None) -> Iterator[SeenLaunch]:
    """The conversations that carried a message of the owner's, the newest first."""
    launches = launches_in(project)
    if not wrapper.is_plain:
        yield from (each for each in launches if carries_a_message(each, wrapper))
    elif known:
        recent = without_jobs(list(islice(launches, _LOOKED_AT)))
        yield from (each for each in recent if _resembles(each, known))
    else:
        yield from likeliest_bot(list(launches))


def carries_a_message(launch: SeenLaunch, wrapper: Wrapper) -> bool:
    return any(each.origin == "typed" and wrapper.unwrap(each.text) for each in launch.messages)


def _resembles(launch: SeenLaunch, bot: Bot) -> bool:
    """With no wrapper to go by. An edit may have left little of the prompt."""
    note = bot.note
    if launch.entrypoint != note.entrypoint or not launch.is_whole:
        return launch.entrypoint == note.entrypoint
    passages = [*(note.replaced_prompt or []), *note.appended_prompt]
    new = _prompt_of(launch).split()
    for old in ("".join(each.text for each in passages), "".join(bot.prompts)):
        if SequenceMatcher(None, old.split(), new, autojunk=False).quick_ratio() >= 0.5:
            return True
    return bool(bot.edited and new)


def _prompt_of(launch: SeenLaunch) -> str:
    return (launch.replaced_prompt or "") + launch.appended_prompt


def _gist(message: Arrival) -> str:
    return without_figures(with_placeholders(message.text, message.moment))


def prompt_key(prompt: str, moment: datetime) -> str:
    """The day, the time and other figures in it make no difference."""
    start = _WEEKDAYS[moment.weekday()].sub("", prompt[: 2 * PROMPT_START])
    start = with_placeholders(start, moment) if re.search(r"\d", start) else start
    return digest(without_figures(fold(start))[:PROMPT_START])
