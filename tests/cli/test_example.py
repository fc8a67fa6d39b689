"""The example passes, and is not rigged to."""

import re

import pytest

from tests.support.vault import REPOSITORY, finish


@pytest.mark.slow
def test_it_passes_and_leaves_every_other_byte_alone(example):
    before = example.snapshot()
    run = finish(example.start("--json"))
    assert (run.code, run.err, run.json["passed"], run.json["left_out"]) == (0, "", 34, 10)
    assert len({each["actual_skill"] for each in run.json["results"]}) == 9
    assert run.effects(1) == [("change", "persona/game-time.md")]
    assert example.snapshot() == before


def test_it_passes_with_no_sandbox(example, no_sandbox):
    before = example.snapshot()
    run = example.run()
    assert (run.code, run.json["isolation"]) == (0, "copy")
    assert example.snapshot() == before


def test_it_passes_on_the_semantic_router_which_also_crosses_languages(example, semantic):
    example.edit("persona/tests/settings.md", "router: lexical\n", "")
    example.cli("add", "--input", "Когда истекает мой паспорт?", "--skill", "kb", "--yes")
    run = finish(example.start("--json"))
    assert {id: run.evidence(id) for id, status in run.statuses.items() if status != "pass"} == {}
    assert (run.json["router"], run.json["passed"]) == ("semantic", 35)


def test_it_lints_clean(example):
    assert example.run("lint").json == {"problems": []}


def test_running_it_leaves_git_clean(example):
    ignored = (REPOSITORY / ".gitignore").read_text().replace("vault_example/", "")
    example.write(".gitignore", ignored)
    example.commit()
    for command in ("run", "baseline", "explain 1 --bundle"):
        assert example.cli(*command.split()).code == 0
    assert example.git("status", "--porcelain") == ""


def test_a_renewed_passport_passes_but_a_changed_literal_regresses_with_its_note(example):
    example.run("--skill", "kb")
    example.edit("kb/passports.md", "2031", "2041")
    example.edit("kb/car.md", "$1,200", "$1,300")
    example.edit(".claude/skills/kb/SKILL.md", "recipes.", "recipes, pets.")  # moves no route
    assert example.run("--skill", "kb").code == 1
    [flip] = example.stats().json["flipped"]
    assert (flip["id"], flip["verdict"]) == (8, "regressed")
    assert [(each["kind"], each["name"]) for each in flip["causes"]] == [("note", "kb/car.md")]
    example.edit("kb/car.md", "$1,300", "$1,200")
    assert example.run("--skill", "kb").verdicts == {8: "fixed"}


def test_a_blanked_description_is_a_regression(example):
    example.run("routing")
    skill = ".claude/skills/game-time/SKILL.md"
    example.write(
        skill, re.sub(r"(?s)description:.*?\n---", "description:\n---", example.read(skill))
    )
    assert example.run("routing").result(1)["status"] == "fail"
    flip = example.stats().json["flipped"][0]
    assert (flip["id"], flip["causes"][0]["kind"]) == (1, "description")


def test_the_ledger_and_the_servers_are_really_read(example):
    example.edit("persona/game-time.md", "+60", "+61")
    example.edit("services/calendar.json", "15:30", "16:45")
    assert example.run(3, 15, 18).statuses == {3: "fail", 15: "fail", 18: "pass"}
