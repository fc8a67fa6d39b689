"""Runs git for the harness itself, and writes the few files that make a folder a repository."""

import os
import subprocess
from collections.abc import Iterable
from pathlib import Path

from assistant_test.errors import AssistantTestError, describe
from assistant_test.text.strings import excerpt

Refs = dict[str, str]
"""From a full name to an object's id, or to `ref: NAME`."""
Config = list[tuple[str, str]]
"""A key may have several values."""


class GitError(AssistantTestError):
    """Git is missing, or refused."""


def git(
    folder: Path, *arguments: str, typed: str = "", check: bool = True, **variables: str
) -> str:
    """Text in and out is as `os.fsdecode` has it, so that no byte is lost."""
    kept = {n: v for n, v in os.environ.items() if n[:4] != "GIT_" or n[:11] == "GIT_CONFIG_"}
    safe = ("safe.directory=*", "core.fsmonitor=", "core.hooksPath=/dev/null", "gc.auto=0")
    try:
        done = subprocess.run(
            ["git", "-C", folder, *(word for each in safe for word in ("-c", each)), *arguments],
            input=os.fsencode(typed),
            capture_output=True,
            env=kept | {"GIT_OPTIONAL_LOCKS": "0"} | variables,
        )
    except OSError as error:
        raise GitError(describe(error)) from None
    if check and done.returncode:
        raise GitError(f"git says: {excerpt(done.stderr.decode(errors='replace'), 160)}")
    return os.fsdecode(done.stdout)


def create(folder: Path, refs: Refs, borrowing: Iterable[Path], config: Config) -> None:
    """A repository that has no objects of its own, only those of the stores that it borrows."""
    for name in ("objects/info", "objects/pack", "refs/heads", "refs/tags", "info", "hooks"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    refs = {"HEAD": "ref: refs/heads/main"} | refs
    texts = {"objects/info/alternates": as_lines(borrowing), "config": f"{config_text(config)}\n"}
    texts["packed-refs"] = ""
    for name, value in sorted(refs.items()):
        if name == "HEAD" or " " in value:
            texts[name] = f"{value}\n"
        else:
            texts["packed-refs"] += f"{value} {name}\n"
    for name, text in texts.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(os.fsencode(text))


def as_lines(items: Iterable[object], end: str = "\n") -> str:
    return "".join(f"{item}{end}" for item in items)


def config_text(config: Config) -> str:
    lines = []
    for key, value in config:
        section, _, rest = key.partition(".")
        part, _, name = rest.rpartition(".")
        lines += [f"[{section}{f' {quoted(part)}' if part else ''}]", f"\t{name} = {quoted(value)}"]
    return "\n".join(lines)


def quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'
