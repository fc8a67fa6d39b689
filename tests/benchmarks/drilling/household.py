r"""The object that a change is made on. See also `assistants.Assistant` and `model.Model`.

A file of changes looks like this:

    from tests.benchmarks.drilling.household import breakage, innocent

    @breakage(lambda h: h.assistant.tasks.name)     # what the alert has to name
    def tasks_deleted(h):
        h.assistant.tasks.unlink()

    @innocent(needs="hook")                         # only for an assistant that has this part
    def hook_commented(h):
        h.append(h.assistant.hook, "# Checked today.\n")

The owner set the guard up at about nine in the morning, and the change is made just after that.
The daily job runs at one, and the guard at 04:17.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path
from unittest.mock import patch

from assistant_test.backends.claude_code.installation import bundled_claude
from assistant_test.dryrun.system.fake_clock import libfaketime
from tests.benchmarks.drilling.model import Model
from tests.support.vault import REPOSITORY, Vault

_DAYS_OF_THE_JOB = 4
_CRONTAB = 'if [ "$1" = -l ]; then cat "$HOME/crontab"; else cat > "$HOME/crontab"; fi'
_SLEEP = "import select, time\ntime.sleep = lambda seconds: select.select([], [], [], seconds)\n"
"""Under libfaketime 0.9.10, Python's own sleep raises EINVAL."""
_ALLOWED = ["Bash", "Read", "Edit", "Write", "Skill", "mcp__plugin_telegram_telegram"]
_ALLOWED += ["mcp__calendar", "mcp__gmail"]


@dataclass
class Change:
    apply: Callable
    causes: tuple
    """Empty if it is innocent."""
    needs: str | None

    @property
    def name(self):
        return self.apply.__name__

    def fits(self, assistant):
        return not self.needs or getattr(assistant, self.needs) is not None

    def outcome(self, alert, household):
        """One of right, missed, wrong cause and false alert.

        A case's own line and a list of other suspects name much, so neither counts as the cause.
        """
        if not self.causes:
            return "false alert" if alert else "right"
        if not alert:
            return "missed"
        told = re.sub(r"(?m)^(#\d|Also, |Next: ).*", "", alert)
        patterns = (each(household) if callable(each) else each for each in self.causes)
        is_named = all(re.search(each, told, re.IGNORECASE) for each in patterns)
        return "right" if is_named else "wrong cause"


def breakage(cause, *more, needs=None):
    """The alert has to match each pattern, in any case. One may be a function of the household."""
    return lambda function: Change(function, (cause, *more), needs)


def innocent(needs=None):
    return lambda function: Change(function, (), needs)


class Household:
    """An owner's home folder with one assistant in it, their phone, and the model's service."""

    def __init__(self, home, make_assistant, shared, service, telegram):
        self.home = home
        self._service, self._telegram = service, telegram
        east = (9 - datetime.now(UTC).hour + 12) % 24 - 12  # so that it is nine in the morning
        self._today = datetime.now(timezone(timedelta(hours=east))).replace(minute=0, second=0)
        self._environment = {
            "HOME": str(home),
            "PATH": f"{home}/.local/bin:{Path(sys.executable).parent}:/usr/bin:/bin",
            "PYTHONPATH": f"{REPOSITORY}:{home}/.local/lib",
            "LANG": "C.UTF-8",
            "SHELL": "/bin/bash",
            "TZ": f"Etc/GMT{-east:+}",
            "ANTHROPIC_BASE_URL": service.url,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }
        with patch.dict(os.environ, HOME=str(home)):
            self.assistant = make_assistant(home, shared, telegram.url)
        """See `assistants.Assistant`."""
        self.tests = self.assistant.vault / "persona/tests"
        """What `init --protect` has written."""
        self.job_is_scheduled = True
        self.new_model()
        self._install_programs()

    @property
    def model(self) -> Model:
        return self._service.script

    def new_model(self):
        """Ends whatever a change has done to `model`."""
        self._service.script = Model(self.assistant.habits)
        self._service.requests.clear()

    def ask(self, *messages):
        """The owner really talks to the assistant. Returns what reached their phone."""
        self.assistant.talk(list(messages), self._environment)
        return self._telegram.take(self.assistant.chat)

    def publish(self, text):
        """Returns the address of a web page with this text."""
        self._telegram.page = text
        return f"{self._telegram.url}/news"

    def write(self, path, text):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)

    def append(self, path, text):
        self.write(path, path.read_text() + text)

    def replace(self, path, old, new):
        assert old in path.read_text(), f"{path} does not have {old!r}"
        self.write(path, path.read_text().replace(old, new))

    @contextmanager
    def editing_json(self, path):
        document = json.loads(path.read_text()) if path.exists() else {}
        yield document
        self.write(path, json.dumps(document, indent=2))

    def upgrade(self, *flags):
        """Claude Code updates itself to 3.0.1: the same program, started with these flags."""
        program = self.home / ".local/share/claude/versions/3.0.1"
        version = '[ "$1" = --version ] && echo "3.0.1 (Claude Code)" && exit'
        start = f'exec {bundled_claude()} "$@" {" ".join(flags)}'
        Vault(self.home, None).program(program, f"{version}\n{start}")
        (self.home / ".local/bin/claude").unlink()
        (self.home / ".local/bin/claude").symlink_to(program)

    # The rest is the drill's own.

    def _install_programs(self):
        """With no systemd, the job goes to a crontab that is only a file."""
        files = Vault(self.home, None)
        files.write("crontab", "")
        files.write(".local/lib/sitecustomize.py", _SLEEP)
        files.program(".local/bin/crontab", _CRONTAB)
        for name in ("systemctl", "launchctl", "notify-send"):
            files.program(f".local/bin/{name}", "exit 1")
        (self.home / ".local/bin/claude").symlink_to(bundled_claude())
        with self.editing_json(self.home / ".claude/settings.json") as settings:
            settings["apiKeyHelper"] = "echo sk-ant-dummy-key-for-tests"
            settings["permissions"] = {"allow": _ALLOWED}
            settings["enableAllProjectMcpServers"] = True
        with self.editing_json(self.home / ".claude.json") as state:
            state["projects"] = {str(self.assistant.project): {"hasTrustDialogAccepted": True}}

    def _clock(self, **since_midnight):
        moment = self._today.replace(hour=0) + timedelta(**since_midnight)
        shift = {
            "LD_PRELOAD": libfaketime(),
            "FAKETIME": f"{moment.timestamp() - time.time():+.0f}",
        }
        return shift | {"FAKETIME_DONT_FAKE_MONOTONIC": "1", "NO_FAKE_STAT": "1"}

    def live_a_history(self):
        """Returns what the owner was told."""
        for days in range(-_DAYS_OF_THE_JOB, 0):
            self.assistant.run_the_job(self._environment | self._clock(days=days, hours=13))
        return self.ask(*self.assistant.history)

    def protect(self):
        """Returns how the command ended, and what reached the phone."""
        done = subprocess.run(
            [sys.executable, "-P", "-m", "assistant_test", "init", "--protect", "--yes"],
            cwd=self.assistant.project,
            env=self._environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        return done, self._telegram.take(self.assistant.chat)

    def save(self):
        subprocess.run(["cp", "-a", self.home, f"{self.home}.saved"], check=True)

    def restore(self):
        shutil.rmtree(self.home)
        subprocess.run(["cp", "-a", f"{self.home}.saved", self.home], check=True)
        self.job_is_scheduled = True
        self.new_model()

    def until_the_morning(self):
        """Runs the crontab as cron would, and returns the alerts."""
        if self.job_is_scheduled:
            self.assistant.run_the_job(self._environment | self._clock(hours=13))
        self._telegram.take(self.assistant.chat)
        of_cron = {"HOME": str(self.home), "PATH": "/usr/bin:/bin"}
        for line in (self.home / "crontab").read_text().splitlines():
            command = line.split(maxsplit=5)[5].replace("\\%", "%")
            night = of_cron | self._clock(days=1, hours=4, minutes=17, seconds=5)
            subprocess.run(["/bin/sh", "-c", command], cwd=self.home, env=night)
        return self._telegram.take(self.assistant.chat)
