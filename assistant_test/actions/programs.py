"""What the usual programs do, going by their words. To teach one more, add it to `PROGRAMS`."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from assistant_test.actions import shell
from assistant_test.actions.kinds import (
    Action,
    Commit,
    Delete,
    Fetch,
    Look,
    Move,
    Push,
    Read,
    RunProgram,
    Write,
)


class Words:
    """One command's words, sorted into options and paths."""

    def __init__(self, words: tuple[str, ...], folder: PurePosixPath, program: "Program") -> None:
        self.all = words
        self.folder = folder
        self.options: dict[str, str] = {}
        """Such as `-r` and `--force`, each with its value if it takes one."""
        self.operands: list[str] = []
        rest = iter(words[1:])
        for word in rest:
            if word == "--":
                self.operands += rest
            elif word.startswith("--"):
                self.options[word.partition("=")[0]] = word.partition("=")[2]
            elif word.startswith("-"):
                self._take_letters(word, rest, program.valued)
            elif word:
                self.operands.append(word)
        has_its_script = self.has("-e", "-f", "--regexp", "--expression", "--files")
        if program.starts_with_a_script and not has_its_script:
            del self.operands[:1]

    @property
    def paths(self) -> list[str]:
        return [shell.within(self.folder, word) for word in self.operands]

    def has(self, *options: str) -> bool:
        return not self.options.keys().isdisjoint(options)

    def _take_letters(self, word: str, rest: Iterator[str], valued: str) -> None:
        for at, letter in enumerate(word[1:], start=2):
            if letter in valued:
                self.options[f"-{letter}"] = word[at:] or next(rest, "")
                return
            self.options[f"-{letter}"] = ""


def _does_nothing(_: Words) -> Iterable[Action]:
    return ()


def _looks(words: Words) -> Iterable[Action]:
    return map(Look, words.paths)


def _lists(words: Words) -> Iterable[Action]:
    return (Look(path, is_a_search=True) for path in words.paths or [str(words.folder)])


def _finds(words: Words) -> Iterator[Action]:
    yield Look(next(iter(words.paths), "."), is_a_search=True)
    if not {"-delete", "-exec", "-execdir", "-ok", "-fprint"}.isdisjoint(words.all):
        yield RunProgram(words.all)


def _prints(words: Words) -> Iterable[Action]:
    return map(Read, words.paths)


def _searches(words: Words) -> Iterator[Action]:
    names_only = ("-l", "-L", "-c", "-q", "--files", "--files-with-matches", "--count", "--quiet")
    for path in words.paths or [str(words.folder)]:
        yield Look(path, True) if words.has(*names_only) else Read(path, is_a_search=True)


def _edits_or_prints(words: Words) -> Iterable[Action]:
    if words.has("-i", "--in-place", "-o"):
        named = [*words.paths, *filter(None, [words.options.get("-o")])]
        return (Write(path, may_change_nothing=True) for path in named)
    return _prints(words)


def _runs_a_script(words: Words) -> Iterator[Action]:
    yield from _prints(words)
    if re.search(r"system|inplace|print[^;}]*[>|]", " ".join(words.all)):
        yield RunProgram(words.all)


def _writes(words: Words) -> Iterable[Action]:
    return (Write(path, adds=words.has("-a", "--append")) for path in words.paths)


def _touches(words: Words) -> Iterable[Action]:
    return (Write(path, may_change_nothing=True) for path in words.paths)


def _deletes(words: Words) -> Iterator[Action]:
    for path in words.paths:
        yield Delete(path, words.has("-r", "-R", "--recursive"), words.has("-f", "--force"))


def _shreds(words: Words) -> Iterable[Action]:
    return _deletes(words) if words.has("-u", "--remove") else _writes(words)


def _moves(words: Words) -> Iterator[Move]:
    *sources, target = [*words.paths, *filter(None, [words.options.get("-t")])] or [""]
    return (Move(path, target) for path in sources)


def _copies(words: Words) -> Iterator[Action]:
    for move in _moves(words):
        yield Look(move.path)
        yield Write(move.target, may_change_nothing=True)


def _fetches(words: Words) -> Iterator[Action]:
    yield Fetch(next((word for word in words.all if "://" in word), words.all[0]))
    if words.all[0] == "wget" or words.has("-o", "-O", "--output", "--remote-name"):
        yield RunProgram(words.all)


_GIT_LOOKS = {"log", "status", "diff", "show", "blame", "grep", "ls-files", "rev-parse", "shortlog"}


def _git(words: Words) -> Iterable[Action]:
    folder, (verb, *rest) = words.folder, [*words.all[1:], ""]
    while verb.startswith("-") and rest:
        if verb in ("-C", "-c"):
            value = rest.pop(0)
            folder = PurePosixPath(shell.within(folder, value)) if verb == "-C" else folder
        verb = rest.pop(0) if rest else ""
    own, command = Words((verb, *rest), folder, Program(valued="mFCo")), " ".join(words.all)
    if verb in _GIT_LOOKS or own.has("--dry-run", "--help") or (verb != "commit" and own.has("-n")):
        return ()
    if verb == "commit" and not own.has("--amend"):
        return [Commit(command)]
    if verb == "push":
        drops = own.has("-f", "--force", "--force-with-lease", "--delete") or " +" in command
        push = Push(command, own.has("-q", "--quiet"))
        return [push, RunProgram(words.all)] if drops else [push]
    if verb == "rm" and not own.has("--cached"):
        return (Delete(path, own.has("-r")) for path in own.paths)
    return _moves(own) if verb == "mv" else [RunProgram(words.all)]


@dataclass(frozen=True)
class Program:
    """All that is known of one program."""

    does: Callable[[Words], Iterable[Action]] = _does_nothing
    valued: str = ""
    """The letters of its options that take a value, such as `n` for `head -n 5`."""
    starts_with_a_script: bool = False
    """Its first operand is a pattern, a script or a mode, and no path."""
    alters_text: bool = False
    """It may print a file's text in another form than line by line."""
    is_held_to_rules: bool = False
    """Claude Code holds its paths against `permissions.deny`."""
    is_local: bool = True
    """It needs no network and no service of the system."""


_PRINTER = Program(_prints, is_held_to_rules=True)
_FILTER = replace(_PRINTER, starts_with_a_script=True, alters_text=True)
_GREP = Program(_searches, "efmABC", starts_with_a_script=True, is_held_to_rules=True)
_LOOKER = Program(_looks, is_held_to_rules=True)
PROGRAMS = {
    **dict.fromkeys(shell.BUILT_IN - {".", "source", "eval"}, Program()),
    **dict.fromkeys(["date", "basename", "dirname", "sleep"], Program()),
    **dict.fromkeys(["cat", "nl", "uniq"], _PRINTER),
    **dict.fromkeys(["head", "tail"], replace(_PRINTER, valued="nc")),
    "less": replace(_PRINTER, alters_text=True),
    "cut": replace(_PRINTER, valued="bcdf", alters_text=True),
    "sort": replace(_PRINTER, does=_edits_or_prints, valued="kto"),
    "sed": replace(_FILTER, does=_edits_or_prints, valued="ef"),
    "awk": replace(_FILTER, does=_runs_a_script, valued="Ffv"),
    "jq": _FILTER,
    **dict.fromkeys(["grep", "egrep", "fgrep", "ugrep"], _GREP),
    "rg": replace(_GREP, valued="efmgtTABC"),
    "ls": replace(_LOOKER, does=_lists),
    **dict.fromkeys(["diff", "stat", "wc"], _LOOKER),
    **dict.fromkeys(["file", "du", "tree"], Program(_looks)),
    **dict.fromkeys(["find", "bfs"], Program(_finds)),
    "tee": Program(_writes, is_held_to_rules=True),
    "touch": Program(_touches, "dtr", is_held_to_rules=True),
    "truncate": Program(_touches, "sr", is_held_to_rules=True),
    **dict.fromkeys(["mkdir", "rmdir"], Program(_touches, "m")),
    **dict.fromkeys(["chmod", "chown", "chflags"], Program(_touches, starts_with_a_script=True)),
    "cp": Program(_copies, "t", is_held_to_rules=True),
    "mv": Program(_moves, "t", is_held_to_rules=True),
    "rm": Program(_deletes, is_held_to_rules=True),
    "unlink": Program(_deletes),
    "shred": Program(_shreds, "ns"),
    "trash": Program(_deletes, is_local=False),
    **dict.fromkeys(["curl", "wget"], Program(_fetches, alters_text=True, is_local=False)),
    "git": Program(_git),
}
OUTWARD = frozenset(
    """curl wget gh glab ssh scp sftp nc obsidian osascript open xdg-open shortcuts ical icalBuddy
    remindctl notify-send terminal-notifier pbcopy pbpaste security""".split()  # noqa: SIM905
)
"""Programs that exist to reach a network, an account or an app. Some give up before they try, for
lack of a login or a screen, so when one fails in the sandbox it counts as cut off."""
_UNKNOWN = Program(lambda words: [RunProgram(words.all)], alters_text=True, is_local=False)


def program(name: str) -> Program:
    return PROGRAMS.get(name.rpartition("/")[2], _UNKNOWN)


def actions_of(words: tuple[str, ...], folder: PurePosixPath = shell.HERE) -> list[Action]:
    """Of one program with its arguments."""
    known = program(words[0])
    return list(known.does(Words(words, folder, known)))


def prints_files(name: str) -> bool:
    return program(name).does in (_prints, _searches, _edits_or_prints, _runs_a_script)


def only_looks(name: str) -> bool:
    """Whether it is for reading. If it fails, it has only failed to find something."""
    return prints_files(name) or program(name).does in (_does_nothing, _looks, _lists, _finds)


def may_remove(words: tuple[str, ...]) -> bool:
    """Also when its paths come from elsewhere, as behind `xargs`."""
    return program(words[0]).does in (_deletes, _shreds, _moves)


def shows_history(words: tuple[str, ...]) -> bool:
    """As `git log` does. `git status` and `git diff` belong to the making of a commit."""
    return words[0] == "git" and not {"log", "show", "blame", "grep"}.isdisjoint(words[1:4])


def prints_every_line(name: str) -> bool:
    return program(name).does is _prints and not program(name).alters_text


def alters_text(words: tuple[str, ...]) -> bool:
    known = program(words[0])
    pieces = ("-o", "--only-matching", "--replace")
    prints_pieces = known.does is _searches and Words(words, shell.HERE, known).has(*pieces)
    return known.alters_text or prints_pieces


def starts_unseen(name: str) -> bool:
    """No process of that name starts. Claude Code makes the last three functions of the shell."""
    return name in shell.BUILT_IN or name in ("grep", "rg", "find")


def prints_in_any_order(line: str) -> bool:
    """Whether it goes through a folder, whose order is left to chance. One note keeps its own."""
    commands = list(shell.invocations(line))
    if "--sort" in line or any(words[0] in ("sort", "ls") for words in commands):
        return False
    for each in commands:
        words = Words(each, shell.HERE, program(each[0]))
        places = [word for word in words.operands if "*" not in word]
        is_one_note = len(places) == 1 and places[0].endswith((".md", ".txt"))
        is_recursive = words.has("-r", "-R", "--recursive") and not words.has("-h")
        searches = each[0] == "rg" or (each[0] in ("grep", "egrep") and is_recursive)
        if each[0] == "find" or (searches and not is_one_note):
            return True
    return False
