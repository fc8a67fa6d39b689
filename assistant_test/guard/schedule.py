"""The daily job: for launchd on macOS, a systemd user timer on Linux, or else cron.

It starts every hour, and does nothing once the night's check is done. So a night that was missed,
asleep or switched off, is made up for under every scheduler.
"""

import os
import plistlib
import shlex
import shutil
import subprocess
import sys
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Literal

from assistant_test.data.base import Record
from assistant_test.disk import files
from assistant_test.errors import AssistantTestError
from assistant_test.guard.job_start import HOUR, MINUTE, has_stopped
from assistant_test.guard.job_variables import variables_for
from assistant_test.results.guard_state import GuardState
from assistant_test.text.strings import digest, excerpt
from assistant_test.workspace.workspace import Workspace

_IF_DUE = "--if-due"
_LONGEST_CRON_LINE = 990
_SYSTEMS_OWN = {"/bin", "/sbin", "/usr/bin", "/usr/sbin"}


class DailyJob(Record):
    """All that installing the daily job would do."""

    scheduler: Literal["launchd", "systemd", "cron"]
    name: str
    argv: list[str] = []
    """One check, whether or not it is due."""
    variables: dict[str, str] = {}
    secrets: list[str] = []
    """The names of the variables that it may need, and does not get."""
    log: str = ""
    files: dict[str, str] = {}
    commands: list[list[str]] = []
    crontab_line: str | None = None

    @property
    def shell_line(self) -> str:
        variables = (f"{key}={value}" for key, value in self.variables.items())
        return shlex.join(["env", *variables, *self.argv, _IF_DUE])

    @property
    def notes(self) -> list[str]:
        notes = []
        if self.secrets:
            notes.append(f"The job gets no secret from this shell: {', '.join(self.secrets)}.")
        if self.scheduler == "systemd":
            notes.append("To have the job run while you are logged out: loginctl enable-linger")
        return notes


def job_for(workspace: Workspace) -> DailyJob:
    """It gets the profile and the flags with which the workspace was opened."""
    assistant = workspace.assistant
    argv = [sys.executable, "-P", "-m", "assistant_test", "guard", "--vault", str(assistant.vault)]
    named = assistant.settings.project
    if not named or (assistant.vault / os.path.expanduser(named)).resolve() != assistant.project:
        argv += ["--project", str(assistant.project)]
    flags = {"profile": workspace.profile, **workspace.overrides}
    for name in ("profile", "backend", "model", "token_budget", "max_cost", "timeout", "jobs"):
        if (value := flags.get(name)) is not None:
            argv += [f"--{name.replace('_', '-')}", str(value)]
    variables, secrets = variables_for(assistant)
    if any("\n" in word for word in (*argv, *variables.values())):
        raise AssistantTestError("A daily job cannot have a line break in a path or a variable.")
    return _scheduled(assistant.tests, argv=argv, variables=variables, secrets=secrets)


def log_of(tests: Path) -> Path:
    folder = "Library/Logs" if sys.platform == "darwin" else ".local/state/assistant-test"
    return Path.home() / folder / f"{_name_for(tests)}.log"


def _name_for(tests: Path) -> str:
    """One vault has one job."""
    return f"assistant-test-guard-{digest(str(tests.resolve()))[:8]}"


def _scheduled(tests: Path, **parts: object) -> DailyJob:
    common = {"scheduler": "cron", "name": _name_for(tests), "log": str(log_of(tests))}
    job = DailyJob.model_validate(common | parts)
    if sys.platform == "darwin":
        return _for_launchd(job)
    if _call(["systemctl", "--user", "show-environment"]).returncode == 0:
        return _for_systemd(job)
    return _for_cron(job)


def _for_launchd(job: DailyJob) -> DailyJob:
    content = {
        "Label": job.name,
        "ProgramArguments": [*job.argv, _IF_DUE],
        "EnvironmentVariables": job.variables,
        "StartCalendarInterval": {"Hour": HOUR, "Minute": MINUTE},
        "StartInterval": 3600,
        "RunAtLoad": True,
        "MaterializeDatalessFiles": True,  # or it cannot read a note that iCloud evicted
        "StandardOutPath": job.log,
        "StandardErrorPath": job.log,
    }
    path = str(Path.home() / f"Library/LaunchAgents/{job.name}.plist")
    parts = {
        "scheduler": "launchd",
        "files": {path: plistlib.dumps(content).decode()},
        "commands": [["launchctl", "bootstrap", f"gui/{os.getuid()}", path]],
    }
    return job.model_copy(update=parts)


def _for_systemd(job: DailyJob) -> DailyJob:
    def quoted(word: str) -> str:
        return '"' + word.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%") + '"'

    about = ["[Unit]", "Description=The daily check of assistant-test", ""]
    service = [*about, "[Service]", "Type=oneshot", "SuccessExitStatus=1 3"]
    service += [f"Environment={quoted(f'{key}={value}')}" for key, value in job.variables.items()]
    service.append(f"ExecStart={' '.join(map(quoted, [*job.argv, _IF_DUE])).replace('$', '$$')}")
    timer = [*about, "[Timer]", f"OnCalendar=*-*-* *:{MINUTE}:00", "Persistent=true"]
    timer += ["", "[Install]", "WantedBy=timers.target"]
    stem = _config_folder() / "systemd/user" / job.name
    units = {"service": service, "timer": timer}
    parts = {
        "scheduler": "systemd",
        "files": {f"{stem}.{kind}": "\n".join([*lines, ""]) for kind, lines in units.items()},
        "commands": [
            ["systemctl", "--user", "daemon-reload"],
            ["systemctl", "--user", "enable", "--now", f"{job.name}.timer"],
        ],
    }
    return job.model_copy(update=parts)


def _for_cron(job: DailyJob) -> DailyJob:
    def line(command: str) -> str:
        escaped = command.replace("%", r"\%")
        return f"{MINUTE} * * * * {escaped} # {job.name}"

    # The shell would not start the job if the folder of its log were gone.
    folder, log = shlex.quote(os.path.dirname(job.log)), shlex.quote(job.log)
    command = f"mkdir -p {folder}; {job.shell_line} >>{log} 2>&1"
    if len(line(command).encode(errors="replace")) <= _LONGEST_CRON_LINE:
        return job.model_copy(update={"crontab_line": line(command)})
    script = str(_cron_script(job))
    parts = {"files": {script: f"{command}\n"}, "crontab_line": line(shlex.join(["sh", script]))}
    return job.model_copy(update=parts)


def _cron_script(job: DailyJob) -> Path:
    return _config_folder() / f"assistant-test/{job.name}.sh"


def _config_folder() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")


def why_no_scheduler(job: DailyJob) -> str | None:
    """What is left to the owner of a machine, such as a container, that starts no jobs."""
    if job.scheduler != "cron":
        return None
    if not (crontab := shutil.which("crontab")):
        return (
            "This machine has neither systemd nor cron, so nothing starts the guard. Have this "
            "command run every hour, by your bot's own scheduler or by the host's cron with "
            f"`docker exec CONTAINER` before it. It checks once a night: {job.shell_line}"
        )
    if os.path.dirname(crontab) in _SYSTEMS_OWN and _cron_is_stopped():
        return (
            "cron is installed but is not running, so nothing would start the guard. Start it "
            "with the machine or the container (`service cron start`), and run this again."
        )
    return None


def _cron_is_stopped() -> bool:
    names = {}
    for path in Path("/proc").glob("[0-9]*/comm"):
        with suppress(OSError):  # it has just ended
            names[path.parent.name] = path.read_bytes()
    sees_every_process = "1" in names
    return sees_every_process and not any(b"cron" in name for name in names.values())


def is_installed(job: DailyJob, tests: Path) -> bool:
    """Exactly as it is, and it has not stopped. With no scheduler, the owner's own starts it."""
    state = GuardState.load(tests)
    if not state.installed or has_stopped(state):
        return False
    if why_no_scheduler(job):
        return True
    if job.crontab_line and job.crontab_line not in _call(["crontab", "-l"]).stdout:
        return False
    return all(files.text_or_none(Path(path)) == text for path, text in job.files.items())


def install(job: DailyJob, tests: Path) -> None:
    """It takes the place of this vault's earlier job, if there is one."""
    _remove(job)
    with suppress(OSError):
        Path(job.log).parent.mkdir(parents=True, exist_ok=True)
    earlier = GuardState.load(tests).installed
    _note_installed(tests)  # it may start at once
    try:
        for path, text in job.files.items():
            files.write_atomically(Path(path), text, private=False)
        for command in job.commands:
            _require(command)
        if job.crontab_line:
            lines = [*_crontab_without(job)[0], f"{job.crontab_line}\n"]
            _require(["crontab", "-"], "".join(lines))
    except AssistantTestError:
        for path in job.files:
            Path(path).unlink(missing_ok=True)
        GuardState.amend(tests, installed=earlier)
        raise


def note_start(tests: Path) -> GuardState:
    """A scheduler has started the job. It may be the owner's own, of which we knew nothing."""
    if not GuardState.load(tests).installed:
        _note_installed(tests)
    return GuardState.load(tests)


def uninstall(tests: Path) -> bool:
    """False if there was none."""
    GuardState.amend(tests, installed=None, was_uninstalled=True)
    return _remove(_scheduled(tests))


def _remove(job: DailyJob) -> bool:
    if job.scheduler == "cron":
        others, had_it = _crontab_without(job) if shutil.which("crontab") else ([], False)
        if had_it:
            _require(["crontab", "-"], "".join(others))
        _cron_script(job).unlink(missing_ok=True)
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


def _crontab_without(job: DailyJob) -> tuple[list[str], bool]:
    """The owner's other lines, and whether ours was there. If we cannot read them, we stop."""
    listed = _call(["crontab", "-l"])
    if listed.returncode and listed.stderr.strip() and "no crontab" not in listed.stderr.lower():
        raise AssistantTestError(f"`crontab -l` failed: {excerpt(listed.stderr, 200)}")
    lines = [f"{line}\n" for line in listed.stdout.splitlines()]
    others = [line for line in lines if not line.endswith(f"# {job.name}\n")]
    return others, others != lines


def _note_installed(tests: Path) -> None:
    GuardState.amend(tests, installed=datetime.now().astimezone(), was_uninstalled=False)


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
