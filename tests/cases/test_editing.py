"""`add`, `exclude`, `include` and `delete` lose nothing."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from assistant_test.authoring.drafts import draft
from assistant_test.cases import editor
from assistant_test.cases.parser import parse
from tests.cases.test_case_files import EXPECTED, SAMPLES, TABLE
from tests.support.strategies import CHARACTERS
from tests.support.vault import CASES, PASSPORT, finish, row

READABLE = [name for name, expected in EXPECTED.items() if expected["result"] == "same"]


def add(vault, message="wifi?", skill="kb", *more):
    return vault.run("add", "--input", message, "--skill", skill, "--yes", *more)


@pytest.mark.parametrize("name", READABLE)
def test_edits_keep_every_other_byte(vault, name):
    original = vault.write(CASES, (SAMPLES / name).read_bytes()).read_bytes().decode()
    for change in ("exclude", "include"):
        assert len(vault.run(change, EXPECTED[name]["cases"][-1]["id"]).json[f"{change}d"]) == 1
    assert vault.read(CASES) == original
    added = add(vault, "wifi?", "kb", "--section", "Home").json
    assert vault.read(CASES).count("\r\n") in (0, vault.read(CASES).count("\n"))
    vault.run("delete", added["id"])
    assert vault.read(CASES) in (original, original + "\n")


def test_a_row_goes_above_block_ids_with_its_callout_and_a_fresh_id(vault):
    head = "## Home\n> | Input | ID | Notes | Skill |\n> |-|-|-|-|\n> | hi | 1 | mine | kb |\n"
    tail = "<!-- TBLFM: @>$1=1 -->\n^block\n\n%%\n| old | 7 | | kb |\n%%"
    vault.write(CASES, head + tail)
    add(vault)
    assert vault.read(CASES) == f"{head}> | wifi? | 8 |  | kb |\n{tail}"


def test_a_new_table_has_a_blank_line_before_it(vault):
    vault.write(CASES, "## KB\n- a list item")
    add(vault, "wifi?", "kb", "--contains", "$1,200", "--tag", "#Home")
    assert vault.read(CASES).startswith("## KB\n- a list item\n\n| ID |")
    assert vault.read(CASES).endswith('| 1 | wifi? | kb | "$1,200" | home |\n')


def test_the_section_that_fits_is_chosen(example):
    assert add(example, "When does the car insurance renew?").json["section"] == "KB - Car"
    assert add(example, "Any new mail?", "gmail").json["section"] == "Gmail"
    example.skill("poems", "Verse.")
    assert add(example, "A sonnet", "poems").json["section"] == "Poems"


def test_a_case_that_would_fail_lint_is_not_added(vault):
    before = vault.read(CASES)
    assert add(vault, "hi", "gametime").code == 2 and vault.read(CASES) == before


def test_the_interview_suggests_the_skill_and_the_facts(vault, typed):
    typed(f"{PASSPORT}\n\n\n\n\n")
    asked = vault.cli("add")
    assert "Skill [kb]" in asked.err and "It expires in 2031" in asked.text
    [case] = vault.run("list").json["cases"]
    assert (case["input"], case["expect_skill"]) == (PASSPORT, "kb")
    assert "2031" in case["expect_contains"]
    assert vault.cli("add").code == 2  # nobody answers


def test_excluded_cases_stay_out_and_saved_runs_keep_deleted_ones(vault):
    vault.cases(row(PASSPORT, "kb"), row("hi", "direct"))
    vault.run("exclude", 2)
    assert list(vault.run().statuses) == [1]
    vault.run("delete", 1)
    assert vault.run("explain", 1).json["result"]["input"] == PASSPORT


@pytest.mark.slow
def test_six_adds_at_once_give_six_ids(vault):
    adding = [
        vault.start("add", "--input", n, "--skill", "kb", "--yes", "--json") for n in range(6)
    ]
    assert sorted(finish(process).json["id"] for process in adding) == list(range(1, 7))
    assert len(vault.run("list").json["cases"]) == 6


def test_a_save_between_our_read_and_write_is_kept(vault, monkeypatch):
    real = editor.append

    def save_then_append(file, drafts):
        if not file.cases:
            vault.cases(row("typed in Obsidian", "kb"))
        return real(file, drafts)

    monkeypatch.setattr(editor, "append", save_then_append)
    add(vault)
    listed = [(case["id"], case["input"]) for case in vault.run("list").json["cases"]]
    assert listed == [(1, "typed in Obsidian"), (2, "wifi?")]


MARKS = [*'|\\`",，;\n \t#\u2028｜', "<br>", "%%", "<!--", "[[", "]]", "^id", "“", "```"]
TEXT = st.lists(st.sampled_from(MARKS) | st.text(CHARACTERS, max_size=3), max_size=8).map("".join)


@given(TEXT.filter(str.strip), st.lists(TEXT, max_size=3))
def test_any_text_added_reads_back_the_same(message, facts):
    case = draft(message, "kb", contains=facts, section="Home")
    text, _ = editor.append(parse(f"## Home\n{TABLE}| 1 | hi | kb |\n"), [case])
    file = parse(text)
    assert not file.problems
    assert (file.cases[1].input, file.cases[1].expect_contains) == (
        case.input,
        case.expect_contains,
    )
