"""What can be told about a shell command: which files it reads, and whether it sends."""

import re
import shlex
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

SENT = "Message sent."
_OPERATORS = "();<>|&\n"
_READERS = {"cat", "head", "tail", "grep", "rg", "sed", "awk", "jq", "less", "sort", "cut", "nl"}
_FUNCTION_NAME = re.compile(r"[\w./+-]+")


def simple_commands(command: str) -> list[list[str]]:
    """The words of each command in a list or pipeline, as far as quoting alone decides them."""
    lexer = shlex.shlex(command.replace("\\\n", ""), posix=True, punctuation_chars=_OPERATORS)
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    commands: list[list[str]] = [[]]
    try:
        for word in lexer:
            if not word or word.strip(_OPERATORS):
                commands[-1].append(word)
            elif ">" in word or word == "<<":
                if commands[-1][-1:] in (["1"], ["2"]):
                    commands[-1].pop()
                next(lexer, None)
            elif word != "<":
                commands.append([])
    except ValueError:  # an apostrophe in a here-document: keep what came before it
        pass
    return [words for words in commands if words]


def named_reads(command: str) -> Iterator[str]:
    """Arguments of the programs that read their arguments. Not all of them are files."""
    folder = Path()
    for program, *arguments in simple_commands(command):
        if program == "cd" and arguments:
            folder /= arguments[0]
        elif Path(program).name in _READERS:
            yield from (word if word[:1] in "$~" else str(folder / word) for word in arguments)


def sent_text(command: str, patterns: list[str], *, can_run: bool) -> str | None:
    """The text of a command that does nothing but send.

    When the shell has work to do first, a sandbox lets it, and `capture_script` catches the send.
    """
    commands = [words for words in simple_commands(command) if words[0] != "cd"]
    sends = [
        (words, pattern)
        for words in commands
        for pattern in patterns
        if fnmatchcase(" ".join(words), pattern)
    ]
    if not sends:
        return None
    words, pattern = sends[0]
    expands = re.search(r"[$`<]", re.sub(r"'[^']*'", "", command))
    if can_run and _program(pattern):
        return None if expands or len(commands) > 1 else words[-1]
    return words[-1] if len(commands) == 1 else None


def capture_script(patterns: list[str], outbox: Path) -> str:
    """Bash functions that stand in for the sending programs, and append to `outbox` instead."""
    globs: dict[str, list[str]] = {}
    for pattern in patterns:
        if program := _program(pattern):
            pieces = re.split(r"([*?])", pattern)
            quoted = (piece if piece in "*?" else shlex.quote(piece) for piece in pieces)
            globs.setdefault(program, []).append("".join(quoted))
    return "".join(
        f'function {program} {{ case "{program} $*" in {"|".join(each)}) '
        f"printf '%s\\0' \"${{@: -1}}\" >> {shlex.quote(str(outbox))}; echo {SENT};; "
        f'*) command {program} "$@";; esac; }}\n'
        for program, each in globs.items()
    )


def _program(pattern: str) -> str | None:
    word = pattern.partition(" ")[0]
    return word if _FUNCTION_NAME.fullmatch(word) else None
