"""The discipline of `improve`: propose on one split, choose on a second, report on a third."""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from assistant_test.stats.significance import LEVEL, Paired

ROUNDS = 3
_RETRIES, _CLEAR_LOSS = 3, 2
"""A sibling's case that is lost once is tried this often, and counts if it is lost that often."""

Outcomes = dict[int, bool]
"""By case, whether it went where it should. One that was not observed is missing."""
TryRouting = Callable[[Sequence[str], Sequence[int]], Awaitable[list[Outcomes]]]
"""Tries the cases under each description, in turns."""
Propose = Callable[[str, Outcomes], Awaitable[str | None]]
"""Is given a description, and how it did on the first split. None if nothing usable came."""
Ending = Literal["proved", "nothing to learn", "none chosen", "noise", "a sibling lost", "stopped"]


@dataclass(frozen=True)
class Splits:
    """The ids of the cases, in three parts."""

    proposing: list[int]
    choosing: list[int]
    reporting: list[int]

    @classmethod
    def deal(cls, shuffled: Iterable[int]) -> "Splits":
        """Cases of one kind should stand together, so that each part gets its share of them."""
        ids = list(shuffled)
        return cls(ids[1::3], ids[2::3], ids[0::3])


@dataclass
class DescriptionSearch:
    """One search for a better description. What it has found so far outlasts an interrupt."""

    current: str
    splits: Splits
    siblings: set[int]
    try_routing: TryRouting
    propose: Propose
    ending: Ending = "stopped"
    chosen: str | None = None
    before: Outcomes = field(default_factory=dict)
    after: Outcomes = field(default_factory=dict)
    """Both on the third split, for the cases that were observed under both."""
    lost_by_siblings: list[int] = field(default_factory=list)

    @property
    def test(self) -> Paired:
        gains = [self.after[each] - self.before[each] for each in self.before]
        return Paired(gains.count(1), gains.count(-1), len(gains))

    async def run(self) -> None:
        first = self.splits.proposing
        [start] = await self.try_routing([self.current], first)
        if all(start.values()):
            self.ending = "nothing to learn"
            return
        await self._choose(start)
        if self.chosen is None:
            self.ending = "a sibling lost" if self.lost_by_siblings else "none chosen"
            return
        before, after = await self.try_routing([self.current, self.chosen], self.splits.reporting)
        self.before = {each: before[each] for each in before if each in after}
        self.after = {each: after[each] for each in self.before}
        self.lost_by_siblings = await self._lost(self.chosen, before, after)
        is_gain = self.test.p_of_gain <= LEVEL
        if self.lost_by_siblings:
            self.ending = "a sibling lost"
        else:
            self.ending = "proved" if is_gain else "noise"

    async def _choose(self, start: Outcomes) -> None:
        first, second = self.splits.proposing, self.splits.choosing
        latest, shown, best = self.current, start, (0, 0)
        start = start | (await self.try_routing([self.current], second))[0]
        for _ in range(ROUNDS):
            if (proposal := await self.propose(latest, shown)) is None:
                continue
            [got] = await self.try_routing([proposal], [*first, *second])
            both = got.keys() & start.keys()
            gains = []
            for ids in (second, first):
                gains.append(sum(got[at] - start[at] for at in both & set(ids)))
            if (score := (gains[0], gains[1])) > best:
                if lost := await self._lost(proposal, start, got):
                    self.lost_by_siblings = lost
                else:
                    self.chosen, best = proposal, score
            latest, shown = proposal, {each: got[each] for each in first if each in got}
            if self.chosen == proposal and all(shown.values()):
                return

    async def _lost(self, proposal: str, before: Outcomes, after: Outcomes) -> list[int]:
        suspects = [at for at in sorted(self.siblings) if before.get(at) and after.get(at) is False]
        losses = dict.fromkeys(suspects, 0)
        for _ in range(_RETRIES if suspects else 0):
            old, new = await self.try_routing([self.current, proposal], suspects)
            for each in suspects:  # what cannot be observed does not clear it
                losses[each] += old.get(each, True) - new.get(each, False)
        return [each for each in suspects if losses[each] >= _CLEAR_LOSS]
