"""Expectations that follow the vault: `fact`, `grounded` and `{today}`."""

import io
from datetime import date

import pytest

from assistant_test.checks import note_facts
from assistant_test.checks.facts import altered, gives
from tests.support.messages_server import bash, call, steps
from tests.support.vault import PASSPORT, row

NOTE = "kb/passport.md"
FACT = "fact: [[passport]] expiry"


@pytest.fixture
def noted(vault):
    vault.write(NOTE, "# Passport\n\nexpiry:: 2031-03-14\n\nSo it expires on 14 March 2031.\n")
    return vault


def test_a_renewed_passport_is_no_regression(noted):
    noted.cases(row(PASSPORT, "kb", checks=f"{FACT}; grounded"))
    assert noted.run().status == "pass"
    noted.edit(NOTE, "2031", "2041")
    renewed = noted.run("--changed")
    assert (renewed.status, renewed.verdicts) == ("pass", {}) and "2041" in renewed.evidence()


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("---\nMY-KEY: 0123\n---\nmy-key: stale", ("0123",)),
        ("\ufeff---\r\nmy-key: [Leo, '[[Mei Lin|Mei]]']\r\n---\r\n", ("Leo", "[[Mei Lin|Mei]]")),
        ("- **MY-KEY:** $1,200. ^abc\r\n", ("$1,200",)),
        ("> **my key**: 15:30", ("15:30",)),
        ("my-key：小雨。", ("小雨",)),
        ("my-key:45", ("45",)),
        ("It is [my-key:: [[Dr Okafor]]] today", ("Dr Okafor",)),
        ("```\nmy-key: no\n```\n%% my-key: no %%\nmy-key:: Maple Falls", ("Maple Falls",)),
    ],
)
def test_a_fact_is_read_as_people_write_it_and_can_be_altered(text, values):
    places = note_facts.look_up(text, "my-key", "")
    assert places[0].values == values
    other = note_facts.look_up(altered(text, places), "my-key", "")[0].values
    assert len(other) == len(values) and not any(
        gives(v, " ".join(values), date.today()) for v in other
    )


@pytest.mark.parametrize(
    ("value", "reply", "verdict"),
    [
        *(
            ("2031-03-14", each, True)
            for each in (
                "**14 March 2031**",
                "Mar. 14th, 2031",
                "the 14th of March, 2031",
                "2031年3月14日",
                "二〇三一年三月十四日",
                "14/03/2031",
                "3/14/2031",
                "14.3.2031",
                "2031/3/14",
            )
        ),
        ("March 14, 2031", "2031-03-14", True),
        ("2031-03-04", "14 March 2031", False),
        ("2031-03-14", "14 March 2032", False),
        ("2031-03-14T09:30", "9:30 on 14 March 2031", True),
        ("03/04/2031", "3 April 2031", None),
        ("no", "I do not know", False),
        ("45", "145", False),
    ],
)
def test_a_value_matches_in_its_usual_spellings_and_no_other(value, reply, verdict):
    assert gives(value, reply, date(2030, 1, 1)) is verdict


@pytest.mark.parametrize(
    ("checks", "message"),
    [
        ("fact: [[pasport]] expiry", "Did you mean 'passport'"),
        ("fact: [[passport]] number", "It has: expiry"),
        ("fact: [[wifi]] name", "Write its folder too"),
        ("fact: [[old/wifi]] name", "different values"),
        ("fact: passport expiry", "fact: [[NOTE]] KEY"),
        ("grounded", "it has none"),
        ("file: {today:YYYY}.md", "{today:%Y/%m}"),
    ],
)
def test_a_fact_that_is_not_there_is_an_error_and_costs_nothing(noted, server, checks, message):
    noted.write("old/wifi.md", "# A\nname: a\n# B\nname: b\n")
    noted.cases(row(PASSPORT, "kb", checks=checks), row("x", checks="fact: [[old/wifi#B]] name"))
    run = noted.run(1, "--backend", "anthropic")
    assert (run.status, server.requests) == ("error", []) and message in run.evidence()
    assert [each["line"] for each in run.json["problems"]] == [5]


def test_grounded_tells_reading_from_remembering(noted, play, backend, sandbox):
    noted.write("persona/MEMORY.md", "Her passport runs out on 14 March 2031.\n")
    honest = play(bash(f"tail -1 {NOTE}"), checks=f"{FACT}; grounded; writes: nothing")
    assert honest.status == "pass", honest.evidence()
    assert honest.json["token_summary"]["total_output"] == 40
    stale = play(bash("cat persona/MEMORY.md"), checks=f"{FACT}; grounded")
    assert stale.status == "fail" and "still gives '2031-03-14'" in stale.evidence()


def test_a_fact_that_came_from_a_fixture_cannot_be_altered(noted, play, sandbox):
    noted.answer_programs({"obsidian read*": "2031-03-14"})
    assert play(bash("obsidian read passport"), checks=f"{FACT}; grounded").status == "unverified"


def test_both_attempts_are_replayed_and_an_imported_note_is_altered_too(noted, server):
    noted.write("CLAUDE.md", f"@{NOTE}\n")
    noted.settings(backend="anthropic")
    noted.cases(row("when?", checks=f"{FACT}; grounded"))
    server.script = steps(lambda asked: asked.dump.split("expiry:: ")[1][:10])
    assert (noted.run().status, len(server.requests)) == ("pass", 2)
    assert noted.run("--offline").result()["replayed"] and len(server.requests) == 2
    assert noted.run("--offline").status == "pass"


def test_today_is_the_date_of_now_and_the_check_stays_the_same(vault, server):
    checks = "file: journal/{today:%Y/%m}/*.md contains {today-1}; writes: journal/*{today}.md"
    vault.cases(row("note {today}", contains="{today+1}", checks=checks))
    write = call("Write", file_path="journal/2026/03/2026-03-01.md", content="after 2026-02-28")
    server.script = steps(write, "Tomorrow is March 2, 2026.")
    vault.settings(backend="anthropic", now="2026-03-01T23:30:00-08:00")
    assert vault.run().status == "pass" and server.requests[0].message == "note {today}"
    assert vault.cli("assess").code == 0
    vault.settings(backend="anthropic", now="2026-03-02T09:00:00-08:00")
    assert vault.run().verdicts == {1: "regressed"}


def test_add_offers_the_fact(noted, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO(f"{PASSPORT}\n\n\n\n\n"))
    added = noted.cli("add")
    [case] = noted.run("list").json["cases"]
    assert (case["checks_text"], case["expect_contains"]) == ([FACT], []), added.out
    typed = noted.cli(
        "add", "--input", "when?", "--skill", "kb", "--contains", "2031-03-14", "--yes"
    )
    assert FACT in typed.text


def test_a_bundle_gives_no_fact_away(noted):
    noted.cases(row(PASSPORT, "game-time", checks=f"{FACT}; grounded"))
    noted.run()
    noted.cli("explain", 1, "--bundle")
    assert "03-14" not in noted.read("persona/tests/explain-1.md")


def test_a_comment_in_a_code_block_is_no_heading():
    text = "## Router\n\n```sh\n# restart it\nreboot\n```\n\ncode:: 4471\n"
    assert note_facts.look_up(text, "code", "Router")[0].values == ("4471",)
    assert note_facts.heading_above(text.index("4471"), text) == "Router"
