"""Asks one MCP server for its tools, and gives it no more than it needs for that."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import aclosing
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

from assistant_test.assistant.assistant import Assistant
from assistant_test.catalog.channels import short_name
from assistant_test.data.base import Json
from assistant_test.disk import files
from assistant_test.disk.patch import Patch
from assistant_test.dryrun import background
from assistant_test.dryrun.files.file_system import FileSystem
from assistant_test.dryrun.files.mount_plan import MountPlan
from assistant_test.dryrun.system.isolation import Access
from assistant_test.dryrun.system.probes import SelfCheck
from assistant_test.dryrun.tools.external import Offer, Tool
from assistant_test.dryrun.tools.mcp_result import Answer
from assistant_test.dryrun.tools.server_start import LocalServer, Start, confinement

if TYPE_CHECKING:
    from assistant_test.dryrun.tools.mcp_connection import Connection

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Listing:
    """What came of asking a server for its tools."""

    offer: Offer | None
    failure: str | None = None
    start: Start | None = None
    """The way in which a local server started."""
    is_refused: bool = False
    """We did not start it, since nothing could contain it."""
    is_channel: bool = False
    timed_out: bool = False


class ServerStarter:
    """Starts the servers of one run."""

    def __init__(
        self,
        assistant: Assistant,
        mounts: MountPlan,
        new_fs: Callable[[Patch], FileSystem],
        no_sandbox: str | None,
    ) -> None:
        self._assistant = assistant
        self._mounts = mounts
        self._new_fs = new_fs
        self._self_check = SelfCheck(no_sandbox)
        self._copy: FileSystem | None = None
        """Where there is no overlay, the servers share one copy."""
        self._copying = asyncio.Lock()

    def local(self, name: str) -> LocalServer:
        return LocalServer(name, self._assistant, self._mounts)

    async def ask(self, name: str, *, offline: bool) -> Listing:
        if self._assistant.servers[name].url:
            return await self._list(name, None)
        if why := await self._why_not(name):
            failure = f"the MCP server '{name}' was not started: {why}"
            is_channel = name in self._assistant.channels
            return Listing(None, failure, is_refused=True, is_channel=is_channel)
        server = self.local(name)
        listing = await self._list(name, server.sealed)
        if listing.offer or listing.is_channel:
            return listing
        lacks_notes = self._copy is not None and not self._copy.is_whole
        if not listing.timed_out and (server.state or lacks_notes):
            listing = await self._list(name, server.with_login, with_notes=True)
        if listing.offer or listing.is_channel or offline:
            return listing
        return await self._list(name, server.with_network)

    async def connect(self, name: str, start: Start | None, *, with_notes: bool) -> "Connection":
        return self._start(name, start, await self._fs(with_notes=with_notes) if start else None)

    async def call_with(
        self, changes: Patch, start: Start, tool: Tool, arguments: Json
    ) -> tuple[Answer, int]:
        """Start a server for one call, on files with these changes, which no other shares."""
        fs = self._new_fs(changes)
        try:
            await background.run(fs.complete)
            async with aclosing(self._start(tool.server, start, fs)) as connection:
                await connection.ready()
                return await connection.call(tool, arguments)
        finally:
            files.remove(fs.scratch)

    def _start(self, name: str, start: Start | None, fs: FileSystem | None) -> "Connection":
        from assistant_test.dryrun.tools.mcp_connection import Connection  # slow to import

        command = self.local(name).command_line(start, fs) if start and fs else None
        _log.debug("starting the MCP server %s with %s", name, start)
        return Connection(name, self._assistant, command)

    async def _list(self, name: str, start: Start | None, *, with_notes: bool = False) -> Listing:
        async with aclosing(await self.connect(name, start, with_notes=with_notes)) as connection:
            await connection.ready()
        _log.debug("%s", connection.failure or f"the MCP server {name} listed its tools")
        is_channel = connection.is_channel or name in self._assistant.channels
        offer = connection.offer and replace(connection.offer, is_channel=is_channel)
        failure = None if offer else connection.failure
        return Listing(offer, failure, start, is_channel=is_channel, timed_out=connection.timed_out)

    async def _why_not(self, name: str) -> str | None:
        self_check = self._self_check
        if not self_check.no_sandbox and self_check.faults is None:
            fs = await self._fs(with_notes=False)
            variables = {"TMPDIR": str(fs.inside(self._mounts.temp))}
            self_check.carry_out(confinement(fs, Access()), fs, variables)
        if self_check.failure or not self_check.no_sandbox:
            return self_check.failure
        if name in self._assistant.channels:
            return f"it is a channel, and {self_check.no_sandbox}"
        if {name, short_name(name)}.isdisjoint(self._assistant.settings.unsandboxed):
            return (
                f"{self_check.no_sandbox}. Or, if starting it changes and sends nothing, add "
                f"`unsandboxed: [{short_name(name)}]` to settings.md"
            )
        return None

    async def _fs(self, *, with_notes: bool) -> FileSystem:
        """To list its tools a server seldom needs the notes, so they are copied only later."""
        async with self._copying:
            fs = self._copy or self._new_fs(Patch())
            if not fs.started or (with_notes and not fs.is_whole):
                await background.run(partial(fs.complete, with_notes=with_notes))
            self._copy = None if fs.isolation.is_overlay else fs
            return fs
