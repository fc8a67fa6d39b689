"""Captures the commands that would send a message, as the setting `send` names them."""

import re
import shlex
from fnmatch import fnmatchcase
from pathlib import Path

from assistant_test import shell

SENT = "Message sent."
_FUNCTION_NAME = re.compile(r"[\w./+-]+")


def lone_send(line: str, patterns: list[str]) -> tuple[shell.SimpleCommand, bool] | None:
    """The send of a line that does nothing else, and whether `capture_script` would catch it."""
    commands = [each for each in shell.simple_commands(line) if each.words[0] != "cd"]
    for pattern in patterns if len(commands) == 1 else ():
        if fnmatchcase(" ".join(commands[0].words), pattern):
            return commands[0], _program(pattern) is not None
    return None


def capture_script(patterns: list[str], log: Path) -> str:
    """Bash functions that stand in for the sending programs, and write to the log instead."""
    globs: dict[str, list[str]] = {}
    for pattern in patterns:
        if program := _program(pattern):
            pieces = re.split(r"([*?])", pattern)
            quoted = (piece if piece in "*?" else shlex.quote(piece) for piece in pieces)
            globs.setdefault(program, []).append("".join(quoted))
    return "".join(
        f'function {program} {{ case "{program} $*" in {"|".join(each)}) '
        f'printf "send\\037%s\\037%s\\0" "$ASSISTANT_TEST_ROLE" "${{@: -1}}" '
        f">> {shlex.quote(str(log))}; echo {SENT};; "
        f'*) command {program} "$@";; esac; }}\n'
        for program, each in globs.items()
    )


def _program(pattern: str) -> str | None:
    word = pattern.partition(" ")[0]
    return word if _FUNCTION_NAME.fullmatch(word) else None
