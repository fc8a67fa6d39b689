"""`assess`, `explain` and `doctor`."""

import json
import shlex

import pytest

from tests.support.messages_server import call, say, steps, together
from tests.support.vault import CASES, PASSPORT, PIANO, hooks, row


@pytest.fixture(autouse=True)
def a_passing_run(vault):
    vault.cases(row(PASSPORT, "kb", "X1234567"), row(PIANO, "game-time"))
    assert vault.run().code == 0


def findings(vault):
    assessed = vault.run("assess")
    assert assessed.code == (3 if assessed.json["findings"] else 0)
    return [(each["kind"], each["ids"]) for each in assessed.json["findings"]]


def amend_saved(vault, **fields):
    path = vault.saved[-1]
    path.write_text(json.dumps(json.loads(path.read_text()) | fields))


def test_fresh_results_hold_and_nothing_is_saved(vault):
    vault.write("kb/passport.md", vault.read("kb/passport.md"))
    assert (findings(vault), len(vault.saved)) == ([], 1)
    assert "not proof" in vault.cli("assess").text


def test_saved_traces_are_graded_against_todays_expectations(vault):
    vault.edit(CASES, "X1234567", "1999")
    vault.cli("add", "--input", "hi", "--skill", "direct", "--yes")
    assert findings(vault) == [("regraded", [1]), ("never_run", [3])]
    assert vault.run("assess").json["next_commands"][0].startswith("assistant-test 1 3 --vault")


@pytest.mark.parametrize("file", ["kb/passport.md", "CLAUDE.md", ".claude/skills/kb/SKILL.md"])
def test_a_changed_file_makes_results_stale(vault, file):
    vault.write(file, vault.read(file) + "More.")
    assert findings(vault) == [("stale", [])]


def test_age_and_damage_are_reported(vault):
    amend_saved(vault, timestamp="2020-01-01T09:00:00+00:00")
    vault.write("persona/tests/2021-01-01-090000.json", '{"results": [')
    assert findings(vault) == [("stale", []), ("damaged", [])]


def test_a_vault_that_changed_during_the_run_is_reported(vault, server):
    def answer_and_write(request, script=server.script):
        vault.write("kb/new.md", "The live assistant wrote this.")
        return script(request)

    server.script = answer_and_write
    vault.run("--backend", "anthropic")
    assert ("changed_during_run", []) in findings(vault)


@pytest.mark.parametrize(
    ("file", "old", "new", "layer"),
    [
        ("kb/passport.md", "X1234567", "lost", "note"),
        (".claude/skills/kb/SKILL.md", "passport", "visa", "description"),
        (CASES, "X1234567", "typo", "case"),
    ],
)
def test_explain_names_the_owner_and_commands_that_work(vault, file, old, new, layer):
    vault.edit(file, old, new)
    vault.run()
    explained = vault.run("explain", 1).json
    assert explained["owner"]["layer"] == layer
    assert [each["status"] for each in explained["history"]] == ["fail", "pass"]
    reruns = [vault.run(*shlex.split(command)[1:]) for command in explained["commands"]]
    assert [list(each.statuses) for each in reruns] == [[1], [1, 2]]


@pytest.mark.parametrize("reply", ["Fine.", "The model of your car", "Tax withheld", "MCP server"])
def test_the_owner_does_not_depend_on_the_words_of_the_reply(vault, server, no_sandbox, reply):
    server.script = steps(call("Skill", skill="kb"), call("Bash", command="ls"), say(reply))
    assert vault.run(1, "--backend", "anthropic").statuses == {1: "unverified"}
    assert vault.run("explain", 1).json["owner"]["layer"] == "set-up"


def test_a_trace_saved_with_texts_alone_is_graded_and_explained_as_before(vault, server):
    server.script = steps(call("Skill", skill="kb"), call("WebSearch", query="passport"))
    saved = vault.run(1, "--backend", "anthropic").json
    [attempt] = saved["results"][0]["attempts"]
    reasons = attempt["trace"].pop("reasons")
    attempt["trace"]["doubts"] = [each["text"] for each in reasons]
    for check in (*attempt["checks"], *saved["results"][0]["checks"]):
        check.pop("owner", None)
    vault.saved[-1].write_text(json.dumps(saved))
    explained = vault.run("explain", 1).json
    assert explained["owner"]["layer"] == "fixture"
    assert explained["result"]["attempts"][0]["trace"]["reasons"] == reasons
    assert ("not_passing", [1]) in findings(vault)


def test_a_bundle_holds_no_expected_value(vault, tmp_path):
    vault.edit("kb/passport.md", "X1234567", "**X123** 4567")
    vault.run()
    vault.cli("explain", 1, "--bundle", tmp_path / "bundle.md")
    bundle = (tmp_path / "bundle.md").read_text()
    assert "Do not weaken" in bundle and "kb/passport.md" in bundle and "4567" not in bundle


def checkup(vault):
    found = vault.run("doctor")
    return found.code, {each["name"]: each for each in found.json["checks"]}


def test_doctor_tries_the_sandbox_and_the_servers(vault, sandbox):
    vault.cli("init")
    vault.mcp_server()
    code, checks = checkup(vault)
    assert (code, {each["status"] for each in checks.values()}) == (0, {"ok"})
    assert checks["mcp gmail"]["message"] == "3 tools, 1 marked read-only"


def test_doctor_notices_a_sandbox_that_does_not_hold(vault, sandbox, monkeypatch):
    monkeypatch.setattr("assistant_test.dryrun.dry_run.DryRun.confinement", lambda *_: [])
    before = vault.snapshot()
    code, checks = checkup(vault)
    assert code == 1 and vault.snapshot() == before
    for fault in ("reached the real vault", "cases could be read", "network was open"):
        assert fault in checks["sandbox"]["message"]


def test_doctor_gives_remedies(vault, no_sandbox):
    vault.write(".mcp.json", '{"mcpServers": {"gmail": {"command": "no-such-program"}}}')
    vault.settings(unsandboxed=["gmail"])
    code, checks = checkup(vault)
    assert code == 1 and "set up in .mcp.json" in checks["mcp gmail"]["message"]
    assert "install bubblewrap" in checks["sandbox"]["message"]
    assert "assistant-test init" in checks["project"]["message"]


def test_doctor_lists_what_the_assistant_has_and_whether_it_will_work(
    vault, server, sandbox, claude_code
):
    vault.plugin({"commands/water.md": "Pour."})
    vault.program("bin/start.sh", "greet() { echo hi; }; greet; no-such-indexer update")
    vault.claude_settings(
        hooks=hooks("SessionStart", "bin/start.sh") | hooks("Stop", type="http", url=server.url)
    )
    vault.skill(
        "kb", "Notes.", "Run `obsidian search`.\n```bash\ngit log | head\ngh issue list\n```"
    )
    vault.answer_programs({"gh *": "none"})
    vault.repository()
    checks = vault.run("doctor", "--backend", claude_code).json["checks"]
    assert [(each["name"], each["status"]) for each in checks][16:] == [
        ("hook", "ok"),
        ("hook", "warning"),
        ("git", "ok"),
        ("plugin garden@home", "ok"),
        ("program gh", "ok"),
        ("program no-such-indexer", "warning"),
        ("program obsidian", "warning"),
        ("programs", "ok"),
    ]
    assert checks[-1]["message"].startswith("git, head run")


def test_a_saved_answer_from_far_down_a_note_holds_when_it_is_graded_again(vault, server):
    vault.write("kb/diary.md", "A quiet day.\n" * 300 + "Lock: 4471\n")
    vault.settings(backend="anthropic")
    vault.cases(row("What is the lock's code?", "", "4471"))
    diary, other = vault.read_call("kb/diary.md"), vault.read_call("kb/passport.md")
    server.script = steps(diary, together(say("The code is 4471."), other), say("That is all."))
    assert vault.run().status == "pass"
    assert vault.run("assess").json["holding"] == 1
