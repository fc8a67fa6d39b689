"""Finding the vault and the project."""

import os
from pathlib import Path

from assistant_test.cases.parser import FILE_NAME
from assistant_test.catalog.claude_config import ClaudeConfig
from assistant_test.disk import files
from assistant_test.disk.patch import Patch
from assistant_test.errors import AssistantTestError


def find_vault(given: Path | str | None) -> Path | None:
    if given:
        return _folder(given, "--vault")
    here, named = Path.cwd().resolve(), os.environ.get("VAULT_PATH", "")
    if named and not _is_the_projects_own(named, here):
        return _folder(named, "VAULT_PATH")
    return next(filter(_has_cases, (here, *here.parents)), None)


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
    if setting:
        return _folder(vault / os.path.expanduser(setting), "`project` in settings.md")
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
