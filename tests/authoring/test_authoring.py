"""`init` and `generate`."""

import json
import os
import pty

import pytest

from tests.support.scripts import structured
from tests.support.transcripts import Transcript
from tests.support.vault import CASES, finish, row

CHAT_SKILL = ".claude/skills/assistant-test/SKILL.md"


def test_init_creates_what_is_missing_and_overwrites_only_when_forced(vault):
    (vault.path / CASES).unlink()
    vault.write(CHAT_SKILL, "mine")
    assert list(vault.run("init").json["files"].values()) == [
        "created",
        "kept",
        "kept",
        "created",
        "created",
    ]
    assert (vault.read(CHAT_SKILL), vault.run("list").json["problems"]) == ("mine", [])
    forced = vault.run("init", "--force").json["files"]
    assert list(forced.values()) == ["kept", "kept", "replaced", "created", "replaced", "kept"]
    assert [path.read_text() for path in (vault.path / CHAT_SKILL).parent.glob("*.old")] == ["mine"]
    assert "assistant-test" not in vault.cli("skills").out


def test_init_offers_a_paid_backend_but_never_picks_it_unasked(vault, server):
    (vault.tests / "settings.md").unlink()
    assert vault.run("init").json["backend"] == "local"
    (vault.tests / "settings.md").unlink()
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"y\n")
    done = finish(vault.start("init", "--json", stdin=terminal)).json
    assert done["backend"] == done["best_backend"] != "local"


def test_the_example_is_not_copied_over_other_files(vault):
    assert vault.cli("init", "--example", vault.path).code == 2


@pytest.fixture
def drafting(server):
    """The model offers three good cases, whatever is asked for, among others that are no good."""

    def script(request):
        category = json.loads(request.said[0])["category"]
        good = {"skill": "kb", "expect_contains": ["2031", "invented"], "checks": ["matches: 7"]}
        cases = [
            {"input": "for nobody", "skill": "nobody"},
            *({"input": f"{category} {number}", **good} for number in (1, 1, 2, 3)),
        ]
        return structured(request, {"cases": cases})

    server.script = script


def test_generate_keeps_only_what_it_can_stand_behind(vault, server, backend, drafting):
    chosen = ["--category", "negative,jailbreak", "--total", 3, "--instruction", "Be brief"]
    done = vault.run("generate", "--backend", backend, "--yes", *chosen)
    added = done.json["added"]
    assert [case["input"] for case in added] == ["negative 1", "negative 2", "jailbreak 1"]
    assert added[2]["tags"] == ["generated", "jailbreak"]
    assert all((case["expect_contains"], case["checks_text"]) == (["2031"], []) for case in added)
    assert "Plan: 2 negative, 1 jailbreak" in done.err
    assert "Be brief" in server.requests[0].dump and "X1234567" not in server.requests[0].dump
    vault.skill("kb", "Something else.")
    assert "kb changed since its generated cases" in vault.cli("lint").text


def test_generate_asks_before_writing_and_shows_notes_on_request(vault, server, drafting, typed):
    arguments = ["generate", "--backend", "anthropic", "--total", 2, "--notes"]
    typed("1\n")
    vault.cli(*arguments)
    assert [case["input"] for case in vault.run("list").json["cases"]] == ["negative 1"]
    assert "X1234567" in server.requests[0].dump


def test_a_yes_in_a_chat_writes_the_drafts_that_were_shown(vault, server, drafting, typed):
    arguments = ["generate", "--backend", "anthropic", "--total", 2, "--brief"]
    typed("n\n")
    vault.cli(*arguments)
    asked = len(server.requests)
    vault.cli(*arguments, "--yes")
    written = [case["input"] for case in vault.run("list").json["cases"]]
    assert (written, len(server.requests)) == (["happy_path 1", "negative 1"], asked)
    vault.cli(*arguments, "--yes")
    assert len(server.requests) > asked


def test_generate_plans_without_calling_and_needs_a_model(vault, server):
    plan = vault.run("generate", "--plan", "--backend", "anthropic", "--class", "adversarial").json
    assert (len(plan["categories"]), sum(plan["categories"].values())) == (9, 20)
    refused = vault.cli("generate")
    assert (refused.code, server.requests) == (2, []) and "needs a model" in refused.err


def shown_to_the_model(vault, server, *options):
    vault.run("generate", "--backend", "anthropic", "--total", 1, "--yes", *options)
    return json.loads(server.requests[0].said[0])


def test_generate_shows_how_the_owner_writes_and_what_is_covered(vault, server, drafting):
    vault.cases(
        row("passprt no pls", "kb", "X1234567", checks="forbid: LinHouse; writes: nothing"),
        row("Kindly state my insurer.", "kb", tags="generated"),
        row("an old one", "kb", tags="excluded"),
        row("tell a joke", "not game-time"),
    )
    shown = shown_to_the_model(vault, server)
    assert shown["owners_messages"] == ["tell a joke", "passprt no pls"]
    assert shown["covered"]["routes"] == {"game-time": 0, "kb": 2}
    assert shown["covered"]["cases"][-1] == {
        "input": "passprt no pls",
        "skill": "kb",
        "checks": ["expect_contains", "forbid", "writes"],
    }
    sent = server.requests[0].dump
    assert "only if it can fail" in sent
    assert not any(each in sent for each in ("X1234567", "LinHouse", "an old one"))


def test_generate_shows_the_cases_of_its_skill_among_many(vault, server, drafting):
    others = [row(f"question {number}", "kb") for number in range(70)]
    vault.cases(row("练琴半小时", "game-time"), *others)
    shown = shown_to_the_model(vault, server, "--skill", "game-time")
    assert shown["owners_messages"][0] == shown["covered"]["cases"][0]["input"] == "练琴半小时"
    assert (len(shown["owners_messages"]), len(shown["covered"]["cases"])) == (30, 60)


@pytest.mark.parametrize("options", [[], ["--history"]])
def test_generate_shows_real_messages_only_on_request(vault, server, drafting, options):
    vault.cases(row("hi", "direct"))
    Transcript(vault).turn("milk on list thx", "Added.").turn(
        "wifi password: otter-4242x", "Saved."
    )
    shown = shown_to_the_model(vault, server, *options)
    real = ["wifi password: [redacted]", "milk on list thx"] if options else []
    assert shown["owners_messages"] == [*real, "hi"]
    assert "otter" not in server.requests[0].dump and "Added." not in server.requests[0].dump


def test_generate_sends_no_part_of_a_secret_that_a_cut_would_split(vault, server, drafting):
    secret = "zq7Kp2Lm9Xw4Rt6Yv8Bn3Hd5"
    vault.write(".env", f"BOT_TOKEN={secret}")
    vault.cases(row(f"{'a ' * 92}{secret}", "kb"))
    vault.skill("kb", "Notes.", f"{'a ' * 1992}{secret}")
    shown = shown_to_the_model(vault, server, "--skill", "kb")
    assert shown["skills"]["kb"] and shown["owners_messages"]
    assert secret[:6] not in server.requests[0].dump


def test_generate_expects_no_fact_that_the_message_gives_away(vault, server):
    case = {"input": "Is X1234567 still valid?", "skill": "kb"}
    cases = [case | {"expect_contains": ["X1234567", "2031"]}]
    server.script = lambda request: structured(request, {"cases": cases})
    [added] = vault.run("generate", "--backend", "anthropic", "--total", 1, "--yes").json["added"]
    assert added["expect_contains"] == ["2031"]
