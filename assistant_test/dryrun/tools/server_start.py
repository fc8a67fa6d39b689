"""How a local MCP server is started: what it is given at each stage, and its command line."""

import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from assistant_test.assistant.assistant import Assistant
from assistant_test.assistant.redaction import dotenv_variables
from assistant_test.catalog import channels
from assistant_test.catalog.claude_config import read_object, table_in
from assistant_test.catalog.servers import expand
from assistant_test.disk import files
from assistant_test.dryrun.files.file_system import FileSystem
from assistant_test.dryrun.files.mount_plan import MountPlan
from assistant_test.dryrun.system import bubblewrap, landlock, seatbelt
from assistant_test.dryrun.system.isolation import Access, Isolation
from assistant_test.dryrun.tools.server_folders import ServerFolders
from assistant_test.errors import INSIDE_DRY_RUN

_NO_TOKEN = "0:dry-run"


@dataclass(frozen=True)
class Start:
    """One way to start a server."""

    access: Access
    uses_caches: bool = True
    """`npx` and `uvx` take the package that they have, and download nothing."""


@dataclass(frozen=True)
class ServerCommand:
    """All that it takes to start a server's process."""

    argv: list[str]
    environment: dict[str, str]
    cwd: Path


def confinement(fs: FileSystem, access: Access) -> list[str]:
    if fs.isolation.at_real_paths:
        return bubblewrap.for_server(fs, access)
    if fs.isolation is Isolation.LANDLOCK:
        return landlock.command_line(fs, access)
    return seatbelt.for_server(fs, access) if fs.isolation is Isolation.SEATBELT else []


def variables_of(name: str, assistant: Assistant) -> dict[str, str]:
    """What `${NAME}` in a server's configuration may stand for."""
    dotenv = dict(dotenv_variables(assistant.project))
    return dotenv | dict(os.environ) | assistant.config.env | assistant.servers[name].variables


class LocalServer:
    """A server that is a program on this machine."""

    def __init__(self, name: str, assistant: Assistant, mounts: MountPlan) -> None:
        self._name = name
        self._assistant = assistant
        self._config = assistant.servers[name]
        self._home = mounts.home
        self._folders = ServerFolders(name, assistant, mounts)
        self._is_channel = name in assistant.channels
        self.state = () if self._is_channel else tuple(self._folders.state)

    @property
    def sealed(self) -> Start:
        """With its own program, and nothing else that is real."""
        return Start(Access(readable=tuple(self._folders.program)))

    @property
    def with_login(self) -> Start:
        """Some give up without their login. With no network they can only read it."""
        return Start(Access(readable=(*self._folders.program, *self.state)))

    @property
    def with_network(self) -> Start:
        """To download itself. It has no login then, so it cannot act as the owner."""
        return Start(replace(self.sealed.access, network=True), uses_caches=False)

    def for_calls(self, listed_with: Start) -> Start:
        """Its state is the real one: a token that was renewed in a copy would be lost."""
        program = self._folders.program
        writable = (*filter(self._folders.may_write, program), *self.state)
        return replace(listed_with, access=Access(tuple(program), writable, network=True))

    def command_line(self, start: Start, fs: FileSystem) -> ServerCommand:
        access, config = start.access, self._config
        ours = self._own_variables(fs)
        if start.uses_caches:
            access, more = self._with_caches(access, fs)
            ours |= more
        self._furnish_home(fs, access)
        variables = variables_of(self._name, self._assistant) | ours

        def filled(text: str) -> str:
            return fs.translate(expand(text, variables))

        environment = {n: v for n, v in os.environ.items() if not n.startswith("XDG_")}
        for name, value in (self._assistant.config.env | config.variables).items():
            environment[name] = fs.translate(value)
        environment |= ours | {name: filled(value) for name, value in config.env.items()}
        argv = [*confinement(fs, access), *map(filled, [config.command or "", *config.args])]
        return ServerCommand(argv, environment, fs.inside(fs.mounts.workdir))

    def _own_variables(self, fs: FileSystem) -> dict[str, str]:
        mounts = fs.mounts
        places = {
            "HOME": mounts.home,
            "TMPDIR": mounts.temp,
            "VAULT_PATH": mounts.vault,
            "CLAUDE_PROJECT_DIR": mounts.workdir,
            "npm_config_cache": mounts.temp / "npm",
            "UV_CACHE_DIR": mounts.temp / "uv",
        }
        if "CLAUDE_CONFIG_DIR" in os.environ:
            places["CLAUDE_CONFIG_DIR"] = mounts.claude_home
        inside = {name: str(fs.inside(path)) for name, path in places.items()}
        return inside | {INSIDE_DRY_RUN: "1", "npm_config_update_notifier": "false"}

    def _with_caches(self, access: Access, fs: FileSystem) -> tuple[Access, dict[str, str]]:
        program = Path(self._config.command or "").name
        if program in ("npx", "npm"):
            cache = Path(os.environ.get("npm_config_cache") or self._home / ".npm")  # noqa: SIM112
            self._copy_npm_cache(cache, fs)
            parts = _existing(cache / "_cacache/content-v2")
            variables = {
                "npm_config_cache": str(fs.inside(cache)),
                "npm_config_offline": "true",
            }
            return replace(access, readable=(*access.readable, *parts)), variables
        if program in ("uvx", "uv"):
            top = Path(os.environ.get("XDG_CACHE_HOME") or self._home / ".cache")
            cache = Path(os.environ.get("UV_CACHE_DIR") or top / "uv")
            installed = self._home / ".local/share/uv"
            tools = map(Path, files.entries(installed / "tools"))  # it writes beside them
            readable = (
                *access.readable,
                *_existing(installed / "python"),
                *filter(Path.is_dir, tools),
            )
            # uv cannot read its cache without taking locks in it.
            writable = (*access.writable, *filter(self._folders.may_write, _existing(cache)))
            variables = {"UV_CACHE_DIR": str(cache), "UV_OFFLINE": "1"}
            return Access(readable, writable, access.network), variables
        return access, {}

    def _copy_npm_cache(self, cache: Path, fs: FileSystem) -> None:
        """npm writes to its index and its installed packages even offline, so those are copied."""
        words, folders = " ".join(self._config.args), [cache / "_cacache/index-v5"]
        for folder in map(Path, files.entries(cache / "_npx")):
            packages = table_in(read_object(folder / "package.json"), "dependencies")
            if any(name in words for name in packages):
                folders.append(folder)
        for folder in folders:
            if folder.is_dir() and not fs.mirror.path(folder).exists():
                shutil.copytree(folder, fs.mirror.path(folder), symlinks=True)

    def _furnish_home(self, fs: FileSystem, access: Access) -> None:
        variables = variables_of(self._name, self._assistant) | self._config.env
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


def _existing(path: Path) -> Iterator[Path]:
    if path.exists():
        yield path.resolve()
