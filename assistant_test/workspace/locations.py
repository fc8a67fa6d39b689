"""Finds the vault and its project, and remembers on this machine where they and the program are.

A vault and a project may be synced to another machine, so none of this is written into them.
"""

import os
import shlex
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from assistant_test.assistant.redaction import dotenv_variables
from assistant_test.cases.parser import FILE_NAME
from assistant_test.catalog.claude_config import ClaudeConfig, claude_home
from assistant_test.data.base import Record
from assistant_test.disk import files
from assistant_test.disk.patch import Patch
from assistant_test.errors import AssistantTestError
from assistant_test.results.store import has_results
from assistant_test.transcripts.locate import where_it_began

LAUNCHER = "~/.local/share/assistant-test/assistant-test"
"""Starts this installation, for a chat that does not have it on its PATH."""
_PLACES = "~/.local/share/assistant-test/places.json"


class Place(Record):
    """A vault and its project, where `init` found them."""

    vault: Path
    project: Path
    setting: str | None
    """What `project` in settings.md said then. Once the owner changes that, it wins."""


def find_vault(given: Path | str | None) -> Path | None:
    if given:
        return _folder(given, "--vault")
    here, named = Path.cwd().resolve(), os.environ.get("VAULT_PATH", "")
    if named and not _is_the_projects_own(named, here):
        return _folder(named, "VAULT_PATH")
    around = (here, *here.parents)
    found = next(filter(_has_cases, around), None) or vault_of(here)
    return found or next((each for each in around if has_results(each / files.TESTS)), None)


def _has_cases(folder: Path) -> bool:
    return (folder / files.TESTS / FILE_NAME).is_file()


def _is_the_projects_own(named: str, here: Path) -> bool:
    """Claude Code hands its settings' variables to every command as written, `${cwd}` and all."""
    if "${" in named and not os.path.isdir(named):
        return True
    if _has_cases(Path(os.path.expanduser(named))):
        return False
    around = filter(_has_cases, (here, *here.parents))
    return any(ClaudeConfig(each, Patch()).env.get("VAULT_PATH") == named for each in around)


def find_project(given: Path | str | None, setting: str | None, vault: Path) -> Path:
    if given:
        return _folder(given, "--project")
    for place in _places():
        if (place.vault, place.setting) == (vault, setting) and place.project.is_dir():
            return place.project
    if setting:
        origin = "`project` in settings.md, or on a second machine run `init --project DIR`"
        return _folder(vault / os.path.expanduser(setting), origin)
    here = Path.cwd().resolve()
    signs = ((vault, "CLAUDE.md"), (here, "CLAUDE.md"), (here, "AGENTS.md"), (vault, "AGENTS.md"))
    for folder, name in signs:
        if (folder / name).is_file():
            return folder
    return here


def _folder(name: Path | str, origin: str) -> Path:
    path = Path(os.path.realpath(os.path.expanduser(name)))
    if not path.is_dir():
        raise AssistantTestError(f"{path} is not a folder. Check {origin}.")
    return path


def vaults_named_by(project: Path) -> Iterator[Path]:
    """In `VAULT_PATH`, or among the further folders of a project that is no vault itself."""

    def real(name: str) -> Path:
        return Path(os.path.realpath(project / os.path.expandvars(os.path.expanduser(name))))

    with suppress(AssistantTestError):  # its settings may be damaged
        config = ClaudeConfig(project, Patch())
        names = [config.env.get("VAULT_PATH"), dict(dotenv_variables(project)).get("VAULT_PATH")]
        yield from filter(os.path.isdir, map(real, filter(None, names)))
        if not (project / ".obsidian").is_dir():
            for name, _ in config.permissions("additionalDirectories"):
                if os.path.isdir(real(name) / ".obsidian"):
                    yield real(name)


def projects_with_history() -> list[Path]:
    """The one with the most conversations first."""
    counts: dict[Path, int] = {}
    for folder in files.entries(claude_home() / "projects"):
        paths = [each.path for each in files.entries(folder.path) if each.name.endswith(".jsonl")]
        if project := next(filter(None, map(where_it_began, paths)), None):
            counts[project] = len(paths)
    return sorted(counts, key=counts.__getitem__, reverse=True)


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
