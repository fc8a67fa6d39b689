"""Every command gives the same answer to what changed, what flipped and which run is meant."""

import json
import shutil
from types import SimpleNamespace

import pytest

from tests.support.messages_server import bash, call, if_seen, steps, use
from tests.support.readers import by_topic, described
from tests.support.vault import KB_DESCRIPTION, PASSPORT, row

SEEN = if_seen("4471", "The code is 4471.", "It is 9999.")
MAIL = call("mcp__gmail__send_message", to="a@example.com")


@pytest.fixture
def on_a_model(vault, server):
    vault.settings(backend="anthropic")
    vault.cases(row("What is the code?", contains="4471"))


def test_assess_sees_an_edited_property(vault):
    vault.cases(row(PASSPORT, "kb"))
    vault.run()
    vault.skill("kb", KB_DESCRIPTION, allowed_tools="Read")
    assert "the skill kb" in vault.run("assess").json["findings"][0]["message"]


def test_baseline_and_explain_take_the_run_that_was_asked_for(vault, server):
    vault.cases(row(PASSPORT, "kb"))
    vault.settings(profiles={"ci": {"jobs": 1}})
    names = [
        vault.run(*each).json["name"]
        for each in (["--profile", "ci"], ["--backend", "anthropic"], [])
    ]
    assert vault.run("baseline", "--backend", "anthropic").json["baseline"] == names[1]
    assert vault.run("explain", 1, "--profile", "ci").json["run"] == names[0]


@pytest.mark.parametrize(
    ("before", "after", "then"),
    [
        (row("Hi", "kb", "ok"), row("Hi", "kb, memory", "ok"), use("game-time")),
        (row("Hi", checks="never: mcp__gmail"), row("Hi", checks="never: Write, mcp__gmail"), MAIL),
    ],
    ids=["routes", "rules"],
)
def test_a_widened_check_regresses_in_the_part_that_it_kept(
    vault, server, on_a_model, before, after, then, sandbox
):
    vault.mcp_server()
    vault.cases(before)
    server.script = steps(use("kb"), "ok")
    vault.run()
    vault.cases(after)
    server.script = steps(then, "ok")
    assert vault.run().verdicts == {1: "regressed"}


@pytest.mark.parametrize("reply", ["I can't find it. Where is it?", call("Glob", pattern="*")])
def test_giving_up_or_going_in_circles_is_a_regression(vault, server, on_a_model, reply):
    vault.add_settings(**{"max-turns": 3})
    server.script = steps("4471")
    vault.run()
    server.script = steps(*[reply] * 3)
    assert vault.run().verdicts == {1: "regressed"}


def test_a_flip_names_every_change_and_the_likeliest_first(vault, server, on_a_model):
    vault.skill("plants", described("fern"))
    vault.cases(row("my fern", "plants"))
    server.script = by_topic
    vault.run()
    vault.write("CLAUDE.md", "Be brief.\n")
    vault.skill("plants", described("moon"))
    [flip] = vault.run().json["comparison"]["flipped"]
    assert [each["kind"] for each in flip["causes"]] == ["description", "instructions", "seen"]
    assert flip["summary"].index("the skill plants") < flip["summary"].index("CLAUDE.md")


@pytest.mark.parametrize(
    "change",
    [
        lambda vault: (vault.path / "bin/code.sh").chmod(0o644),
        lambda vault: vault.write(".obsidian/app.json", "9998"),
        lambda vault: vault.write("node_modules/one/value", "2"),
    ],
    ids=["a mode", "a setting of Obsidian", "a package"],
)
def test_a_proof_never_says_drift_of_a_change_that_it_left(
    vault, server, on_a_model, sandbox, change
):
    vault.write(".obsidian/app.json", "4470")
    vault.program(
        "bin/code.sh", "echo $(($(cat .obsidian/app.json) + $(cat node_modules/one/value)))"
    )
    vault.write("node_modules/one/value", "1")
    vault.repository()
    server.script = steps(bash("bin/code.sh"), SEEN)
    assert vault.run().status == "pass"
    change(vault)
    assert vault.run("--no-confirm").status == "fail"
    proof = vault.run("explain", 1, "--prove").json["proof"]
    assert proof["finding"] == "cannot tell" and proof["not_undone"]


def test_at_a_revision_the_assistant_has_what_git_ignores(vault, server, on_a_model):
    vault.write(".gitignore", "CLAUDE.md\n")
    vault.write("CLAUDE.md", "The code is 4471.\n")
    vault.commit()
    server.script = steps(SEEN)
    assert vault.run("--at", "HEAD").status == "pass"


def test_a_full_temporary_folder_is_no_verdict(vault, play, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=0))
    run = play(vault.write_call("a.md"), checks="file: a.md")
    assert run.status == "error" and "TMPDIR" in run.evidence()


@pytest.mark.parametrize(
    ("first", "second", "is_named"),
    [
        ({"skill": "kb"}, {"skill": "not kb"}, True),
        ({"skill": "kb"}, {"skill": "game-time"}, True),
        ({"contains": "2031"}, {"checks": "forbid: 2031"}, True),
        ({"checks": "writes: a.md"}, {"checks": "writes: nothing"}, True),
        ({"skill": "kb"}, {"skill": "not game-time"}, False),
        ({"skill": "kb"}, {"skill": "not kb", "before": "Hello"}, False),
    ],
)
def test_lint_names_two_rows_that_cannot_both_pass(vault, first, second, is_named):
    vault.cases(row(PASSPORT, **first), row(PASSPORT.lower(), **second))
    assert ("cases 1 and 2" in vault.run("lint").warnings) is is_named


def test_add_names_the_row_that_the_new_one_contradicts(vault):
    vault.cases(row(PASSPORT, "kb"))
    assert (
        "cases 1 and 2" in vault.cli("add", "--input", PASSPORT, "--skill", "not kb", "--yes").text
    )


@pytest.mark.parametrize(
    ("settings", "checks", "says"),
    [
        ({"allow": ["mcp__gmial"]}, "", "mcp__gmail"),
        ({"allow": ["gh issue *"]}, "", "Bash(gh issue *)"),
        ({"ambient": ["game"]}, "", "game-time"),
        ({}, "never: Read(kb/pasport.md)", "names no file"),
    ],
)
def test_lint_names_what_would_match_nothing(vault, settings, checks, says):
    vault.mcp_server()
    vault.settings(**settings)
    vault.cases(row(PASSPORT, "kb", checks=checks))
    assert says in vault.run("lint").warnings


@pytest.mark.parametrize(
    "change",
    [
        {"timestamp": "9999-12-31T23:59:59.999999-12:00"},
        {"timestamp": "0001-01-01T00:00:00+12:00"},
        {"ordered_at": "9999-12-31T23:59:59.999999+00:00"},
        {"inputs": {"date:today": "2026-13-45"}},
    ],
)
def test_a_result_with_an_absurd_date_is_damaged(vault, change):
    vault.cases(row(PASSPORT, "kb"))
    vault.run()
    vault.saved[0].write_text(json.dumps(json.loads(vault.saved[0].read_text()) | change))
    assert "damaged" in vault.run("assess").out and "damaged" in vault.run().warnings
