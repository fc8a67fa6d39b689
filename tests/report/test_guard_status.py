"""What `stats`, the note and `doctor` say between two nights."""

import pytest

from assistant_test.catalog.bot import NOT_REPRODUCED
from assistant_test.data.problem import Problem, with_problems
from assistant_test.report.brief import brief_of
from assistant_test.results.guard_state import GuardState, path_of_state
from assistant_test.workspace.workspace import Workspace
from tests.support.messages_server import refuse, steps, use
from tests.support.vault import CASES, PASSPORT, row

REPORT = "persona/tests/report.md"


@pytest.fixture(autouse=True)
def _a_quiet_night(vault, server):
    vault.settings(backend="anthropic", confirm=False, alert=["true"])
    vault.cases(row(PASSPORT, "kb", "2031"))
    server.script = steps(use("kb"), "In 2031.")
    vault.run("guard")


def stats(vault):
    return vault.cli("stats", "--chat").out


def test_a_broken_case_is_told_once_and_is_not_open_when_it_has_passed(vault, server):
    usual, server.script = server.script, steps(use("kb"), "No idea.")
    vault.write("CLAUDE.md", "Guess.")
    vault.run("guard")
    for text in (stats(vault), vault.read(REPORT)):
        assert "CLAUDE.md" in text and "Open:" not in text
    vault.run("--backend", "local")  # its pass says nothing of the model
    assert "Open: CLAUDE.md" in vault.cli("doctor", "--brief").out
    server.script = usual
    vault.write("CLAUDE.md", "Look it up.")
    vault.run()
    assert stats(vault).splitlines()[1] == "Fixed: #1 passes again."
    for text in (stats(vault), vault.read(REPORT), vault.cli("doctor", "--brief").out):
        assert "Open:" not in text
    assert "Open: CLAUDE.md" in GuardState.load(vault.tests).how_it_goes()[0]


@pytest.mark.parametrize("trouble", ["there is no case", "401"])
def test_the_first_line_is_no_pass_while_the_guard_cannot_run(vault, server, trouble):
    assert stats(vault).startswith("PASS")
    server.script = steps(refuse(401))
    if trouble != "401":
        vault.write(CASES, "")
    vault.cli("guard")
    first = stats(vault).splitlines()[0]
    assert first.startswith("Not all is well") and trouble in first


def test_a_new_effect_is_told_once_and_on_another_machine_too(vault, server):
    server.script = steps(use("kb"), vault.write_call("kb/new.md"), "In 2031.")
    vault.write("CLAUDE.md", "Take notes.")
    vault.run("guard")
    assert stats(vault).count("now writes in kb/") == 1
    path_of_state(vault.tests).unlink()
    assert "now writes in kb/" in stats(vault) and stats(vault).endswith("explain 1\n")


def test_the_phone_gets_no_warning_that_the_owner_cannot_act_on(vault):
    messages = (f"{NOT_REPRODUCED}auto mode.", "bot.py changed.")
    problems = [Problem.warning("launch.md", None, each) for each in messages]
    run = with_problems(next(Workspace.open(vault.path).store.runs()), problems)
    assert brief_of(run).details == ["Warning: launch.md: bot.py changed."]
