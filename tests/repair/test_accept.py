"""`accept` rewrites the expectations that failed, and no other byte."""

import sys
from datetime import date

import pytest

from assistant_test.repair.new_value import Account, new_value
from tests.support.messages_server import steps
from tests.support.vault import CASES, GAME_DESCRIPTION, PASSPORT, PIANO, row

NOTE = "kb/passport.md"


def test_a_value_and_a_route_change_and_no_other_byte(vault):
    table = (
        "\ufeff> [!note]\r\n> | ID | Input | Skill | Expect Contains | Notes |\r\n> |-|-|-|-|-|\r\n"
        f"> | 1 | {PASSPORT}|  [[KB]] | `2031` ，X1234567 | since 2031 | %% 2031 %%\r\n"
        f"> | 2 | {PIANO} | `kb`"
    )
    vault.write(CASES, table)
    vault.run()
    vault.edit(NOTE, "2031", "2036")
    vault.run()
    shown = vault.cli("accept", 1, 2)
    assert vault.read(CASES) == table and "accept 1 2 --yes" in shown.out.splitlines()[-1]
    assert vault.cli("accept", 1, 2, "--yes").code == 0
    assert vault.read(CASES) == table.replace("`2031`", "`2036`").replace("`kb`", "`game-time`")
    assert vault.run().code == 0


@pytest.mark.parametrize(("command", "file"), [("accept", CASES), ("fix", NOTE)])
def test_in_a_terminal_a_repair_is_shown_once_and_waits_for_a_yes(vault, typed, command, file):
    vault.cases(row(PASSPORT, "kb", "2031"))
    vault.run()
    vault.edit(NOTE, "2031", "2036")
    vault.run()
    before = vault.read(file)
    for answer in ("n", "y"):
        typed(f"{answer}\n")
        sys.stdin.isatty = lambda: True
        done = vault.cli(command, 1)
        assert done.code == 0 and done.err.count("Write it?") == 1
        assert (vault.read(file) == before) == (answer == "n")
        assert ("Nothing was written" in done.out) == (answer == "n")
    assert vault.run().code == 0


def test_a_renamed_skill_is_one_accept_for_all_its_rows(vault):
    rows = [
        row(PIANO, "game-time"),
        row(PASSPORT, "not Game-Time", checks="never: Skill(game-time); forbid: game-time"),
        row(f"{PIANO}?!", "kb, game-time", tags="game-time, excluded"),
    ]
    vault.cases(*rows)
    vault.run()
    (vault.path / ".claude/skills/game-time").rename(vault.path / ".claude/skills/play")
    vault.run()
    assert vault.run("fix", 1).json["next_step"] == "accept 1"
    done = vault.cli("accept", 1, "--yes", "--brief").out
    assert "game-time was renamed to play" in done and done.endswith("/assistant-test 1 2\n")
    stats = vault.cli("stats", "--brief").out
    assert stats.startswith("Edited, and not run since: #1, #2.") and stats.endswith("test 1 2\n")
    assert "broken" not in stats and "regressed" not in stats
    note = vault.read("persona/tests/report.md")
    assert "What to do" not in note and "## Problems" not in note
    assert vault.run("explain", 1).json["next_step"] == "1"
    after = vault.read(CASES)
    vault.cases(
        row(PIANO, "play"),
        row(PASSPORT, "not play", checks="never: Skill(play); forbid: game-time"),
        row(f"{PIANO}?!", "kb, play", tags="game-time, excluded"),
    )
    assert after == vault.read(CASES)


def test_rows_follow_a_moved_note_and_a_fact_that_left_its_note(vault):
    vault.write("kb/shed.md", "# Shed\n\nThe shed has a lock.\nshed code:: 4471\n")
    asked = "What is the shed code in the notes?"
    vault.cases(
        row(asked, checks="fact: [[shed]] shed code"),
        row(f"{asked}!", checks="reads: kb/shed.md; keeps: kb/shed, kb/shed.md.bak"),
    )
    vault.settings(adapters={"kb": {"notes": ["kb"]}})
    assert vault.run().status == "pass"
    (vault.path / "kb/shed.md").rename(vault.path / "kb/hut.md")
    vault.run()
    assert vault.run("accept", 1, "--yes").code == 0
    assert "fact: [[hut]] shed code" in vault.read(CASES)
    assert "reads: kb/hut.md; keeps: kb/hut, kb/shed.md.bak" in vault.read(CASES)
    vault.run()
    vault.write("kb/hut.md", "# Hut\n")
    vault.write("kb/locks.md", "garden shed:: 4471\n")
    vault.run()
    vault.run("accept", 1, "--yes")
    assert "fact: [[locks]] garden shed" in vault.read(CASES)


@pytest.mark.parametrize(
    ("case", "always"),
    [
        (row(PASSPORT, "game-time", checks="forbid: X1234567"), []),
        (row(PASSPORT, "not kb"), []),
        (row(PASSPORT, "kb", checks="max-tokens: 1"), []),
        (row(PASSPORT, "game-time", "2031"), ["matches: ^Dear"]),
        (row(PASSPORT, "game-time", "Lisbon"), []),
    ],
)
def test_a_row_is_left_whole_unless_all_that_failed_can_be_accepted(vault, case, always):
    vault.cases(case)
    vault.settings(always=always)
    before = vault.read(CASES)
    assert vault.run().status == "fail"
    done = vault.run("accept", 1, "--yes")
    assert (done.code, done.json["left"][0]["id"], vault.read(CASES)) == (1, 1, before)


def test_it_refuses_a_stale_result_and_another_change_than_was_shown(vault):
    vault.cases(row(PIANO, "kb"))
    before = vault.read(CASES)
    vault.run()
    vault.run("accept", 1)
    vault.skill("game-time", "Counts sheep.")
    vault.skill("music", GAME_DESCRIPTION)
    assert "out of date" in vault.run("accept", 1, "--yes").json["error"]
    vault.run()
    assert "since this was shown" in vault.run("accept", 1, "--yes").json["error"]
    assert vault.read(CASES) == before


WIFI, CODE = "The network is LinHouse.", "The code is 4471."


@pytest.mark.parametrize(
    ("old", "then", "now", "new"),
    [
        ("4471", ("", CODE), ("", "The code is 9902."), "9902"),
        ("4471", ("code: 4471", CODE), ("code: 9902", "Try 9902, as of 2026"), "9902"),
        ("4471", ("code: 4471", CODE), ("lock\nPIN 9902", "Use 9902."), "9902"),
        ("2031-03-14", ("ends 14 March 2031", ""), ("ends 2 May 2036", "2036-05-02"), "2 May 2036"),
        ("2031", ("ends: 2031-03-14", ""), ("ends: 2036-05-02", "On 2 May 2036"), "2036"),
        ("$1,200", ("Fee $1,200 a year", ""), ("Fee $1,350 a year", "1350 dollars"), "$1,350"),
        ("LinHouse", ("", WIFI), ("", "The network is MapleNet."), "MapleNet"),
        ("water", ("Say water.", "water"), ("Say sand.", "sand"), "sand"),
        ("图书馆", ("地点是图书馆。", ""), ("地点是体育中心。", "在体育中心"), "体育中心"),
        ("4471", ("code: 4471", CODE), ("", "I do not know."), None),
        ("4471", ("code: 4471", CODE), ("1\tnone", "Nothing in 1 note, as of 2026."), None),
        ("4471", ("a: 4471\nb: 9902", CODE), ("b: 9902", "No idea. I only have b, 9902."), None),
        ("4471", ("code: 4471", CODE), ("code: [redacted]", "The code is [redacted]."), None),
        ("LinHouse", (WIFI, WIFI), ("No matches", "The network is Unknown."), None),
        ("LinHouse", (WIFI, "LinHouse"), ('Else say "I do not know".', "I do not know"), None),
        ("water", ("Say water.", "water"), ("Say I do not know.", "I do not know"), None),
        ("图书馆", ("地点是图书馆。", "图书馆"), ("", "我不知道"), None),
    ],
)
def test_a_new_value_stands_where_the_old_one_stood(old, then, now, new):
    assert new_value(old, "Tell me", Account(*then), Account(*now), date(2026, 6, 1)) == new


@pytest.mark.slow
def test_a_write_follows_its_new_place_and_a_new_kind_of_effect_becomes_usual(vault, server):
    vault.settings(backend="anthropic", confirm=False)
    vault.cases(row("Note it", checks="file: inbox/a.md contains x"), row("Hi", contains="Done"))
    server.script = steps(vault.write_call("inbox/a.md"), "Done")
    vault.run()
    server.script = steps(vault.write_call("later/a.md"), "Done")
    assert vault.run().result(2)["new_effects"] == ["writes in later/"]
    assert vault.cli("explain", 2, "--brief").out.endswith("accept 2\n")
    assert vault.run("accept", 1, 2, "--yes").json["usual"] == {"2": ["writes in later/"]}
    run = vault.run()
    assert (run.code, run.result(2)["new_effects"]) == (0, [])
    assert "file: later/a.md contains x" in vault.read(CASES)


@pytest.mark.slow
def test_a_value_that_the_note_contradicts_is_refused_and_drift_is_not_sent_to_fix(vault, server):
    vault.settings(backend="anthropic", confirm=False)
    vault.cases(row(PASSPORT, contains="2031"))
    for year in (2031, 2044):
        server.script = steps(vault.read_call(NOTE), f"It expires in {year}.")
        vault.run()
    done = vault.run("accept", 1, "--yes")
    assert (done.code, done.json["rows"], done.json["next_step"]) == (1, [], "explain 1")
    assert "still says '2031'" in done.json["left"][0]["reason"]
    brief = vault.cli("explain", 1, "--brief").out
    assert "probably in the model" in brief and brief.endswith("explain 1 --prove\n")
