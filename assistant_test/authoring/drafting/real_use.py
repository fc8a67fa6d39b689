"""Counts what the owner really asks for, and keeps a few turns of each kind to draft from."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain, zip_longest
from pathlib import Path
from typing import TypeVar

from assistant_test.assistant.assistant import Assistant
from assistant_test.authoring.drafting.accepted_turns import (
    AcceptedTurn,
    accepted_turns_in,
    was_only_put_off,
)
from assistant_test.authoring.drafting.fact_finder import terms_of
from assistant_test.bot.conversations import of_the_bot, without_jobs
from assistant_test.text.strings import digest, fold_message, without_figures
from assistant_test.transcripts.denied_notes import Censor, DeniedNotes
from assistant_test.transcripts.launches import launch_in
from assistant_test.transcripts.locate import transcripts_of
from assistant_test.transcripts.real_messages import MessageKind, conversation_of
from assistant_test.transcripts.turns import TranscriptReader

T = TypeVar("T")
OFFER = "use-"
"""How the ID of a route or a job begins."""
_MOST_LEFT_OUT = 20
_START, _ALIKE = 300, 0.6


def gist_of(message: str) -> str:
    """The same for two messages that differ only in their figures."""
    return without_figures(fold_message(message))


def key_of(messages: Iterable[str]) -> int:
    return hash(tuple(map(gist_of, messages)))


@lru_cache(1_024)
def wording_of(message: str) -> frozenset[str]:
    """Of its start, since a job's prompt may end with the day's data."""
    gist = gist_of(message[:_START])
    return frozenset(terms_of(gist) or [gist])


def are_worded_alike(one: str, other: str) -> bool:
    first, second = wording_of(one), wording_of(other)
    return len(first & second) > _ALIKE * len(first | second)


def in_turns(sources: Iterable[Iterable[T]]) -> Iterator[T]:
    """The first of each, then the second of each, and so on."""
    return (each for each in chain.from_iterable(zip_longest(*sources)) if each is not None)


@dataclass
class Purpose:
    """One route, or one job."""

    name: str
    """Of a job, its first prompt."""
    is_job: bool
    times: int = 0
    asked: Counter[int] = field(default_factory=Counter)
    """By their `key_of`, how often each message came."""
    ways: Counter[int] = field(default_factory=Counter)
    """How often each set of notes and tools was used."""
    kept: dict[int, AcceptedTurn] = field(default_factory=dict)
    """The last turn of the commonest and the newest messages, the oldest first."""

    @property
    def id(self) -> str:
        return OFFER + digest(gist_of(self.name) if self.is_job else self.name)[:6]

    def add(self, real: AcceptedTurn, most: int) -> None:
        key = key_of(real.messages)
        self.times += 1
        self.asked[key] += 1
        self.ways[_way_of(real)] += 1
        last = self.kept.pop(key, None)
        is_outranked = last and last.is_correction and not real.is_correction
        self.kept[key] = last if last and is_outranked else real
        if len(self.kept) > 2 * most:
            wanted = set(self.ranked()[:most])
            self.kept = {key: each for key, each in self.kept.items() if key in wanted}

    def ranked(self) -> list[int]:
        """Each way in turn, by use. Corrections come first, and follow-ups last."""

        def rank(key: int) -> tuple[bool, bool, int, int]:
            each = self.kept[key]
            uses = -self.ways[_way_of(each)], -self.asked[key]
            return not each.is_correction, bool(each.earlier), *uses

        by_way = defaultdict(list)
        newest_first = list(self.kept)[::-1]
        for key in sorted(newest_first, key=rank):
            by_way[_way_of(self.kept[key])].append(key)
        return list(in_turns(by_way.values()))


def _way_of(real: AcceptedTurn) -> int:
    trace = real.turn.trace
    touched = map(without_figures, (*(trace.reads or []), *real.turn.edited))
    tools = (each.name for each in trace.calls or [] if each.name.startswith("mcp__"))
    return hash((frozenset(touched), frozenset(tools), real.message.isascii()))


class RealRequests:
    """The routes and the jobs of the history, or of `only` one transcript."""

    def __init__(
        self,
        assistant: Assistant,
        most: int,
        days: int | None = None,
        labels: Mapping[str, MessageKind] | None = None,
        only: Path | None = None,
    ) -> None:
        """`most` turns of each route are kept."""
        self.left_out: deque[str] = deque(maxlen=_MOST_LEFT_OUT)
        self.messages = 0
        self._most = most
        self._purposes: dict[tuple[bool, str], Purpose] = {}
        self._corrected: dict[str, str] = {}
        """By a message's gist, the route that the owner wanted for it."""
        reader, denied = TranscriptReader(assistant, days), DeniedNotes(assistant)
        self.transcripts = [only] if only else reader.transcripts()
        owners = {only} if only else set(owners_transcripts(self.transcripts, assistant))
        jobs = set() if only else _jobs_transcripts(assistant, owners)
        for path in self.transcripts:
            if path not in jobs and path not in owners:
                continue
            censor = Censor(denied, reader.turns_in(path))
            talk = conversation_of(reader.turns_in(path), assistant.catalog, labels)
            for each in accepted_turns_in(talk, assistant.catalog, censor, is_a_jobs=path in jobs):
                self._add(each)

    def _add(self, real: AcceptedTurn | str) -> None:
        self.messages += 1
        if isinstance(real, str):
            self.left_out.appendleft(real)
            return
        if real.is_correction:
            self._corrected[gist_of(real.message)] = real.route
        name = self._job_of(real.message) if real.is_job else real.route
        purpose = self._purposes.setdefault((real.is_job, name), Purpose(name, real.is_job))
        purpose.add(real, 1 if real.is_job else self._most)

    def _job_of(self, prompt: str) -> str:
        jobs = (name for is_job, name in self._purposes if is_job)
        return next((each for each in jobs if are_worded_alike(each, prompt)), prompt)

    @property
    def purposes(self) -> list[Purpose]:
        """The most used first."""
        return sorted(self._purposes.values(), key=lambda each: -each.times)

    def turns_for(self, purpose: Purpose) -> Iterator[AcceptedTurn]:
        """Not those that took a route which the owner has rejected for that message."""
        for key in purpose.ranked():
            real = purpose.kept[key]
            wanted = self._corrected.get(gist_of(real.message), real.route)
            if wanted == real.route and not was_only_put_off(real.turn):
                yield real


def _jobs_transcripts(assistant: Assistant, owners: set[Path]) -> set[Path]:
    """Those of cron. Beside a bot, any prompt that comes again and does work is a job's."""
    has_a_bot = assistant.settings.launch == "bot"
    paths = transcripts_of(assistant.project, at_its_top=True)
    others = (path for path in paths if not (has_a_bot and path in owners))
    launches = [each for path in others if (each := launch_in(path, only_by_a_program=True))]
    jobs = {each.path for each in launches} - {each.path for each in without_jobs(launches)}
    if not has_a_bot:
        return jobs
    prompts = {e.path: gist_of(e.messages[0].text) for e in launches if e.calls and e.messages}
    times = Counter(prompts.values())
    return jobs | {path for path, prompt in prompts.items() if times[prompt] > 1}


def owners_transcripts(paths: Iterable[Path], assistant: Assistant) -> list[Path]:
    """Behind a bot, the cases will go through it, and a terminal's messages did not."""
    if assistant.settings.launch != "bot":
        return list(paths)
    launches = of_the_bot(assistant.project, assistant.wrapper, assistant.known_bot)
    the_bots = {each.path for each in launches}
    return [path for path in paths if path in the_bots]
