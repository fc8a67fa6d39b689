"""`init`, `import` and `generate`."""

import json
import os
import pty

import pytest

from tests.support.scripts import structured
from tests.support.vault import CASES, finish

CHAT_SKILL = ".claude/skills/assistant-test/SKILL.md"


def test_init_creates_what_is_missing_and_overwrites_only_when_forced(vault):
    (vault.path / CASES).unlink()
    vault.write(CHAT_SKILL, "mine")
    assert list(vault.run("init").json["files"].values()) == ["created", "kept", "kept", "created"]
    assert (vault.read(CHAT_SKILL), vault.run("list").json["problems"]) == ("mine", [])
    forced = vault.run("init", "--force").json["files"]
    assert list(forced.values()) == ["kept", "kept", "replaced", "kept"]
    assert "assistant-test" not in [each["name"] for each in vault.run("skills").json["skills"]]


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


def imported(vault, document, *arguments, name="source.json"):
    text = document if isinstance(document, str) else json.dumps(document)
    path = vault.write(f"../{name}", text)
    added = vault.run("import", path, "--yes", *arguments).json["added"]
    assert vault.run("import", path, "--yes", *arguments).json["added"] == []
    return [(case["input"], case["expect_skill"], *case["checks_text"]) for case in added]


def test_a_trigger_sets_negative_rules_out_one_skill(vault):
    triggers = [{"query": "a | b", "should_trigger": True}, {"query": "c", "should_trigger": False}]
    assert imported(vault, triggers, "--skill", "kb") == [("a | b", "kb"), ("c", "not kb")]
    named = [{"query": str(skill), "expected_skill": skill} for skill in ("kb", None, "unknown")]
    assert imported(vault, named) == [("kb", "kb"), ("None", "direct")]


@pytest.mark.parametrize("key", ["expectations", "assertions"])
def test_evals_become_judged_cases(vault, key):
    evals = {"skill_name": "kb", "evals": [{"id": 1, "prompt": "hi", key: ["Is kind; is short"]}]}
    assert imported(vault, evals) == [("hi", "kb", "judge: Is kind, is short")]


def test_an_import_that_finds_nothing_says_so(vault):
    empty = vault.write("../chat.jsonl", "")
    assert "holds no message for kb" in vault.cli("import", empty, "--skill", "kb", "--yes").text


def test_a_transcript_gives_the_route_really_taken(vault):
    def line(kind, content, **more):
        return json.dumps({"type": kind, "message": {"content": content}, **more}) + "\n"

    def used(name, **arguments):
        return line("assistant", [{"type": "tool_use", "name": name, "input": arguments}])

    transcript = [
        line("user", "my list?"),
        used("Read", file_path="/old/vault/persona/USER.md"),
        line("user", [{"type": "tool_result", "content": "Mei"}]),
        used("Read", file_path="/old/vault/persona/tasks.md"),
        line("user", "a subagent's prompt", isSidechain=True),
        line("user", "thanks"),
        line("assistant", "Welcome."),
    ]
    found = imported(vault, "".join(transcript), name="chat.jsonl")
    assert found == [("my list?", "task"), ("thanks", "direct")]


@pytest.mark.parametrize("text", ["[{]", "{}", '[{"query": "hi", "should_trigger": true}]', "[1]"])
def test_an_unusable_import_names_the_file(vault, text):
    refused = vault.cli("import", vault.write("../source.json", text), "--yes")
    assert refused.code == 2 and "source.json" in refused.err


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


def test_generate_asks_before_writing_and_shows_notes_on_request(vault, server, drafting):
    arguments = ["generate", "--backend", "anthropic", "--total", 2, "--notes"]
    finish(vault.start(*arguments), "1\n")
    assert [case["input"] for case in vault.run("list").json["cases"]] == ["negative 1"]
    assert "X1234567" in server.requests[0].dump


def test_generate_plans_without_calling_and_needs_a_model(vault, server):
    plan = vault.run("generate", "--plan", "--backend", "anthropic", "--class", "adversarial").json
    assert (len(plan["categories"]), sum(plan["categories"].values())) == (9, 20)
    refused = vault.cli("generate")
    assert (refused.code, server.requests) == (2, []) and "needs a model" in refused.err
