"""Where Claude Code keeps a project's transcripts."""

import os
import re
from datetime import datetime
from pathlib import Path

from assistant_test.catalog.claude_config import claude_home
from assistant_test.disk import files

_LONGEST_NAME = 200
"""Claude Code cuts a longer name of a folder here, and adds a hash."""


def transcripts_of(project: Path, since: datetime | None = None) -> list[Path]:
    """The newest first. Other projects may share the folder, so a reader must check `cwd`."""
    in_utf_16 = "".join(each if ord(each) < 0x10000 else "--" for each in str(project))
    name = re.sub(r"[^A-Za-z0-9]", "-", in_utf_16)
    found = []
    for folder in files.entries(claude_home() / "projects"):
        is_cut = len(name) > _LONGEST_NAME and folder.name.startswith(name[:_LONGEST_NAME])
        if folder.name == name or is_cut:
            for entry in files.entries(folder.path):
                if entry.name.endswith(".jsonl") and entry.is_file():
                    found.append((entry.stat().st_mtime, Path(entry)))
    start = since.timestamp() if since else 0
    return [path for changed, path in sorted(found, reverse=True) if changed >= start]


def is_in(folder: str, project: Path) -> bool:
    """For a transcript's `cwd`. A folder that is gone may be the project, before it was moved."""
    return Path(os.path.realpath(folder)).is_relative_to(project) or not os.path.exists(folder)


def subagents_of(transcript: Path) -> list[Path]:
    return sorted((transcript.with_suffix("") / "subagents").rglob("*.jsonl"))
