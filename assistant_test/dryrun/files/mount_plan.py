"""What belongs in a dry run and what must stay out, found once per run."""

import os
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import islice
from pathlib import Path

from assistant_test.assistant.assistant import Assistant
from assistant_test.assistant.visibility import Closed
from assistant_test.catalog.claude_config import claude_home, login_folder
from assistant_test.catalog.plugins import MARKETPLACE
from assistant_test.catalog.skills import FOLDERS
from assistant_test.disk import files
from assistant_test.disk.paths import PathSet
from assistant_test.dryrun.files.toolchains import entries_near_the_top, toolchain_paths

_USER_LEVEL = ("skills", "commands", "agents", "rules", "output-styles", "hooks", "plugins")
_INSTRUCTIONS = ("CLAUDE.md", "CLAUDE.local.md", "AGENTS.md")
_SIGNS = ("CLAUDE.md", "AGENTS.md", ".mcp.json")
"""Of a project."""
_CONTENT = re.compile(
    r"\.(md|canvas|pdf|png|jpe?g|gif|webp|heic|svg|mp[34]|m4a|ogg|wav|mov|webm|zip|epub|docx)$",
    re.I,
)
_BOOKKEEPING = (".cache", ".npm", ".bun/install/cache", ".local/state", ".config/git/ignore")
"""What programs write in the home folder of their own accord; the last, Claude Code itself."""


class MountPlan:
    """Which real paths an attempt may change, may only read, or must not see."""

    def __init__(self, assistant: Assistant) -> None:
        self.home = Path.home().resolve()
        self.temp = files.temp_in_dry_run()
        self.setup_folder = self.temp / ".dry-run"
        """What the attempt's commands start from, and report to."""
        self.vault = assistant.vault
        self.cases = assistant.tests / "cases.md"
        self.permissions = assistant.permissions
        self.visibility = assistant.visibility
        self._assistant = assistant
        self.workdir = assistant.project
        # The project defaults to the current folder, which may be `/` or the whole home.
        if self.is_too_wide(self.workdir) and not any(_existing(self.workdir / n for n in _SIGNS)):
            self.workdir = self.vault
        self.by_variable = {
            "HOME": self.home,
            "TMPDIR": self.temp,
            "VAULT_PATH": self.vault,
            "CLAUDE_PROJECT_DIR": self.workdir,
        }

        self.claude_home = claude_home()
        self.user_level = PathSet(
            [*(self.claude_home / name for name in _USER_LEVEL), assistant.config.memory_folder]
        )
        self.answers = set(self.visibility.answers)
        """The cases and results, and wherever their history is kept."""
        self.emptied = self.visibility.emptied
        self.secrets: set[Path] = set()
        self.configs: set[Path] = set()
        """Files that may hold secrets, but that Claude Code itself has to read."""
        self.loose: set[Path] = set()
        """Single files and links outside the roots that the assistant needs."""
        self.denied: set[Path] = set()
        """What the owner's permissions keep the model from reading."""
        self.git_folders: set[Path] = set()
        """Each real `.git`. An attempt gets a throwaway one in its place."""
        self.claude_folders: set[Path] = set()
        self.packages: set[Path] = set()
        self.links: dict[Path, Path] = {}
        self.nested_instructions: set[Path] = set()
        self.visited: list[str] = []
        """Every entry of the roots, but perhaps for plain notes."""
        self.roots = PathSet([self.vault, self.workdir])
        """Folders that an attempt may change, in its own layer."""

        temporary = (self.temp, Path("/var/tmp"), Path(tempfile.gettempdir()))
        candidates = (self.home, self.claude_home, login_folder(), *temporary)
        self.private = PathSet(
            path.resolve() for path in candidates if path.is_dir() and path != path.parent
        )
        """Folders that an attempt gets empty, but for the roots and toolchains in them."""
        self.toolchains = PathSet(toolchain_paths(self.private, self.is_too_wide))
        for path in entries_near_the_top(self.toolchains):
            if self.visibility.why_closed_as_named(path):
                self.secrets.add(path)
        self._explore(assistant)
        self.own = PathSet([*self.roots, *self.loose])
        """All that is a part of the assistant."""
        self.closed = PathSet(self.answers | self.secrets | self.configs | self.denied)
        self.vault_links = {a: to for a, to in self.links.items() if a.is_relative_to(self.vault)}

    def matters(self, path: Path) -> bool:
        """Whether a change here is an effect, and no scratch file or cache."""
        home, vault, plugins, plugin_data, noise = self._areas
        if path not in home and path not in self.own:
            return False
        if path in plugins:  # Claude Code keeps its books there
            return path in plugin_data
        return path not in noise or path in self.user_level or path in self.loose or path in vault

    @cached_property
    def _areas(self) -> list[PathSet]:
        noise = [self.claude_home, *(self.home / name for name in _BOOKKEEPING)]
        vault = [] if self.vault == self.home else [self.vault]
        plugins = self.claude_home / "plugins"
        return list(map(PathSet, ([self.home], vault, [plugins], [plugins / "data"], noise)))

    @property
    def paths_of_notes(self) -> Iterator[str]:
        """Notes and attachments, as against programs and their settings."""
        names = filter(_CONTENT.search, self._assistant.notes.stamps)
        return (os.path.join(self.vault, name) for name in names)

    def closed_notes(self) -> Callable[[str], bool]:
        """A test for whether a note is closed, which is quick enough for a whole vault."""
        links = PathSet(self.vault_links)

        def is_closed(name: str) -> bool:
            path = f"{self.vault}{os.sep}{name}"
            return (os.path.realpath(path) if path in links else path) in self.closed

        return is_closed

    def is_too_wide(self, folder: Path) -> bool:
        """Whether opening it would open the whole home or temporary folder."""
        wide = (self.home, self.temp, Path(tempfile.gettempdir()).resolve())
        return any(path.is_relative_to(folder) for path in wide)

    def _named_by(self, assistant: Assistant) -> Iterator[Path]:
        """What the assistant needs, wherever it is."""
        yield from (*assistant.extra_folders, *assistant.instructions, *_named_programs(assistant))
        for base in assistant.config.skill_folders:
            for name in FOLDERS:
                yield base / name
        for server in assistant.servers.values():
            if server.source.name == ".mcp.json":
                yield server.source
        for plugin in assistant.plugins:
            yield plugin.root
            if plugin.marketplace:
                yield plugin.marketplace / MARKETPLACE
        if assistant.backend.runs_hooks:
            yield from self._needed_by_hooks(assistant)
        if assistant.has_user_scope:
            yield from self.user_level

    def _explore(self, assistant: Assistant) -> None:
        pending, has_rules = list(self.roots), self.permissions.denies_reads
        vault = PathSet([self.vault])
        for path in _existing(self._named_by(assistant)):
            pending += self._reach(path)
        while pending:
            folder = pending.pop()
            is_listed = folder in vault and "/." not in str(folder)[len(str(self.vault)) :]
            for entry in files.entries(folder):
                if has_rules or not (is_listed and _is_plain_note(entry)):
                    pending += self._visit(entry)
                    self.visited.append(entry.path)
        for folder in {self.home, self.vault.parent, self.workdir.parent}:
            links = (Path(entry) for entry in files.entries(folder) if entry.is_symlink())
            self.loose |= {link for link in links if os.path.realpath(link) in self.roots}
        self.loose = {path for path in self.loose if path not in self.roots}
        for path in self.loose:
            self._note_if_closed(path)
        self.denied -= self.secrets  # closed to everyone anyway
        for root in self.roots:
            self.git_folders |= set(islice(_existing(each / ".git" for each in root.parents), 1))

    def _needed_by_hooks(self, assistant: Assistant) -> Iterator[Path]:
        """The files that they name, and the folder of a script in Claude Code's own."""
        for path in assistant.hook_files:
            if path.is_relative_to(self.claude_home):
                top = self.claude_home / path.relative_to(self.claude_home).parts[0]
                is_state = top.name in ("settings.json", "projects", "backups", "history.jsonl")
                if not (is_state or self.visibility.why_closed(top) is Closed.KEYS):
                    yield top
            elif path in self.private and not any(part[0] == "." for part in path.parts):
                yield path  # a dot file may hold keys

    def _visit(self, entry: os.DirEntry[str]) -> list[Path]:
        """Take note of one entry, and return the folders still to be explored."""
        name, path = entry.name, Path(entry)
        if name in _INSTRUCTIONS:
            self.nested_instructions.add(path)
        if name == ".git":
            self.git_folders.add(path)
            return []
        self._note_if_closed(path)
        if entry.is_symlink():
            self.links[path] = Path(os.path.realpath(path))
            return self._reach(path.parent / os.readlink(path))
        if not entry.is_dir():
            return []
        if files.holds_packages(path):
            self.packages.add(path)
        if name == ".claude":
            self.claude_folders.add(path)
        # A worktree or a backup has a copy of the cases, and a chat's transcript has our reports.
        is_a_copy = path.parts[-2:] == files.TESTS.parts and os.path.exists(path / "cases.md")
        if is_a_copy or (name == "projects" and path.parent == self.claude_home):
            self.answers.add(path)
        is_left_out = path in self.answers or path in self.secrets or path in self.packages
        return [] if is_left_out else [path]

    def _note_if_closed(self, path: Path) -> None:
        match self.visibility.why_closed_as_named(path):
            case Closed.KEYS:
                self.secrets |= {path, Path(os.path.realpath(path))}
            case Closed.CONFIGURATION:
                self.configs.add(Path(os.path.realpath(path)))
            case Closed.DENIED:
                self.denied.add(Path(os.path.realpath(path)))

    def _reach(self, path: Path) -> list[Path]:
        """Bring in what a path leads to, and the links on the way. Returns a new root, if any."""
        steps = (step for step in (path, *path.parents) if os.path.islink(step))
        self.loose |= {Path(os.path.realpath(step.parent), step.name) for step in steps}
        target = Path(os.path.realpath(path))
        if target in self.roots or target in self.toolchains:
            return []
        if target in PathSet(self.secrets | self.answers):  # an overlay cannot hide its own root
            return []
        if os.path.isfile(target):
            self.loose.add(target)
        elif os.path.isdir(target) and not self.is_too_wide(target):
            self.roots = PathSet([*self.roots, target])
            return [target]
        return []


def _is_plain_note(entry: os.DirEntry[str]) -> bool:
    name = entry.name
    is_usual = name.endswith(".md") and name[0] != "." and name not in _INSTRUCTIONS
    return is_usual and entry.is_file(follow_symlinks=False)


def _existing(paths: Iterable[Path]) -> Iterator[Path]:
    return (path for path in paths if os.path.exists(path))


def _named_programs(assistant: Assistant) -> Iterator[Path]:
    """Scripts that the settings name by absolute path."""
    settings = assistant.settings
    argvs = [adapter.script or [] for adapter in settings.adapters.values()]
    argvs += [command.argv for command in settings.commands.values()]
    named = (Path(os.path.expanduser(word)) for argv in argvs for word in argv[1:])
    return (path for path in named if path.is_absolute() and os.path.isfile(path))
