"""What a model may be shown. Every command that reads the vault asks here."""

import os
import re
from collections.abc import Iterable, Iterator
from enum import StrEnum
from pathlib import Path, PurePath

from assistant_test.catalog.claude_config import read_object, table_in
from assistant_test.catalog.permissions import Permissions
from assistant_test.disk import files
from assistant_test.disk.paths import PathSet
from assistant_test.text.masking import is_secret_variable

STATE_COPY = ".claude.json."
"""How the backups and drafts of Claude Code's state file begin."""
_CONFIGURATION = {".mcp.json", ".claude.json", "settings.local.json"}
_KEY_FOLDERS = {".ssh", ".aws", ".gnupg"}
KEY_FILES = re.compile(
    r"\.(netrc|npmrc|pypirc|git-credentials)|\.claude\.json\..*"
    r"|\.?(credentials|secrets?|token)\.(json|toml|ya?ml|pickle)"
    r"|(client_secret|service[-_]account).*\.json"
    r"|id_(rsa|dsa|ecdsa|ed25519)(_sk)?|.*(key|private).*\.pem|.*\.(p12|pfx)"
)
_OLD_VERSIONS = (".stversions", ".smart-env")
_REMOTE_URL = re.compile(r"^\s*(?:push)?url\s*=\s*\"?(?:file://)?([^:\n]*?)\"?\s*$", re.MULTILINE)


class Closed(StrEnum):
    """Why a path is not shown. Each value completes the sentence "the file ..."."""

    ANSWERS = "holds the cases or their results"
    KEYS = "may hold keys"
    CONFIGURATION = "is configuration that may hold keys"
    """Claude Code itself has to read it, but its tools and commands must not."""
    DENIED = "is closed by `permissions.deny`"


class Visibility:
    """Says which paths of one assistant are closed, and why."""

    def __init__(
        self, vault: Path, tests: Path, others: Iterable[Path], permissions: Permissions
    ) -> None:
        """`others` are more folders that hold answers: recordings, and other tools' evals."""
        trash = (vault / ".trash").resolve()
        self.emptied = PathSet([trash] if files.entries(trash) else [])
        """Folders of which only today's contents are closed, so that a note can be moved in."""
        self.answers = {*_answer_paths(vault, tests, others), *self.emptied}
        """The cases and results, and wherever their history is kept."""
        self._answers = PathSet(self.answers)
        self._permissions = permissions

    def why_closed(self, path: Path) -> Closed | None:
        """A link is closed if its own name is, or if what it leads to is."""
        for form in dict.fromkeys([path, Path(os.path.realpath(path))]):
            if why := self.why_closed_as_named(form):
                return why
        return None

    def why_closed_as_named(self, path: Path) -> Closed | None:
        """Follows no links, so it also serves for the paths of old commits."""
        if path in self._answers and not self.is_left_by_emptying(path):
            return Closed.ANSWERS
        if holds_keys(path):
            return Closed.KEYS
        if is_configuration(path):
            return Closed.CONFIGURATION
        return Closed.DENIED if self._permissions.against_reading(path) else None

    def is_left_by_emptying(self, path: Path) -> bool:
        """Whether it is an `emptied` folder itself, or a new name in one."""
        return path in self.emptied and not (path.parent in self.emptied and os.path.lexists(path))

    def is_open(self, path: Path) -> bool:
        return self.why_closed(path) is None


def holds_keys(path: PurePath) -> bool:
    """Whether it is a file of keys, or is in a folder of them, going by the names."""
    is_key_file = is_env_file(path.name) or KEY_FILES.fullmatch(path.name)
    return bool(is_key_file) or not _KEY_FOLDERS.isdisjoint(path.parts)


def is_env_file(name: str) -> bool:
    is_template = name.endswith((".example", ".sample", ".template"))
    return (name.startswith(".env") or name.endswith(".env")) and not is_template


def is_configuration(path: Path) -> bool:
    if path.name != "settings.json" or path.parent.name != ".claude":
        return path.name in _CONFIGURATION
    settings = read_object(path)
    variables = table_in(settings, "env").items()
    return "apiKeyHelper" in settings or any(is_secret_variable(n, str(v)) for n, v in variables)


def _answer_paths(vault: Path, tests: Path, others: Iterable[Path]) -> Iterator[Path]:
    folders = {tests, vault / files.TESTS}
    folders |= {path.resolve() for path in (*folders, tests / "cases.md")}
    found = [*folders, *(vault / name for name in _OLD_VERSIONS), *others]
    for parent in {parent for path in folders for parent in path.parents}:
        if os.path.exists(parent / ".git"):
            found += _history_at(parent / ".git")
    for path in filter(os.path.exists, found):
        yield Path(os.path.realpath(path.parent), path.name)


def _history_at(marker: Path) -> Iterator[Path]:
    """A repository has every version of the cases, and so has a remote on this machine."""
    yield marker
    store = marker
    if marker.is_file():  # a worktree or a submodule keeps its history elsewhere
        store = (marker.parent / files.read_text(marker).removeprefix("gitdir:").strip()).resolve()
        if store.parent.name == "worktrees":
            store = store.parents[1]
        yield store
    if (config := store / "config").is_file():
        for url in _REMOTE_URL.findall(files.read_text(config)):
            remote = (marker.parent / os.path.expanduser(url)).resolve()
            if not marker.is_relative_to(remote):
                yield remote
