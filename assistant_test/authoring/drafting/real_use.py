"""Counts what the owner really asks for, and keeps a few precedents of each kind to draft from."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain, zip_longest
from pathlib import Path

from assistant_test.assistant.assistant import Assistant
from assistant_test.authoring.drafting.accepted_turns import (
    LeftOut,
    Precedent,
    precedents_in,
    was_only_put_off,
)
from assistant_test.authoring.drafting.fact_finder import terms_of
from assistant_test.bot.conversations import of_the_bot, without_jobs
from assistant_test.text.strings import digest, fold_message
from assistant_test.transcripts.denied_notes import Censor, DeniedNotes
from assistant_test.transcripts.launches import launch_in
from assistant_test.transcripts.locate import transcripts_of
from assistant_test.transcripts.real_messages import MessageKind, conversation_of
from assistant_test.transcripts.turns import TranscriptReader

OFFER = "use-"
"""How the ID of a route or a job begins."""
_MOST_LEFT_OUT = 20
_START, _ALIKE = 300, 0.6
_FIGURES = re.compile(r"\d+")


def gist_of(message: str) -> str:
    """The same for two messages that differ only in their figures."""
    return _FIGURES.sub("0", fold_message(message))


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
    kept: dict[int, Precedent] = field(default_factory=dict)
    """The last precedent of the commonest and the newest messages, the oldest first."""

    @property
    def id(self) -> str:
        return OFFER + digest(gist_of(self.name) if self.is_job else self.name)[:6]

    def add(self, precedent: Precedent, most: int) -> None:
        key = key_of([*(each.message for each in precedent.earlier), precedent.message])
        self.times += 1
        self.asked[key] += 1
        self.ways[_way_of(precedent)] += 1
        last = self.kept.pop(key, None)
        is_outranked = last and last.is_correction and not precedent.is_correction
        self.kept[key] = last if last and is_outranked else precedent
        if len(self.kept) > 2 * most:
            wanted = set(self._ranked()[:most])
            self.kept = {key: each for key, each in self.kept.items() if key in wanted}

    def in_order(self) -> list[Precedent]:
        return [self.kept[key] for key in self._ranked()]

    def _ranked(self) -> list[int]:
        """Each way in turn, by use. Corrections come first, and follow-ups last."""

        def rank(key: int) -> tuple[bool, bool, int, int]:
            each = self.kept[key]
            uses = -self.ways[_way_of(each)], -self.asked[key]
            return not each.is_correction, bool(each.earlier), *uses

        by_way = defaultdict(list)
        newest_first = list(self.kept)[::-1]
        for key in sorted(newest_first, key=rank):
            by_way[_way_of(self.kept[key])].append(key)
        in_turns = chain.from_iterable(zip_longest(*by_way.values()))
        return [key for key in in_turns if key is not None]


def _way_of(precedent: Precedent) -> int:
    trace = precedent.turn.trace
    touched = (_FIGURES.sub("0", name) for name in (*(trace.reads or []), *precedent.turn.edited))
    tools = (each.name for each in trace.calls or [] if each.name.startswith("mcp__"))
    return hash((frozenset(touched), frozenset(tools), precedent.message.isascii()))


class Demand:
    """The routes and the jobs of some transcripts. `most` precedents of each are kept."""

    def __init__(self, assistant: Assistant, reader: TranscriptReader, most: int) -> None:
        self.left_out: list[LeftOut] = []
        self.messages = 0
        self._assistant, self._reader, self._most = assistant, reader, most
        self._denied = DeniedNotes(assistant)
        self._uses: dict[tuple[bool, str], Purpose] = {}
        self._corrected: dict[str, str] = {}
        """By a message's gist, the route that the owner wanted for it."""

    def read_history(self, labels: Mapping[str, MessageKind] | None = None) -> None:
        paths = self._reader.transcripts()
        owners = set(owners_transcripts(paths, self._assistant))
        jobs = _jobs_transcripts(self._assistant, owners)
        for path in paths:
            if path in jobs or path in owners:
                self.read(path, labels, is_a_jobs=path in jobs)

    def read(
        self,
        path: Path,
        labels: Mapping[str, MessageKind] | None = None,
        *,
        is_a_jobs: bool = False,
    ) -> None:
        catalog, censor = self._assistant.catalog, Censor(self._denied, self._reader.turns_in(path))
        talk = conversation_of(self._reader.turns_in(path), catalog, labels)
        for each in precedents_in(talk, catalog, censor, is_a_jobs=is_a_jobs):
            self.messages += 1
            if isinstance(each, LeftOut):
                self.left_out = [each, *self.left_out[: _MOST_LEFT_OUT - 1]]
                continue
            if each.is_correction:
                self._corrected[gist_of(each.message)] = each.route
            key = each.is_job, self._job_of(each.message) if each.is_job else each.route
            if key not in self._uses:
                self._uses[key] = Purpose(key[1], each.is_job)
            self._uses[key].add(each, 1 if each.is_job else self._most)

    def _job_of(self, prompt: str) -> str:
        jobs = (name for is_job, name in self._uses if is_job)
        return next((each for each in jobs if are_worded_alike(each, prompt)), prompt)

    def uses(self) -> list[Purpose]:
        """The most used first."""
        return sorted(self._uses.values(), key=lambda each: -each.times)

    def precedents_of(self, use: Purpose) -> Iterator[Precedent]:
        """Not those that took a route which the owner has rejected for that message."""
        for each in use.in_order():
            wanted = self._corrected.get(gist_of(each.message), each.route)
            if wanted == each.route and not was_only_put_off(each.turn):
                yield each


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
