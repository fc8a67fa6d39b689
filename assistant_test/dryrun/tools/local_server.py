"""An MCP server that is a program on this machine: its real folders, and how it is started."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from assistant_test.assistant.assistant import Assistant
from assistant_test.assistant.redaction import dotenv_variables
from assistant_test.assistant.visibility import holds_keys, is_configuration
from assistant_test.catalog import channels
from assistant_test.catalog.claude_config import read_object, table_in
from assistant_test.catalog.servers import expand
from assistant_test.disk import files
from assistant_test.disk.paths import PathSet
from assistant_test.dryrun.files.file_system import FileSystem
from assistant_test.dryrun.files.mount_plan import MountPlan
from assistant_test.dryrun.system import bubblewrap, landlock, seatbelt
from assistant_test.dryrun.system.isolation import Access, Isolation
from assistant_test.errors import INSIDE_DRY_RUN

ServerCommand = tuple[list[str], dict[str, str], Path]
"""The arguments, the environment and the working folder of a server's process."""
_NO_TOKEN = "0:dry-run"
_STATE_PLACES = (".config", ".local/share", ".local/state", ".cache", "Library/Application Support")
"""Beside the dot folders of the home folder itself."""
_PROJECT_FILES = ("package.json", "pyproject.toml", "pyvenv.cfg")
_SAYS_NOTHING = {"mcp", "server", "servers", "cli"}
_LOGIN_FILE = re.compile(r"\w.*\.(json|pickle|pem|p12|ya?ml)")
"""A server that names one of these needs it, and no other program shares it."""


@dataclass(frozen=True)
class Start:
    """One way to start a server."""

    access: Access
    uses_caches: bool = True
    """`npx` and `uvx` take the package that they have, and download nothing."""


def confinement(fs: FileSystem, access: Access) -> list[str]:
    if fs.isolation.at_real_paths:
        return bubblewrap.for_command(fs, access)
    if fs.isolation is Isolation.LANDLOCK:
        return landlock.command_line(fs, access)
    return seatbelt.for_server(fs, access) if fs.isolation is Isolation.SEATBELT else []


def variables_of(name: str, assistant: Assistant) -> dict[str, str]:
    """What `${NAME}` in a server's configuration may stand for."""
    dotenv = dict(dotenv_variables(assistant.project))
    return dotenv | dict(os.environ) | assistant.config.env | assistant.servers[name].variables


class LocalServer:
    """Nothing says where a server keeps its state, so we go by its name and what it mentions."""

    def __init__(self, assistant: Assistant, mounts: MountPlan, name: str) -> None:
        self._name = name
        self._assistant = assistant
        self._config = assistant.servers[name]
        self._mounts = mounts
        self._places = [mounts.home / each for each in _STATE_PLACES]

    @cached_property
    def program(self) -> tuple[Path, ...]:
        """What its command names, where the dry run would lack it."""
        config, mounts = self._config, self._mounts
        named = config.paths_in([config.command or "", *config.args], self._assistant.project)
        lacking = (each for each in named if each in mounts.private and each not in mounts.roots)
        return self._safe(self._whole(path) for path in lacking if path not in mounts.toolchains)

    @cached_property
    def state(self) -> tuple[Path, ...]:
        """Where it may keep a login. The owner's own entries need no test but the last."""
        config, assistant = self._config, self._assistant
        if self._name in assistant.channels:
            return ()
        named = config.paths_in(config.env.values(), assistant.project)
        found = list(self._safe([*map(self._whole, named), *self._by_name()]))
        given = assistant.settings.server_folders
        for word in given.get(self._name) or given.get(channels.short_name(self._name)) or []:
            found.append((assistant.vault / os.path.expanduser(word)).resolve())
        if data := config.variables.get("CLAUDE_PLUGIN_DATA"):
            found.append(Path(data))
        return tuple(filter(self._may_write, filter(Path.exists, dict.fromkeys(found))))

    @property
    def sealed(self) -> Start:
        """With its own program, and nothing else that is real."""
        return Start(Access(readable=self.program))

    @property
    def with_login(self) -> Start:
        """Some give up without their login. With no network they can only read it."""
        return Start(Access(readable=(*self.program, *self.state)))

    @property
    def with_network(self) -> Start:
        """To download itself. It has no login then, so it cannot act as the owner."""
        return Start(Access(readable=self.program, network=True), uses_caches=False)

    def for_calls(self, listed_with: Start, *, offline: bool) -> Start:
        """Online its state is the real one: a token that was renewed in a copy would be lost."""
        if offline:
            return self.with_login if listed_with.access.network else listed_with
        writable = (*filter(self._may_write, self.program), *self.state)
        return replace(listed_with, access=Access(self.program, writable, network=True))

    def command_line(self, start: Start, fs: FileSystem) -> ServerCommand:
        access, config, ours = start.access, self._config, self._own_variables(fs)
        launcher = Path(config.command or "").name
        if start.uses_caches and launcher in ("npx", "npm"):
            access = self._with_npm_cache(access, ours, fs)
        elif start.uses_caches and launcher in ("uvx", "uv"):
            access = self._with_uv_cache(access, ours)
        variables = variables_of(self._name, self._assistant)
        self._furnish_home(fs, access, variables | config.env)

        def filled(text: str) -> str:
            return fs.translate(expand(text, variables | ours))

        environment = {n: v for n, v in os.environ.items() if not n.startswith("XDG_")}
        for name, value in (self._assistant.config.env | config.variables).items():
            environment[name] = fs.translate(value)
        environment |= ours | {name: filled(value) for name, value in config.env.items()}
        argv = [*confinement(fs, access), *map(filled, [config.command or "", *config.args])]
        return argv, environment, fs.inside(fs.mounts.workdir)

    def _own_variables(self, fs: FileSystem) -> dict[str, str]:
        mounts = fs.mounts
        caches = {"npm_config_cache": mounts.temp / "npm", "UV_CACHE_DIR": mounts.temp / "uv"}
        places = mounts.by_variable | caches
        if "CLAUDE_CONFIG_DIR" in os.environ:
            places["CLAUDE_CONFIG_DIR"] = mounts.claude_home
        inside = {name: str(fs.inside(path)) for name, path in places.items()}
        return inside | {INSIDE_DRY_RUN: "1", "npm_config_update_notifier": "false"}

    def _with_npm_cache(self, access: Access, variables: dict[str, str], fs: FileSystem) -> Access:
        """npm writes to its index and its installed packages even offline, so those are copied."""
        cache = Path(os.environ.get("npm_config_cache") or self._mounts.home / ".npm")  # noqa: SIM112
        words, folders = " ".join(self._config.args), [cache / "_cacache/index-v5"]
        for folder in map(Path, files.entries(cache / "_npx")):
            packages = table_in(read_object(folder / "package.json"), "dependencies")
            if any(name in words for name in packages):
                folders.append(folder)
        for folder in folders:
            if folder.is_dir() and not fs.mirror.path(folder).exists():
                shutil.copytree(folder, fs.mirror.path(folder), symlinks=True)
        variables.update(npm_config_cache=str(fs.inside(cache)), npm_config_offline="true")
        contents = _existing(cache / "_cacache/content-v2")
        return replace(access, readable=(*access.readable, *contents))

    def _with_uv_cache(self, access: Access, variables: dict[str, str]) -> Access:
        """uv cannot read its cache without taking locks in it."""
        top = Path(os.environ.get("XDG_CACHE_HOME") or self._mounts.home / ".cache")
        cache = Path(os.environ.get("UV_CACHE_DIR") or top / "uv")
        installed = self._mounts.home / ".local/share/uv"
        tools = map(Path, files.entries(installed / "tools"))  # it writes beside them
        programs = (*_existing(installed / "python"), *filter(Path.is_dir, tools))
        writable = (*access.writable, *filter(self._may_write, _existing(cache)))
        variables.update(UV_CACHE_DIR=str(cache), UV_OFFLINE="1")
        return Access((*access.readable, *programs), writable, access.network)

    def _furnish_home(self, fs: FileSystem, access: Access, variables: dict[str, str]) -> None:
        for folder in channels.state_folders(self._name, variables):
            # A channel exits without its token, so it gets one that opens nothing.
            lines = [f"{name}={_NO_TOKEN}\n" for name, _ in dotenv_variables(folder)]
            fs.plant(folder / ".env", "".join(lines))
        if fs.isolation.commands_see_real_paths:
            return
        for path in (*access.readable, *access.writable):
            if not os.path.lexists(link := fs.inside(path)):
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(path)

    def _may_write(self, path: Path) -> bool:
        """Never the assistant's own files, a channel's, or a folder that holds any of them."""
        mounts = self._mounts
        if path.is_relative_to(mounts.claude_home / "plugins/data"):
            return True
        kept = PathSet([*mounts.roots, *mounts.loose, *mounts.answers, mounts.claude_home])
        return path not in kept and not any(each.is_relative_to(path) for each in kept)

    def _safe(self, paths: Iterable[Path]) -> tuple[Path, ...]:
        """Less what many programs share, and what holds the keys of others."""
        claude_home, safe = self._mounts.claude_home, []
        for path in dict.fromkeys(paths):
            is_its_login = _LOGIN_FILE.fullmatch(path.name) and not holds_keys(path.parent)
            is_shared_key = holds_keys(path) and not is_its_login
            is_claudes = path == claude_home or claude_home / "channels" in path.parents
            if not (self._is_shared(path) or is_shared_key or is_configuration(path) or is_claudes):
                safe.append(path)
        return tuple(safe)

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
        return path.parent if above and self._mounts.home in path.parents else path

    def _by_name(self) -> Iterator[Path]:
        """`~/.gmail-mcp` is the server `gmail`'s, and so is a folder that its script spells out."""
        config, home = self._config, self._mounts.home
        packages = (re.sub(r"(?<=\w)[@=].*", "", word).rpartition("/")[2] for word in config.args)
        names = [_words(name) for name in (channels.short_name(self._name), *packages)]
        mentions = config.mentions(self._assistant.project)
        if "mcp-remote" in mentions:
            yield home / ".mcp-auth"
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


def _existing(path: Path) -> list[Path]:
    return [path.resolve()] if path.exists() else []
