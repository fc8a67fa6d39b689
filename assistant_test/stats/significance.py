"""Exact tests for whether two variants differ. They assume nothing but independent attempts."""

from dataclasses import dataclass
from math import comb

from assistant_test.data.experiments import VariantVerdict

LEVEL = 0.05


@dataclass(frozen=True)
class Paired:
    """The same cases on two sides. Those that came out alike say nothing of which is better."""

    better: int
    worse: int
    cases: int

    @property
    def p_of_gain(self) -> float:
        """The chance of at least this many gains, if each difference were a coin's toss."""
        tosses = self.better + self.worse
        ways: int = 2**tosses
        return sum(comb(tosses, heads) for heads in range(self.better, tosses + 1)) / ways

    @property
    def p(self) -> float:
        """The same for a difference in either direction (the exact McNemar test)."""
        most, fewest = max(self.better, self.worse), min(self.better, self.worse)
        return min(2 * Paired(most, fewest, self.cases).p_of_gain, 1.0)

    @property
    def verdict(self) -> VariantVerdict:
        if self.p > LEVEL:
            return "cannot tell"
        return "better" if self.better > self.worse else "worse"

    @property
    def lead_needed(self) -> int:
        """By how many cases a side has to be ahead, with as many going the other way as did."""
        against, lead = min(self.better, self.worse), 1
        while Paired(against + lead, against, self.cases).p > LEVEL:
            lead += 1
        return lead

    @property
    def detectable(self) -> float | None:
        """That lead as a share of the cases. None if there are too few to show any."""
        is_possible = self.lead_needed + 2 * min(self.better, self.worse) <= self.cases
        return self.lead_needed / self.cases if is_possible else None


def p_of_more_passes(these: list[bool], those: list[bool]) -> float:
    """That these attempts would pass so much more often by chance (Fisher's exact test)."""
    passes, total = sum(these) + sum(those), len(these) + len(those)
    as_many = range(sum(these), min(passes, len(these)) + 1)
    ways = sum(comb(passes, own) * comb(total - passes, len(these) - own) for own in as_many)
    return ways / comb(total, len(these))
