"""What only this machine knows: where the program, a vault and its project are.

A vault and a project may be synced to another machine, so none of this is written into them.
"""

import os
import shlex
import sys
from contextlib import suppress
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from assistant_test.data.base import Record
from assistant_test.disk import files
from assistant_test.errors import AssistantTestError

LAUNCHER = "~/.local/share/assistant-test/assistant-test"
"""Starts this installation, for a chat that does not have it on its PATH."""
_PLACES = "~/.local/share/assistant-test/places.json"


class Place(Record):
    """A vault and its project, where `init` found them."""

    vault: Path
    project: Path
    setting: str | None
    """What `project` in settings.md said then. Once the owner changes that, it wins."""


def project_setting(vault: Path, project: Path) -> str:
    """The value for `project` in settings.md that is the most likely to hold on another machine."""
    relative, home = os.path.relpath(project, vault), Path.home().resolve()
    is_near = not relative.startswith("../..") or vault.is_relative_to(project)
    if not is_near and project.is_relative_to(home):
        return f"~/{project.relative_to(home).as_posix()}"
    return relative


def remember(vault: Path, project: Path, setting: str | None) -> None:
    """Note the two folders, and write the launcher. A home that is read-only does without."""
    others = [each for each in _places() if each.vault != vault]
    places = [Place(vault=vault, project=project, setting=setting), *others]
    command = shlex.join([sys.executable, "-P", "-m", "assistant_test"])
    launcher = Path(LAUNCHER).expanduser()
    with suppress(OSError, AssistantTestError):
        text = TypeAdapter(list[Place]).dump_json(places, indent=1).decode()
        files.write_atomically(Path(_PLACES).expanduser(), text)
        files.write_atomically(launcher, f'#!/bin/sh\nexec {command} "$@"\n')
        launcher.chmod(0o700)


def project_of(vault: Path, setting: str | None) -> Path | None:
    for place in _places():
        if (place.vault, place.setting) == (vault, setting) and place.project.is_dir():
            return place.project
    return None


def vault_of(project: Path) -> Path | None:
    for place in _places():
        if place.project == project and place.vault.is_dir():
            return place.vault
    return None


def _places() -> list[Place]:
    """The newest first. `init` writes a missing or damaged file again."""
    try:
        return TypeAdapter(list[Place]).validate_json(Path(_PLACES).expanduser().read_bytes())
    except (OSError, ValidationError):
        return []
