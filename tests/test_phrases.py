"""Formatting makes no difference to a reader, and another number does."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from assistant_test.checks.phrases import expected_in, forbidden_in


@pytest.mark.parametrize(
    ("phrase", "text"),
    [
        ("余额 105", "余额 **105** 分钟"),
        ("余额105分钟", "余额**105分钟。**好"),
        ("code is 4471", "The code is `4471`."),
        ("code is 4471", "The *code* is ***4471***"),
        ("code is 4471", "The code is _4471_, <b>sure</b>"),
        ("code is 4471", "The code is <code>4471</code>"),
        ("**Total** due", "Total due"),
        ("Mei's", "Mei’s"),
        ("say “hi”", 'say "hi"'),
        ("-20 min", "−20 min"),
        ("555-0142", "555‑0142"),
        ("1200", "$1,200 a year"),
        ("$1,200", "$1200"),
        ("1200000", "1\u202f200\u202f000"),
        ("$18.50", "\\$18\\.50"),
        ("$18", "$18.00"),
        ("7.1", "7.10"),
        ("9:30", "09:30"),
        ("2031", "14.03.2031"),
        ("2031", "It is 2031."),
        ("45 min", "145 min, then 45 min"),
        ("200", "105，200"),
        ("4471", "1234,4471"),
        ("1234567", "X1234567"),
        ("555-", "555-0142"),
        ("**", "**bold**"),
    ],
)
def test_these_are_the_same(phrase, text):
    assert expected_in(phrase, text) and forbidden_in(phrase, text)


@pytest.mark.parametrize(
    ("phrase", "text"),
    [
        ("45 min", "145 min"),
        ("45 min", "1.45 min"),
        ("45 min", "**145** min"),
        ("$18", "$18.50"),
        ("$18", "$180"),
        ("200", "$1,200"),
        ("$1", "$1,200"),
        ("1,200", "1,200,000"),
        ("X12345", "X1234567"),
        ("5", "0.5"),
    ],
)
def test_a_part_of_a_number_is_not_what_was_expected_but_is_still_forbidden(phrase, text):
    assert not expected_in(phrase, text) and forbidden_in(phrase, text)


@pytest.mark.parametrize(
    ("phrase", "text"),
    [
        ("234", "2*3*4"),
        ("snakecase", "snake_case_name"),
        ("**", "plain"),
        ("“", '"'),
        ("-20", "20"),
    ],
)
def test_these_differ(phrase, text):
    assert not expected_in(phrase, text) and not forbidden_in(phrase, text)


def test_a_long_number_is_forbidden_however_it_is_grouped():
    assert forbidden_in("X1234567", "x 123-4567") and not expected_in("X1234567", "x 123-4567")


@given(st.text(min_size=1).filter(str.strip))
def test_any_text_holds_itself(text):
    assert expected_in(text, text) and forbidden_in(text, f"0{text}\n")
