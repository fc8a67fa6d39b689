"""A laptop and a server share a vault and a project, and have them in different places."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from assistant_test.workspace.machine import LAUNCHER
from tests.support.messages_server import call, steps
from tests.support.transcripts import Transcript
from tests.support.vault import PASSPORT, Vault, row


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
