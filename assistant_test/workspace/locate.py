"""Finding the vault and the project."""

import os
from pathlib import Path

from assistant_test import files
from assistant_test.cases.parser import FILE_NAME
from assistant_test.errors import AssistantTestError


def find_vault(given: Path | str | None) -> Path | None:
    if named := given or os.environ.get("VAULT_PATH"):
        return _folder(named, "--vault" if given else "VAULT_PATH")
    here = Path.cwd().resolve()
    return next(
        (each for each in (here, *here.parents) if (each / files.TESTS / FILE_NAME).is_file()), None
    )


def find_project(given: Path | str | None, setting: str | None, vault: Path) -> Path:
    if given:
        return _folder(given, "--project")
    if setting:
        return _folder(vault / os.path.expanduser(setting), "`project` in settings.md")
    here = Path.cwd().resolve()
    signs = ((vault, "CLAUDE.md"), (here, "CLAUDE.md"), (here, "AGENTS.md"), (vault, "AGENTS.md"))
    return next((folder for folder, name in signs if (folder / name).is_file()), here)


def _folder(name: Path | str, origin: str) -> Path:
    path = Path(os.path.realpath(os.path.expanduser(name)))
    if not path.is_dir():
        raise AssistantTestError(f"{path} is not a folder. Check {origin}.")
    return path
