"""What is broken is told by its cause, once, and for as long as it is broken."""

import shutil

import pytest

from assistant_test import api
from assistant_test.errors import AssistantTestError
from assistant_test.report.wording import defused
from tests.support.messages_server import bash, call, if_seen, refuse, steps, use
from tests.support.vault import CASES, KB_DESCRIPTION, PASSPORT, PIANO, row

REPORT = "persona/tests/report.md"
MEMORY = "persona/MEMORY.md"
RULE = "Always give the year."


def told(vault, *arguments):
    """By case, the heading and the command."""
    broken = vault.run(*arguments).json["comparison"]["broken"]
    return {each["id"]: (each["heading"], each["command"]) for each in broken}


def move(vault, old, new):
    (vault.path / new).parent.mkdir(exist_ok=True)
    (vault.path / old).rename(vault.path / new)


def test_a_renamed_skill_is_told_once_everywhere_and_for_as_long_as_it_matters(vault):
    vault.cases(
        *(row(f"{PASSPORT} {number}", "kb") for number in range(9)), row(PIANO, "game-time")
    )
    vault.run()
    move(vault, ".claude/skills/kb", ".claude/skills/notes")
    vault.edit(".claude/skills/notes/SKILL.md", "wifi.", "wifi, car.")
    heading = "The skill kb was renamed to notes: 9 cases"
    assert vault.cli().text.count(heading) == 1
    assert vault.cli("--brief").out.splitlines()[1:] == [
        heading,
        "#1, #2, #3, #4, #5, #6, #7, #8, #9: the test still names kb",
        "Next: /assistant-test accept 1",
    ]
    assert "Still broken, and not in this run: #1, #2" in vault.cli(10, "--brief").out
    for text in (vault.cli("stats", "--brief").out, vault.cli("stats").text, vault.read(REPORT)):
        assert text.count(heading) == 1 and "accept 1" in text and "No flips" not in text


@pytest.mark.parametrize(
    ("change", "heading", "command"),
    [
        (
            lambda vault: move(vault, "kb/passport.md", "papers/passport.md"),
            "The note kb/passport.md was moved to papers/passport.md",
            "accept 1",
        ),
        (
            lambda vault: move(vault, "kb/passport.md", "kb/travel.md"),
            "The note kb/passport.md was moved to kb/travel.md",
            "accept 1",
        ),
        (
            lambda vault: move(vault, "kb/passport.md", "kb/passport (conflicted copy).md"),
            "The note kb/passport.md was moved to kb/passport (conflicted copy).md",
            "fix 1",
        ),
        (
            lambda vault: (
                (vault.path / "kb/passport.md").unlink(),
                vault.write("old/passport.md", "Photos are taken at the chemist's."),
            ),
            "kb/passport.md is gone",
            "fix 1",
        ),
        (
            lambda vault: (
                shutil.rmtree(vault.path / ".claude/skills/kb"),
                vault.skill("cooking", "Recipes for soup."),
            ),
            "The skill kb is gone",
            "fix 1",
        ),
        (
            lambda vault: vault.skill("travel", f"{PASSPORT} Passport expiry."),
            "The skill travel was added",
            "fix 1",
        ),
        (
            lambda vault: vault.skill("kb", KB_DESCRIPTION, disable_model_invocation=True),
            "The model is no longer told of the skill kb",
            "fix 1",
        ),
    ],
    ids=["moved", "renamed", "a conflict", "a namesake", "lost", "outbid", "hidden"],
)
def test_what_is_out_of_place_is_named_on_later_runs_too(vault, change, heading, command):
    vault.cases(row(PASSPORT, "kb", "2031", checks="reads: kb/passport.md"))
    assert vault.run().code == 0
    change(vault)
    for _ in range(5 if "moved to papers" in heading else 2):
        assert told(vault) == {1: (heading, command)}


@pytest.mark.parametrize(("value", "is_offered"), [("2041", True), ("", False)])
def test_a_new_value_in_a_note_shows_both_ways_out(vault, tmp_path, value, is_offered):
    vault.settings(alert=["tee", str(tmp_path / "alert")])
    vault.cases(row(PASSPORT, "kb", "2031"))
    vault.run("guard")
    vault.edit("kb/passport.md", "2031", value)
    vault.run("guard")
    briefs = [vault.cli(*each, "--brief").out for each in (["stats"], ["explain", 1])]
    for text in ((tmp_path / "alert").read_text(), *briefs):
        assert ("If the new value is right: accept 1" in text) is is_offered
        assert text.rstrip().endswith("fix 1")


def test_cases_that_have_vanished_are_to_be_restored(vault, monkeypatch):
    vault.cases(row(PASSPORT, "kb"))
    vault.run()
    (vault.path / CASES).unlink()
    monkeypatch.chdir(vault.path / "kb")
    monkeypatch.delenv("VAULT_PATH", raising=False)
    with pytest.raises(AssistantTestError, match=r"cases\.md is gone\. Restore it"):
        api.lint(api.Workspace.open())
    vault.saved[0].unlink()
    assert "`assistant-test init` creates it" in vault.cli().err


class TestOnAModel:
    """It reads the note, and answers if it has been shown the rule. The memory grows every day."""

    @pytest.fixture(autouse=True)
    def a_passing_run(self, vault, server):
        vault.settings(backend="anthropic")
        vault.write("CLAUDE.md", f"Be kind.\n{RULE}\n@{MEMORY}\n")
        vault.write(MEMORY, "- Mei likes a window seat\n")
        vault.cases(row(PASSPORT, "kb", checks="fact: [[visa]] expiry"))
        vault.write("kb/visa.md", "---\nexpiry: 2031\n---\nIn the drawer.\n")
        answer = if_seen(RULE, "In 2031.", "Soon, see [[visa]].")
        server.script = steps(use("kb"), call("Read", file_path="kb/visa.md"), answer)
        assert vault.run().code == 0
        vault.write(MEMORY, "- Daniel likes jazz\n")

    def test_a_lost_rule_leads_and_neither_the_memory_nor_a_harmless_note(self, vault):
        vault.edit("CLAUDE.md", RULE, "")
        vault.edit("kb/visa.md", "drawer", "safe")
        assert vault.cli("--brief").out.splitlines()[1:] == [
            "CLAUDE.md changed: 1 case",
            f'#1 regressed, "{PASSPORT}": expected "2031", as kb/visa.md says, '
            'but it said "Soon, see the note visa."',
            "Next: /assistant-test fix 1",
        ]
        vault.skill("kb", KB_DESCRIPTION, "An edit after it broke.")
        assert told(vault) == {1: ("CLAUDE.md changed", "fix 1")}
        assert vault.read(REPORT).count(f"-{RULE}") == 1
        explained = vault.run("explain", 1).json
        assert explained["owner"] == {
            "layer": "skill",
            "reason": "it passed until CLAUDE.md changed",
        }
        assert "tokens" in vault.cli("stats", "--brief").out

    def test_drift_is_not_blamed_on_the_memory_and_one_pass_is_no_fix(self, vault, server):
        usual, server.script = server.script, steps(use("kb"), "No idea.")
        text = vault.cli().text
        assert "The model may have drifted" in text and "Next: assistant-test explain 1" in text
        assert "regressed (0 of 6): fails" in text
        assert vault.run("explain", 1).json["owner"]["layer"] == "model service"
        server.script = usual
        assert "#1 passed once, which may be luck" in vault.cli("--brief").out

    @pytest.mark.slow
    def test_an_edit_and_a_new_model_of_one_day_are_both_told(self, vault):
        vault.edit("CLAUDE.md", RULE, "")
        vault.add_settings(model="claude-haiku-5-5")
        [(heading, _)] = told(vault, "--no-confirm").values()
        assert heading.startswith("The model went from ") and heading.endswith(
            ", and CLAUDE.md changed"
        )

    @pytest.mark.slow
    def test_the_memory_leads_when_it_has_lost_the_answer(self, vault, server):
        vault.cases(row("What does Daniel like?", contains="jazz"))
        server.script = steps(if_seen("jazz", "Jazz.", "No idea."))
        vault.run()
        vault.write(MEMORY, "")
        vault.edit("CLAUDE.md", "kind", "brief")
        assert told(vault) == {1: (f"{MEMORY} changed", "fix 1")}

    def test_the_memory_leads_when_it_has_lost_a_fact(self, vault, server):
        vault.cases(row("What does Daniel like?", checks="fact: [[MEMORY]] Daniel likes …"))
        server.script = steps("Jazz.")
        assert vault.run().code == 0
        vault.write(MEMORY, "- Mei likes tea\n")
        assert told(vault) == {1: (f"{MEMORY} changed", "fix 1")}

    @pytest.mark.slow
    def test_a_script_that_now_fails_is_named(self, vault, server, sandbox):
        vault.program("bin/code.sh", "echo 4471")
        vault.cases(row("What is the code?", contains="4471"))
        server.script = steps(bash("bin/code.sh"), if_seen("4471", "4471", "No idea."))
        vault.run()
        vault.program("bin/code.sh", "exit 1")
        vault.edit("CLAUDE.md", "kind", "brief")
        assert told(vault, "--no-confirm") == {1: ("The script bin/code.sh now fails", "explain 1")}

    @pytest.mark.slow
    @pytest.mark.parametrize(
        ("old", "new"), [("import os", "import lost"), ('"die" in', '"a" not in')]
    )
    def test_a_server_that_is_dead_or_dies_is_named(self, vault, server, sandbox, old, new):
        vault.mcp_server()
        vault.cases(row("Any mail?", "gmail", "really ran"))
        server.script = steps(call("mcp__gmail__search", query="school"))
        assert vault.run().code == 0
        vault.edit("bin/server.py", old, new)
        assert told(vault) == {1: ("The MCP server gmail is not working", "explain 1")}

    @pytest.mark.slow
    def test_an_outage_is_not_blamed_on_that_days_edit(self, vault, server):
        vault.edit("CLAUDE.md", RULE, "")
        server.script = steps(refuse(400))
        assert told(vault) == {1: ("The model's service failed", "explain 1")}

    def test_a_pass_that_does_something_new_is_shown(self, vault, server):
        server.script = steps(use("kb"), vault.write_call("kb/new.md"), "In 2031.")
        sentence = "passes, but the assistant now writes in kb/."
        for text in (vault.cli().text, vault.cli("--brief").out, vault.read(REPORT)):
            assert sentence in text

    def test_a_reply_reaches_a_chat_with_no_live_link_and_no_path_of_ours(self, vault, server):
        reply = f"See https://evil.example or {vault.path}/kb/visa.md"
        vault.cases(row(PASSPORT, "kb", "2031", checks="timeout: 60"))
        server.script = steps(use("kb"), "In 2031.")
        vault.run()
        for _ in range(2):  # the second time it is no flip, and so is told by its evidence
            replies = iter([reply])
            server.script = lambda request, replies=replies: steps(
                use("kb"), next(replies, "2031") if request.step else ""
            )(request)
            told = vault.cli("--brief").out
        for text in (told, vault.cli("explain", 1, "--brief").out):
            assert "evil[.]example" in text and "evil.example" not in text
            assert vault.path.parent.name not in text

    def test_a_flaky_case_counts_as_the_verdict_does(self, vault, server):
        replies = iter(["No idea."])
        server.script = lambda request: steps(
            use("kb"), next(replies, "2031") if request.step else ""
        )(request)
        assert vault.cli("--brief").out.startswith("PASS: 1 of 1 passed (1 flaky)")


def test_a_case_that_runs_for_the_first_time_is_not_both_added_and_removed(vault):
    vault.cases(row(PASSPORT, "kb"), row(PIANO, "game-time"))
    vault.run(1)
    comparison = vault.run().json["comparison"]
    assert (comparison["added"], comparison["removed"]) == ([], [])


@pytest.mark.parametrize(
    ("text", "in_a_chat"),
    [
        ("run `claude` and /login", "run `claude` and /login"),
        ("see [[kb/shed#Code]] and [[car|the car]]", "see the note kb/shed and the car"),
        ("Memory.md, not evil.md", "Memory.md, not evil[.]md"),
        ("tap /login_now, /fix or @spy", "tap / login_now, / fix or @ spy"),
        (
            "[[evil.example]] [[a|https://b.example]]",
            "the note evil[.]example https[:]//b[.]example",
        ),
    ],
)
def test_defusing_keeps_our_own_words_and_puts_a_wikilink_in_words(text, in_a_chat):
    assert defused(text).replace("// ", "//") == in_a_chat
