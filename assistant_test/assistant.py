"""The assistant under test: its folders, settings and catalog. It knows nothing of the cases."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from assistant_test import files
from assistant_test.catalog import loader
from assistant_test.catalog.instructions import read_instructions
from assistant_test.catalog.servers import ServerConfig, project_servers, user_servers
from assistant_test.model.capabilities import Capabilities
from assistant_test.model.catalog import Catalog
from assistant_test.settings.schema import Adapter, Settings
from assistant_test.text import fold


def claude_home() -> Path:
    """Where Claude Code keeps the user's own skills, settings and login."""
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude").resolve()


def claude_state_file() -> Path:
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home()) / ".claude.json"


@dataclass(frozen=True)
class Assistant:
    vault: Path
    project: Path
    tests: Path
    """The folder of cases and results. With `--at` it is outside the vault being tested."""
    settings: Settings
    backend: Capabilities
    """What the backend under which it is tested can do, and so what of it counts."""

    @cached_property
    def catalog(self) -> Catalog:
        bases = [self.project / ".claude", self.vault / ".claude"]
        if self.backend.loads_user_scope:
            bases.insert(0, claude_home())  # Claude Code prefers a personal skill to a project's
        return loader.load(
            {base: self.label(base) for base in bases},
            {self.label(path): text for path, text in self.instructions.items()},
            self.vault,
            self.servers,
            self.settings,
        )

    @cached_property
    def instructions(self) -> dict[Path, str]:
        own = read_instructions(claude_home(), self.tests) if self.backend.loads_user_scope else {}
        return own | read_instructions(self.project, self.tests)

    @cached_property
    def servers(self) -> dict[str, ServerConfig]:
        own = (
            user_servers(claude_state_file(), self.project) if self.backend.loads_user_scope else {}
        )
        return own | project_servers(self.project)

    @cached_property
    def adapters(self) -> dict[str, Adapter]:
        """By the route's own name, whichever name the settings use. The first for a route wins."""
        named = reversed(self.settings.adapters.items())
        return {self.catalog.canonical(name): adapter for name, adapter in named}

    @cached_property
    def notes(self) -> list[str]:
        return self.list_notes()

    @cached_property
    def link_targets(self) -> dict[str, str]:
        """Each note, and the form in which links are matched against it."""
        return {name: fold(f"/{name}") for name in self.notes}

    def list_notes(self) -> list[str]:
        """Every file of the vault that the assistant may see, by relative path."""
        return sorted(files.walk(self.vault, skip=[self.tests, self.vault / files.TESTS]))

    @property
    def extra_folders(self) -> list[Path]:
        return [self.vault / os.path.expanduser(folder) for folder in self.settings.folders]

    def label(self, path: Path) -> str:
        """A path as the user knows it: relative to the vault or the project if it is in one."""
        for base in (self.vault, self.project):
            if path.is_relative_to(base):
                return path.relative_to(base).as_posix()
        home = Path.home().resolve()
        return f"~/{path.relative_to(home).as_posix()}" if path.is_relative_to(home) else str(path)

    def wrap(self, message: str) -> str:
        """The message as the bot would pass it on. A slash command has to stay first."""
        if self.catalog.invoked_by(message):
            return message
        return self.settings.message.replace("{message}", message)
