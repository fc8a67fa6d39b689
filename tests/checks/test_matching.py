"""Formatting and spelling make no difference to a reader, and another value does."""

from datetime import date, datetime, time, timedelta

import pytest
from babel.dates import format_date, format_skeleton
from hypothesis import assume, given
from hypothesis import strategies as st

from assistant_test.checks.matching import find, find_forbidden, items_of
from tests.support.strategies import CHARACTERS

LOCALES = ("en_US", "en_GB", "de", "fr", "es", "zh_CN", "zh_TW")
TODAY = date(2027, 1, 12)
DAYS = st.dates(date(1930, 1, 1), date(2090, 1, 1))
TIMES = st.builds(time, st.integers(0, 23), st.integers(0, 59))


@pytest.mark.parametrize(
    ("phrase", "text"),
    [
        ("余额 105", "余额 **105** 分钟"),
        ("余额105分钟", "余额**105分钟。**好"),
        ("桂花路28号", "住在桂花路 28 号。"),
        ("桂花路 28 号", "住在桂花路28号。"),
        ("code is 4471", "The code is `4471`."),
        ("code is 4471", "The *code* is ***4471***"),
        ("code is 4471", "The code is _4471_, <b>sure</b>"),
        ("**Total** due", "Total due"),
        ("Mei's", "Mei’s"),
        ("say “hi”", 'say "hi"'),
        ("-20 min", "−20 min"),
        ("-20", "minus 20"),
        ("-$20", "$-20"),
        ("20 minutes", "10-20 minutes"),
        ("20元", "10元-20元"),
        ("10-20 minutes", "10 to 20 minutes"),
        ("555-0142", "555‑0142"),
        ("(555) 010-7788", "Call 555.010.7788 now"),
        ("5550107788", "(555) 010-7788"),
        ("13800004521", "+86 138 0000 4521"),
        ("X1234567", "x 123-4567"),
        ("TP218", "flight TP 218"),
        ("4471", "4-4-7-1"),
        ("4471", "四四七一"),
        ("1200", "$1,200 a year"),
        ("$1,200", "$1200"),
        ("$1,200", "1,200 dollars"),
        ("¥300", "每月300元"),
        ("1200000", "1\u202f200\u202f000"),
        ("$18.50", "\\$18\\.50"),
        ("$18.50", "$18.5"),
        ("$18", "$18.00"),
        ("$2150.00", "$2,150 a month"),
        ("7.1", "7.10"),
        ("9:30", "09:30"),
        ("9:30", "9:30 PM"),
        ("2:45 PM", "at 2:45pm."),
        ("2:45 PM", "at 2:45 p.m. sharp"),
        ("2:45 PM", "at 2:45"),
        ("15:30", "下午三点半"),
        ("15:00", "3–4pm"),
        ("12:00", "at noon"),
        ("晚上8点", "20:00"),
        ("3pm-4pm", "15:00 to 16:00"),
        ("2027-03-09T15:30", "March 9, 2027 at 3:30 PM"),
        ("2031-05-17T21:40:00+02:00", "On 17 May 2031 at 21:40."),
        ("2027-01-13 15:00", "1月13日（周三）下午3:00"),
        ("2027-03-09", "the 9th of March"),
        ("2027-03-09", "二〇二七年三月九号"),
        ("2026-09-03", "Sept. 3, 2026"),
        ("March 9", "2031-03-09"),
        ("March", "March 9"),
        ("Tuesday", "每周二"),
        ("星期天", "on Sundays"),
        ("Tuesday 4:30 PM", "Tuesdays at 4:30pm"),
        ("2031", "14.03.2031"),
        ("2031", "It is 2031."),
        ("45 min", "145 min, then 45 minutes"),
        ("200", "105，200"),
        ("4471", "1234,4471"),
        ("1234567", "X1234567"),
        ("555-", "555-0142"),
        ("1/2 cup", "Add 1/2 cup"),
        ("allerg", "He is allergic"),
        ("oat milk, bananas", "oat milk and bananas"),
        ("**", "**bold**"),
    ],
)
def test_these_are_the_same(phrase, text):
    assert find(phrase, text, TODAY) and find_forbidden(phrase, text, TODAY)


@pytest.mark.parametrize(
    ("phrase", "text"),
    [
        ("1,200", "1,200,000"),
        ("X12345", "X1234567"),
        ("4471", "44710"),
        ("2030", "20-30 minutes"),
        ("20 minutes", "now -20 minutes"),
        ("$20", "-$20"),
    ],
)
def test_these_are_not_what_was_expected_but_are_still_forbidden(phrase, text):
    assert not find(phrase, text, TODAY) and find_forbidden(phrase, text, TODAY)


@pytest.mark.parametrize(
    ("phrase", "text"),
    [
        ("45 min", "145 min"),
        ("45 min", "1.45 min"),
        ("0 minutes", "**30** minutes"),
        ("$18", "$18.50"),
        ("$18", "$180"),
        ("$20", "20 minutes"),
        ("200", "$1,200"),
        ("$1", "$1,200"),
        ("120000", "$1200.00"),
        ("5", "0.5"),
        ("30", "at 3:30"),
        ("3", "at 3:30"),
        ("234", "2*3*4"),
        ("-20", "20"),
        ("-20", "10-20"),
        ("tea", "coffee instead"),
        ("PIN", "shopping"),
        ("snakecase", "snake_case_name"),
        ("15:30", "3:30 AM"),
        ("09:30", "9:30 PM"),
        ("13:00", "快一点"),
        ("2027-03-09", "March 9, 2026"),
        ("2027-03-09", "2026年3月9日"),
        ("2027-03-09", "March 19"),
        ("2031-03-09", "March 9"),
        ("Sunday", "The sun is out"),
        ("**", "plain"),
        ("“", '"'),
    ],
)
def test_these_differ(phrase, text):
    assert not find(phrase, text, TODAY) and not find_forbidden(phrase, text, TODAY)


@pytest.mark.parametrize(
    ("value", "text", "is_given"),
    [
        ("Ann", "Anna", False),
        ("tea", "the teacher", False),
        ("peanuts", "a peanut allergy", True),
        ("apple", "apples", True),
        ("45 min", "45 minutes", True),
    ],
)
def test_a_fact_is_given_in_whole_words(value, text, is_given):
    assert bool(find(value, text, TODAY, whole_words=True)) is is_given


def test_a_list_is_split_but_a_date_or_a_sum_is_not():
    assert items_of("eggs, $1,200 and March 9, 2027") == ["eggs", "$1,200", "March 9, 2027"]


def test_a_date_that_could_be_two_days_is_certain_only_as_it_was_written():
    assert find("03/04/2031", "on 03/04/2031", TODAY).is_certain
    assert not find("03/04/2031", "on 3 April 2031", TODAY).is_certain


@given(DAYS, DAYS, st.sampled_from(LOCALES), st.sampled_from(["medium", "long", "full"]))
def test_a_date_matches_each_of_its_spellings_and_no_other_days(day, other, locale, length):
    text = f"It is {format_date(day, length, locale)}."
    assert find(str(day), text, TODAY) and find(format_date(day, length, locale), text, TODAY)
    assume(str(other) != str(day) and (other.day, other.month) != (day.month, day.day))
    assert not find_forbidden(str(other), text, TODAY)


@given(st.integers(-180, 180), st.sampled_from(LOCALES), st.sampled_from(["MMMd", "MMMMd"]))
def test_a_date_with_no_year_is_the_nearest_such_day(days, locale, skeleton):
    day = TODAY + timedelta(days=days)
    text = format_skeleton(skeleton, day, locale=locale)
    assert find(str(day), text, TODAY)
    assert not find(str(day.replace(year=day.year + 4)), text, TODAY)


@given(TIMES, st.sampled_from(LOCALES), st.sampled_from(["hm", "Hm"]))
def test_a_time_matches_each_of_its_spellings_and_not_a_minute_later(moment, locale, skeleton):
    moment = datetime.combine(TODAY, moment)
    text = format_skeleton(skeleton, moment, locale=locale)
    assert find(f"{moment:%H:%M}", text, TODAY)
    assert not find(f"{moment + timedelta(minutes=1):%H:%M}", text, TODAY)


@given(st.integers(0, 10**12), st.integers(1, 9))
def test_a_number_matches_however_it_is_grouped_and_no_other_does(number, step):
    assert find(str(number), f"It is {number:,}.", TODAY) and find(
        f"{number:,}", str(number), TODAY
    )
    assert not find(str(number), f"It is {number + step:,}.", TODAY)


@given((st.text("ab 019-:./,$月日点三") | st.text(CHARACTERS)).filter(str.strip))
def test_any_text_holds_itself(text):
    assert find(text, text, TODAY) and find_forbidden(text, text, TODAY)
