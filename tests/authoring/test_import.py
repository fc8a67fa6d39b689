"""`import FILE` carries over what other tools expect, never its opposite, and lists the rest."""

import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from assistant_test import api
from tests.support.messages_server import call, steps
from tests.support.vault import SAMPLE_FILES

SAMPLES = SAMPLE_FILES / "imports"
WATER = "water the plants"


@pytest.fixture(autouse=True)
def two_skills(vault):
    vault.skill("plants", "Water, feed and repot the plants.")
    vault.skill("chores", "The bins.")


def imported(vault, document, *arguments, name="source.json"):
    """Each new row; importing again must add none. `vault.dropped` is what was listed."""
    text = document if isinstance(document, str | bytes | Path) else json.dumps(document)
    path = text if isinstance(text, Path) else vault.write(f"../{name}", text)
    done = vault.run("import", path, "--yes", *arguments).json
    assert "added" in done, done
    assert vault.run("import", path, "--yes", *arguments).json["added"] == []
    assert not [each for each in vault.run("lint").json["problems"] if each["severity"] == "error"]
    vault.dropped = done["dropped"]
    return [
        (
            *case["before"],
            case["input"],
            case["expect_skill"],
            *case["expect_contains"],
            *case["checks_text"],
        )
        for case in done["added"]
    ]


@pytest.mark.parametrize(
    ("name", "rows"),
    [
        ("negative-for-a-sibling.json", [(WATER, "plants"), ("take the bins out", "chores")]),
        ("negative-eval.json", [("what is 2 plus 2", "not plants")]),
        (
            "typed-assertions.json",
            [
                (WATER, "plants", "fern", "matches: (?i)ivy"),
                ("feed the plants", "plants", "fern", "answer: Yes"),
            ],
        ),
        (
            "same-prompt.json",
            [
                ("repot the plants", "plants", "judge: Names a pot size"),
                ("repot the plants", "plants", "judge: Warns about the roots"),
            ],
        ),
        (
            "per-entry-skill.json",
            [(WATER, "plants", "judge: x"), ("bins out", "chores", "judge: y")],
        ),
        ("list-prompt.json --skill plants", [(WATER, "plants")]),
        ("wrapped.json", [(WATER, "plants")]),
        ("commented.jsonl", [(WATER, "plants")]),
        ("promptfooconfig.yaml", [(WATER, "", "fern")]),
        ("plugin-eval", [(WATER, "plants", "judge: Names the fern.", "max-turns: 3")]),
        ("spreadsheet.csv", [(WATER, "plants", "fern"), ("bins out", "chores")]),
    ],
)
def test_each_sample_is_carried_over_whole(vault, name, rows):
    name, *arguments = name.split()
    assert (imported(vault, SAMPLES / name, *arguments), vault.dropped) == (rows, [])


@pytest.mark.parametrize(
    ("name", "file"), [("files-beside", "fixtures/list.md"), ("inline-files", "a.md")]
)
def test_an_entrys_files_come_with_it(vault, server, name, file):
    rows = imported(vault, SAMPLES / f"{name}.json")
    server.script = steps(lambda asked: call("Read", file_path=asked.said[0].split("\n")[-1]))
    reply = vault.run(len(rows), "--backend", "anthropic", "--no-confirm").trace(len(rows))
    assert rows[-1][-1] == f"attach: {file}" and not (vault.path / file).exists()
    if name == "files-beside":
        assert "fern" in reply["reply"]
    assert [each.read_text().strip() for each in vault.tests.glob(f"given/*/{file}")] == ["fern"]


@pytest.mark.parametrize(
    ("entry", "cell"),
    [
        ({"shouldTrigger": "false"}, "not plants"),
        ({"should_not_trigger": True}, "not plants"),
        ({"should_not_trigger": ["chores"]}, "not chores"),
        ({"type": "negative", "expected_output": "Stays out."}, "not plants"),
        ({"expected": False}, "not plants"),
        ({"expected": "no_trigger"}, "not plants"),
        ({"expected": "chores"}, "chores"),
        ({"expect": {"skill": "home:chores"}}, "chores"),
        ({"skill": "chores", "should_trigger": False}, "not chores"),
        ({"expected_skill": "plants", "should_trigger": False}, "not plants"),
        ({"expected_skill": "elsewhere", "should_trigger": False}, "not plants"),
        ({"expected_skill": None, "should_trigger": False}, "not plants"),
        ({"expected_skill": "none"}, "direct"),
        ({"skills": ["plants", "chores"]}, "plants, chores"),
        (
            {
                "graders": [
                    {
                        "type": "tool_used",
                        "tool": "Skill",
                        "input_match": '"skill"\\s*:\\s*"(?:[\\w-]+:)?plants"',
                        "min": 0,
                        "max": 0,
                    }
                ]
            },
            "not plants",
        ),
    ],
)
def test_a_route_is_never_inverted(vault, entry, cell):
    assert imported(vault, [{"query": "hi", **entry}], "--skill", "plants") == [("hi", cell)]


@pytest.mark.parametrize(
    ("assertion", "carried"),
    [
        ("Is kind; is short", ["judge: Is kind, is short"]),
        ({"text": "Is kind", "type": "quality"}, ["judge: Is kind"]),
        ({"type": "not_contains", "value": "a, b; c", "description": "x"}, ['forbid: "a, b; c"']),
        ({"type": "not-icontains-any", "value": ["a", "b"]}, ["forbid: a", "forbid: b"]),
        ({"type": "contains", "value": "a", "negate": True}, ["forbid: a"]),
        ({"type": "contains", "value": "a", "expected": False}, ["forbid: a"]),
        (
            {"type": "regex", "pattern": "a\\.b|c", "match": "not_contains"},
            ["forbid: a.b", "forbid: c"],
        ),
        ({"must_not_contain": ["a"], "output_contains": "$1,200"}, ["$1,200", "forbid: a"]),
        ({"type": "contains-any", "value": ["a.", "b"]}, [r"matches: (?i)a\.|b"]),
        ({"type": "regex", "value": 'a;"b', "flags": "i"}, [r"matches: (?i)a\u003b\u0022b"]),
        ({"type": "file_contains", "path": "a.md", "value": "b"}, ['file: "a.md" contains "b"']),
        ({"type": "tool_used", "tool": "Write", "min": 0, "max": 0}, ["never: Write"]),
        ({"type": "not-llm-rubric", "value": "Is rude"}, ["judge: This is not so: Is rude"]),
        (
            {"type": "content", "text": "The reply names the fern"},
            ["judge: The reply names the fern"],
        ),
        ({"type": "forbidden", "text": "The reply names the fern"}, []),
        ({"type": "anti_pattern", "description": "Is rude"}, []),
        ({"type": "not-regex", "value": "a+"}, []),
        ({"type": "not-contains-all", "value": ["a", "b"]}, []),
        ({"type": "not_file_exists", "path": "a.md"}, []),
        ({"type": "regex", "value": "("}, []),
        ({"type": "regex", "pattern": "a", "target": "trace"}, []),
        ({"type": "tool_used", "tool": "Bash", "min": 3}, []),
        ({"type": "javascript", "value": "output.length > 3"}, []),
    ],
)
def test_an_assertion_is_carried_over_as_it_is_or_listed(vault, assertion, carried):
    evals = {"skill_name": "plants", "evals": [{"prompt": "hi", "assertions": [assertion]}]}
    assert imported(vault, evals) == [("hi", "plants", *carried)]
    assert [each.startswith("Entry 1 lacks") for each in vault.dropped] == [True] * (not carried)
    assert ("partial" in vault.read("persona/tests/cases.md")) == (not carried)


def test_what_cannot_be_carried_over_is_listed_by_entry(vault):
    vault.write("../secret.md", "x")
    entries = [
        {"prompt": "a", "max_words": 3, "files": ["../secret.md", "gone.md"]},
        {"id": 2},
        {"prompt": "c", "skill": "unknown"},
        {"prompt": "d", "should_trigger": "perhaps"},
    ]
    found = imported(vault, {"skill": "plants", "cases": entries}, name="in/evals.json")
    assert found == [("a", "plants", "needs: gone.md")] and not (vault.tests / "given").exists()
    assert sorted(each.split()[1].strip(",") for each in vault.dropped) == list("111234")


def test_groups_conversations_and_yaml_are_read(vault):
    groups = "skill: plants\nshould_trigger: [no]\nnegative_queries:\n  - prompt: 007\n"
    assert imported(vault, groups, name="a.yml") == [("no", "plants"), ("007", "not plants")]
    turns = [{"role": role, "content": role} for role in ("user", "assistant", "human")]
    assert imported(vault, [{"messages": turns, "skill": "chores"}]) == [
        ("user", "human", "chores")
    ]


def test_promptfoos_prompts_defaults_and_linked_tests_are_followed(vault):
    vault.write(
        "../more.csv", "q,__expected\r\nrose,not-contains: thorn\r\n".replace("q,", "query,")
    )
    config = """
prompts: ["Water the {{ plant }}"]
defaultTest: {assert: [{type: icontains, value: done}]}
tests:
  - {vars: {plant: [fern, ivy]}, assert: [{type: contains, value: "{{plant}}"}]}
  - file://more.csv
"""
    assert imported(vault, config, "--skill", "plants", name="promptfooconfig.yaml") == [
        ("Water the fern", "plants", "done", "fern"),
        ("Water the ivy", "plants", "done", "ivy"),
        ("rose", "plants", "done", "forbid: thorn"),
    ]


@pytest.mark.parametrize("mark", [",", ";", "\t"])
def test_a_table_is_read_as_spreadsheets_save_it(vault, mark):
    rows = [
        ["Prompt", "Should Trigger", "Checks"],
        ['"a, b; ""c""\nd"', "TRUE", "cites: 1"],
        ["", "", ""],
        ["雨", "FALSE", ""],
    ]
    text = f"\ufeffsep={mark}\r\nMy tests{mark}\r\n" + "".join(
        mark.join(each) + "\r\n" for each in rows
    )
    found = imported(vault, text, "--skill", "plants", name="a.csv")
    assert found == [('a, b; "c"\nd', "plants", "cites: 1"), ("雨", "not plants")]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.json", "[{]", "not valid JSON"),
        ("a.json", "{}", "promptfoo's YAML"),
        ("a.json", "[1]", "These are read"),
        ("a.txt", "hello", "These are read"),
        ("a.json", '[{"query": "hi", "should_trigger": true}]', "Give --skill"),
        (
            "a.json",
            '[{"query": "a", "should_trigger": false, "expected_skill": "plants"}]',
            "to take or to avoid",
        ),
        ("a.yaml", "a: [", "not valid YAML"),
        ("a.csv", "Input\nété".encode("cp1252"), "UTF-8"),
    ],
)
def test_an_unusable_file_is_named(vault, name, text, message):
    refused = vault.cli("import", vault.write(f"../{name}", text), "--yes")
    assert refused.code == 2 and name in refused.err and message in refused.err


def test_a_skills_evals_name_their_skill_and_are_hidden_from_the_assistant(vault, play, sandbox):
    path = vault.write(".claude/skills/plants/evals/evals.json", '[{"prompt": "quillwort"}]')
    assert imported(vault, path) == [("quillwort", "plants")]
    vault.commit()
    search = call("Bash", command="grep -r prompt .claude; git log -p | grep prompt")
    assert "quillwort" not in play(call("Read", file_path=str(path)), search).seen


_NAMES = """
prompt query evals tests vars assert assertions type value pattern files path content skill
should_trigger expected checks messages role tool min max target prompts defaultTest
"""
_KEYS = st.sampled_from(_NAMES.split())
_VALUES = st.sampled_from(
    [None, True, 0, "", "plants", "contains", "regex", "tool_used", 'a;"`|\n', "{{x}}", "\0"]
)
_DOCUMENTS = st.recursive(
    _VALUES, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(_KEYS, inner, max_size=3)
)


def test_no_document_ends_in_a_traceback_or_a_row_that_lint_refuses(vault):
    @settings(max_examples=40)
    @given(st.dictionaries(_KEYS, _DOCUMENTS, max_size=4))
    def check(entry):
        vault.cases()
        path = vault.write("../in/a.json", json.dumps([{"prompt": "hi"} | entry]))
        assert vault.cli("import", path, "--skill", "plants", "--yes").code in (0, 2)
        assert vault.cli("lint").code == 0

    check()


def test_an_unknown_key_does_not_make_a_known_one_vanish(vault):
    [case] = imported(vault, SAMPLES / "outcome-lost.json")
    assert (
        case[-1] == "judge: Seven days, with nobody twice in a row." and "mood" in vault.dropped[0]
    )


def test_assertions_beside_the_list_hold_for_each_entry(vault):
    [case] = imported(vault, SAMPLES / "file-level-lost.json")
    assert case[1:] == ("chores", "judge: No other chore was moved")


def test_fire_is_a_positive(vault):
    assert imported(vault, SAMPLES / "fire-is-partial.yaml")[0][1] == "chores" and not vault.dropped


@pytest.mark.parametrize(
    "document",
    [
        SAMPLES / "negative-inverted.yaml",
        {"skill": "chores", "tests": [{"prompt": WATER, "wants_skill": False}]},
        {"skill": "chores", "tests": [{"prompt": WATER, "expect": "skip"}]},
        {"skill": "chores", "tests": [{"prompt": WATER, "must_not_load": True}]},
        {"skill": "chores", "never_for": [{"prompt": WATER}]},
    ],
)
def test_a_negative_under_an_unknown_key_never_becomes_a_positive(vault, document):
    path = (
        document if isinstance(document, Path) else vault.write("../a.json", json.dumps(document))
    )
    assert "not to be taken" in vault.run("import", path, "--yes").json["error"]


def drafted(vault, document):
    """Each row without its message, and what was listed. It writes nothing."""
    path = vault.write("../a.json", json.dumps(document))
    found = api.read_import(api.Workspace.open(vault.path), path)
    rows = [(each.expect_skill, *each.expect_contains, *each.checks_text) for each in found.cases]
    return rows, found.dropped


@pytest.mark.parametrize(
    ("beside", "own", "row"),
    [
        ({"defaults": {"should_trigger": False}}, {}, ["not plants"]),
        ({"defaults": {"expect": {"contains": "fern"}}}, {}, ["plants", "fern"]),
        ({"defaults": {"skill": "chores", "max_turns": 3}}, {}, ["chores", "max-turns: 3"]),
        ({"defaults": {"max_turns": 3}}, {"maxTurns": 5}, ["plants", "max-turns: 5"]),
        ({"common": {"checks": "A"}}, {"checks": ["B"]}, ["plants", "judge: A", "judge: B"]),
        ({"defaults": {"should_trigger": False}}, {"expect": "fire"}, ["plants"]),
        ({"defaults": {"should_trigger": False}}, {"type": "trigger"}, ["not plants"]),
        ({"defaults": {"expect": "fire"}}, {"type": "negative"}, ["not plants"]),
        ({"defaults": {"expect": "fire"}}, {"expected_skill": "none"}, ["direct"]),
        ({"defaults": {"expect": "fire"}}, {"not_skill": "plants"}, ["not plants"]),
        ({"defaults": {"expected_skill": "plants"}}, {"route": "chores"}, ["chores"]),
        ({"should_trigger": False, "version": 2}, {}, ["not plants"]),
        ({"type": "negative", "timeout_seconds": 9}, {}, ["not plants", "timeout: 9"]),
    ],
)
def test_a_key_beside_the_list_is_a_default(vault, beside, own, row):
    document = {"skill": "plants", **beside, "tests": [{"prompt": WATER, **own}]}
    assert drafted(vault, document) == ([tuple(row)], [])


def test_files_beside_the_list_come_with_each_entry(vault):
    files = [{"path": "a.md", "text": "fern"}]
    [row], listed = drafted(
        vault, {"skill": "plants", "files": files, "tests": [{"prompt": WATER}]}
    )
    assert row[-1] == "attach: a.md" and not listed


def test_a_plain_list_and_an_inner_group_follow_their_defaults(vault):
    plain = {"skill": "plants", "defaults": {"should_trigger": False}, "queries": [WATER]}
    assert drafted(vault, plain) == ([("not plants",)], [])
    group = {"skill": "chores", "positive": ["a"], "negative": ["b"]}
    nested = {"defaults": {"expect": "fire", "contains": "x"}, "suites": [group]}
    assert drafted(vault, nested) == ([("chores", "x"), ("not chores", "x")], [])


@pytest.mark.parametrize(
    ("beside", "name"),
    [
        ({"defaults": {"max_words": 3}}, "max_words"),
        ({"defaults": {"prompt": "Be brief"}}, "prompt"),
        ({"system_prompt": "Be brief"}, "system_prompt"),
        ({"skills": ["plants", "chores"]}, "skills"),
        ({"limits": {"false_triggers": 0}}, "limits"),
    ],
)
def test_a_key_beside_the_list_that_has_no_use_is_listed(vault, beside, name):
    document = {"skill": "plants", **beside, "tests": [{"prompt": WATER, "should_trigger": True}]}
    rows, [listed] = drafted(vault, document)
    assert rows == [("plants",)] and listed.startswith("Entry 1 lacks") and f"`{name}`" in listed


def test_promptfoos_defaults_that_have_no_use_are_listed(vault):
    tests = [{"vars": {"query": WATER, "skill": "plants"}}]
    for usual in ({"options": {"transform": "x"}}, "file://usual.yaml"):
        rows, [listed] = drafted(vault, {"defaultTest": usual, "tests": tests})
        assert len(rows) == 1 and "`defaultTest`" in listed


@pytest.mark.parametrize(
    ("group", "own"),
    [
        ("tests", {"expect": "ask"}),
        ("positive", {"expect": "ask"}),
        ("tests", {"expect": "a question about which plant is meant"}),
        ("tests", {"expect": {"action": "confirm"}}),
        ("tests", {"expected": ["fire", "defer"]}),
        ("tests", {"expected_behavior": "clarify"}),
        ("tests", {"label": "询问"}),
        ("tests", {"category": "ambiguous"}),
        ("tests", {"should_ask": True}),
        ("tests", {"should_trigger": None}),
        ("tests", {"should_trigger": True, "expected": False}),
        ("tests", {"skill": "plants", "expect": "ask", "not_skill": "chores"}),
        ("tests", {"expected_skill": "plants", "expect": "ask"}),
        ("borderline", {}),
    ],
)
def test_an_expectation_that_is_no_clear_yes_never_becomes_a_positive(vault, group, own):
    document = {"skill": "plants", "negative": ["hi"], group: [{"prompt": WATER, **own}]}
    rows, [listed] = drafted(vault, document)
    assert rows == [("not plants",)] and "is left out" in listed


def test_an_entry_of_a_negative_list_never_becomes_a_positive(vault):
    entries = [{"prompt": "a", "expected": True}, {"prompt": "b", "should_trigger": True}]
    rows, [listed] = drafted(vault, {"skill": "plants", "negative": entries})
    assert rows == [("not plants",)] and "says both" in listed


def test_a_short_answer_is_no_doubt_where_the_route_is_stated_or_not_asked(vault):
    entries = [
        {"input": "a", "expected": "Paris"},
        {"input": "b", "expected": "Rome", "route": "kb"},
    ]
    assert drafted(vault, entries) == ([("", "judge: Paris"), ("kb", "judge: Rome")], [])


def test_a_huge_yaml_file_is_refused_before_it_is_built(vault):
    path = vault.write("../a.yaml", "- prompt: hello\n  skill: chores\n" * 200_000)
    assert "300,000 values" in vault.run("import", path, "--yes").json["error"]
