"""A scratch vault, and the real command line pointed at it."""

import json
import subprocess
import sys
import time
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from unittest.mock import patch

import pytest
import yaml

from assistant_test.authoring.setup import copy_example
from assistant_test.cli import main
from tests.support.messages_server import call

REPOSITORY = Path(__file__).parents[2]
SAMPLE_FILES = REPOSITORY / "tests/fixtures"
CASES = "persona/tests/cases.md"
HEADER = "| ID | Input | Skill | Expect Contains | Tags | Checks | Before |\n" + "|---" * 7 + "|\n"
PASSPORT = "When does my passport expire?"
PIANO = "piano practice earns game time"
KB_DESCRIPTION = "Answer from the notes: passport, insurance, wifi."
GAME_DESCRIPTION = "Track game time earned by piano practice."


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @cached_property
    def json(self):
        return json.loads(self.out)

    @property
    def text(self):
        """The output without its line wrapping."""
        return " ".join(self.out.split())

    @property
    def statuses(self):
        return {result["id"]: result["status"] for result in self.json["results"]}

    @property
    def status(self):
        return self.result()["status"]

    @property
    def reply(self):
        return self.trace()["reply"]

    @property
    def warnings(self):
        return " ".join(problem["message"] for problem in self.json["problems"])

    @property
    def verdicts(self):
        flips = self.json.get("comparison", self.json)["flipped"]
        return {flip["id"]: flip["verdict"] for flip in flips}

    def result(self, case_id=1):
        return next(result for result in self.json["results"] if result["id"] == case_id)

    def trace(self, case_id=1):
        return self.result(case_id)["attempts"][0]["trace"]

    def evidence(self, case_id=1):
        return " ".join(check["evidence"] for check in self.result(case_id)["checks"])

    def effects(self, case_id=1):
        return [(effect["kind"], effect["target"]) for effect in self.trace(case_id)["effects"]]


def row(message, skill="", contains="", tags="", checks="", before=""):
    return f"{message} | {skill} | {contains} | {tags} | {checks} | {before}"


def hooks(event, command=None, matcher="", **more):
    handler = {"type": "command", **({"command": command} if command else {}), **more}
    return {event: [{"matcher": matcher, "hooks": [handler]}]}


class Vault:
    def __init__(self, path, capsys):
        self.path = path
        self.tests = path / "persona/tests"
        self._capsys = capsys

    @classmethod
    def small(cls, path, capsys):
        vault = cls(path, capsys)
        vault.write("CLAUDE.md", "You are a helpful assistant.\n")
        vault.skill("kb", KB_DESCRIPTION)
        vault.skill("game-time", GAME_DESCRIPTION)
        vault.write("kb/passport.md", "# Passport\n\nNumber X1234567. It expires in 2031.\n")
        vault.write("kb/wifi.md", "# Wifi\n\nThe network is LinHouse.\n")
        vault.write("persona/USER.md", "Mei lives in Maple Falls.\n")
        vault.write("persona/tasks.md", "- [ ] Return the books\n")
        vault.cases()
        vault.settings()
        return vault

    @classmethod
    def example(cls, path, capsys):
        vault = cls(copy_example(path, force=False), capsys)
        vault.edit("persona/tests/settings.md", "backend: local\n", "router: lexical\n")
        return vault

    def write(self, name, content):
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def read(self, name):
        return (self.path / name).read_bytes().decode()

    def edit(self, name, old, new):
        assert old in self.read(name)
        self.write(name, self.read(name).replace(old, new))

    def skill(self, name, description, body="Do as asked.", **fields):
        more = "".join(f"{key.replace('_', '-')}: {json.dumps(v)}\n" for key, v in fields.items())
        text = f"---\ndescription: {json.dumps(description)}\n{more}---\n\n{body}\n"
        self.write(f".claude/skills/{name}/SKILL.md", text)

    def cases(self, *rows):
        """Rows are numbered from 1, and the first is on line 5."""
        lines = (f"| {number} | {each} |\n" for number, each in enumerate(rows, start=1))
        self.write(CASES, f"## Home\n\n{HEADER}{''.join(lines)}")

    def settings(self, **properties):
        """The lexical router is named, so that the semantic extra changes no test."""
        text = yaml.safe_dump({"router": "lexical", **properties}, allow_unicode=True)
        self.write("persona/tests/settings.md", f"---\n{text}---\n")

    def add_settings(self, **properties):
        self.settings(
            **yaml.safe_load(self.read("persona/tests/settings.md").split("---\n")[1]) | properties
        )

    def claude_settings(self, where=".claude/settings.json", **values):
        self.write(where, json.dumps(values))

    def hook(self, event, command=None, matcher="", **more):
        self.claude_settings(hooks=hooks(event, command, matcher, **more))

    def subagent(self, name, **fields):
        text = yaml.safe_dump({"name": name, "description": "Finds things.", **fields})
        self.write(f".claude/agents/{name}.md", f"---\n{text}---\nFind it.\n")

    def program(self, name, code, shell="/bin/sh"):
        self.write(name, f"#!{shell}\n{code}\n").chmod(0o755)

    def answer_programs(self, answers):
        entries = [{"when": {"command": glob}, "answer": text} for glob, text in answers.items()]
        self.write("persona/tests/fixtures/Bash.json", json.dumps(entries))

    def plugin(self, parts, settings="../.claude/settings.json", name="garden"):
        """Switches on a plugin of a marketplace in the home folder. `parts` are its files."""
        market = Path.home() / "market"
        listing = {
            "name": "home",
            "owner": {"name": "Mei"},
            "plugins": [{"name": name, "source": f"./{name}"}],
        }
        self.write(market / ".claude-plugin/marketplace.json", json.dumps(listing))
        for part, content in {".claude-plugin/plugin.json": {"name": name}, **parts}.items():
            text = content if isinstance(content, str) else json.dumps(content)
            self.write(market / name / part, text)
        self.claude_settings(
            settings,
            extraKnownMarketplaces={
                "home": {"source": {"source": "directory", "path": str(market)}}
            },
            enabledPlugins={f"{name}@home": True},
        )

    def read_call(self, name):
        return call("Read", file_path=str(self.path / name))

    def write_call(self, name, content="x"):
        return call("Write", file_path=str(self.path / name), content=content)

    def script(self, code, unsandboxed=True, **settings):
        """Makes this Python the adapter of game-time."""
        self.write("bin/script.py", f"import os, sys\n{code}\n")
        argv = ["python3", "bin/script.py", "{message}"]
        adapter = {"script": argv, "unsandboxed": unsandboxed}
        self.settings(adapters={"game-time": adapter}, **settings)

    def mcp_server(self, name="gmail", *arguments, **variables):
        self.write("bin/server.py", Path(__file__).with_name("mail_server.py").read_bytes())
        config = {"command": "python3", "args": ["bin/server.py", *arguments], "env": variables}
        self.write(".mcp.json", json.dumps({"mcpServers": {name: config}}))

    def git(self, *arguments):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
        command = ["git", "-C", self.path, *identity, *arguments]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout

    def commit(self):
        self.git("init", "-q")
        self.git("add", "-A")
        self.git("commit", "-qm", "Save")

    def repository(self):
        """As an owner has it: a branch, an author, and a remote that has been pushed to."""
        self.git("init", "-qb", "main")
        self.git("config", "user.name", "Owner")
        self.git("config", "user.email", "owner@example.com")
        self.git("add", "-A")
        self.git("commit", "-qm", "Plant tulips")
        self.git("init", "-q", "--bare", "../remote.git")
        self.git("remote", "add", "origin", "../remote.git")
        self.git("push", "-qu", "origin", "main")

    def snapshot(self):
        """Every byte of the home folder, but for our own results and cache."""
        home = Path.home()
        return {
            path: path.read_bytes() if path.is_file() else None
            for path in home.rglob("*")
            if not path.is_relative_to(self.tests) and not path.is_relative_to(home / ".cache")
        }

    @property
    def saved(self):
        return sorted(self.tests.glob("2*.json"))

    def cli(self, *arguments, name_the_vault=True):
        """The command's own `main`, in this process, which saves importing the SDKs each time."""
        self._capsys.readouterr()
        where = ["--vault", str(self.path)] if name_the_vault else []
        argv = ["assistant-test", *where, *map(str, arguments)]
        with patch.object(sys, "argv", argv), pytest.raises(SystemExit) as stop:
            main()
        return Outcome(int(stop.value.code or 0), *self._capsys.readouterr())

    def run(self, *arguments):
        return self.cli(*arguments, "--json")

    def stats(self, *arguments):
        return self.run("stats", *arguments)

    def start(self, *arguments, **options):
        """The command as a process of its own."""
        command = [sys.executable, "-m", "assistant_test", "--vault", self.path]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        return subprocess.Popen([*command, *map(str, arguments)], text=True, **pipes | options)


def finish(process, typed=None):
    try:
        out, err = process.communicate(typed, timeout=400)  # it only ends a hang
    finally:
        process.kill()
    return Outcome(process.returncode, out, err)


def eventually(condition):
    """The limit only ends a test that would hang; it measures nothing."""
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.03)
