"""The experiments are seldom fooled by noise, and do find what is really there."""

import pytest

from assistant_test.stats.significance import Paired, p_of_more_passes
from tests.benchmarks.experiments import compared, improved, proved


def test_the_tests_are_exact():
    assert [Paired(0, n, 9).verdict for n in (5, 6)] == ["cannot tell", "worse"]
    assert Paired(8, 1, 30).p == 20 / 512 and Paired(1, 2, 30).lead_needed == 7
    assert p_of_more_passes([True] * 3 + [False], [True] + [False] * 3) == 17 / 70


@pytest.mark.parametrize("rate", [0.5, 0.8])
def test_equal_variants_are_seldom_called_different(rate):
    assert max(compared(cases, rate, rate, 1_000) for cases in (10, 30, 100)) <= 0.05
    assert compared(100, 0.9, 0.7, 200) > 0.8


def test_a_useless_proposal_is_seldom_taken():
    assert max(improved(cases, 0.5, 0.5, 500) for cases in (30, 120)) <= 0.05
    assert improved(120, 0.2, 0.95, 100) > 0.8


def test_an_innocent_change_is_seldom_blamed():
    assert proved(0.5, 0.5, 500, culprits=0)[0]["wrong"] <= 0.02
    shares, _ = proved(0.95, 0.05, 500)
    assert shares["right"] > 0.95 and shares["wrong"] <= 0.02
