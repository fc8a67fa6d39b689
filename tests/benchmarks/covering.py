"""Drives the search of `coverage --mutate`: python -m tests.benchmarks.covering

Flaky cases pass at rates from 0.5 to 0.95. Without a part that it needs, a case passes at 0.05.
"""

import asyncio
import random
from dataclasses import dataclass

from assistant_test.stats.confirm import TrackRecord
from assistant_test.stats.mutation_search import MutationSearch
from tests.benchmarks.confirming import BROKEN_RATE

FLAKY_SHARE, SHARE_THAT_MATTERS = 0.15, 0.4


@dataclass
class Figures:
    idle_called_protected: float
    found: float
    share_of_attempts: float


async def _one_assistant(rng, cases, parts, history):
    """Every case is shown every part, in no useful order. One to three need a part that matters."""
    rates = [rng.uniform(0.5, 0.95) if rng.random() < FLAKY_SHARE else 1.0 for _ in range(cases)]
    mattering = rng.sample(range(parts), round(parts * SHARE_THAT_MATTERS))
    needed_by = {part: rng.sample(range(cases), rng.randint(1, 3)) for part in mattering}
    attempts = 0

    async def passes(case, taken_out):
        nonlocal attempts
        attempts += 1
        is_broken = any(case in needed_by.get(part, ()) for part in taken_out)
        return rng.random() < (BROKEN_RATE if is_broken else rates[case])

    search = MutationSearch(passes)
    for case, rate in enumerate(rates):
        past = [rng.random() < rate for _ in range(history)]
        if any(past):
            await search.try_case(case, range(parts), TrackRecord.of(past))
    protected = set(search.missed_by)
    return len(protected - set(mattering)), len(protected & set(mattering)), attempts


def simulate(rounds, seed, cases=40, parts=20, history=3):
    rng = random.Random(seed)

    async def every_round():
        return [await _one_assistant(rng, cases, parts, history) for _ in range(rounds)]

    wrong, found, attempts = map(sum, zip(*asyncio.run(every_round()), strict=True))
    mattering = round(parts * SHARE_THAT_MATTERS) * rounds
    idle = parts * rounds - mattering
    return Figures(wrong / idle, found / mattering, attempts / rounds / cases / parts)


if __name__ == "__main__":
    for cases, parts, history in ((40, 20, 1), (40, 20, 10), (100, 40, 3), (20, 10, 3)):
        figures = simulate(5_000, 1, cases, parts, history)
        print(
            f"{cases} cases, {parts} parts, {history} earlier runs: "
            f"{figures.idle_called_protected:.2%} of idle parts called protected, "
            f"{figures.found:.1%} found, {figures.share_of_attempts:.1%} of the attempts"
        )
