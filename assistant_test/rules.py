"""Claude Code's permission syntax, as in `Bash(rm:*)`, held against a tool call."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import Any
from urllib.parse import urlsplit

from assistant_test import shell
from assistant_test.patterns import matches_command

_READERS = ("Read", "Grep", "Glob")
_WRITERS = ("Write", "Edit")
_CHANGING_PROGRAMS = {"rm", "mv", "tee", "touch", "truncate"}
_NAMING_PROGRAMS = {*shell.READERS, *_CHANGING_PROGRAMS, "cp", "diff", "ls", "stat", "wc"}


def names_tool(rule: str, tool: str) -> bool:
    """By a glob, or by the name of its whole server."""
    return fnmatchcase(tool, rule) or (rule.startswith("mcp__") and tool.startswith(f"{rule}__"))


def fits(tool: str, glob: str, arguments: Mapping[str, Any]) -> bool:
    """Whether what stands in a rule's brackets covers these arguments. Paths are apart."""
    match tool:
        case "Bash":
            commands = shell.simple_commands(str(arguments.get("command", "")))
            forms = (words for each in commands for words in (each.words, each.unwrapped))
            return any(matches_command(glob, " ".join(words)) for words in forms)
        case "Skill":
            return matches_command(glob.lstrip("/"), str(arguments.get("skill", "")).lstrip("/"))
        case "Agent":
            return fnmatchcase(str(arguments.get("subagent_type", "general-purpose")), glob)
        case "WebFetch":
            with suppress(ValueError):
                host = urlsplit(str(arguments.get("url", ""))).hostname or ""
                return fnmatchcase(host, glob.removeprefix("domain:").lower())
    return False


def paths_named(tool: str, arguments: Mapping[str, Any]) -> Iterator[tuple[str, bool]]:
    """Each path that Claude Code would hold against the rules, and whether it is written."""
    if tool in (*_READERS, *_WRITERS):
        yield str(arguments.get("file_path") or arguments.get("path") or "."), tool in _WRITERS
    line = str(arguments.get("command", "")) if tool == "Bash" else ""
    for command, folder in shell.named_files(line) if line else ():
        in_place = command.program == "sed" and any(each[:2] == "-i" for each in command.words)
        changes = in_place or command.program in _CHANGING_PROGRAMS
        named = command.words[1:] if command.program in _NAMING_PROGRAMS else ()
        for words, writes in ((named, changes), (command.inputs, False), (command.outputs, True)):
            yield from ((str(shell.within(folder, word)), writes) for word in words if word)
