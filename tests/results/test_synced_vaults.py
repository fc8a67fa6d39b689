"""What sync clients leave behind, and what another device can open."""

import shutil

import pytest

from assistant_test.report import markdown
from tests.support.vault import CASES, PASSPORT, row

MARKS = [" 2", ".sync-conflict-20300101-101500-ABCDEFG", "-LAPTOP", " (conflicted copy 2030-01-01)"]


@pytest.fixture(autouse=True)
def one_case(vault):
    vault.cases(row(PASSPORT, "kb", "2031"))


@pytest.mark.parametrize("mark", MARKS)
def test_a_copy_of_the_newest_result_hides_no_flip(vault, mark):
    vault.run()
    vault.edit("kb/passport.md", "2031", "1999")
    name = vault.run().json["name"]
    shutil.copy(vault.tests / f"{name}.json", vault.tests / f"{name}{mark}.json")
    stats = vault.stats()
    assert (stats.verdicts, stats.json["run"]) == ({1: "regressed"}, name)
    assert f"a copy of {name}.json" in stats.warnings


@pytest.mark.parametrize("mark", MARKS)
def test_a_copy_of_a_note_or_of_the_cases_is_warned_of(vault, mark):
    vault.write(f"kb/passport{mark}.md", vault.read("kb/passport.md"))
    vault.edit("kb/passport.md", "2031", "1999")
    vault.write(f"persona/tests/cases{mark}.md", vault.read(CASES))
    run = vault.run()
    assert f"passed on kb/passport{mark}.md" in run.warnings and "into cases.md" in run.warnings


def test_a_numbered_note_with_no_original_is_no_copy(vault):
    (vault.path / "kb/passport.md").rename(vault.path / "kb/passport 2.md")
    assert vault.run().json["problems"] == []


@pytest.mark.parametrize(
    ("header", "is_warned"), [("# | Prompt | Expected Skill", True), ("# | Room | Owner", False)]
)
def test_a_pasted_table_of_cases_is_warned_of(vault, header, is_warned):
    vault.write(CASES, f"{vault.read(CASES)}\n| {header} |\n|-|-|-|\n| 1 | hi | kb |\n")
    assert ("this table is not run" in vault.run().warnings) is is_warned


def test_results_stay_out_of_git_and_all_else_goes_in(vault):
    vault.write("persona/tests/fixtures/WebSearch.json", "[]")
    for command in ("init", "run", "baseline"):
        vault.cli(command)
    vault.commit()
    tracked = vault.git("-C", vault.tests, "ls-files").split()
    kept = ["baselines/local.json", "cases.md", "fixtures/WebSearch.json", "settings.md"]
    assert tracked == [".gitignore", *kept]


def test_the_report_note_has_no_path_of_this_machine(vault):
    vault.edit("kb/passport.md", "2031", "1999")
    vault.run()
    note = vault.read("persona/tests/report.md")
    assert "SKILL.md" in note and str(vault.path) not in note


def test_nor_has_the_evidence_that_it_quotes(vault):
    paths = f"{vault.path}/kb/a_b.md or {vault.path.parent}/c.md"
    markdown.replace_note(vault.tests / "report.md", "", [paths, markdown.Markdown(paths)])
    escaped, plain = vault.read("persona/tests/report.md").split("\n\n")
    assert escaped.replace("\\_", "_") == plain.strip() == "⟦vault⟧/kb/a_b.md or ⟦home⟧/c.md"
