"""The daily job, with stand-ins for the programs that would really install it."""

import configparser
import os
import plistlib
import shlex
import shutil
import subprocess
from datetime import datetime, timedelta
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import AsyncMock, Mock

import pytest

from assistant_test.diagnosis import guard_status
from assistant_test.guard import job_proof, job_start, schedule
from assistant_test.results.guard_state import GuardState
from assistant_test.workspace.workspace import Workspace
from tests.support.vault import PASSPORT, Vault, row

OWN_LINE = "0 7 * * * backup\n"
CRONTAB = 'if [ "$1" = -l ]; then cat "$HOME/crontab"; else cat > "$HOME/crontab"; fi'


@pytest.fixture
def vault(tmp_path, capsys, monkeypatch):
    made = Vault.small(tmp_path / 'home/My "100%" $vault', capsys)
    made.cases(row(PASSPORT, "kb", "2031"))
    made.write("../crontab", OWN_LINE)
    made.program(tmp_path / "first/crontab", CRONTAB)
    for name in ("launchctl", "systemctl"):
        made.program(tmp_path / "first" / name, 'echo "$*" >> "$HOME/calls"')
    monkeypatch.setenv("ANTHROPIC_API_KEY", "dummy-key-5150")
    return made


def on(platform, monkeypatch):
    python = schedule.sys.executable
    for module in (schedule, guard_status):
        monkeypatch.setattr(module, "sys", SimpleNamespace(platform=platform, executable=python))


def assert_it_guards(vault, argv, variables):
    assert variables["PATH"] == os.environ["PATH"] and "5150" not in str([argv, variables])
    subprocess.run(argv, env={"HOME": str(Path.home()), **variables}, cwd="/", check=True)
    [log] = Path.home().rglob("assistant-test-guard-*.log")
    assert "pass: 1 of 1 passed" in log.read_text()


@pytest.fixture
def proved(monkeypatch):
    """The proof takes a second, and is the same under every scheduler."""
    monkeypatch.setattr(job_proof, "why_it_cannot_check", AsyncMock(return_value=None))


def last_ran(vault, hours_ago):
    then = datetime.now().astimezone() - timedelta(hours=hours_ago)
    GuardState(last_run=then, installed=then - timedelta(days=9)).save(vault.tests)


def test_launchd(vault, proved, monkeypatch):
    on("darwin", monkeypatch)
    other = vault.write("../Library/LaunchAgents/other.plist", "mine")
    installed = vault.cli("guard", "--install", "--yes")
    assert installed.code == 0 and "you may never hear" in installed.text
    assert "you may never hear" in vault.cli("doctor").text
    [path] = other.parent.glob("assistant-test*")
    job = plistlib.loads(path.read_bytes())
    assert set(job["StartCalendarInterval"]) == {"Hour", "Minute"}
    assert job["RunAtLoad"] and job["StartInterval"] and job["MaterializeDatalessFiles"]
    assert_it_guards(vault, job["ProgramArguments"], job["EnvironmentVariables"])
    vault.cli("guard", "--uninstall")
    assert list(other.parent.iterdir()) == [other]
    user = f"gui/{os.getuid()}"
    assert (
        vault.read("../calls")
        == f"bootstrap {user} {path.resolve()}\nbootout {user}/{job['Label']}\n"
    )


def test_systemd(vault, proved, monkeypatch):
    on("linux", monkeypatch)
    vault.cli("guard", "--install", "--yes")
    service, timer = sorted((Path.home() / ".config/systemd/user").iterdir())
    assert f"--user enable --now {timer.name}" in vault.read("../calls")
    if shutil.which("systemd-analyze"):
        checked = subprocess.run(["systemd-analyze", "verify", timer, service], capture_output=True)
        assert checked.returncode == 0 and service.stem.encode() not in checked.stderr
    unit = configparser.ConfigParser(strict=False)
    unit.read(service)
    argv = shlex.split(unit["Service"]["ExecStart"].replace("$$", "$"))
    lines = [line for line in service.read_text().splitlines() if line.startswith("Environment=")]
    pairs = (shlex.split(line.partition("=")[2])[0].split("=", 1) for line in lines)
    assert_it_guards(vault, argv, dict(pairs))
    assert vault.run("guard", "--uninstall").json == {"uninstalled": True}
    assert not service.exists() and not timer.exists() and "disable" in vault.read("../calls")


def test_cron_keeps_the_owners_lines(vault, proved, monkeypatch, tmp_path):
    on("linux", monkeypatch)
    vault.program(tmp_path / "first/systemctl", "exit 1")
    for path in (os.environ["PATH"], os.environ["PATH"] + ":/more" * 200):
        monkeypatch.setenv("PATH", path)
        vault.cli("guard", "--install", "--yes")
    own, ours = vault.read("../crontab").splitlines(keepends=True)
    command = ours.split(maxsplit=5)[5].replace("\\%", "%")
    assert own == OWN_LINE and len(ours) < 1000  # cron takes no longer line
    shutil.rmtree(schedule.log_of(vault.tests).parent)
    assert_it_guards(vault, ["/bin/sh", "-c", command], {"PATH": os.environ["PATH"]})
    vault.cli("guard", "--uninstall")
    assert vault.read("../crontab") == OWN_LINE

    vault.program(
        tmp_path / "first/crontab", f'[ "$1" = -l ] && echo denied >&2 && exit 1; {CRONTAB}'
    )
    assert vault.cli("guard", "--install", "--yes").code == 2
    assert vault.read("../crontab") == OWN_LINE


def test_nothing_is_set_up_without_a_yes(vault):
    before = vault.snapshot()
    shown, _ = vault.start("guard", "--install").communicate("n\n")
    assert "assistant_test" in shown and "Nothing was set up" in shown
    assert set(vault.snapshot()) - set(before) <= {Path.home() / "calls"}


def test_a_missing_scheduler_is_named(vault, proved, monkeypatch, tmp_path):
    on("darwin", monkeypatch)
    (tmp_path / "first/launchctl").unlink()
    monkeypatch.setenv("PATH", str(tmp_path / "first"))
    refused = vault.cli("guard", "--install", "--yes")
    assert refused.code == 2 and "launchctl is not installed" in refused.err
    assert not list(Path.home().glob("Library/LaunchAgents/*"))


def test_a_container_is_told_which_command_to_schedule(vault, monkeypatch, tmp_path):
    on("linux", monkeypatch)
    for name in ("systemctl", "crontab"):
        (tmp_path / "first" / name).unlink()
    monkeypatch.setenv("PATH", str(tmp_path / "first"))
    refused = vault.cli("guard", "--install", "--yes")
    assert refused.code == 2 and "docker exec" in refused.err
    assert shlex.split(refused.err.partition("once a night: ")[2])[-1] == "--if-due"
    job = schedule.job_for(Workspace.open(vault.path))
    assert not schedule.is_installed(job, vault.tests)
    vault.cli("guard", "--if-due")
    assert schedule.is_installed(job, vault.tests)
    last_ran(vault, hours_ago=49)
    assert not schedule.is_installed(job, vault.tests)


def test_the_job_gets_what_the_assistant_needs_and_no_secret(vault, proved, monkeypatch):
    vault.hook("SessionStart", 'cat "$DIARY" "$DIARY_TOKEN"')
    needed = {
        "DIARY": "diary.md",
        "ANTHROPIC_BASE_URL": "http://127.0.0.1:9",
        "ANTHROPIC_MODEL": "claude-haiku-5-5-20261001",
        "no_proxy": "localhost",
        "TZ": "Europe/Tallinn",
    }
    secret = {"DIARY_TOKEN": "5150", "HTTPS_PROXY": "http://mei:5150@127.0.0.1:9"}
    for name, value in (needed | secret | {"UNRELATED": "1", "CLAUDECODE": "1"}).items():
        monkeypatch.setenv(name, value)
    job = vault.run("guard", "--install", "--yes").json["job"]
    assert job["variables"].items() >= needed.items() and "5150" not in str(job)
    assert job["secrets"] == ["ANTHROPIC_API_KEY", "DIARY_TOKEN", "HTTPS_PROXY"]
    assert job["variables"].keys().isdisjoint(["UNRELATED", "CLAUDECODE"])


def test_a_missed_night_is_made_up_for_once_and_the_log_stays_small(vault):
    log = vault.write(schedule.log_of(vault.tests), "an old line\n" * 20_000)
    last_ran(vault, hours_ago=25)
    for _ in range(2):
        assert vault.cli("guard", "--if-due").code == 0
    assert log.read_text().count("1 of 1 passed") == 1 and log.stat().st_size < 60_000


def test_a_guard_that_cannot_save_does_not_check_every_hour(vault, monkeypatch):
    last_ran(vault, hours_ago=25)
    vault.cli("guard", "--if-due")
    last_ran(vault, hours_ago=25)
    monkeypatch.setattr(GuardState, "save", Mock(side_effect=OSError("No space left on device")))
    for hour, runs in ((-1, 1), (datetime.now().hour, 2)):
        monkeypatch.setattr(job_start, "_HOUR_WITH_NO_STATE", hour)
        vault.cli("guard", "--if-due")
        assert len(vault.saved) == runs


def test_it_waits_for_the_network_but_puts_off_only_one_night(vault, server, monkeypatch):
    vault.settings(backend="anthropic")
    no_network = OSError("unreachable")
    connect = Mock(side_effect=no_network)
    monkeypatch.setattr(job_start, "socket", SimpleNamespace(create_connection=connect))
    monkeypatch.setattr(job_start, "_PAUSE", 0)

    def checks(hours_ago):
        last_ran(vault, hours_ago)
        before = len(vault.saved)
        vault.cli("guard", "--if-due")
        return len(vault.saved) > before

    monkeypatch.setattr(job_start, "_PATIENCE", 0)
    assert not checks(hours_ago=24) and checks(hours_ago=49)
    monkeypatch.setattr(job_start, "_PATIENCE", 60)
    connect.side_effect = [no_network, no_network, Mock()]
    assert checks(hours_ago=24)
    assert {each.args[0] for each in connect.mock_calls} == {server.server_address}


def test_a_note_that_icloud_evicted_is_fetched_first(vault, tmp_path):
    (vault.path / "kb/passport.md").rename(vault.path / "kb/.passport.md.icloud")
    vault.program(tmp_path / "first/brctl", 'mv "${2%/*}/.${2##*/}.icloud" "$2"')
    assert vault.cli("guard", "--if-due").code == 0


@pytest.mark.slow
def test_a_job_that_cannot_run_is_refused_with_no_alert(vault, server):
    vault.settings(backend="anthropic", alert=["sh", "-c", "cat >> ~/alerts"])
    refused = vault.cli("guard", "--install", "--yes")
    assert refused.code == 2 and "ANTHROPIC_API_KEY" in refused.err
    assert "enable" not in vault.read("../calls") and not (Path.home() / "alerts").exists()
    vault.claude_settings(apiKeyHelper="echo dummy")
    assert vault.cli("guard", "--install", "--yes").code == 0
    assert server.requests and "enable" in vault.read("../calls")
