"""Finds a project's transcripts among all that Claude Code keeps."""

import json
import os
import re
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from assistant_test.catalog.claude_config import claude_home
from assistant_test.catalog.project_folders import (
    LONGEST_NAME,
    copies_of,
    folder_name,
    main_checkout,
)
from assistant_test.disk import files

_FOLDER = re.compile(rb'"cwd": ?("(?:[^"\\]|\\.)*")')


def transcripts_of(
    project: Path, since: datetime | None = None, *, at_its_top: bool = False
) -> list[Path]:
    """The newest first. With `at_its_top`, none that began in a subfolder or a worktree."""
    copies = [project] if at_its_top else copies_of(project)
    starts = tuple(folder_name(each)[:LONGEST_NAME] for each in copies)
    own_name, found = folder_name(project), []
    for folder in files.entries(claude_home() / "projects"):
        is_own = folder.name == own_name
        if not is_own and (at_its_top or not folder.name.startswith(starts)):
            continue
        for entry in files.entries(folder.path):
            if not (entry.name.endswith(".jsonl") and entry.is_file()):
                continue
            changed = entry.stat().st_mtime
            is_recent = not since or changed >= since.timestamp()
            if is_recent and _is_among(copies, where_it_began(entry.path), is_own=is_own):
                found.append((changed, Path(entry)))
    return [path for _, path in sorted(found, reverse=True)]


def _is_among(copies: list[Path], folder: Path | None, *, is_own: bool) -> bool:
    """A folder's name proves nothing: `vault/kb` and `vault-kb` have the same."""
    if folder is None or (is_own and not os.path.exists(folder)):  # the project may have moved
        return is_own
    is_inside = any(map(folder.is_relative_to, copies))
    return is_inside and (is_own or main_checkout(folder) == main_checkout(copies[0]))


def where_it_began(transcript: str) -> Path | None:
    with suppress(OSError, ValueError), open(transcript, "rb") as file:
        for line in file:
            if found := _FOLDER.search(line):
                return Path(os.path.realpath(json.loads(found[1])))
    return None
