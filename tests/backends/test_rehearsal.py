"""The dry run tries itself on the owner's machine, and its own faults are no verdicts."""

import re
import stat
from pathlib import Path

import pytest

from assistant_test.dryrun.tools.policy import ToolPolicy
from assistant_test.replay import owners_texts
from tests.support.messages_server import bash, steps
from tests.support.vault import row

pytestmark = pytest.mark.rehearses


@pytest.fixture(autouse=True)
def cases(vault, server, claude_code):
    vault.settings(backend=claude_code, confirm=False)
    vault.cases(row("talk", "direct", "ok"), row("save", "", "Saved"))
    saving = steps(bash("git commit -q --allow-empty -m Save && echo Saved"))
    server.script = lambda each: (saving if each.said[0] == "save" else steps())(each)
    vault.repository()


@pytest.mark.parametrize("machine", ["overlay", "no overlays", "none"], indirect=True)
def test_it_is_played_once_with_neither_the_model_nor_the_owners_settings(
    vault, server, machine, monkeypatch
):
    vault.claude_settings("../.claude/settings.json", disableAllHooks=True)
    from assistant_test.backends.claude_code import rehearsal_conversation  # it needs the SDK

    rehearsals, rehearse = [], rehearsal_conversation.rehearse

    async def noted(*given):
        rehearsals.append(await rehearse(*given))
        return rehearsals[-1]

    monkeypatch.setattr("assistant_test.backends.claude_code.backend.rehearse", noted)
    before = vault.snapshot()
    assert vault.run(1).code == vault.run(1).code == 0 and vault.snapshot() == before
    [rehearsal] = rehearsals
    assert not any(rehearsal.faults.values()) and len(server.requests) == 2
    assert ("git" in rehearsal.faults) == (machine != "none")


def test_a_step_that_fails_makes_its_cases_unverified(vault, macos, monkeypatch):
    monkeypatch.setattr(
        "assistant_test.backends.claude_code.wrapper_scripts.before_each_command",
        lambda _, own: f"export PATH={own}:$PATH",
    )
    run = vault.run()
    assert run.statuses == {1: "pass", 2: "unverified"} and "rehearsal of 'git'" in run.evidence(2)


def test_if_containment_fails_nothing_runs(vault, server, sandbox, monkeypatch):
    monkeypatch.setattr(ToolPolicy, "_is_permitted", lambda *_: True)
    refused = vault.cli()
    assert refused.code == 2 and "really ran" in refused.err and not server.requests
    checkup = vault.run("doctor")
    assert checkup.code == 1 and "No case will run" in checkup.out


def test_a_recording_that_could_miss_an_edit_is_not_trusted(vault, sandbox, monkeypatch):
    monkeypatch.setattr(owners_texts, "OWNERS_OPENING", re.compile("Contents of "))
    assert vault.run(1).code == 0
    run = vault.run(1, "--offline")
    assert run.status == "unverified" and "would not notice an edit" in run.evidence()


def test_the_debug_log_has_the_steps_and_no_secret_or_message(vault, sandbox):
    vault.write(".env", "TOKEN=hunter2-hunter2")
    vault.mcp_server()
    vault.write("bin/server.py", "raise SystemExit('hunter2-hunter2 is refused')")
    vault.cases(row("my-private-words", "direct", "ok"))
    path = Path(vault.cli("--debug").err.partition("The log is at ")[2].strip())
    log = path.read_text()
    assert (
        "rehearsal of git: ok" in log and "[redacted] is refused" in log and "case 1: pass" in log
    )
    assert "my-private-words" not in log and str(Path.home()) not in log
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
