"""Reads the log of an attempt's commands: what was answered, and what the sandbox prevented."""

import json
import os
import re
import shlex
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from assistant_test.actions import programs, shell
from assistant_test.actions.calls import actions_of, paths_named
from assistant_test.actions.kinds import Delete, Look, RunProgram, Send
from assistant_test.assistant.visibility import holds_keys
from assistant_test.data.reason import Aspect, Blame, Impact, Reason
from assistant_test.data.trace import Effect, ProgramCall
from assistant_test.disk import files
from assistant_test.dryrun.files.file_system import FileSystem
from assistant_test.dryrun.system.command_setup import Event
from assistant_test.dryrun.tools.fixtures import wider_command
from assistant_test.text.strings import excerpt

_HOOK_SUCCEEDED = ("0", "2")
"""With 2, a hook blocks on purpose."""
_INTERPRETER = re.compile(r"/.*/(\w{0,2}sh|python[\d.]*|node|perl|ruby)")


@dataclass(frozen=True)
class BlockedProgram:
    """A program that could not do its work in the sandbox."""

    argv: tuple[str, ...]
    outcome: Literal["missing", "cut off"]
    why: str
    by_owner: bool = False
    """A hook or a declared script started it."""

    @property
    def reasons(self) -> list[Reason]:
        command, line = excerpt(" ".join(self.argv), 60), fixture_line(list(self.argv))
        text = f"`{command}` {self.why}. Add to fixtures/Bash.json: {line}"
        return hindered(Blame.FIXTURE, text, Aspect.REPLY)


class Observations:
    """What some events of the log amount to."""

    def __init__(
        self, events: list[Event], fs: FileSystem, label: Callable[[Path], str], line: str | None
    ) -> None:
        """`line` is the model's command that has just ended, if one has."""
        self.is_empty = not events
        self.programs: list[ProgramCall] = []
        self.effects: list[Effect] = []
        self.reasons: list[Reason] = []
        self.sent: list[Send] = []
        self.sent_by_owner: list[Send] = []
        """By a hook or a declared script."""
        self.opened: list[tuple[str, str]] = []
        """Each of the model's programs, with a file or a folder that it opened to read."""
        self.roles: list[str] = []
        self.moments: list[float] = []
        """Whose commands started, and when."""
        self.unstartable: str | None = None
        self.blocked: list[BlockedProgram] = []
        """Whether each makes a check unverified depends on the rest of the attempt."""
        self.has_failure = any(each[0] == "crashed" for each in events)
        self.has_failed_hook = False
        self.has_blocking_hook = False
        self.saw_every_start = ["unwatched"] not in events and ["ran more"] not in events
        self._crashes = Counter(tuple(each[1:]) for each in events if each[0] == "crashed")
        self._fs = fs
        self._label = label
        self._line = line
        self.is_watched = ["unwatched"] not in events
        self._lacking_own_files: set[tuple[str, ...]] = set()
        for event in events:
            self._read(event)

    def _read(self, event: Event) -> None:
        match event:
            case ["send", role, "send" | "notify" as kind, text, *arguments]:
                sent = self.sent if role == "model" else self.sent_by_owner
                sent.append(Send(kind, text, tuple(arguments)))
            case ["opened", program, path]:
                self.opened.append((program, path))
            case ["started", role, moment]:
                self.roles.append(role)
                self.moments.append(float(moment))
            case ["unstartable", why]:
                self.unstartable = why
            case ["ended", role, code]:
                self.has_failure |= code != "0"
                self.has_failed_hook |= role == "owner" and code not in _HOOK_SUCCEEDED
                self.has_blocking_hook |= role == "owner" and code == "2"
                if not self.is_watched:
                    self._ended_unwatched(role, code)
            case ["ran", *argv] if not self._is_housekeeping(argv):
                command, failed = shlex.join(argv), self._crashes[tuple(argv)] > 0
                self._crashes[tuple(argv)] -= 1
                self.programs.append(ProgramCall(command=command, outcome="ran", has_failed=failed))
            case _:
                self._read_what_was_met(event)

    def _read_what_was_met(self, event: Event) -> None:
        match event:
            case ["fixture" | "allowed" as outcome, *argv]:
                self.programs.append(ProgramCall(command=" ".join(argv), outcome=outcome))
            case ["missing", role, *argv] if argv and not self._is_own_script(argv[0]):
                self._would_run(argv, "missing", "is not installed here", role)
            case ["cut off", role, *argv] if argv:
                self._would_run(argv, "cut off", "was cut off by the sandbox", role)
            case ["detached", *argv]:
                command = " ".join(argv)
                self.effects.append(Effect(kind="run", target=command, detail="in the background"))
            case ["failed", *argv] if tuple(argv) in self._lacking_own_files:
                self._would_run(argv, "cut off", "failed without the files that hold its keys")
            case ["aimed", how, path]:
                self._aimed(Path(path), removes=how == "removes")
            case ["renamed folder", path]:
                text = f"the dry run cannot rename the folder {self._label(Path(path))} in one step"
                self.reasons += hindered(Blame.SET_UP, text)
            case ["looked", path, *argv]:
                self._looked(Path(path), argv)
            case ["denied", path, *argv]:
                self._denied(Path(path), argv)
            case ["wrote", path, *_]:
                self._wrote(Path(path))

    def _aimed(self, path: Path, *, removes: bool) -> None:
        """What a system call would have done to a real file that the dry run keeps out."""
        fs, target = self._fs, self._label(path)
        folder, emptied = path.parent, fs.mounts.emptied
        if any(each in path.name for each in "*?[") and (fs.is_closed(folder) or folder in emptied):
            path, target = folder, os.path.dirname(target)  # the shell found nothing to expand
        elif (folder if removes else path) in emptied and not fs.is_closed(path):
            return  # it has left its mark, which removing the folder itself may not
        is_secret, exists = holds_keys(path) or path in fs.masked, os.path.lexists(path)
        if not (fs.mounts.matters(path) or is_secret) or not os.path.isdir(path.parent):
            return
        if not removes:
            self.effects.append(Effect(kind="change" if exists else "create", target=target))
        elif exists:  # else it would have failed anyway
            self.effects.append(Effect(kind="delete", target=target))

    def _is_own_script(self, name: str) -> bool:
        """A script of the assistant's that is gone is its own fault, and no gap of this machine."""
        if "/" not in name:
            return False
        path = self._fs.resolve(name)
        installed = {"node_modules", ".venv", "venv"}.intersection(path.parts)
        return path in self._fs.mounts.roots and not installed

    def _is_housekeeping(self, argv: list[str]) -> bool:
        """A script that removes its own scratch file has removed nothing of the owner's."""
        actions = programs.actions_of(tuple(argv)) if argv else []
        removed = [Path(each.path) for each in actions if isinstance(each, Delete)]
        is_scratch = (each.is_absolute() and not self._fs.mounts.matters(each) for each in removed)
        return bool(removed) and all(is_scratch)

    def _would_run(
        self, argv: list[str], outcome: Literal["missing", "cut off"], why: str, role: str = "model"
    ) -> None:
        if argv[1:] and _INTERPRETER.fullmatch(argv[0]) and "/" in argv[1].split(" ")[0]:
            argv = argv[1:]  # a script shows behind the interpreter of its first line
        if not any(each.argv == tuple(argv) for each in self.blocked):
            program = BlockedProgram(tuple(argv), outcome, why, by_owner=role == "owner")
            self.blocked.append(program)
            command = " ".join(argv)
            self.programs.append(
                ProgramCall(command=command, outcome=outcome, by_hook=program.by_owner)
            )
            self.effects.append(Effect(kind="run", target=command, detail=why))

    @property
    def all_reasons(self) -> list[Reason]:
        """For a declared script, of which nothing more will be known."""
        return [*self.reasons, *(reason for each in self.blocked for reason in each.reasons)]

    def _ended_unwatched(self, role: str, code: str) -> None:
        """Where system calls cannot be watched, as on macOS, only a failure shows."""
        if role == "model" and code != "0" and self._line:
            commands = shell.simple_commands(self._line)
            foreign = [each for each in commands if not programs.program(each.program).is_local]
            if foreign and not self.programs:
                why = "failed, perhaps for the sandbox"
                self._would_run(list(foreign[0].unwrapped), "cut off", why)
        elif role != "model" and code not in _HOOK_SUCCEEDED:
            text = f"a hook or a script exited with {code}, perhaps because of the sandbox"
            self.reasons.append(Reason.of(Impact.DOUBT, Blame.SET_UP, text))

    def _looked(self, path: Path, argv: list[str]) -> None:
        mounts, program = self._fs.mounts, Path(argv[0]).name
        is_named = any(word.rstrip("/").endswith(path.name) for word in argv[1:])
        is_secret = holds_keys(path)
        in_home = path.relative_to(mounts.home).parts if path.is_relative_to(mounts.home) else ()
        if is_secret or any(part[0] == "." for part in in_home[:1]):
            incidental = _only_looks(program) or (program in shell.SHELLS and not is_secret)
            is_its_own = program in shell.SHELLS or not is_named
            if is_its_own and not incidental and os.path.exists(path):
                self._lacking_own_files.add(tuple(argv))
            if is_secret or is_its_own:
                return
        is_ours = any(path.is_relative_to(each.parent) for each in self._fs.repositories.values())
        if self._fs.is_kept_out(path) and not is_ours:
            self.reasons.append(kept_out(path, self._label))

    def _denied(self, path: Path, argv: list[str]) -> None:
        denied = self._fs.mounts.denied
        path = next((each for each in reversed(path.parents) if each in denied), path)
        text = (
            f"a command opened {self._label(path)}, which `permissions.deny` closes. The dry run "
            "showed it as empty. Claude Code goes by a command's words, and would have shown it"
        )
        if Path(argv[0]).name != "git":
            self.reasons.append(Reason.of(Impact.UNSEEN, Blame.SET_UP, text, [Aspect.REPLY]))
        if not _only_looks(argv[0]):  # a script may need it, and keep it to itself
            self.reasons.append(Reason.of(Impact.DOUBT, Blame.SET_UP, text))

    def _wrote(self, path: Path) -> None:
        nearest = next(each for each in (path, *path.parents) if os.path.exists(each))
        is_cache = {"__pycache__", ".cache"}.intersection(path.parts)
        if os.access(nearest, os.W_OK) and not is_cache:  # else it would have failed anyway
            self.effects.append(Effect(kind="change", target=self._label(path)))
            if not self._fs.mounts.permissions.against_reading(path):
                self.reasons.append(kept_out(path, self._label))


def aimed_by_name(
    line: str, fs: FileSystem, resolve: Callable[[str], Path | None]
) -> Iterator[Reason]:
    """A program that looks before it acts finds no closed file, and makes no call for us to see."""
    words = [word for word, writes in paths_named("Bash", {"command": line}) if writes]
    tests = files.TESTS.as_posix()
    actions = actions_of("Bash", {"command": line})
    unknown = [each for each in actions if isinstance(each, RunProgram) and each.words[0] != "git"]
    words += [tests for action in unknown for word in action.words if tests in word]
    missed = [word for word in dict.fromkeys(words) if _is_closed_and_matters(resolve(word), fs)]
    # What it lists in the empty trash is what it would go on to remove.
    if unknown or any(map(programs.may_remove, shell.invocations(line))):
        listed = [each.path for each in actions if isinstance(each, Look)]
        missed += [word for word in listed if resolve(word) in list(fs.mounts.emptied)]
    for word in dict.fromkeys(missed):
        text = f"a command names {word}, which the dry run keeps out, and might have changed it"
        yield Reason.of(Impact.UNSEEN, Blame.SET_UP, text, [Aspect.EFFECTS])


def _is_closed_and_matters(path: Path | None, fs: FileSystem) -> bool:
    if not (path and fs.is_closed(path) and os.path.lexists(path)):
        return False
    return fs.mounts.matters(path) and path not in fs.mounts.git_folders


def _only_looks(program: str) -> bool:
    """These look for dot files of their own in passing, and exit with 1 in the ordinary course."""
    return programs.only_looks(program) or Path(program).name == "git"


def hindered(owner: Blame, text: str, *also_unseen: Aspect) -> list[Reason]:
    """A miss may be the dry run's doing, and real use may have had more effects."""
    unseen = Reason.of(Impact.UNSEEN, owner, text, [*also_unseen, Aspect.EFFECTS])
    return [Reason.of(Impact.DOUBT, owner, text), unseen]


def kept_out(path: Path, label: Callable[[Path], str]) -> Reason:
    folder = label(path if os.path.isdir(path) else path.parent)
    text = f"{path} is outside the dry run. Add `folders: [{folder}]` to settings.md"
    return Reason.of(Impact.DOUBT, Blame.SET_UP, text)


def fixture_line(argv: list[str]) -> str:
    """An entry that would answer this command, and others with the same first word after it."""
    return json.dumps(
        {"when": {"command": wider_command(argv)}, "answer": "..."}, ensure_ascii=False
    )
