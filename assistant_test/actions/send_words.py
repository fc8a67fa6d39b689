"""Whether a command's words are a send, and which of them is the message.

It also runs inside the sandbox, so it imports nothing of ours.
"""

import os
import re
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase

SendRule = tuple[str, str, tuple[str, ...], str]
"""`send` or `notify`; a glob for the program; the script's paths, if it is one; a glob for its
arguments."""
LAUNCHER = re.compile(
    r"(.*/)?((ba|z|da)?sh|python[\d.]*|node|bunx?|deno|npx|tsx|ts-node|uvx?|ruby|perl|php"
    r"|run|exec|env|timeout|nohup|nice|command|time)|-(?!-check|\w*[cn]$).*|\d+s?|\w+=.*"
)
"""What may stand before a script that is being run."""
_FLAG = re.compile(r"--|--?[A-Za-z][\w-]*(=.*)?", re.DOTALL)
_TEXT_FLAG = r"(?:-m|-{0,2}(?:text|message|msg|body|caption))"
CHAT = re.compile(r"[+-]?\d{6,}(?:@\S+)?|@\w+|[CDGU](?=\w*\d)[A-Z\d]{8,10}")
"""A chat's id, a phone number or a user's name."""
_ADDRESS = re.compile(rf"{CHAT.pattern}|https?://\S+")


def match(
    rules: Sequence[SendRule], argv: Sequence[str], resolve: Callable[[str], str]
) -> tuple[str, Sequence[str]] | None:
    """The kind of send, and its arguments. `resolve` says where a path leads."""
    for at, word in enumerate(argv):
        rest = argv[at + 1 :]
        for kind, program, paths, arguments in rules:
            names = (word, os.path.basename(word))
            if paths:
                is_it = resolve(word) in paths
            else:
                is_it = any(fnmatchcase(n, program) for n in names)
            forms = (" ".join(rest), " ".join([*rest, ""]))  # `chat *` is also `chat` alone
            fits = is_it and any(fnmatchcase(each, arguments) for each in forms)
            if fits and "--help" not in rest:
                return kind, rest
        if not LAUNCHER.fullmatch(word):
            break
    return None


def text_among(arguments: Sequence[str], piped: Callable[[], str] = str) -> str:
    """The message, as against a chat's id, flags and their values."""
    alone: list[str] = []
    values: list[str] = []
    for before, word in zip(["", *arguments], arguments, strict=False):
        if named := re.fullmatch(rf"{_TEXT_FLAG}=(.*)", word, re.DOTALL):
            return named[1]
        if word == "-" or _FLAG.fullmatch(word):
            continue
        if before[:1] == "-" and re.fullmatch(_TEXT_FLAG, before):
            return word
        follows_flag = before != "--" and "=" not in before and _FLAG.fullmatch(before)
        (values if follows_flag or _ADDRESS.fullmatch(word) else alone).append(word)
    prose = (word for word in [*alone[::-1], *values[::-1]] if " " in word or not word.isascii())
    return next(prose, "") or piped() or " ".join(alone) or "".join(values[-1:])
