"""Claude Code's own configuration for a project: its settings in every scope, and its state."""

import os
import sys
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from assistant_test.catalog.project_folders import folder_name, main_checkout, repository_of
from assistant_test.data.base import Json
from assistant_test.disk import files
from assistant_test.disk.patch import Patch
from assistant_test.errors import AssistantTestError

_MANAGED = Path(
    "/Library/Application Support/ClaudeCode" if sys.platform == "darwin" else "/etc/claude-code",
    "managed-settings.json",
)


def claude_home() -> Path:
    """Where Claude Code keeps the user's own skills and settings."""
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude").resolve()


def login_folder() -> Path:
    """Where Claude Code keeps its login, unless that is in the keychain."""
    named = os.environ.get("CLAUDE_SECURESTORAGE_CONFIG_DIR")
    return claude_home() if named is None else Path(named or Path.home() / ".claude").resolve()


def claude_state_file() -> Path:
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home()) / ".claude.json"


def read_object(path: Path) -> Json:
    """A file of one JSON object. As in Claude Code, a missing or blank one is empty."""
    if not os.path.isfile(path) or not (text := files.read_text(path, 64 * files.MB)).strip():
        return {}
    if not isinstance(content := files.parse_json(text, path), dict):
        raise AssistantTestError(f"{path} should hold one JSON object, in braces.")
    return content


def table_in(document: Any, key: str) -> Json:
    value = document.get(key) if isinstance(document, dict) else None
    return value if isinstance(value, dict) else {}


def list_in(document: Any, key: str) -> list[Any]:
    value = document.get(key) if isinstance(document, dict) else None
    if isinstance(value, list):
        return value
    return [value] if value else []


class ClaudeConfig:
    """The settings files that apply to a project, and what Claude Code remembers of it."""

    def __init__(self, project: Path, patch: Patch) -> None:
        self.project = project
        self._patch = patch
        self.user_file = claude_home() / "settings.json"
        own = [project / ".claude" / name for name in ("settings.json", "settings.local.json")]
        self.scopes = {path: self.read(path) for path in (self.user_file, *own, _MANAGED)}
        """By file. A later one wins."""

    def read(self, path: Path) -> Json:
        return read_object(self._patch.source(path))

    def value(self, key: str) -> Any:
        for each in reversed(self.scopes.values()):
            if key in each:
                return each[key]
        return None

    def table(self, key: str, *, user: bool = True) -> Json:
        scopes = (each for path, each in self.scopes.items() if user or path != self.user_file)
        return {name: value for each in scopes for name, value in table_in(each, key).items()}

    def permissions(self, key: str) -> Iterator[tuple[str, Path]]:
        """The entries of one list under `permissions`, each with its file."""
        for path, scope in self.scopes.items():
            for entry in list_in(table_in(scope, "permissions"), key):
                yield (str(entry), path)

    @cached_property
    def env(self) -> dict[str, str]:
        found = {}
        for name, value in self.table("env").items():
            found[name] = str(value).lower() if isinstance(value, bool) else str(value)
        return found

    @cached_property
    def state(self) -> Json:
        return read_object(claude_state_file())

    @cached_property
    def project_state(self) -> Json:
        """Claude Code files it under the repository's top folder, if there is one."""
        known = table_in(self.state, "projects")
        return table_in(known, str(self.project)) | table_in(known, str(self.repository))

    @cached_property
    def repository(self) -> Path | None:
        return repository_of(self.project)

    @property
    def memory_folder(self) -> Path:
        """Where Claude Code keeps its automatic memory of this project."""
        chosen = self.value("autoMemoryDirectory")
        if chosen and isinstance(chosen, str):
            return Path(os.path.expanduser(chosen)).resolve()
        name = folder_name(main_checkout(self.project) or self.project)
        return claude_home() / "projects" / name / "memory"

    @property
    def skill_folders(self) -> Iterator[Path]:
        """The project's .claude, then its parents' as far as the repository's top or home."""
        home = Path.home().resolve()
        for folder in (self.project, *self.project.parents):
            if folder == self.project or folder != home:
                yield folder / ".claude"
            if folder in (self.repository, home):
                return
