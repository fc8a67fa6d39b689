"""A laptop and a server share a vault and a project, and have them in different places."""

import json
import shutil
import subprocess
import sys
from datetime import datetime
from pathlib import Path

import pytest

from assistant_test.data.result import CaseResult
from assistant_test.data.run import Run
from assistant_test.workspace.locations import LAUNCHER
from assistant_test.workspace.workspace import Workspace
from tests.support.messages_server import call, if_seen, steps
from tests.support.transcripts import Transcript
from tests.support.vault import PASSPORT, Vault, row

SEEN = if_seen("at 4471", "At 4471.", "I do not know.")


def texts_in(*folders):
    paths = ((top, path) for top in folders for path in top.rglob("*") if path.is_file())
    return {path.relative_to(top): path.read_bytes() for top, path in paths}


@pytest.fixture
def project(vault):
    vault.write("../bot/CLAUDE.md", "Be brief.\n")
    return Path.home() / "bot"


@pytest.fixture
def sync_to_the_server(vault, project, tmp_path, monkeypatch, capsys):
    """Another home, another installation, and folders that are not even side by side."""

    def sync():
        (home := tmp_path / "root").mkdir()
        monkeypatch.setenv("HOME", str(home))
        monkeypatch.chdir(home)
        (tmp_path / "opt").symlink_to(sys.prefix)
        python = tmp_path / "opt" / Path(sys.executable).relative_to(sys.prefix)
        monkeypatch.setattr(sys, "executable", str(python))
        there = Vault(Path(shutil.move(vault.path, tmp_path / "srv/data/Notes")), capsys)
        return there, Path(shutil.move(project, tmp_path / "app"))

    return sync


def test_neither_changes_what_the_other_wrote_and_the_chat_works_on_both(
    vault, project, sync_to_the_server, tmp_path
):
    vault.cases(row(PASSPORT, "kb", "2031"))
    Transcript(vault, folder=project).by_a_bot(f"Help them. Notes: {vault.path}/kb").turn(
        "Hi", "Hi"
    )
    vault.add_settings(launch="bot")
    vault.cli("init", "--project", project, "--yes")
    written = texts_in(vault.path, project)
    assert {"launch.md", "settings.local.json", "SKILL.md"} <= {path.name for path in written}
    for name, content in written.items():
        assert str(tmp_path).encode() not in content and sys.prefix.encode() not in content, name
    assert vault.run().code == 0

    server, its_project = sync_to_the_server()
    written = texts_in(server.path, its_project)
    assert "init --project" in server.cli("list").err
    server.cli("init", "--project", its_project, "--yes", "--force")
    assert texts_in(server.path, its_project) == written

    chat = Transcript(server, folder=its_project, days_ago=0).turn("/assistant-test", "")
    shutil.move(server.path.parent / ".claude", Path.home())
    variables = {"HOME": Path.home(), "CLAUDECODE": "1", "CLAUDE_CODE_SESSION_ID": chat.path.stem}
    line = f"{LAUNCHER} --chat stats --brief"
    done = subprocess.run(line, shell=True, env=variables, capture_output=True, text=True)
    assert done.returncode == 0 and "1 of 1" in done.stdout, done.stderr
    run = server.run().json
    assert run["verdict"] == "pass" and not run["comparison"]["flipped"]


@pytest.fixture
def play_on(server):
    """The model reads a file of the project, and a note."""

    def play(vault, project, *arguments):
        reads = [project / "hours.txt", vault.path / "kb/paths.md"]
        server.script = steps(*(call("Read", file_path=str(each)) for each in reads), SEEN)
        return vault.run(*arguments, "--project", project)

    return play


def test_a_run_of_the_other_is_graded_and_explained_as_its_own(
    vault, project, sync_to_the_server, play_on
):
    vault.settings(backend="anthropic", confirm=False)
    (vault.path / "CLAUDE.md").unlink()  # only the project has one
    vault.write("../bot/hours.txt", "It opens at 4471.\n")
    vault.write("kb/paths.md", "⟦vault⟧ is a mark.\n")
    checks = "calls: Read(hours.txt); reads: kb/paths.md"
    vault.cases(row("When does ⟦home⟧ open?", contains="4471", checks=checks))
    assert play_on(vault, project).status == "pass"
    play_on(vault, project, "baseline")
    for name, content in texts_in(vault.tests).items():
        assert bytes(Path.home()) not in content, name

    other, its_project = sync_to_the_server()
    assessed = play_on(other, its_project, "assess").json
    assert (assessed["holding"], assessed["findings"]) == (1, [])
    (its_project / "hours.txt").write_text("It is closed.\n")
    [flip] = play_on(other, its_project).json["comparison"]["flipped"]
    assert [each["name"] for each in flip["causes"]] == [f"{its_project}/hours.txt"]
    plan = play_on(other, its_project, "explain", 1, "--prove", "--plan").out
    assert "hours.txt" in plan and "CLAUDE.md" not in plan


def test_paths_at_the_start_of_a_line_and_the_memory_are_read_as_its_own(
    vault, project, sync_to_the_server
):
    def paths_of(workspace):
        memory = workspace.assistant.config.memory_folder
        return f"{workspace.assistant.vault}/a\n{workspace.assistant.project}/b\t{memory}/c.md"

    here = Workspace.open(vault.path, project)
    result = CaseResult(id=1, status="pass", response_snippet=paths_of(here))
    here.store.save(Run(timestamp=datetime.now(), results=[result]))
    other, its_project = sync_to_the_server()
    there = Workspace.open(other.path, its_project)
    assert next(there.store.runs()).results[0].response_snippet == paths_of(there)


def test_a_row_that_names_a_path_is_not_edited_by_the_move(vault, project, sync_to_the_server):
    vault.cases(row(f"{PASSPORT} Look in {vault.path}/kb", "kb"))
    vault.run("--project", project)
    other, its_project = sync_to_the_server()
    assert other.run("--project", its_project).json["comparison"]["edited"] == []


def test_an_older_run_still_knows_the_files_of_the_project(vault, project):
    vault.cases(row(PASSPORT, "kb"))
    inputs = vault.run("--project", project).json["inputs"]
    [saved] = vault.saved
    assert "$CLAUDE_PROJECT_DIR/" in saved.read_text()
    saved.write_text(saved.read_text().replace("$CLAUDE_PROJECT_DIR/", "../bot/"))
    assert next(Workspace.open(vault.path, project).store.runs()).inputs == inputs


def test_frozen_answers_fit_the_same_call_on_the_other(
    vault, project, sync_to_the_server, server, sandbox
):
    def look_in(folder):
        queries = [f"{folder}/a", f"{folder}/b"]
        server.script = steps(*(call("mcp__gmail__search", query=each) for each in queries))

    vault.mcp_server()
    vault.settings(backend="anthropic")
    look_in(vault.path)
    vault.cli("try", "Find them", "--freeze", "found")
    frozen = json.loads(vault.read("persona/tests/fixtures/found/mcp__gmail__search.json"))
    assert str(vault.path) not in str(frozen)
    frozen[1]["answer"] = "It is in ⟦vault⟧/b"
    vault.write("persona/tests/fixtures/found/mcp__gmail__search.json", json.dumps(frozen))
    vault.cases(row("Find them", checks="fixtures: found; max-seconds: 999"))

    other, _ = sync_to_the_server()
    look_in(other.path)
    assert f"It is in {other.path}/b" in other.run().reply
