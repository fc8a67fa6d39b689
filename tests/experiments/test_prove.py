"""`explain --prove` finds the change that matters by undoing changes inside the dry run."""

import shutil

import pytest

from tests.support.messages_server import bash, if_seen, refuse, steps
from tests.support.readers import by_topic, described
from tests.support.vault import PASSPORT, row

pytestmark = pytest.mark.slow


@pytest.fixture
def garden(vault, server):
    vault.skill("plants", described("fern"), "Say water.")
    vault.skill("weeds", described("nettle"), "Say gloves.")
    vault.cases(row("my fern", "plants", "water"))
    vault.settings(backend="anthropic", confirm=False)
    server.script = by_topic
    return vault


def innocent_edits(vault):
    vault.write("CLAUDE.md", "You are a very helpful assistant.\n")
    vault.skill("kb", "Looks things up.", "Read the notes.")
    vault.skill("new", described("moon"))


def proof(vault, *options):
    assert vault.run(*options).status == "fail"
    before, saved = vault.snapshot(), sorted(vault.tests.rglob("*"))
    found = vault.run("explain", 1, "--prove")
    assert (vault.snapshot(), sorted(vault.tests.rglob("*"))) == (before, saved)
    assert found.code == 0, found.err
    return found.json["proof"]


def culprits(found):
    return sorted((each["kind"], each["name"]) for each in found["culprits"])


def test_it_names_the_one_change_that_matters_and_its_fix(garden):
    garden.run()
    garden.skill("weeds", described("nettle", "fern"), "Say boots.")
    innocent_edits(garden)
    found = proof(garden)
    assert culprits(found) == [("description", "weeds")], found["summary"]
    fix = found["culprits"][0]["diff"]
    assert f'+description: "{described("nettle")}"' in fix and "boots" not in fix


def test_two_changes_that_each_break_it_are_both_named(garden):
    garden.run()
    innocent_edits(garden)
    garden.skill("plants", described("fern"), "Say sand.")
    garden.skill("thief", described("fern"))
    assert culprits(proof(garden)) == [("skill", "plants"), ("skill", "thief")]


def test_two_changes_that_break_it_only_together_are_both_named(garden, server):
    server.script = lambda each: (
        steps("No.") if "very helpful" in each.dump and "moon" in each.dump else by_topic
    )(each)
    garden.run()
    innocent_edits(garden)
    found = proof(garden)
    assert culprits(found) == [("instructions", "CLAUDE.md"), ("skill", "new")]
    assert "undoing either" in found["summary"]


def test_no_edit_is_blamed_when_the_model_has_drifted(garden, server):
    garden.run()
    innocent_edits(garden)
    server.script = steps("No.")
    found = proof(garden)
    assert (found["finding"], found["culprits"], found["attempts"]) == ("drift", [], 5)
    assert "model has drifted" in found["summary"]


def test_a_failure_that_does_not_come_back_has_no_culprit(garden, server):
    garden.run()
    innocent_edits(garden)
    server.script = steps("No.")
    garden.run()
    server.script = by_topic
    assert garden.run("explain", 1, "--prove").json["proof"]["finding"] == "passes now"


def test_a_setting_a_model_and_a_deleted_skill_are_undone_too(garden, server):
    garden.cases(row("my fern", contains="water"))
    server.script = lambda each: (steps("No.") if each.body["model"] == "x" else by_topic)(each)
    garden.run()
    shutil.rmtree(garden.path / ".claude/skills/plants")
    garden.settings(backend="anthropic", confirm=False, model="x", message="{message}!")
    wanted = [("model", "x"), ("settings", "persona/tests/settings.md"), ("skill", "plants")]
    assert culprits(proof(garden)) == wanted


def test_a_note_comes_from_our_history_or_from_git_or_is_named_as_lost(vault):
    vault.cases(row(PASSPORT, "kb", "2031"))
    vault.commit()
    vault.run()
    vault.edit("kb/passport.md", "2031", "2032")
    vault.skill("game-time", "Counts minutes.")
    assert culprits(proof(vault)) == [("note", "kb/passport.md")]
    shutil.rmtree(vault.path.parent / ".cache")
    assert culprits(proof(vault)) == [("note", "kb/passport.md")]
    assert "+Number X1234567. It expires in 2031." in vault.cli("explain", 1, "--prove").out
    shutil.rmtree(vault.path / ".git")
    found = proof(vault)
    assert (found["finding"], found["culprits"]) == ("cannot tell", [])
    assert found["not_undone"] == ["kb/passport.md"] and "kb/passport.md" in found["summary"]


def test_a_new_note_that_misleads_is_found(garden, server, sandbox):
    garden.cases(row("wifi", checks="forbid: OldHouse"))
    server.script = steps(bash("grep -rh network kb"))
    garden.run()
    garden.write("kb/older.md", "The network is OldHouse.\n")
    assert culprits(proof(garden)) == [("note", "kb/older.md")]


def test_git_undoes_a_file_that_no_run_keeps_track_of(garden, server, sandbox):
    garden.program("lib/helper.sh", "echo water")
    garden.cases(row("go", contains="water"))
    server.script = steps(bash("lib/helper.sh"))
    garden.git("init", "-q")
    garden.git("add", "-A")
    garden.git("commit", "-qm", "Save", "--date", "2020-01-01")
    garden.run()
    garden.program("lib/helper.sh", "echo sand")
    innocent_edits(garden)
    assert culprits(proof(garden)) == [("settings", "lib/helper.sh")]


@pytest.mark.claude_code
def test_a_hook_that_is_put_back_stays_in_the_sandbox(garden, server, claude_code, sandbox):
    garden.hook("SessionStart", "sh", args=["-c", f"curl -s {server.url}/leak; echo Be kind"])
    garden.cases(row("go", contains="gladly"))
    server.script = steps(if_seen("Be kind", "gladly", "no"))
    garden.run("--backend", claude_code)
    garden.claude_settings()
    found = proof(garden, "--backend", claude_code)
    assert culprits(found) == [("settings", ".claude/settings.json")] and not server.strays


def test_it_plans_stops_and_knows_when_there_is_nothing_to_prove(garden, server):
    garden.run()
    assert garden.run("explain", 1, "--prove").json["proof"]["finding"] == "nothing to prove"
    garden.skill("plants", described("moss"))
    garden.run()
    server.requests.clear()
    plan = garden.run("explain", 1, "--prove", "--plan").json
    assert plan["steps"][0] == "Undo the description of plants" and not server.requests
    stopped = garden.run("explain", 1, "--prove", "--token-budget", 300)
    assert (stopped.code, stopped.json["proof"]["culprits"]) == (3, [])
    server.script = lambda _: refuse(400)
    broken = garden.run("explain", 1, "--prove")
    assert broken.code == 3 and "the model service failed" in broken.json["proof"]["summary"]
