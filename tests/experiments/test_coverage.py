"""What the cases reach, and which parts they would miss."""

import pytest

from assistant_test.workspace.parts import sections_in
from tests.benchmarks.covering import simulate
from tests.support.messages_server import if_seen, refuse, say, steps, use
from tests.support.scripts import structured
from tests.support.transcripts import Transcript, did
from tests.support.vault import hooks, row

INSTRUCTIONS = """\
# Pebble

## Locks
The bike's code is 4471.
### Spare keys
They are under the mat.

## Tone
Be warm.
```sh
# no heading
```

## 语言
请用中文回答
"""


def model(request):
    if "lock" in request.message:
        return say("4471" if "4471" in request.dump else "No idea.")
    if "passport" in request.message:
        return steps(use("kb"), if_seen("Quote the year", "2031", "Soon."))(request)
    return say("Hello.")


@pytest.fixture
def assistant(vault, server):
    vault.write("CLAUDE.md", INSTRUCTIONS)
    vault.skill("kb", "Notes.", "## Steps\nQuote the year.\n\n## Lore\nOnce upon a time.")
    vault.settings(backend="anthropic")
    vault.cases(row("lock?", contains="4471"), row("passport?", "kb", "2031"), row("hi", "direct"))
    server.script = model
    return vault


def by_name(outcome, field):
    return {each["name"]: each[field] for each in outcome.json["parts"]}


@pytest.mark.parametrize(
    ("text", "headings"),
    [
        (INSTRUCTIONS, ["Locks", "Tone", "语言"]),
        ("Hello\n# A\na\n## B\nb\n# A\nc", ["(start)", "A", "A (2)"]),
        ("Title\n=====\nText\n### One\n1\n### Two\n2\n> ### Quoted", ["Title", "One", "Two"]),
    ],
)
def test_where_sections_begin(text, headings):
    assert [each.heading for each in sections_in(text) if each.is_main] == headings


def test_for_nothing_it_says_what_is_reached_and_what_that_weighs(assistant, server):
    assistant.run()
    server.requests.clear()
    found = assistant.run("coverage")
    cases, always = by_name(found, "cases"), by_name(found, "tokens_every_message")
    assert cases["CLAUDE.md#Locks"] == [1, 2, 3] and cases["game-time"] == []
    assert cases["kb"] == cases["kb#Steps"] == [2]
    assert always["CLAUDE.md#语言"] >= 8 and always["kb"] > always["kb#Steps"] == 0
    assert set(by_name(found, "protected").values()) == {None} and not server.requests
    note = assistant.read("persona/tests/coverage.md")
    assert r"[[CLAUDE#Locks\|CLAUDE.md › Locks]]" in note and "```mermaid" in note


def test_what_is_used_most_and_tested_least_comes_first(assistant):
    assistant.run()
    talk = Transcript(assistant, days_ago=2)
    for skill in ("game-time", "game-time", "game-time", "kb"):
        talk.turn("Do it", did("Skill", skill=skill), "Done.")
    found = assistant.run("coverage")
    first = found.json["parts"][0]
    assert (first["name"], first["uses"], first["cost_is"]) == ("game-time", 3, "measured")
    assert first["cost_usd"] == pytest.approx(3 * 280e-6) and found.json["days"] == 2
    assert by_name(found, "cost_is")["CLAUDE.md#Tone"] == "estimated"


def test_mutating_finds_what_is_missed_changes_nothing_and_remembers(assistant, server):
    assistant.run()
    before = {
        path: each for path, each in assistant.snapshot().items() if "tests" not in path.parts
    }
    found = assistant.run("coverage", "--mutate")
    assert by_name(found, "protected") == {
        **dict.fromkeys(["CLAUDE.md#Locks", "kb", "kb#Steps"], True),
        **dict.fromkeys(["CLAUDE.md#Tone", "CLAUDE.md#语言", "kb#Lore"], False),
        "game-time": None,
    }
    assert by_name(found, "missed_by")["CLAUDE.md#Locks"] == 1
    assert before.items() <= assistant.snapshot().items() and len(assistant.saved) == 1

    server.requests.clear()
    again = assistant.cli("coverage", "--mutate").text
    assert "not make it safe to delete" in again and not server.requests
    assert "generate --part" in again and "compare 'without:" in again

    assistant.edit("CLAUDE.md", "Be warm", "Be cold")
    protected = by_name(assistant.run("coverage"), "protected")
    assert (protected["CLAUDE.md#Tone"], protected["CLAUDE.md#Locks"]) == (None, True)


@pytest.mark.usefixtures("sandbox")
def test_a_hook_is_taken_out(vault, server, claude_code):
    vault.hook("SessionStart", "echo 4471")
    vault.claude_settings(".claude/settings.local.json", hooks=hooks("Stop", "true"))
    vault.cases(row("lock?", contains="4471"))
    server.script = model
    found = vault.run("coverage", "hook", "--mutate", "--backend", claude_code)
    assert by_name(found, "protected") == {"SessionStart:echo 4471": True, "Stop:true": False}


def test_a_case_that_now_fails_anyway_or_breaks_down_protects_nothing(assistant, server):
    assistant.run()
    for script in (steps("No idea."), lambda _: refuse(400)):
        server.script = script
        found = assistant.run("coverage", "--mutate", 1, 2)
        assert set(by_name(found, "protected").values()) == {None}


def test_an_attempt_that_shows_nothing_leaves_one_part_open_and_says_why(assistant, server):
    assistant.run()
    server.script = lambda each: model(each) if "4471" in each.dump else refuse(400)
    found = assistant.run("coverage", "CLAUDE.md", "--mutate", 1)
    assert by_name(found, "protected") == {
        "CLAUDE.md#Locks": None,
        "CLAUDE.md#Tone": False,
        "CLAUDE.md#语言": False,
    }
    assert "#1 could not be checked" in found.warnings and "400" in found.warnings


def test_filters_the_plan_and_the_budget(assistant, server):
    assistant.run()
    server.requests.clear()
    assert assistant.run("coverage", "--mutate", "--plan").json["attempts"] > 3
    assert not server.requests
    assert list(by_name(assistant.run("coverage", "--section", "tone"), "kind")) == [
        "CLAUDE.md#Tone"
    ]
    assert set(by_name(assistant.run("coverage", "kb"), "kind")) == {"kb", "kb#Steps", "kb#Lore"}
    assert "Did you mean" in assistant.cli("coverage", "CLAUDE.md#Lock").err
    stopped = assistant.run("coverage", "--mutate", "--token-budget", 1)
    assert stopped.json["attempts"] == 1 and "budget" in stopped.json["stopped_because"]
    assert set(by_name(stopped, "protected").values()) == {None}


def test_both_next_steps_work(assistant, server):
    for name in ("CLAUDE.md#Locks", "claude.md#spare keys"):
        [variant] = assistant.run("compare", f"without:{name}").json["variants"]
        assert variant["worse"] == ([1] if "Locks" in name else [])
    server.requests.clear()
    server.script = lambda request: structured(request, {"cases": []})
    assistant.run("generate", "--part", "CLAUDE.md#Tone", "--total", 1, "--yes")
    assert '"instruction_to_test": "## Tone' in server.requests[0].message


def test_on_the_example_with_no_model(example):
    example.run()
    found = example.run("coverage")
    kinds, cases = by_name(found, "kind"), by_name(found, "cases")
    assert set(kinds.values()) == {"section", "skill", "script", "hook", "tool"}
    assert cases[".claude/skills/daily-note/jot.py"] == cases["daily-note"] == [39]
    assert cases["mcp__gmail__search_messages"] and not cases["mcp__gmail__send_message"]
    refused = example.cli("coverage", "--mutate")
    assert refused.code == 2 and "needs a model" in refused.err


def test_the_search_keeps_its_error_rates():
    figures = simulate(150, seed=2)
    assert figures.idle_called_protected <= 0.02 and figures.found >= 0.9
    assert figures.share_of_attempts <= 1 / 3
