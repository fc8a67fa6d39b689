"""Finds the parts that some case would miss, in few attempts, although any attempt may mislead.

A case is first tried without all the parts that are still in question. Most cases pass, which
clears them all at once. If it fails, the parts are halved until one is left.
"""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Hashable, Sequence
from typing import Generic, TypeVar

from assistant_test.stats.confirm import TrackRecord, confirmation

C = TypeVar("C", bound=Hashable)
P = TypeVar("P", bound=Hashable)


class MutationSearch(Generic[C, P]):
    """`passes` makes one attempt at a case, with those parts taken out.

    It gives None if the attempt neither passed nor failed. That clears no part, and protects none.
    """

    def __init__(self, passes: Callable[[C, Sequence[P]], Awaitable[bool | None]]) -> None:
        self.missed_by: dict[P, C] = {}
        self.cleared: dict[P, set[C]] = defaultdict(set)
        """The cases that pass without a part."""
        self.failing: set[C] = set()
        """Those that fail with nothing taken out."""
        self._passes = passes

    async def try_case(self, case: C, parts: Sequence[P], record: TrackRecord) -> None:
        """`parts` are those that it was shown, the likeliest first."""
        parts = [each for each in parts if case not in self.cleared[each]]
        if not await self._fails_without(case, parts):
            return
        if passes := await self._passes(case, []) or await self._passes(case, []):
            await self._narrow(case, parts, record)
        elif passes is not None:
            self.failing.add(case)

    async def _fails_without(self, case: C, parts: Sequence[P], *, clears: bool = True) -> bool:
        parts = [each for each in parts if each not in self.missed_by]
        if parts and not await self._passes(case, parts):
            return True
        for each in parts if clears else ():
            self.cleared[each].add(case)
        return False

    async def _narrow(self, case: C, parts: Sequence[P], record: TrackRecord) -> None:
        """The case has just failed without these."""
        parts = [each for each in parts if each not in self.missed_by]
        if len(parts) < 2:
            for each in parts:
                await self._confirm(case, each, record)
            return
        halves = parts[: len(parts) // 2], parts[len(parts) // 2 :]
        for _ in range(2):  # if both halves pass, one of them may have been lucky
            failed = [h for h in halves if await self._fails_without(case, h, clears=False)]
            if failed:
                break
        for half in halves:
            if half in failed:
                await self._narrow(case, half, record)
            else:
                for each in half:
                    self.cleared[each].add(case)

    async def _confirm(self, case: C, part: P, record: TrackRecord) -> None:
        """On fresh attempts, since the one that led here was chosen for having failed."""
        outcomes: list[bool] = []
        while (verdict := confirmation(record, outcomes)) is None:
            if (passes := await self._passes(case, [part])) is None:
                return
            outcomes.append(passes)
        if verdict == "regressed" and await self._passes(case, []):
            self.missed_by.setdefault(part, case)
        elif verdict == "flaky":
            self.cleared[part].add(case)
