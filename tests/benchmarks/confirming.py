"""Drives the confirmation policy over simulated cases: python -m tests.benchmarks.confirming"""

import random
from dataclasses import dataclass

from assistant_test.stats import confirm

CASES, FLAKY, REGRESSED = 100, 15, 3
BROKEN_RATE = 0.05


@dataclass
class Figures:
    false_alarms: float
    missed: float
    extra_attempts: float


def simulate(runs, seed, history=10):
    """Each run has fresh cases, with `history` earlier attempts each."""
    rng = random.Random(seed)
    false_alarms = missed = extra = 0
    for _ in range(runs):
        rates = [rng.uniform(0.5, 0.95) for _ in range(FLAKY)] + [1.0] * (CASES - FLAKY)
        broken = rng.sample(range(CASES), REGRESSED)
        for case, rate in enumerate(rates):
            past = [rng.random() < rate for _ in range(history)]
            record = confirm.TrackRecord(sum(past), past.count(False), passed_last=past[-1])
            today = BROKEN_RATE if case in broken else rate
            outcomes, verdict = [rng.random() < today], None
            if not outcomes[0] and record.usually_passes:
                while (verdict := confirm.confirmation(record, outcomes)) is None:
                    outcomes.append(rng.random() < today)
            extra += len(outcomes) - 1
            false_alarms += verdict == "regressed" and case not in broken
            missed += verdict != "regressed" and case in broken
    return Figures(false_alarms / runs, missed / runs / REGRESSED, extra / runs / CASES)


if __name__ == "__main__":
    for history in (1, 3, 10, 20):
        figures = simulate(20_000, seed=1, history=history)
        print(
            f"{history:>2} earlier runs: {figures.false_alarms:.3f} false alarms a run, "
            f"{figures.missed:.1%} missed, {figures.extra_attempts:.1%} extra attempts"
        )
