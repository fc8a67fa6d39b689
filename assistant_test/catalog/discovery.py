"""Finds the skills and commands under a .claude folder."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from assistant_test import files
from assistant_test.catalog.skill_file import read_skill
from assistant_test.errors import AssistantTestError
from assistant_test.model.catalog import OWN_SKILL, Route
from assistant_test.model.problem import Problem

SKILL_FILE = "SKILL.md"


def discover(folder: Path, label: str) -> Iterator[Route | Problem]:
    """What `folder` holds, and what is wrong with it. `label` is how to name it to the user."""
    for entry in files.entries(folder / "skills"):
        if not entry.name.startswith(".") and entry.name != OWN_SKILL:
            yield from _skill(Path(entry), f"{label}/skills/{entry.name}")
    commands = folder / "commands"
    for link in (folder / "skills", commands, *map(Path, files.entries(commands))):
        yield from _dead_link(link, f"{label}/{link.relative_to(folder)}")
    for relative in sorted(files.walk(commands)):
        name = relative.removesuffix(".md").replace("/", ":")
        if relative.endswith(".md") and name != OWN_SKILL:
            yield from _read(commands / relative, name, "command", f"{label}/commands/{relative}")


def _skill(folder: Path, source: str) -> Iterator[Route | Problem]:
    yield from _dead_link(folder, source)
    names = [entry.name for entry in files.entries(folder)]
    if SKILL_FILE in names:
        source = f"{source}/{SKILL_FILE}"
        dead = list(_dead_link(folder / SKILL_FILE, source))
        yield from dead or _read(folder / SKILL_FILE, folder.name, "skill", source)
    elif wrong := next((name for name in names if name.lower() == SKILL_FILE.lower()), None):
        message = f"Claude Code looks for {SKILL_FILE}, in that letter case. Rename this file."
        yield Problem.warning(f"{source}/{wrong}", None, message)


def _dead_link(path: Path, source: str) -> Iterator[Problem]:
    if path.is_symlink() and not os.path.exists(path):
        message = f"this link to {os.readlink(path)} is dead or loops. Mend or remove it."
        yield Problem.warning(source, None, message)


def _read(
    path: Path, name: str, kind: Literal["skill", "command"], source: str
) -> Iterator[Route | Problem]:
    try:
        route, problems = read_skill(path, name, kind, source)
    except AssistantTestError as error:
        yield Problem.error(source, None, str(error))
    else:
        yield route
        yield from problems
