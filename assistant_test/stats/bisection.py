"""Finds by experiment which of some changes broke a case, although any attempt may mislead."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from math import log

from assistant_test.data.experiments import Finding
from assistant_test.stats.significance import p_of_more_passes

Undone = frozenset[int]
Question = Callable[[Undone], Awaitable[bool]]
TODAY: Undone = frozenset()
_STRAIGHT = 5
"""Attempts in a row after which a state is taken to fail, or to pass, for good."""
_MAX_ROUNDS = 20
_LEVEL_TO_SEARCH, _LEVEL_TO_BLAME = 0.05, 0.015
_ODDS = 50
"""On which the search takes a turn. A wrong one is caught at the end, by fresh attempts."""


@dataclass(frozen=True)
class Conclusion:
    """What the attempts showed."""

    finding: Finding
    to_undo: Undone = TODAY
    """Undoing these fixes the case."""
    partners: Undone = TODAY
    """Without these, those would have done no harm."""
    undone: tuple[bool, ...] = ()
    today: tuple[bool, ...] = ()
    """The attempts that it rests on."""
    parts: Undone = TODAY
    """The parts of `to_undo` that are enough. It is these that those attempts had undone."""


class Bisection:
    """One search. `attempt` says whether the case passes once, with those changes undone."""

    def __init__(
        self,
        attempt: Question,
        fails_as_today: Question,
        *,
        is_noisy: bool,
        parts_of: Callable[[Undone], Undone] = lambda whole: whole,
    ) -> None:
        """`fails_as_today` costs nothing, and is true only if the model would be shown the same.

        `parts_of` gives smaller changes that add up to the given ones.
        """
        self._parts_of = parts_of
        self._attempt = attempt
        self._fails_as_today = fails_as_today
        self._is_noisy = is_noisy
        self._rates = (1.0, 0.0)
        self._known: dict[Undone, bool] = {}

    async def run(self, earlier_states: Sequence[Undone]) -> Conclusion:
        """Each state is a guess at how things were when it passed, the likeliest first."""
        for state in earlier_states:
            tries = [await self._attempt(state)]
            while self._is_noisy and not any(tries) and len(tries) < _STRAIGHT:
                tries.append(await self._attempt(state))
            if any(tries):
                return await self._search(state)
        return Conclusion("drift", undone=tuple(tries))

    async def _search(self, everything: Undone) -> Conclusion:
        differs, then, now = await self._tell_apart(everything, TODAY, _LEVEL_TO_SEARCH)
        if not (differs and everything):
            seldom = 3 * sum(then) <= len(then)
            finding: Finding = "flaky"
            if all(now):
                finding = "passes now"
            elif seldom:
                finding = "drift"
            return Conclusion(finding, undone=then, today=now)
        self._rates = ((sum(then) + 1) / (len(then) + 2), (sum(now) + 1) / (len(now) + 2))
        to_undo = await self._needed(everything)
        parts = self._parts_of(to_undo)
        choices = [to_undo] if parts == to_undo else [await self._needed(parts), to_undo]
        for chosen in choices:
            differs, undone, today = await self._tell_apart(chosen, TODAY, _LEVEL_TO_BLAME)
            if differs:
                partners = await self._partners(everything - to_undo)
                return Conclusion("culprit", to_undo, partners, undone, today, chosen)
        return Conclusion("cannot tell", undone=undone, today=today)

    async def _needed(self, changes: Undone) -> Undone:
        needed = await _fewest(sorted(changes), self._passes)
        if self._is_noisy:
            for each in sorted(needed):
                if len(needed) > 1 and await self._passes_afresh(needed - {each}):
                    needed -= {each}
        return needed

    async def _partners(self, others: Undone) -> Undone:
        if not others or not await self._passes(others):
            return TODAY

        async def breaks(made: Undone) -> bool:
            return not await self._passes(others - made)

        partners = await _fewest(sorted(others), breaks)
        is_sure, *_ = await self._tell_apart(others, others - partners, _LEVEL_TO_BLAME)
        return partners if is_sure else TODAY

    async def _tell_apart(
        self, good: Undone, bad: Undone, level: float
    ) -> tuple[bool, tuple[bool, ...], tuple[bool, ...]]:
        """Whether one passes more often than the other, on fresh attempts that take turns."""
        if not self._is_noisy:
            one, other = await self._attempt(good), await self._attempt(bad)
            return one and not other, (one,), (other,)
        these: list[bool] = []
        those: list[bool] = []
        differs = False
        while not differs and len(these) < _MAX_ROUNDS and those != [True] * (_STRAIGHT + 2):
            these.append(await self._attempt(good))
            those.append(await self._attempt(bad))
            differs = p_of_more_passes(these, those) <= level
        return differs, tuple(these), tuple(those)

    async def _passes(self, undone: Undone) -> bool:
        if undone not in self._known:
            is_as_today = await self._fails_as_today(undone)
            self._known[undone] = not is_as_today and await self._passes_afresh(undone)
        return self._known[undone]

    async def _passes_afresh(self, undone: Undone) -> bool:
        """Whether it behaves as it did then, and not as it does now (Wald's sequential test)."""
        if not self._is_noisy:
            return await self._attempt(undone)
        (good, bad), weight = self._rates, 0.0
        for _ in range(_MAX_ROUNDS):
            passed = await self._attempt(undone)
            weight += log(good / bad) if passed else log((1 - good) / (1 - bad))
            if abs(weight) >= log(_ODDS):
                break
        return weight > 0


async def _fewest(
    changes: list[int], will_do: Question, given: Undone = TODAY, *, is_new: bool = False
) -> Undone:
    """Those that are needed beside `given`, by halves; all of them will do (QuickXplain)."""
    if is_new and await will_do(given):
        return TODAY
    if len(changes) == 1:
        return frozenset(changes)
    first, second = changes[: len(changes) // 2], changes[len(changes) // 2 :]
    of_second = await _fewest(second, will_do, given | set(first), is_new=True)
    return of_second | await _fewest(first, will_do, given | of_second, is_new=bool(of_second))
