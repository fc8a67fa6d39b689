"""The daily job: for launchd on macOS, a systemd user timer on Linux, or else cron."""

import os
import plistlib
import shlex
import shutil
import subprocess
import sys
from datetime import datetime
from pathlib import Path
from typing import Literal

from assistant_test.data.base import Record
from assistant_test.disk import files
from assistant_test.errors import AssistantTestError
from assistant_test.results.guard_state import GuardState
from assistant_test.text.strings import digest, excerpt

HOUR, MINUTE = 4, 17
_CARRIED = ("PATH", "LANG", "SHELL", "CLAUDE_CONFIG_DIR", "XDG_CACHE_HOME")
"""By list, so that no key slips in."""


class Job(Record):
    """All that installing the daily job would do."""

    scheduler: Literal["launchd", "systemd", "cron"]
    name: str
    files: dict[str, str] = {}
    commands: list[list[str]] = []
    crontab_line: str | None = None


def job_for(tests: Path, arguments: list[str]) -> Job:
    """`arguments` follow `guard`. One vault has one job."""
    name = f"assistant-test-guard-{digest(str(tests.resolve()))[:8]}"
    argv = [sys.executable, "-P", "-m", "assistant_test", "guard", "--brief", *arguments]
    variables = {key: os.environ[key] for key in _CARRIED if key in os.environ}
    if any("\n" in word for word in (*argv, *variables.values())):
        raise AssistantTestError("A daily job cannot have a line break in a path. Rename it.")
    if sys.platform == "darwin":
        return _for_launchd(name, argv, variables)
    if _call(["systemctl", "--user", "show-environment"]).returncode == 0:
        return _for_systemd(name, argv, variables)
    command = shlex.join(["env", *(f"{key}={value}" for key, value in variables.items()), *argv])
    escaped = command.replace("%", r"\%")
    line = f"{MINUTE} {HOUR} * * * {escaped} >/dev/null 2>&1 # {name}"
    return Job(scheduler="cron", name=name, crontab_line=line)


def _for_launchd(name: str, argv: list[str], variables: dict[str, str]) -> Job:
    content = {
        "Label": name,
        "ProgramArguments": argv,
        "EnvironmentVariables": variables,
        "StartCalendarInterval": {"Hour": HOUR, "Minute": MINUTE},
    }
    path = str(Path.home() / f"Library/LaunchAgents/{name}.plist")
    return Job(
        scheduler="launchd",
        name=name,
        files={path: plistlib.dumps(content).decode()},
        commands=[["launchctl", "bootstrap", f"gui/{os.getuid()}", path]],
    )


def _for_systemd(name: str, argv: list[str], variables: dict[str, str]) -> Job:
    def quoted(word: str) -> str:
        return '"' + word.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%") + '"'

    about = ["[Unit]", "Description=The daily check of assistant-test", ""]
    service = [*about, "[Service]", "Type=oneshot", "SuccessExitStatus=1 3"]
    service += [f"Environment={quoted(f'{key}={value}')}" for key, value in variables.items()]
    service.append(f"ExecStart={' '.join(map(quoted, argv)).replace('$', '$$')}")
    timer = [*about, "[Timer]", f"OnCalendar=*-*-* {HOUR:02}:{MINUTE}:00", "Persistent=true"]
    timer += ["", "[Install]", "WantedBy=timers.target"]
    folder = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "systemd/user")
    units = {"service": service, "timer": timer}
    return Job(
        scheduler="systemd",
        name=name,
        files={f"{folder}/{name}.{kind}": "\n".join([*lines, ""]) for kind, lines in units.items()},
        commands=[
            ["systemctl", "--user", "daemon-reload"],
            ["systemctl", "--user", "enable", "--now", f"{name}.timer"],
        ],
    )


def install(job: Job, tests: Path) -> None:
    """It takes the place of this vault's earlier job, if there is one."""
    if job.crontab_line and not shutil.which("crontab"):
        raise AssistantTestError(
            "This machine has neither systemd nor crontab. Have your own scheduler run that line."
        )
    _remove(job)
    for path, text in job.files.items():
        files.write_atomically(Path(path), text, private=False)
    for command in job.commands:
        _require(command)
    if job.crontab_line:
        _require(["crontab", "-"], "".join([*_crontab_without(job)[0], f"{job.crontab_line}\n"]))
    _note(tests, installed=datetime.now().astimezone(), was_uninstalled=False)


def uninstall(job: Job, tests: Path) -> bool:
    """False if there was none."""
    _note(tests, installed=None, was_uninstalled=True)
    return _remove(job)


def _remove(job: Job) -> bool:
    if job.scheduler == "cron":
        others, had_it = _crontab_without(job) if shutil.which("crontab") else ([], False)
        if had_it:
            _require(["crontab", "-"], "".join(others))
        return had_it
    if not any(map(os.path.exists, job.files)):
        return False
    if job.scheduler == "launchd":  # either may fail, if it was never loaded
        _call(["launchctl", "bootout", f"gui/{os.getuid()}/{job.name}"])
    else:
        _call(["systemctl", "--user", "disable", "--now", f"{job.name}.timer"])
    for path in job.files:
        Path(path).unlink(missing_ok=True)
    if job.scheduler == "systemd":
        _call(["systemctl", "--user", "daemon-reload"])
    return True


def _crontab_without(job: Job) -> tuple[list[str], bool]:
    """The owner's other lines, and whether ours was there. If we cannot read them, we stop."""
    listed = _call(["crontab", "-l"])
    if listed.returncode and listed.stderr.strip() and "no crontab" not in listed.stderr.lower():
        raise AssistantTestError(f"`crontab -l` failed: {excerpt(listed.stderr, 200)}")
    lines = [f"{line}\n" for line in listed.stdout.splitlines()]
    others = [line for line in lines if not line.endswith(f"# {job.name}\n")]
    return others, others != lines


def _note(tests: Path, **news: object) -> None:
    GuardState.load(tests).model_copy(update=news).save(tests)


def _require(command: list[str], typed: str = "") -> None:
    if (done := _call(command, typed)).returncode:
        raise AssistantTestError(
            f"`{shlex.join(command)}` failed: {excerpt(done.stderr, 200)} The job is not set up."
        )


def _call(command: list[str], typed: str = "") -> "subprocess.CompletedProcess[str]":
    if not shutil.which(command[0]):
        return subprocess.CompletedProcess(command, 127, "", f"{command[0]} is not installed.")
    return subprocess.run(
        command, input=typed, capture_output=True, text=True, errors="surrogateescape"
    )
