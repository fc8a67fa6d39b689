"""How often compare, --prove and improve are wrong: python -m tests.benchmarks.experiments

Seeded simulations that drive the product's own decisions. Attempts are independent coin tosses.
"""

import asyncio
import random
from collections import Counter
from statistics import mean

from assistant_test.stats.bisection import Bisection
from assistant_test.stats.description_search import DescriptionSearch, Splits
from assistant_test.stats.significance import Paired


def compared(cases, today, variant, rounds, repeat=1):
    """The share of comparisons that find a difference."""
    rng, found = random.Random(1), 0

    def passes(rate):
        return sum(rng.random() < rate for _ in range(repeat))

    for _ in range(rounds):
        gains = [passes(variant) - passes(today) for _ in range(cases)]
        test = Paired(sum(each > 0 for each in gains), sum(each < 0 for each in gains), cases)
        found += test.verdict != "cannot tell"
    return found / rounds


def improved(cases, today, proposals, rounds, siblings=(0.95, 0.95)):
    """The share of searches that take a proposal. Half of the cases are the siblings'."""
    rng, taken, others = random.Random(2), 0, set(range(cases // 2, cases))

    async def route(descriptions, ids):
        def rate(description, case):
            rates = siblings if case in others else (today, proposals)
            return rates[description != "today's"]

        return [{case: rng.random() < rate(each, case) for case in ids} for each in descriptions]

    async def propose(*_):
        return str(rng.random())

    async def search():
        nonlocal taken
        for _ in range(rounds):
            tuning = DescriptionSearch("today's", Splits.deal(range(cases)), others, route, propose)
            await tuning.run()
            taken += tuning.ending == "proved"

    asyncio.run(search())
    return taken / rounds


def proved(good, bad, rounds, culprits=1, changes=8):
    """The shares of searches that name the culprits, name an innocent, and name none."""
    rng, endings, attempts = random.Random(3), Counter(), []

    async def never(_):
        return False

    async def search():
        guilty = set(rng.sample(range(changes), culprits))
        attempts.append(0)

        async def attempt(undone):
            attempts[-1] += 1
            return rng.random() < (good if guilty <= undone else bad)

        found = await Bisection(attempt, never, is_noisy=True).run([frozenset(range(changes))])
        named = found.to_undo | found.partners
        endings[
            "wrong" if named - guilty else "right" if named and named == guilty else "none"
        ] += 1

    async def searches():
        for _ in range(rounds):
            await search()

    asyncio.run(searches())
    return {name: endings[name] / rounds for name in ("right", "wrong", "none")}, mean(attempts)


if __name__ == "__main__":
    for rates in ((0.5, 0.5), (0.8, 0.8), (0.9, 0.8), (0.9, 0.7), (0.9, 0.4)):
        for repeat in (1, 3):
            shares = (f"{compared(n, *rates, 10_000, repeat):.1%}" for n in (10, 30, 100, 200))
            print(f"compare {rates} x{repeat} on 10, 30, 100, 200 cases:", *shares)
    for rates in ((0.5, 0.5), (0.7, 0.7), (0.7, 0.9), (0.5, 0.95), (0.2, 0.95)):
        shares = (f"{improved(n, *rates, 10_000):.1%}" for n in (30, 60, 120, 240))
        print(f"improve {rates} on 30, 60, 120, 240 cases:", *shares)
    shares = (f"{improved(n, 0.2, 0.95, 10_000, (0.95, 0.6)):.1%}" for n in (30, 60, 120, 240))
    print("improve (0.2, 0.95), with siblings falling to 0.6:", *shares)
    for good, bad, culprits in (
        (0.95, 0.05, 1),
        (0.95, 0.05, 2),
        (0.8, 0.2, 1),
        (1, 0.5, 1),
        (0.5, 0.5, 0),
    ):
        print(
            f"prove {good} to {bad}, {culprits} of 8 guilty:", *proved(good, bad, 10_000, culprits)
        )
