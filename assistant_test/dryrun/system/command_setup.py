"""What we put in each dry run for its commands: their environment, stand-ins and supervisor."""

import marshal
import os
import re
import shlex
import sys
from collections.abc import Iterable
from functools import cache
from importlib.util import MAGIC_NUMBER
from pathlib import Path
from typing import Any, Literal

from assistant_test.actions import send_words
from assistant_test.actions.send_words import SendRule
from assistant_test.assistant.assistant import Assistant
from assistant_test.assistant.redaction import dotenv_variables
from assistant_test.dryrun import inside
from assistant_test.dryrun.files.file_system import FileSystem
from assistant_test.dryrun.inside.sends import IN_PLACE_OF_A_START
from assistant_test.dryrun.system import fake_clock, seccomp
from assistant_test.dryrun.system.seccomp import can_watch_system_calls
from assistant_test.errors import INSIDE_DRY_RUN
from assistant_test.replay.timeline import Timeline
from assistant_test.text.masking import is_secret_variable

Role = Literal["model", "owner"]
"""Who chose a command. The owner's hooks and scripts may read what the model is denied."""
Event = list[str]
"""One line of the log: its kind, then its words."""
BASH = ["/bin/bash", "--norc", "-c"]
"""With a socket for its input, bash would otherwise read .bashrc instead of BASH_ENV."""
_HARMLESS = re.compile(r"PATH|LANG|LC_\w+|TZ|TERM|USER|LOGNAME|SYSTEMROOT|PYENV_(ROOT|VERSION)")
_VARIABLE = re.compile(r"[A-Z][A-Z\d]*_[A-Z\d_]+")
PYTHON = (os.path.realpath(sys.executable), "-I", "-S")
_PROGRAMS = ("supervisor", "stand_in", "sends", "confine")
_ENTRY = """\
import os, sys
sys.path.insert(0, os.path.dirname(__file__))
from {package} import setup_folder
setup_folder.SETUP = {setup!a}
from {package}.{name} import main
code = main(*sys.argv[1:])
sys.stdout and sys.stdout.flush()
os._exit(code)
"""
_NOT_FOUND = """\
command_not_found_handle() {{
  (IFS=$'\\037'; printf 'missing\\037%s\\037%s\\0' "$ASSISTANT_TEST_ROLE" "$*" >> {log})
  echo "${{BASH_SOURCE[1]:-$0}}: line ${{BASH_LINENO[0]}}: $1: command not found" >&2
  return 127
}}
export -f command_not_found_handle
"""
_NOT_FOUND_IN_ZSH = """\
command_not_found_handler() {{
  (IFS=$'\\037'; printf 'missing\\037%s\\037%s\\0' "$ASSISTANT_TEST_ROLE" "$*" >> {log})
  echo "zsh: command not found: $1" >&2
  return 127
}}
"""
# Git calls this for each remote of a throwaway repository. It connects to a bare one inside it.
_REMOTE_HELPER = """\
remote="$(git rev-parse --git-common-dir)/dry-run/$1"
read -r _ && printf 'connect\\n\\n' && read -r _ service && echo || exit 0
unset $(git rev-parse --local-env-vars)
exec git "${service#git-}" "$remote"
"""


class CommandSetup:
    """A folder in the attempt's /tmp, which its commands start from and report to."""

    def __init__(self, assistant: Assistant, fs: FileSystem) -> None:
        self._assistant = assistant
        self._fs = fs
        self.shell = owners_shell(assistant)
        self.folder = fs.inside(fs.mounts.setup_folder)
        """As commands find it."""
        self.stored = fs.mirror.path(fs.mounts.setup_folder)
        self.log_file = self.stored / "log"
        self._sender = shlex.join([*PYTHON, str(self.folder / "sends.py")])
        self._read_up_to = 0

    def install(
        self, stand_ins: Iterable[str], sends: list[SendRule], senders: Iterable[str]
    ) -> None:
        """`senders` are the names under which the shell itself is to catch the `sends`."""
        (self.stored / "bin").mkdir(parents=True)
        self._read_up_to = 0
        install_programs(self.stored, self.folder)
        setup, log = "", shlex.quote(str(self.folder / "log"))
        sender = f"{IN_PLACE_OF_A_START}=1 {self._sender}" if self.watches else self._sender
        for name in senders:
            setup += f'function {name} {{ {sender} "$ASSISTANT_TEST_ROLE" {name} "$@" '
            setup += f'|| command {name} "$@"; }}\n'
        for name in stand_ins:
            call = f'{shlex.join([*PYTHON, str(self.folder / "stand_in.py"), name])} "$@"'
            preamble = "unset LD_PRELOAD; " if name == "date" else ""  # libfaketime spoils its -u
            if "/" in name:  # no PATH is searched for it
                setup += f"function {name} {{ {call}; }}\n"
            else:
                write_script(self.stored / "bin" / name, f"{preamble}exec {call}")
        write_script(self.stored / "bin/git-remote-dry-run", _REMOTE_HELPER)
        for name, handler in {"setup.bash": _NOT_FOUND, ".zshenv": _NOT_FOUND_IN_ZSH}.items():
            (self.stored / name).write_bytes(os.fsencode(handler.format(log=log) + setup))
        (self.stored / "plan").write_bytes(marshal.dumps(self._plan(sends)))
        (self.stored / "empty").touch()
        (self.stored / "room").touch()
        (self.stored / "shims").mkdir()
        for path in Path(__file__).with_name("shims").glob("*.txt"):
            (self.stored / "shims" / path.stem).write_bytes(path.read_bytes())

    def set_clock(self, timeline: Timeline) -> None:
        now, shims = self._assistant.settings.now, self.folder / "shims"
        planned = fake_clock.plan(now, timeline, shims, self._assistant.config.env)
        (self.stored / "clock").write_bytes(marshal.dumps(planned))

    @property
    def watches(self) -> bool:
        """Whether the supervisor can see the commands' system calls."""
        return self._fs.isolation.commands_see_real_paths and can_watch_system_calls()

    @property
    def ran_out_of_room(self) -> bool:
        """The supervisor says so by removing a file. A command may have removed them all."""
        return (self.stored / "plan").exists() and not (self.stored / "room").exists()

    def supervisor(self, role: Role) -> list[str]:
        """What goes before a command, inside the sandbox."""
        return [*PYTHON, str(self.folder / "supervisor.py"), role]

    def environment(self) -> dict[str, str]:
        """All that a command gets. It is built from a list, so no key or token slips in."""
        fs, now = self._fs, self._assistant.settings.now
        mounts = fs.mounts
        variables = {name: value for name, value in os.environ.items() if _HARMLESS.fullmatch(name)}
        folders = {name: str(fs.inside(path)) for name, path in mounts.by_variable.items()}
        variables["VAULT_PATH"] = folders.pop("VAULT_PATH")  # the owner's settings may move it
        for name, value in self._assistant.config.env.items():
            if not is_secret_variable(name, value):
                variables[name] = fs.translate(value)
        if now:
            variables |= fake_clock.variables(now)
        variables |= {
            INSIDE_DRY_RUN: "1",
            **folders,
            "BASH_ENV": str(self.folder / "setup.bash"),
            "ZDOTDIR": str(self.folder),
            "TMPPREFIX": str(fs.inside(mounts.temp / "zsh")),  # for its here-documents
            "GIT_DISCOVERY_ACROSS_FILESYSTEM": "1",  # the vault is a mount of its own here
            "GIT_EDITOR": "true",
            "PYTHONDONTWRITEBYTECODE": "1",
            "PYTHONUTF8": "1",
        }
        searched = [str(self.folder / "bin"), variables.get("PATH", os.defpath)]
        searched += [str(fs.inside(plugin.root / "bin")) for plugin in self._assistant.plugins]
        return variables | {"PATH": os.pathsep.join(searched)}

    def withheld_variables_in(self, output: str) -> set[str]:
        """Those that real use has, and `environment` lacks. A program that needs one names it."""
        assistant = self._assistant
        real = dict(dotenv_variables(assistant.project)) | os.environ | assistant.config.env
        return {*_VARIABLE.findall(output)} & (real.keys() - self.environment().keys())

    def log(self, *words: str) -> None:
        with self.log_file.open("ab") as file:
            file.write(os.fsencode("\x1f".join(words)) + b"\0")

    def events(self, *, take: bool) -> list[Event]:
        """What has been logged since events were last taken."""
        if not self.log_file.is_file():
            return []
        with self.log_file.open("rb") as file:
            file.seek(self._read_up_to)
            *whole, _ = file.read().split(b"\0")
        if take:
            self._read_up_to += sum(len(line) + 1 for line in whole)
        return [line.decode(errors="replace").split("\x1f") for line in whole]

    def _plan(self, sends: list[SendRule]) -> dict[str, Any]:
        fs, mounts = self._fs, self._fs.mounts
        areas: dict[str, Iterable[Path]] = {
            "private": mounts.private,
            "own": [*mounts.roots, *mounts.toolchains, mounts.setup_folder],
            "notes": mounts.roots,
            "secret": mounts.secrets,
            "layered": [each.root for each in fs.overlays],
            "closed": (mounts.answers | mounts.secrets | set(fs.masked)) - mounts.git_folders,
            "denied": mounts.denied,
        }
        filters = {}
        if self.watches:
            filters["model"] = seccomp.for_watching(every_open=bool(mounts.denied))
            filters["owner"] = seccomp.for_watching(every_open=False)
        return {
            "filters": filters,
            "sends": sends,
            "has_hooks": self._assistant.runs_hooks,
            "sender": self._sender,
            "areas": {name: tuple(f"{path}/" for path in each) for name, each in areas.items()},
            "real_paths": None if fs.isolation.commands_see_real_paths else fs.real_paths,
            "copy": str(fs.copy),
        }


def install_programs(folder: Path, setup: Path) -> None:
    """The few modules of this package that run inside the sandbox. They report to `setup`."""
    top = Path(inside.__file__).parents[3]
    for module in [*Path(inside.__file__).parent.glob("[!_]*.py"), Path(send_words.__file__)]:
        copy = folder / module.relative_to(top).with_suffix(".pyc")
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(_compiled(module))
    for name in _PROGRAMS:
        entry = _ENTRY.format(package=inside.__name__, name=name, setup=str(setup))
        (folder / f"{name}.py").write_text(entry)


def owners_shell(assistant: Assistant) -> list[str]:
    """What runs the model's command, which follows it: the owner's bash or zsh."""
    variables = os.environ | assistant.config.env
    usual = ["/bin/zsh"] if sys.platform == "darwin" else []
    for name in (variables.get("CLAUDE_CODE_SHELL"), variables.get("SHELL"), *usual):
        if name and Path(name).name == "zsh" and os.access(name, os.X_OK):
            return [name, "-c"]
        if name and Path(name).name == "bash" and os.access(name, os.X_OK):
            return [name, *BASH[1:]]
    return BASH


@cache
def _compiled(module: Path) -> bytes:
    """They start with every command, where compiling them would take longer than running them."""
    return (
        MAGIC_NUMBER + bytes(12) + marshal.dumps(compile(module.read_bytes(), module.name, "exec"))
    )


def write_script(path: Path, body: str) -> None:
    path.write_bytes(os.fsencode(f"#!/bin/sh\n{body}\n"))
    path.chmod(0o700)
