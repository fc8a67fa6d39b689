"""A value matches whole, in any usual spelling. Neither verdict rests on a guess."""

import subprocess
import sys
from datetime import date

import pytest

from assistant_test.checks import note_facts
from assistant_test.checks.facts import altered, gives
from assistant_test.checks.matching import find, find_forbidden

TODAY = date(2027, 1, 12)
SAME = [
    ("7.80", "Der Kaffee kostet 7,80 €."),
    ("€2340.75", "Die Rechnung ist 2.340,75 Euro."),
    ("2340", "Die Rechnung ist 2.340."),
    ("2.340 €", "It is €2,340."),
    ("2340.75", "Le total est de 2 340,75 €."),
    ("2340", "CHF 2'340"),
    ("120000", "₹1,20,000"),
    ("35000", "一共3.5万元"),
    ("24500", "一共2万4500元"),
    ("3500元", "一共3千5元"),
    ("$1,500,000", "$1.5 million"),
    ("¥1200", "一千二百元"),
    ("25", "还有二十五个"),
    ("0.75 cup", "¾ cup"),
    ("1.5 cups", "1½ cups"),
    ("2", "rooms 1,2,3"),
    ("500 mg", "Take the 2 500 mg pills"),
    ("2027-06-04", "am 4. Juni 2027"),
    ("2027-06-04", "Das ist am 4.6. fällig"),
    ("2027-06-01", "le 1er juin 2027"),
    ("2027-06-04", "Le vol est le 04/06/2027."),
    ("2027-06-04", "el 4 de junio de 2027"),
    ("2027-06-04", "il 4 giugno 2027"),
    ("2027-06-04", "from 04/06/2027 to 18/06/2027"),
    ("2027-03-01", "Termine:\n1. März 2027\n2. April 2027"),
    ("2027-06-04", "It is on Friday 6/4."),
    ("2026-06-04", "04-Jun-26"),
    ("2027-06-04", "log2027-06-04"),
    ("555-0188", "Ring 555-0188 3 times"),
    ("$7.80", "7 dollars and 80 cents"),
    ("a\0b 5", "a\0b 5"),
    ("5 min", "5 MİN"),
    ("June 2027", "2027-06-04"),
    ("4th", "on June 4th"),
    ("2019-06-04", "on June 4, back in 2019"),
    ("2019-06-04", "In 2019, we moved on June 4."),
    ("2026-02-04", "去年2月4日"),
    ("2028-02-04", "am 4. Februar nächsten Jahres"),
    ("2027-02-04", "It is on February 4, the same as last year."),
    ("2027-02-04", "Your 2019 van is due on February 4."),
    ("2028-06-04", "4–11 June 2028"),
    ("2028-06-11", "June 4 to 11, 2028"),
    ("2028-06-04", "vom 4. bis 11. Juni 2028"),
    ("2028-06-04", "du 4 au 11 juin 2028"),
    ("2028-06-11", "2028年6月4日至11日"),
    ("2028-12-30", "December 30 – January 2, 2029"),
    ("June 4-11", "from 4 June to 11 June"),
    ("10", "June 4 - 10 guests"),
    ("3", "Those 3 may be late"),
    ("Thursday", "am Donnerstagabend"),
    ("Thursday", "週四"),
    ("16:15", "um 16.15 Uhr"),
    ("16:00", "von 14 bis 16 Uhr"),
    ("16:15", "à 16 h 15"),
    ("9:00", "à 9h"),
    ("20:00", "a las 8 de la tarde"),
    ("11:00", "11-1pm"),
    ("135 min", "2 hours and 15 minutes"),
    ("135 min", "2h 15m"),
    ("135 min", "2h15"),
    ("135 min", "2 Std. 15 Min."),
    ("135 min", "2小時15分鐘"),
    ("150 minutes", "2,5 Stunden"),
    ("90 min", "an hour and a half"),
    ("90 min", "You have 1 hour 30 left"),
    ("90 min", "一个半小时"),
    ("30 min", "half an hour"),
    ("2 weeks", "in 14 Tagen"),
    ("18 months", "1 year, 6 months"),
    ("20 min", "a 20-minute walk"),
    ("030 23125 100", "+49 30 23125100"),
    ("+49 30 23125100", "030/23125100"),
    ("+33 1 99 00 12 34", "01.99.00.12.34"),
    ("0113 496 0123", "+44 (0)113 496 0123"),
    ("555-0188", "(202) 555-0188"),
    ("1500", "1200-1500 a month"),
    ("10.0.0.7", "at 10.0.0.7."),
    ("医院", "去醫院"),
    ("醫院", "去医院"),
    ("ask Bo today", "ask [[People/Bo Ek|Bo]] today"),
    ("see the map first", "see [the map](https://a.example/(1)) first"),
    ("a.example/map", "[map](https://a.example/map)"),
    ("2. Shop", "1. Cook\n2. Shop"),
    ("42", "42. That is all."),
    ("300", "name,boxes,kg\nrice,2,300"),
    ("2300", 'name,kg\nrice,"2,300"'),
    ("2300", "Rent $2,300\nCar $1,100"),
    ("2300", "好的,房租是2,300元"),
    ("$20", "Buy the $20 day pass"),
    ("$25", "The $25 May bill is paid"),
    ("€9.50", "Es kostet €9.50 am Montag"),
    ("2027-03-09", "You paid $20 March 9."),
    ("2027-03-15", "You paid $20 3/15."),
    ("$900/month", "It is $900 a month."),
    ("$900 per month", "It is $900/month."),
    ("R&B's", "<b>R&amp;B&#39;s</b>"),
]
ONLY_A_GUESS = [
    ("2027-06-04", "It is on 04/06/2027."),
    ("2027-04-06", "It is on 04/06/2027."),
    ("2340", "It is 2.340 long."),
    ("2027-02-04", "The party on February 4 took place in 2019."),
    ("8812", "[help](https://a.example/8812)"),
    ("Bo Ek", "[form](https://a.example/?name=Bo%20Ek)"),
    ("Bo Ek", "ask [[Bo Ek|him]]"),
    ("0188", "(202) 555-0188"),
]
DIFFERENT = [
    ("80", "7,80 €"),
    ("7", "7,80 €"),
    ("340", "Le total est de 2 340 €."),
    ("€20", "$20"),
    ("4", "3/4 cup"),
    ("6", "on 2027-06-04"),
    ("4", "on June 4"),
    ("4", "at 4 pm"),
    ("12", "vitamin B12"),
    ("2", "version 1.2.3"),
    ("10.0.0.7", "10.0.0.71"),
    ("0123", "123"),
    ("2027-02-04", "February 4 of last year"),
    ("2027-02-04", "Last year it was on February 4."),
    ("2027-02-04", "le 4 février de l'année dernière"),
    ("2027-02-04", "February 4 (2019)"),
    ("2027-02-04", "February 4 – March 2, 2029"),
    ("2027-02-04", "last February 4"),
    ("2027-02-04", "Feb 4 '19"),
    ("2027-02-04", "February 4 and March 2, 2019"),
    ("¥7", "7块8"),
    ("15 minutes", "seven hours 15 minutes"),
    ("5 days", "forty-five days"),
    ("2", "| # | Task |\n|---|---|\n| 1 | Cook |\n| 2 | Shop |"),
    ("2300", "rice\t2\t300"),
    ("2027-06-07", "June 4–11"),
    ("2027-01-02", "1/2 tablet"),
    ("03:00", "3:00–4:00 PM"),
    ("15 minutes", "2 hours and 15 minutes"),
    ("2 hours", "2 hours 15 minutes"),
    ("1 hour", "The trip takes 1 hour 30."),
    ("2小时", "2小时15分钟"),
    ("15 min", "15 m"),
    ("+49 30 23125100", "+43 30 23125100"),
    ("2", "1. Cook\n2. Shop"),
    ("2300", "name,boxes,kg\nrice,2,300"),
    ("8812", "Bay 88\n12 Mill Lane"),
    ("[[shed]]", "the shed"),
    ("20 days", "Buy the $20 day pass"),
    ("$900/month", "It is $900 a year."),
]


@pytest.mark.parametrize(("phrase", "text"), SAME)
def test_another_spelling_is_the_same_value(phrase, text):
    assert find(phrase, text, TODAY).is_certain and find_forbidden(phrase, text, TODAY)


@pytest.mark.parametrize(("phrase", "text"), ONLY_A_GUESS)
def test_what_a_text_may_say_is_forbidden_but_meets_no_expectation(phrase, text):
    assert not find(phrase, text, TODAY) and find_forbidden(phrase, text, TODAY)


@pytest.mark.parametrize(("phrase", "text"), DIFFERENT)
def test_a_part_of_a_value_or_another_value_is_not_found(phrase, text):
    assert not find(phrase, text, TODAY) and not find_forbidden(phrase, text, TODAY)


@pytest.mark.parametrize(
    ("note", "right", "wrong"),
    [
        ("key: fig-heron", "It is fig-heron.", "It is fig-heron-2."),
        ("key: fig-heron", "`fig-heron`", "old-fig-heron"),
        ("key: RB4K9", "RB4K9, I think", "RB4K9X"),
        ("key: 14", "Seat 14.", "Seat 14C."),
        ("key: bo@a.example", "Write to bo@a.example.", "bo@a.example.org"),
        ("key: 7,80 €", "€7.80", "7 € or 80 €"),
        ("key: 8812 (new since May, ask Bo)", "8812", "new since May, ask Bo"),
        ("key: Bo (uncle), Ida (aunt)", "Ida and Bo", "Bo"),
        ("- [x] 🔑 **Key:** 8812", "8812", "8813"),
        ("key: [x] 8812 ✅", "8812", "8813"),
        ("key: ~~7700~~ 8812", "8812", "7700"),
        ("~~key: 7700~~\nkey: 8812", "8812", "7700"),
        ("key: 8812[^1] #home #doors/back", "8812", "8813"),
        ("key: Flat #12", "Flat #12", "Flat #13"),
        ("---\nkey: true\n---\n", "Yes, it is paid.", "No, not yet."),
        ("key: [ ]", "No, not yet.", "I have no idea."),
        ("key: [[Bo Ek|Uncle]]", "Bo Ek", "Ida"),
        ("key: [[People/b-ek|Bo Ek]]", "Bo Ek", "People"),
        ("---\nkey: 2029-06-04T00:00:00.000Z\n---\n", "4 June 2029", "3 June 2029"),
    ],
)
def test_a_fact_is_its_whole_value_and_nothing_around_it(note, right, wrong):
    def is_given(text, reply):
        values = note_facts.look_up(text, "key", "")[0].values
        return all(gives(each, reply, TODAY) for each in values)

    assert is_given(note, right) and not is_given(note, wrong)
    assert not is_given(altered(note, note_facts.look_up(note, "key", "")), right)


def test_a_value_that_is_struck_out_is_not_what_a_sentence_says():
    [stated] = note_facts.look_up("It is valid until ~~2026~~ 2031.", "valid until ...", "")
    assert stated.values == ("2031",)


@pytest.mark.parametrize(
    ("heading", "link"), [("Car: old", "Car old"), ("**[[Bo Ek]]**", "Bo Ek"), ("C++", "c++")]
)
def test_a_heading_is_found_as_obsidian_writes_it_in_a_link(heading, link):
    note = f"## C\nkey: 7700\n## {heading}\nkey: 8812\n"
    assert note_facts.look_up(note, "key", link)[0].values == ("8812",)


def test_the_libraries_for_phones_and_chinese_load_only_when_needed():
    program = (
        "import sys, datetime; from assistant_test.checks.matching import find;"
        "assert 'babel' not in sys.modules;"
        "assert find('555-0188', 'Call 555 0188 on May 3', datetime.date.today());"
        "assert not {'opencc', 'phonenumbers'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
