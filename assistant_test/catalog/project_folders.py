"""The folders that Claude Code takes for one project, and the name under which it files each."""

import os
import re
import string
import struct
from contextlib import suppress
from pathlib import Path

from assistant_test.disk import files

LONGEST_NAME = 200
_BASE_36 = string.digits + string.ascii_lowercase


def folder_name(folder: Path) -> str:
    """Its name in `~/.claude/projects`. A long one is cut, and ends in a hash of the path."""
    # Claude Code counts in UTF-16, in which an emoji is two characters.
    encoded = str(folder).encode("utf-16-le", "replace")
    units = [unit for (unit,) in struct.iter_unpack("<H", encoded)]
    name = re.sub(r"[^A-Za-z0-9]", "-", "".join(map(chr, units)))
    if len(name) <= LONGEST_NAME:
        return name
    number, digits = 0, ""
    for unit in units:
        number = (31 * number + unit) % 2**32
    number = min(number, 2**32 - number)  # it is signed, and loses its sign
    while number:
        number, digit = divmod(number, 36)
        digits = _BASE_36[digit] + digits
    return f"{name[:LONGEST_NAME]}-{digits}"


def repository_of(folder: Path) -> Path | None:
    for above in (folder, *folder.parents):
        if os.path.exists(above / ".git"):
            return above
    return None


def main_checkout(folder: Path) -> Path | None:
    """The top of its repository; for a worktree, that of the repository it was made from."""
    top = repository_of(folder)
    store = top and _named_in(top / ".git")
    return store.parents[2] if store and store.match(".git/worktrees/*") else top


def copies_of(project: Path) -> list[Path]:
    """The project, and then the same folder in each worktree of its repository."""
    found = [project]
    if top := repository_of(project):
        for store in files.entries(top / ".git/worktrees"):
            if marker := _named_in(Path(store, "gitdir")):
                found.append(marker.parent / project.relative_to(top))
    return found


def _named_in(link: Path) -> Path | None:
    """A worktree and its repository name each other, each in a file of one line."""
    with suppress(OSError, ValueError):
        return (link.parent / link.read_text("utf-8").removeprefix("gitdir:").strip()).resolve()
    return None
