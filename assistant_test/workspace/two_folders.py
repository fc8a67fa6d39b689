"""Finds the vault from the project, or the project from the vault, before either is set up."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from assistant_test.assistant.redaction import dotenv_variables
from assistant_test.catalog.claude_config import ClaudeConfig, claude_home
from assistant_test.disk import files
from assistant_test.disk.patch import Patch
from assistant_test.errors import AssistantTestError
from assistant_test.settings import loader
from assistant_test.transcripts.locate import where_it_began
from assistant_test.workspace.workspace import Workspace, find_vault


def find_folders(vault: Path | str | None, project: Path | str | None) -> tuple[Path, Path]:
    """What is given or set already wins."""
    start = Path(project or ".").expanduser().resolve()
    found = find_vault(vault)
    if found is None:
        found = next(_vaults_of(start), Path.cwd().resolve())
        if found != Path.cwd().resolve():
            project = start
    assistant = Workspace.open(found, project).assistant
    is_a_project = (assistant.project / "CLAUDE.md").is_file()
    is_set_up = is_a_project and (assistant.tests / loader.FILE_NAME).exists()
    if not (project or assistant.settings.project or is_set_up):
        for each in _projects_with_history():
            if (each == assistant.project and is_a_project) or found in _vaults_of(each):
                return found, each
        if not assistant.instructions:  # it is only the folder in which the command was typed
            return found, found
    return found, assistant.project


def _vaults_of(project: Path) -> Iterator[Path]:
    """The folders that it names as its vault."""
    with suppress(AssistantTestError):  # its settings may be damaged
        config = ClaudeConfig(project, Patch())
        names = [config.env.get("VAULT_PATH"), dict(dotenv_variables(project)).get("VAULT_PATH")]
        for name in filter(None, names):
            if os.path.isdir(folder := _folder(name, project)):
                yield folder
        if not (project / ".obsidian").is_dir():
            for name, _ in config.permissions("additionalDirectories"):
                if os.path.isdir((folder := _folder(name, project)) / ".obsidian"):
                    yield folder


def _folder(name: str, project: Path) -> Path:
    return Path(os.path.realpath(project / os.path.expandvars(os.path.expanduser(name))))


def _projects_with_history() -> list[Path]:
    """The one with the most conversations first."""
    counts: dict[Path, int] = {}
    for folder in files.entries(claude_home() / "projects"):
        paths = [each.path for each in files.entries(folder.path) if each.name.endswith(".jsonl")]
        if project := next(filter(None, map(where_it_began, paths)), None):
            counts[project] = len(paths)
    return sorted(counts, key=counts.__getitem__, reverse=True)
