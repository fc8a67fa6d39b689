"""The Claude Code that is tested is the one that the owner runs."""

import os
import signal
import threading
from pathlib import Path

import psutil
import pytest

from assistant_test.backends.claude_code.installation import bundled_claude
from tests.support.messages_server import bash, if_seen, steps
from tests.support.vault import eventually, finish, row


@pytest.fixture
def install(vault, claude_code, tmp_path):
    """Puts a version where the native installer does. It is the bundled one inside."""

    def installed(version, *more_arguments):
        start = f'exec {bundled_claude()} "$@" {" ".join(more_arguments)}'
        code = f'[ "$1" = --version ] && echo "{version} (Claude Code)" && exit\n{start}'
        vault.program(path := Path.home() / ".local/share/claude/versions" / version, code)
        (tmp_path / "first/claude").unlink()
        (tmp_path / "first/claude").symlink_to(path)
        return path

    vault.settings(backend=claude_code)
    vault.cases(row("hi", "direct", "4471"))
    return installed


@pytest.fixture
def breaks_when_told(server):
    server.script = steps(if_seen("A-new-prompt", "No idea.", "4471"))
    return "--append-system-prompt", "A-new-prompt"


def test_the_one_on_the_path_is_tested_unless_the_setting_names_another(
    vault, install, breaks_when_told
):
    earlier = install("3.0.1")
    install("3.0.2", *breaks_when_told)
    assert (vault.run().json["agent"], vault.run().status) == ("3.0.2", "fail")
    vault.settings(backend="claude-code", claude="~/.local/share/claude/versions/3.0.1")
    assert vault.run().status == "pass"
    vault.settings(backend="claude-code")
    [variant] = vault.run("compare", f"claude:{earlier}").json["variants"]
    assert (variant["better"], variant["agent"]) == ([1], "3.0.1")


def test_one_that_is_too_old_gives_way_to_the_bundled_one(vault, install, breaks_when_told):
    old = install("2.1.283", *breaks_when_told)
    run = vault.run()
    assert run.status == "pass" and "2.1.283" in run.warnings and run.json["agent"] in run.warnings
    for path, says in ((old, "cannot contain"), ("nowhere", "is missing")):
        refused = vault.cli("compare", f"claude:{path}")
        assert refused.code == 2 and says in refused.err


def test_an_update_is_a_cause_and_is_proved(vault, server, install, breaks_when_told):
    earlier = install("3.0.1")
    vault.run()
    install("3.0.2", *breaks_when_told)
    offline = vault.run("--offline")
    assert offline.code == 0 and "Claude Code 3.0.1, and replayed on 3.0.2" in offline.warnings
    vault.saved[-1].unlink()
    [flip] = vault.run("--changed", "--no-confirm").json["comparison"]["flipped"]
    assert "Claude Code went from 3.0.1 to 3.0.2" in flip["summary"]
    assert "varied" not in flip["summary"]
    [culprit] = vault.run("explain", 1, "--prove").json["proof"]["culprits"]
    assert (culprit["kind"], culprit["name"]) == ("agent", "3.0.1 to 3.0.2")
    earlier.unlink()
    assert "3.0.1 is no longer installed" in vault.cli("explain", 1, "--prove", "--plan").text


def test_with_no_sandbox_it_does_not_outlive_a_killed_run(vault, server, claude_code, no_sandbox):
    asked, release = threading.Event(), threading.Event()

    def script(_):
        asked.set()
        release.wait(60)
        return bash("true")

    server.script = script
    vault.cases(row("hi", "direct", "4471"))
    process = vault.start("--backend", claude_code)
    assert asked.wait(60)
    started = psutil.Process(process.pid).children(recursive=True)
    os.kill(process.pid, signal.SIGKILL)
    try:
        eventually(lambda: not any(map(is_running, started)))
    finally:
        release.set()
        finish(process)
    assert started and len(server.requests) == 1


def is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
