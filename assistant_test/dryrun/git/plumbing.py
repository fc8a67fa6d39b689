"""Runs git for the harness itself, and writes the few files that make a folder a repository."""

import os
import subprocess
from collections.abc import Iterable, Mapping
from pathlib import Path

from assistant_test.errors import AssistantTestError, describe
from assistant_test.text.strings import excerpt

Refs = dict[str, str]
"""From a full name to an object's id, or to `ref: NAME`."""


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


def create(
    folder: Path,
    refs: Refs,
    borrowing: Iterable[Path],
    config: Iterable[tuple[str, str]],
) -> None:
    """A repository that has no objects of its own, only those of the stores that it borrows."""
    for name in ("objects/info", "objects/pack", "refs/heads", "refs/tags", "info", "hooks"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    refs = {"HEAD": "ref: refs/heads/main"} | refs
    loose = {name: value for name, value in refs.items() if name == "HEAD" or " " in value}
    packed = (f"{refs[name]} {name}" for name in sorted(refs.keys() - loose))
    texts: Mapping[str, Iterable[str]] = {
        **{name: [value] for name, value in loose.items()},
        "packed-refs": packed,
        "objects/info/alternates": map(str, borrowing),
        "config": [config_text(config)],
    }
    for name, lines in texts.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(os.fsencode("".join(f"{line}\n" for line in lines)))


def config_text(config: Iterable[tuple[str, str]]) -> str:
    lines = []
    for key, value in config:
        section, _, rest = key.partition(".")
        part, _, name = rest.rpartition(".")
        lines += [f"[{section}{f' {quoted(part)}' if part else ''}]", f"\t{name} = {quoted(value)}"]
    return "\n".join(lines)


def quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'
