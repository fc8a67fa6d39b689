"""Which real folders belong to a local MCP server: its program, and its state."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from assistant_test.assistant.assistant import Assistant
from assistant_test.assistant.visibility import holds_keys, is_configuration
from assistant_test.catalog.channels import short_name
from assistant_test.disk import files
from assistant_test.disk.paths import PathSet
from assistant_test.dryrun.files.mount_plan import MountPlan

_STATE_PLACES = (".config", ".local/share", ".local/state", ".cache", "Library/Application Support")
"""Beside the dot folders of the home folder itself."""
_PROJECT_FILES = ("package.json", "pyproject.toml", "pyvenv.cfg")
_SAYS_NOTHING = {"mcp", "server", "servers", "cli"}
_LOGIN_FILE = re.compile(r"\w.*\.(json|pickle|pem|p12|ya?ml)")
"""A server that names one of these needs it, and no other program shares it."""
_KNOWN_STATE = {"mcp-remote": ".mcp-auth"}


class ServerFolders:
    """Nothing says where a server keeps its state, so we go by its name and what it mentions."""

    def __init__(self, name: str, assistant: Assistant, mounts: MountPlan) -> None:
        self._name = name
        self._server = assistant.servers[name]
        self._assistant = assistant
        self._mounts = mounts
        self._places = [mounts.home / each for each in _STATE_PLACES]

    @property
    def program(self) -> list[Path]:
        """What its command names, where the dry run would lack it."""
        server, mounts = self._server, self._mounts
        named = server.paths_in([server.command or "", *server.args], self._assistant.project)
        lacking = (each for each in named if each in mounts.private and each not in mounts.roots)
        return self._safe(self._whole(path) for path in lacking if path not in mounts.toolchains)

    @property
    def state(self) -> list[Path]:
        """Where it may keep a login. The owner's own entries need no test but the last."""
        server, assistant = self._server, self._assistant
        named = server.paths_in(server.env.values(), assistant.project)
        found = self._safe([*map(self._whole, named), *self._by_name()])
        given = assistant.settings.server_folders
        for word in given.get(self._name) or given.get(short_name(self._name)) or []:
            found.append((assistant.vault / os.path.expanduser(word)).resolve())
        if data := server.variables.get("CLAUDE_PLUGIN_DATA"):
            found.append(Path(data))
        return [path for path in dict.fromkeys(found) if path.exists() and self.may_write(path)]

    def may_write(self, path: Path) -> bool:
        """Never the assistant's own files, a channel's, or a folder that holds any of them."""
        mounts = self._mounts
        if path.is_relative_to(mounts.claude_home / "plugins/data"):
            return True
        kept = PathSet([*mounts.roots, *mounts.loose, *mounts.answers, mounts.claude_home])
        return path not in kept and not any(each.is_relative_to(path) for each in kept)

    def _safe(self, paths: Iterable[Path]) -> list[Path]:
        """Less what many programs share, and what holds the keys of others."""
        mounts, safe = self._mounts, []
        for path in dict.fromkeys(paths):
            is_its_login = _LOGIN_FILE.fullmatch(path.name) and not holds_keys(path.parent)
            is_shared_key = holds_keys(path) and not is_its_login
            is_claudes = (
                path == mounts.claude_home or mounts.claude_home / "channels" in path.parents
            )
            if not (self._is_shared(path) or is_shared_key or is_configuration(path) or is_claudes):
                safe.append(path)
        return safe

    def _is_shared(self, path: Path) -> bool:
        shared = [*self._places, *self._mounts.toolchains, Path("/usr/bin")]
        return self._mounts.is_too_wide(path) or any(each.is_relative_to(path) for each in shared)

    def _whole(self, path: Path) -> Path:
        """A script needs the packages beside it, and a token is saved by way of a new file."""
        if path.is_dir():
            return path
        above = [folder for folder in path.parents if not self._is_shared(folder)]
        for folder in above:
            if any((folder / name).exists() for name in _PROJECT_FILES):
                return folder
        is_in_home = self._mounts.home in path.parents
        if above and is_in_home:
            return path.parent
        return path

    def _by_name(self) -> Iterator[Path]:
        """`~/.gmail-mcp` is the server `gmail`'s, and so is a folder that its script spells out."""
        server, home = self._server, self._mounts.home
        packages = (re.sub(r"(?<=\w)[@=].*", "", word).rpartition("/")[2] for word in server.args)
        names = [_words(name) for name in (short_name(self._name), *packages)]
        mentions = server.mentions(self._assistant.project)
        for package, folder in _KNOWN_STATE.items():
            if package in mentions:
                yield home / folder
        for place in (home, *self._places):
            for entry in files.entries(place):
                if place == home and not entry.name.startswith("."):
                    continue
                steps = map(re.escape, Path(entry).relative_to(home).parts)
                spelt_out = r"""["'/]""" + r"""["'/,\s]+""".join(steps) + r"(?![\w.-])"
                words = _words(entry.name)
                if (words and words in names) or re.search(spelt_out, mentions):
                    yield Path(os.path.realpath(entry))


def _words(name: str) -> set[str]:
    return set(re.findall(r"[a-z0-9]+", name.lower())) - _SAYS_NOTHING
