"""Finds the skills, commands and subagents under .claude folders, and in plugins."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from assistant_test.catalog.plugins import Plugin
from assistant_test.catalog.skills import RouteKind, read_skill
from assistant_test.data.catalog import OWN_SKILLS, Route
from assistant_test.data.problem import Problem
from assistant_test.disk import files
from assistant_test.disk.patch import Patch
from assistant_test.errors import AssistantTestError

SKILL_FILE = "SKILL.md"
FOLDERS: dict[str, RouteKind] = {"skills": "skill", "commands": "command", "agents": "subagent"}
Found = Iterator[Route | Problem]
Label = Callable[[Path], str]
"""How to name a path to the user."""


def discover(bases: list[Path], plugins: list[Plugin], label: Label, patch: Patch) -> Found:
    for base in dict.fromkeys(bases):
        for name, kind in FOLDERS.items():
            yield from _in_place(base / name, kind, label, patch, None)
    for plugin in plugins:
        for name, kind in FOLDERS.items():
            for place in plugin.places(name, name):
                yield from _in_place(place, kind, label, patch, plugin)


def _in_place(
    place: Path, kind: RouteKind, label: Label, patch: Patch, plugin: Plugin | None
) -> Found:
    """What a folder of one kind holds, or a single file is, and what is wrong with it."""
    yield from _dead_link(place, label)
    entries = [place / name for name in patch.names_in(place)]
    if kind == "skill":
        for folder in [place] if plugin and place / SKILL_FILE in entries else entries:
            if not folder.name.startswith(".") and folder.name not in OWN_SKILLS:
                yield from _skill(folder, label, patch, plugin)
        return
    for entry in entries:
        yield from _dead_link(entry, label)
    is_file = patch.source(place).is_file()
    base, names = (place.parent, [place.name]) if is_file else (place, patch.walk(place))
    for relative in names:
        name = relative.removesuffix(".md").replace("/", ":")
        if relative.endswith(".md") and name not in OWN_SKILLS:
            yield from _read(base / relative, name, kind, label, patch, plugin)


def _skill(folder: Path, label: Label, patch: Patch, plugin: Plugin | None) -> Found:
    yield from _dead_link(folder, label)
    names = patch.names_in(folder)
    if SKILL_FILE in names:
        dead = list(_dead_link(folder / SKILL_FILE, label))
        yield from dead or _read(folder / SKILL_FILE, folder.name, "skill", label, patch, plugin)
    elif wrong := next((name for name in names if name.lower() == SKILL_FILE.lower()), None):
        message = f"Claude Code looks for {SKILL_FILE}, in that letter case. Rename this file."
        yield Problem.warning(label(folder / wrong), None, message)


def _dead_link(path: Path, label: Label) -> Iterator[Problem]:
    if path.is_symlink() and not os.path.exists(path):
        message = f"this link to {os.readlink(path)} is dead or loops. Fix or remove it."
        yield Problem.warning(label(path), None, message)


def _read(
    path: Path, name: str, kind: RouteKind, label: Label, patch: Patch, plugin: Plugin | None
) -> Found:
    try:
        text = files.read_text(patch.source(path), files.MB, exact=True)
        yield from read_skill(text, path, name, kind, label(path), plugin)
    except AssistantTestError as error:
        yield Problem.error(label(path), None, str(error))
