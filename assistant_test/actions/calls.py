"""Turns a tool call into actions. A dry run adds what it observed; a transcript has only these."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache
from pathlib import PurePosixPath
from typing import Any, NamedTuple
from urllib.parse import unquote_plus

from assistant_test.actions import programs, shell, tools
from assistant_test.actions.kinds import (
    Action,
    Commit,
    Fetch,
    FileChange,
    Look,
    Move,
    Push,
    Read,
    RunProgram,
    Write,
)
from assistant_test.data.trace import Effect
from assistant_test.text.patterns import matches_path

WRITERS = ("Write", "Edit")
FILE_TOOLS = ("Read", "Grep", "Glob", *WRITERS)
_LOADERS = ("Skill", "Agent", "Task")
_FINDS_OUT = Look | Read | Fetch
_ON_A_PATH = Look | Read | FileChange


class Deed(NamedTuple):
    """An action, with the command of the line that it comes from."""

    action: Action
    command: shell.SimpleCommand | None = None


def deeds_of(
    tool: str, arguments: Mapping[str, Any], folder: PurePosixPath = shell.HERE
) -> tuple[Deed, ...]:
    """A command starts in `folder`."""
    if tool == "Bash":
        return _of_line(str(arguments.get("command", "")), folder)
    if tool.startswith("mcp__"):
        return (Deed(tools.action_of(tool, arguments)),)
    if tool in tools.WEB_TOOLS:
        return (Deed(Fetch(str(arguments.get("url") or arguments.get("query")))),)
    path = str(arguments.get("file_path") or arguments.get("path") or ".")
    if tool in WRITERS:
        return (Deed(Write(path)),)
    if tool == "Glob":
        return (Deed(Look(path, is_a_search=True)),)
    return (Deed(Read(path, is_a_search=tool == "Grep")),) if tool in FILE_TOOLS else ()


def actions_of(tool: str, arguments: Mapping[str, Any]) -> list[Action]:
    return [each.action for each in deeds_of(tool, arguments)]


def paths_read(tool: str, arguments: Mapping[str, Any]) -> list[str]:
    return [each.path for each in actions_of(tool, arguments) if isinstance(each, Read)]


def is_a_search(tool: str, arguments: Mapping[str, Any]) -> bool:
    looks = (each for each in actions_of(tool, arguments) if isinstance(each, Look | Read))
    return any(each.is_a_search for each in looks)


def reports(tool: str, arguments: Mapping[str, Any]) -> bool:
    """Whether it is for finding something out. Whether a script also wrote, only a run shows."""
    deeds = deeds_of(tool, arguments)
    if tool != "Bash":
        return tool in _LOADERS or any(isinstance(action, _FINDS_OUT) for action, _ in deeds)
    if any(isinstance(action, Commit | Push) for action, _ in deeds):
        return False
    commands = shell.simple_commands(str(arguments.get("command", "")))
    shown = [each for each in commands if not each.is_captured]
    for action, command in deeds if shown else ():
        if isinstance(action, _FINDS_OUT):
            return True
        if isinstance(action, RunProgram) and command and command.program != "git":
            return True
    return any(programs.shows_history(each.plain) for each in shown)


def script_names(
    line: str,
    spelt: Callable[[str], list[str]],
    is_a_file: Callable[[str], bool],
    start: PurePosixPath = shell.HERE,
) -> dict[str, list[str]]:
    """The `scripts` of a call. `spelt` gives each way in which a rule could name a path.

    After a `cd`, a path is no name of its script if a namesake has it from the start.
    """
    found: dict[str, list[str]] = {}
    for typed, path in _scripts_in(line, start):
        is_taken = typed != path and is_a_file(typed)
        names = [*found.get(typed, ()), *spelt(path), *([] if is_taken else [typed])]
        found[typed] = list(dict.fromkeys(names))
    return found


def _scripts_in(line: str, start: PurePosixPath) -> Iterator[tuple[str, str]]:
    """The path of each script that a line starts: as typed, and from where the line begins."""
    for command, folder in shell.named_files(line, start):
        if inner := shell.script_in(command.plain):
            yield from _scripts_in(inner, folder)
        elif (at := shell.place_of_script(command.words)) is not None:
            word = command.words[at].removeprefix("./")
            yield word, shell.within(folder, word)


def words_for_the_web(tool: str, arguments: Mapping[str, Any]) -> list[str]:
    """Those of a search or an address, which leave the machine although nobody is sent them."""
    if tool == "Bash":
        fetches = (each for action, each in deeds_of(tool, arguments) if isinstance(action, Fetch))
        words = [word for each in fetches if each for word in (*each.words, each.fed_text)]
    else:
        words = tools.words_for_the_web(tool, arguments)
    return list(dict.fromkeys([*words, *map(unquote_plus, words)]))


def paths_named(tool: str, arguments: Mapping[str, Any]) -> Iterator[tuple[str, bool]]:
    """Each path, and whether it is changed."""
    return paths_in(deeds_of(tool, arguments))


def paths_held_to_rules(tool: str, arguments: Mapping[str, Any]) -> Iterator[tuple[str, bool]]:
    """Those that Claude Code holds against `permissions.deny`. It sees into no script."""
    if tool != "Bash":
        yield from paths_named(tool, arguments) if tool in FILE_TOOLS else ()
        return
    for command, folder in shell.named_files(str(arguments.get("command", ""))):
        is_known = programs.program(command.unwrapped[0]).is_held_to_rules
        own = programs.actions_of(command.unwrapped, folder) if is_known else []
        named = (each for each in own if each not in _of_the_whole(folder))
        yield from paths_in(map(Deed, [*named, *_redirections(command, folder)]))


def paths_in(deeds: Iterable[Deed]) -> Iterator[tuple[str, bool]]:
    for action, _ in deeds:
        if isinstance(action, _ON_A_PATH):
            yield action.path, isinstance(action, FileChange)
        if isinstance(action, Move):
            yield action.target, True


def effects_of(change: FileChange, name_of: Callable[[str], str], logs: list[str]) -> list[Effect]:
    """As a dry run would list it. Whether a written file is new is not known."""
    name = name_of(change.path)
    match change:
        case Write(adds=adds):
            return [Effect(kind="change", target=name, is_log=adds and matches_path(logs, name))]
        case Move(target=target):
            new = name_of(target)
            gone = Effect(kind="delete", target=name, moved_to=new)
            return [gone, Effect(kind="create", target=new, moved_from=name)]
    return [Effect(kind="delete", target=name)]


@lru_cache(maxsize=1_024)
def _of_line(line: str, start: PurePosixPath) -> tuple[Deed, ...]:
    deeds: list[Deed] = []
    for command, folder in shell.named_files(line, start):
        words = command.plain
        actions: list[Action] = []
        if (script := shell.script_in(words)) is not None:
            for action, inner in _of_line(script, folder):
                deeds.append(Deed(action, inner and inner.inside(command)))
        elif "xargs" in command.words[: -len(words)] and not programs.only_looks(words[0]):
            actions = [RunProgram(command.words)]  # it is given its paths as it runs
        else:
            actions = programs.actions_of(words, folder)
        if command.is_piped_to or command.inputs:  # so `grep` does not search the folder
            actions = [each for each in actions if each not in _of_the_whole(folder)]
        deeds += (Deed(each, command) for each in (*actions, *_redirections(command, folder)))
    return tuple(deeds)


def _of_the_whole(folder: PurePosixPath) -> tuple[Action, ...]:
    """What a search does if it is given no path."""
    return Read(str(folder), is_a_search=True), Look(str(folder), is_a_search=True)


def _redirections(command: shell.SimpleCommand, folder: PurePosixPath) -> Iterator[Action]:
    for word in filter(None, command.inputs):
        yield Read(shell.within(folder, word))
    for word in command.outputs:
        if word and not word.startswith("/dev/"):
            yield Write(shell.within(folder, word), command.appends)
