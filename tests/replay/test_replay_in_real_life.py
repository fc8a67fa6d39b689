"""A recording holds on another day, login and address, and any edit of the owner's voids it."""

import json
import os
import shutil
import time

import pytest

from assistant_test.dryrun.system import fake_clock
from assistant_test.replay import recording, timeline
from assistant_test.results.recordings import FORMAT
from tests.conftest import require
from tests.replay.test_replay import PASSPORT_NOTE, SEEN, SKILL, Suite, recordings
from tests.support.messages_server import (
    bash,
    call,
    delegate,
    steps,
    together,
    use,
)
from tests.support.vault import CASES, PASSPORT, SAMPLE_FILES, hooks, row

pytestmark = pytest.mark.slow

REAL_SERVICE = "_CLAUDE_CODE_ASSUME_FIRST_PARTY_BASE_URL"
SETTINGS = ".claude/settings.json"


def context(event, text):
    output = {"hookSpecificOutput": {"hookEventName": event, "additionalContext": text}}
    return hooks(event, f"echo '{json.dumps(output)}'")


def log_in(monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    monkeypatch.setenv("CLAUDE_CODE_OAUTH_TOKEN", "dummy-login-5150")
    monkeypatch.setenv(REAL_SERVICE, "1")


@pytest.fixture
def zone(monkeypatch):
    def move_to(name):
        monkeypatch.setenv("TZ", name)
        time.tzset()

    yield move_to
    monkeypatch.delenv("TZ", raising=False)
    time.tzset()


EDITS = {
    "a tool's result": (PASSPORT_NOTE, "X1234567", "X7"),
    "a mentioned file": ("kb/wifi.md", "LinHouse", "Attic"),
    "the instructions": ("CLAUDE.md", "helpful", "rude"),
    "a description": (".claude/skills/game-time/SKILL.md", "piano", "violin"),
    "a description's later line": (SKILL, "tickets", "visas"),
    "a skill's text": (SKILL, "as asked", "more"),
    "a subagent's text": (".claude/agents/finder.md", "Find it.", "Find."),
    "a hook at the start": (SETTINGS, "second part", "other part"),
    "a hook after a call": (SETTINGS, "Checked", "Unchecked"),
    "the output style": (".claude/output-styles/calm.md", "Be calm", "Be loud"),
    "a tool's description": ("bin/server.py", '"list_labels"', '"list_labels", "description": "a"'),
    "a server's instructions": ("bin/server.py", "Search before", "Ask before"),
    "the language": (SETTINGS, "chinese", "french"),
    "the effort": (SETTINGS, '"language"', '"effortLevel": "low", "language"'),
    "a denied tool": (SETTINGS, '"language"', '"permissions": {"deny": ["WebSearch"]}, "language"'),
    "the model": ("persona/tests/settings.md", "backend:", "model: opus\nbackend:"),
}


@pytest.fixture
def subscribers_suite(vault, server, claude_code, sandbox, monkeypatch):
    """One of everything, recorded on a login at the real address, which are then taken away."""

    def recorded(**more):
        vault.skill("kb", "Notes.\n\n- passport: tickets too")
        vault.subagent("finder")
        vault.mcp_server("gmail", "instruct")
        vault.write(".claude/output-styles/calm.md", "---\nname: calm\n---\nBe calm.")
        declared = hooks("SessionStart", "printf 'First.\\n\\n# Notes\\nThe second part.'")
        declared |= context("PostToolUse", "Checked")
        vault.claude_settings(language="chinese", outputStyle="calm", hooks=declared, **more)
        reads = [vault.read_call(name) for name in (PASSPORT_NOTE, "persona/USER.md", "CLAUDE.md")]
        finding = call("ToolSearch", query="select:mcp__gmail__search")
        script = steps(use("kb"), together(*reads), delegate("finder"), finding, SEEN)
        log_in(monkeypatch)
        suite = Suite(vault, server, claude_code, {"see @kb/wifi.md": script})
        monkeypatch.delenv(REAL_SERVICE)
        return suite

    return recorded


def test_it_holds_without_the_login_and_each_edit_voids_it(vault, subscribers_suite, monkeypatch):
    suite = subscribers_suite()
    vault.write("other.md", "x")
    assert suite.paid_for() == set() and suite.last.result()["replayed"]
    monkeypatch.delenv("CLAUDE_CODE_OAUTH_TOKEN")
    assert suite.paid_for("--offline") == set() and suite.last.code == 0, suite.last.evidence()
    missed = []
    for name, (file, old, new) in EDITS.items():
        text = vault.read(file)
        vault.edit(file, old, new)
        if "no longer matches" not in vault.run("--offline").evidence():
            missed.append(name)
        vault.write(file, text)
    shutil.rmtree(vault.path / ".claude/skills/game-time")
    assert not missed and "-- game-time" in vault.run("--offline").evidence()


def test_so_too_on_a_model_that_gets_its_context_inside_the_results(vault, subscribers_suite):
    subscribers_suite(model="claude-haiku-4-5")
    assert vault.run("--offline").code == 0
    vault.edit(*EDITS["a hook after a call"])
    assert "+Unchecked" in vault.run("--offline").evidence().replace("additional context: ", "")


@pytest.mark.parametrize(
    ("backend", "with_libfaketime"),
    [("anthropic", True), ("anthropic", False), ("claude-code", False)],
    indirect=["backend"],
)
def test_it_runs_at_its_own_moment_and_in_its_own_zone(
    vault, server, backend, sandbox, zone, monkeypatch, with_libfaketime
):
    require(shutil.which("node") and fake_clock.libfaketime(), "needs node and libfaketime")
    if not with_libfaketime:
        monkeypatch.setattr(fake_clock, "libfaketime", lambda: None)
    vault.repository()
    python = "from datetime import *; print(date.today(), datetime.now().strftime('%A'))"
    commands = {
        "journal": "mkdir -p J; date; date -d tomorrow +%F; echo ran >> J/$(date +%F).md",
        "stamp": "f=kb/$(date +%Y%m%d%H%M%S%N).md; echo idea > $f; echo $f",
        "commit": "echo x >> kb/wifi.md && git commit -am 'Log it' && git push && git log -1",
        "scripts": f'python3 -c "{python}"; node -p "new Date().toDateString()"',
    }
    zone("Etc/GMT+12")
    scripts = {name: steps(bash(line), "2031") for name, line in commands.items()}
    suite = Suite(vault, server, backend, scripts)
    vault.edit(CASES, "journal |  | 2031 |  | ", "journal |  | 2031 |  | writes: J/{today}.md")
    zone("Etc/GMT-14")
    assert suite.paid_for() == set() and suite.last.code == 0


@pytest.mark.parametrize("with_libfaketime", [True, False])
def test_scripts_see_the_recordings_day(vault, server, sandbox, monkeypatch, with_libfaketime):
    """The recording is made as if three days ago, by a replay's own clock."""
    require(shutil.which("node") and fake_clock.libfaketime(), "needs node and libfaketime")
    if not with_libfaketime:
        monkeypatch.setattr(fake_clock, "libfaketime", lambda: None)
    then = timeline.Timeline(time.time() - 3 * 86_400, 0, "UTC", is_replay=True)
    python = "from datetime import *; print(date.today(), datetime.now().date())"
    line = f'date +%F; python3 -c "{python}"; node -p "new Date().toISOString().slice(0, 10)"'
    with monkeypatch.context() as earlier:
        earlier.setattr(timeline.Timeline, "from_now", lambda: then)
        suite = Suite(vault, server, "anthropic", {"days": steps(bash(line), "2031")})
    assert server.requests[-1].results[0].split() == [str(then.started.date())] * 4
    assert suite.paid_for("--offline") == set() and suite.last.code == 0
    assert "The oldest recording is 3 days old" in vault.cli("--offline").text


def test_the_owners_own_commit_does_not_void_the_attempts(vault, server, sandbox):
    vault.repository()
    saving = bash("echo x >> kb/wifi.md && git commit -am 'Log it' && git push")
    suite = Suite(vault, server, "anthropic", {"save": steps(saving, "2031")})
    vault.write("other.md", "x")
    vault.commit()
    vault.git("push", "-q")
    assert suite.paid_for() == set() and suite.last.result()["replayed"]


class TestOnAnthropic:
    @pytest.fixture
    def suite(self, vault, server):
        scripts = {"routes": steps(use("kb")), "reads": steps(vault.read_call(PASSPORT_NOTE), SEEN)}
        return Suite(vault, server, "anthropic", scripts)

    def test_an_old_recording_is_only_good_offline(self, vault, suite, monkeypatch):
        monkeypatch.setattr(recording.Recording, "days_old", 9.5)
        assert suite.paid_for("--offline") == set() and suite.last.code == 0
        assert "2 cases recorded 9 days ago" in suite.last.warnings
        vault.settings(backend="anthropic", **{"max-age": 10})
        assert suite.paid_for() == set()
        vault.settings(backend="anthropic")
        assert suite.paid_for() == {"routes", "reads"}

    def test_the_plan_finds_out_what_an_edit_costs(self, vault, server, suite):
        server.requests.clear()
        vault.edit(PASSPORT_NOTE, "X1234567", "X7")
        plan = vault.run("--changed", "--plan").json
        assert [each["replayed"] for each in plan["cases"]] == [True, False]
        vault.edit("CLAUDE.md", "helpful", "rude")
        plan = vault.run("--changed", "--plan").json
        assert (plan["attempts"], plan["replayed"]) == (2, 0) and plan["expected_tokens"] > 0
        assert not server.requests

    def test_the_note_keeps_what_offline_could_not_replay(self, vault, suite):
        vault.edit(PASSPORT_NOTE, "X1234567", "X7")
        assert vault.run("--offline").statuses[2] == "unverified"
        note = vault.read("persona/tests/report.md")
        assert "passed: 2\n" in note and "It did not try" in note and "X7" in note

    @pytest.mark.parametrize("damage", ["| 2 | reads | a | b | c | d | e | f | g |\n", ""])
    def test_a_damaged_file_costs_no_recording(self, vault, suite, damage):
        whole = vault.read(CASES)
        for path in recordings() if damage else ():
            os.utime(path, (0, 0))
        vault.write(CASES, whole[: whole.index("| 2 |")] + damage)
        vault.run()
        vault.write(CASES, whole)
        assert vault.run("--offline").code == 0


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_released_recordings_replay_and_notice_edits(vault, server, backend, sandbox, version):
    shutil.copytree(SAMPLE_FILES / f"recordings-{version}", vault.path / "tapes")
    vault.mcp_server()
    vault.settings(backend=backend, recordings="tapes")
    vault.cases(row(PASSPORT, "kb", "2031"))
    run = vault.run("--offline")
    assert run.code == 0 and run.result()["replayed"], run.evidence()
    *_, read, date, mail = (each["output"] for each in run.trace()["calls"])
    assert "X1234567" in read and date.startswith("2026-12-") and "really ran search" in mail
    shutil.rmtree(vault.path / ".claude/skills/game-time")
    assert "game-time" in vault.run("--offline").evidence() and not server.requests
