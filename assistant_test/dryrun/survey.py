"""What belongs in a dry run and what must stay out, found once per run."""

import os
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from assistant_test import files
from assistant_test.assistant import Assistant, claude_home
from assistant_test.catalog.servers import read_object
from assistant_test.redaction import is_env_file

STATE_COPY = ".claude.json."
"""How the backups and drafts of Claude Code's state file begin. It may hold keys."""
_SECRET_NAMES = {".credentials.json", ".ssh", ".aws", ".gnupg", ".netrc", ".npmrc"}
_CONFIG_NAMES = {".mcp.json", ".claude.json", "settings.local.json"}
_OLD_VERSIONS = (".trash", ".stversions", ".smart-env")
_USER_LEVEL = ("skills", "commands", "agents", "rules", "output-styles")


class Area:
    """Some paths, with everything below them."""

    def __init__(self, paths: Iterable[Path]) -> None:
        self._paths: list[Path] = []
        self._prefixes: tuple[str, ...] = ()
        for path in sorted(paths):
            if path not in self:
                self._paths.append(path)
                self._prefixes += (os.path.join(path, ""),)

    def __contains__(self, path: Path | str) -> bool:
        return f"{path}{os.sep}".startswith(self._prefixes)

    def __iter__(self) -> Iterator[Path]:
        return iter(self._paths)


class Survey:
    def __init__(self, assistant: Assistant) -> None:
        self.home = Path.home().resolve()
        self.temp = Path("/tmp" if os.path.isdir("/tmp") else tempfile.gettempdir()).resolve()
        self.vault = assistant.vault
        self.workdir = assistant.project if self._is_project(assistant) else assistant.vault

        self.claude_home = claude_home()
        self.user_level = Area(self.claude_home / name for name in _USER_LEVEL)
        self.answers = set(_answers(assistant))
        """The cases and results, and wherever their history is kept."""
        self.secrets: set[Path] = set()
        self.configs: set[Path] = set()
        """Files that may hold secrets, but that Claude Code itself has to read."""
        self.loose: set[Path] = set()
        """Single files and links outside the roots that the assistant needs."""
        self.packages: set[Path] = set()
        self.vault_links: dict[Path, Path] = {}
        self.roots = Area([])
        """Folders that an attempt may change, in its own layer."""

        temporary = (self.temp, Path("/var/tmp"), Path(tempfile.gettempdir()))
        candidates = (self.home, self.claude_home, *temporary)
        self.private = Area(
            path.resolve() for path in candidates if path.is_dir() and path != path.parent
        )
        """Folders that an attempt gets empty, but for the roots and toolchains in them."""
        self.toolchains = Area(path for path in self._toolchains() if path in self.private)
        if assistant.backend.loads_user_scope:
            self.toolchains = Area([*self.toolchains, *_existing([self.claude_home / "plugins"])])
        self._explore(assistant)

    def is_foreign(self, path: Path) -> bool:
        """Whether a path is no part of the assistant."""
        return path not in self.roots and path not in self.loose

    def _is_project(self, assistant: Assistant) -> bool:
        """The project defaults to the current folder, which may be `/` or the whole home."""
        signs = _existing(assistant.project / name for name in ("CLAUDE.md", ".mcp.json"))
        return any(signs) or not self._too_wide(assistant.project)

    def _too_wide(self, folder: Path) -> bool:
        wide = (self.home, self.temp, Path(tempfile.gettempdir()).resolve())
        return any(path.is_relative_to(folder) for path in wide)

    def _explore(self, assistant: Assistant) -> None:
        wanted = [*assistant.extra_folders, *assistant.instructions, *_named_programs(assistant)]
        wanted += [folder / "CLAUDE.md" for folder in self.workdir.parents]
        if assistant.backend.loads_user_scope:
            wanted += self.user_level
        self.roots = Area([self.vault, self.workdir])
        pending = list(self.roots)
        for path in _existing(wanted):
            pending += self._reach(path)
        while pending:
            for entry in files.entries(pending.pop()):
                pending += self._visit(entry)
        for folder in {self.home, self.vault.parent, self.workdir.parent}:
            links = (Path(entry) for entry in files.entries(folder) if entry.is_symlink())
            self.loose |= {link for link in links if os.path.realpath(link) in self.roots}
        self.loose = {path for path in self.loose if path not in self.roots}

    def _visit(self, entry: os.DirEntry[str]) -> list[Path]:
        """Take note of one entry, and return the folders still to be explored."""
        name = entry.name
        if name in _SECRET_NAMES or is_env_file(name) or name.startswith(STATE_COPY):
            self.secrets |= {Path(entry), Path(os.path.realpath(entry))}
        elif name in _CONFIG_NAMES or (name == "settings.json" and _holds_variables(Path(entry))):
            self.configs.add(Path(os.path.realpath(entry)))
        if entry.is_symlink():
            if Path(entry).is_relative_to(self.vault):
                self.vault_links[Path(entry)] = Path(os.path.realpath(entry))
            return self._reach(Path(entry).parent / os.readlink(entry))
        if not entry.is_dir():
            return []
        path = Path(entry)
        if name in files.PACKAGE_FOLDERS:
            self.packages.add(path)
        if name == "projects" and path.parent == self.claude_home:
            self.answers.add(path)  # a chat's transcript holds our reports
        closed = name == ".git" or path in self.answers or path in self.secrets
        return [] if closed or path in self.packages else [path]

    def _reach(self, path: Path) -> list[Path]:
        """Bring in what a path leads to, and the links on the way. Returns a new root, if any."""
        steps = (step for step in (path, *path.parents) if os.path.islink(step))
        self.loose |= {Path(os.path.realpath(step.parent), step.name) for step in steps}
        target = Path(os.path.realpath(path))
        if target in self.roots or target in self.toolchains or target in Area(self.secrets):
            return []
        if os.path.isfile(target):
            self.loose.add(target)
        elif os.path.isdir(target) and not self._too_wide(target):
            self.roots = Area([*self.roots, target])
            return [target]
        return []

    def _toolchains(self) -> Iterator[Path]:
        """Where the programs on PATH live, so that they still run with an empty home."""
        folders = [Path(each) for each in os.get_exec_path() if os.path.isabs(each)]
        for folder in _existing([*folders, Path(sys.prefix), Path(sys.base_prefix)]):
            found = folder.resolve()
            if found.name == "bin" and os.path.isdir(found.parent / "lib"):
                found = found if self._too_wide(found.parent) else found.parent
            if found != self.home and found.is_relative_to(self.home):
                top = found.relative_to(self.home).parts[0]
                if top.startswith(".") and top not in (".claude", ".config", ".cache"):
                    found = self.home / top
            if not self._too_wide(found):
                yield found


def _existing(paths: Iterable[Path]) -> Iterator[Path]:
    return (path for path in paths if os.path.exists(path))


def _holds_variables(path: Path) -> bool:
    return path.parent.name == ".claude" and "env" in read_object(path)


def _named_programs(assistant: Assistant) -> Iterator[Path]:
    """Scripts that the settings name by absolute path."""
    settings = assistant.settings
    argvs = [adapter.script or [] for adapter in settings.adapters.values()]
    argvs += [command.argv for command in settings.commands.values()]
    named = (Path(os.path.expanduser(word)) for argv in argvs for word in argv[1:])
    return (path for path in named if path.is_absolute() and os.path.isfile(path))


def _answers(assistant: Assistant) -> Iterator[Path]:
    tests = {assistant.tests, assistant.vault / files.TESTS}
    tests |= {path.resolve() for path in (*tests, assistant.tests / "cases.md")}
    found = [*tests, *(assistant.vault / name for name in _OLD_VERSIONS)]
    for marker in _existing(folder / ".git" for path in tests for folder in path.parents):
        found.append(marker)
        if marker.is_file():  # a worktree or a submodule keeps its history elsewhere
            store = marker.parent / files.read_text(marker).removeprefix("gitdir:").strip()
            store = store.resolve()
            found.append(store.parents[1] if store.parent.name == "worktrees" else store)
    return (Path(os.path.realpath(path.parent), path.name) for path in _existing(found))
