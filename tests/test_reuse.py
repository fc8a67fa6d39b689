"""Rerunning only what an edit can affect, and testing an older revision."""

import asyncio
import json

import pytest

from assistant_test import api
from tests.support.messages_server import call, say, steps
from tests.support.vault import CASES, PASSPORT, PIANO, row

SCRIPTS = {
    "routes": steps(call("Skill", skill="kb")),
    "reads": steps(call("Skill", skill="kb"), call("Read", file_path="kb/passport.md")),
    "searches": steps(call("Grep", pattern="2031", path="kb", output_mode="content")),
    "chats": steps(say("2031")),
}


@pytest.fixture
def rerun(vault, server):
    """The messages that `--changed` sends again, after a run in which all passed."""
    vault.settings(backend="anthropic")
    vault.cases(row("routes", "kb"), *(row(name, contains="2031") for name in list(SCRIPTS)[1:]))
    server.script = lambda request: SCRIPTS[request.message](request)
    assert vault.run().code == 0

    def changed():
        server.requests.clear()
        assert vault.run("--changed").json["total"] == 4
        return {request.message for request in server.requests}

    return changed


def test_an_unchanged_suite_makes_no_model_call(vault, rerun):
    assert rerun() == set()
    run = vault.run("--changed")
    assert {each["reused_from"] for each in run.json["results"]} == {vault.saved[0].stem}
    assert (run.code, run.json["token_summary"]["total_input"]) == (0, 0)


@pytest.mark.parametrize(
    ("file", "old", "new", "affected"),
    [
        ("kb/passport.md", "Number", "No.", {"reads", "searches"}),
        ("kb/wifi.md", "LinHouse", "Attic", {"searches"}),
        ("persona/USER.md", "Mei", "May", set()),
        (".claude/skills/kb/SKILL.md", "as asked", "more", {"reads"}),
        (".claude/skills/game-time/SKILL.md", "piano", "violin", set(SCRIPTS)),
        ("CLAUDE.md", "helpful", "terse", set(SCRIPTS)),
        (CASES, "chats |  | 2031", "chats |  | 203", {"chats"}),
    ],
)
def test_an_edit_reruns_what_it_can_affect(vault, rerun, file, old, new, affected):
    vault.edit(file, old, new)
    assert rerun() == affected


def test_a_later_day_reruns_executed_cases_only(vault, rerun):
    saved = json.loads(vault.saved[0].read_text())
    saved["inputs"]["date:today"] = "2020-01-01"
    vault.saved[0].write_text(json.dumps(saved))
    assert rerun() == {"reads", "searches", "chats"}


def test_commands_and_failures_are_never_reused(vault):
    vault.script("print('ok')")
    vault.cases(row(PIANO, "game-time", "ok"), row(PASSPORT, "kb", "1999"), row(PASSPORT, "kb"))
    vault.run()
    reused = [bool(each["reused_from"]) for each in vault.run("--changed").json["results"]]
    assert reused == [False, False, True]
    assert list(vault.run("--failed").statuses) == [2]


def test_an_adapters_script_is_followed_under_any_name_of_its_route(vault):
    vault.script("print('ok')")
    vault.edit("persona/tests/settings.md", "game-time:", "Game-Time:")
    vault.cases(row(PIANO, "game-time", "ok"))
    assert vault.run().code == 0
    vault.edit("bin/script.py", "ok", "no")
    run = asyncio.run(api.run(api.Workspace.open(vault.path), api.RunOptions(affected=True)))
    assert (run.verdict, run.comparison.flipped[0].causes[0].kind) == ("fail", "skill")


def test_earlier_skill_text_is_kept_once(vault):
    vault.cases(row(PASSPORT, "kb"))
    vault.run()
    kept = set((vault.tests / ".history").iterdir())
    vault.run()
    assert set((vault.tests / ".history").iterdir()) == kept


def test_at_tests_the_commit_with_todays_cases_and_leaves_the_checkout(vault):
    vault.commit()
    vault.skill("kb", "Recipes.")
    vault.cases(row(PASSPORT, "kb", "2031"))
    before = vault.snapshot()
    old = vault.run("--at", "HEAD")
    assert (old.code, old.json["revision"]) == (0, vault.git("rev-parse", "HEAD").strip())
    assert vault.snapshot() == before
    assert vault.run().verdicts == {1: "regressed"}
    assert vault.cli("--at", "no-such").code == 2
