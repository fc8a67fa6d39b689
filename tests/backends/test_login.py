"""A Claude Code that ends in the middle of refreshing its login logs the live assistant out."""

import json
import os
import re
import shutil
import signal
import time

import pytest

from tests.conftest import require
from tests.support.login_service import LoginService
from tests.support.vault import eventually, finish, row

LOGIN = "../.claude/.credentials.json"
LOCK = "../.claude/.oauth_refresh.lock"


@pytest.fixture
def service(vault, claude_code, monkeypatch):
    """The login has a minute left, so Claude Code refreshes it as it starts."""
    require(shutil.which("openssl"), "needs openssl")
    login = {"accessToken": "old-access", "refreshToken": "old-refresh"}
    login |= {"expiresAt": int(time.time() + 60) * 1000, "scopes": ["user:inference"]}
    vault.write(LOGIN, json.dumps({"claudeAiOauth": login}))
    vault.settings(backend=claude_code, confirm=False)
    vault.cases(row("hi", "direct", "ok"))
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    with LoginService(vault.path / ".claude", seconds=8) as slow:
        for name, value in slow.environment.items():
            monkeypatch.setenv(name, value)
        yield slow


def is_saved(vault):
    return "new-refresh" in vault.read(LOGIN) and not (vault.path / LOCK).exists()


def test_doctor_waits_longer_than_the_sdk_would(vault, service):
    service.seconds = 15  # the SDK terminates after five seconds, and kills after ten
    assert vault.run("doctor").code == 0
    assert service.spent == ["old-refresh"] and is_saved(vault)


@pytest.mark.parametrize("machine", ["overlay", "no namespaces", "none"], indirect=True)
def test_a_case_that_is_over_before_the_refresh_waits_too(vault, service, machine):
    assert vault.run().code == 0
    assert is_saved(vault) and service.spent == ["old-refresh"]


def test_so_does_a_case_that_runs_out_of_time(vault, service):
    vault.write(LOGIN, re.sub(r"\d{13}", "1000", vault.read(LOGIN)))  # the turn must wait for it
    service.seconds = 20
    assert "time ran out" in vault.run("--timeout", 8).evidence()
    assert is_saved(vault) and service.spent == ["old-refresh"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_signal_to_our_whole_group_loses_no_login(vault, service, number):
    process = vault.start("doctor", start_new_session=True)
    eventually(lambda: service.spent)
    assert (vault.path / LOCK).exists()  # so the live assistant does not refresh at the same time
    os.killpg(process.pid, number)
    finish(process)
    eventually(lambda: is_saved(vault))


def test_a_stale_lock_is_not_waited_for(vault, claude_code, monkeypatch):
    """If it were, Claude Code would be left to the SDK, which ends the launcher by a signal."""
    warned = []
    transport = "claude_agent_sdk._internal.transport.subprocess_cli"
    monkeypatch.setattr(f"{transport}._warn_stopping", warned.append)
    (lock := vault.path / LOCK).mkdir(parents=True)
    os.utime(lock, (0, 0))
    vault.cases(row("hi", "direct", "ok"))
    assert vault.run("--backend", claude_code).code == 0 and not warned
