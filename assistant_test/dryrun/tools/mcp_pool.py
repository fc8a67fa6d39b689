"""The owner's MCP servers in one run: what each offers, and the calls that really run."""

import asyncio
import json
import logging
from collections.abc import Callable, Iterator
from contextlib import aclosing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from assistant_test.actions.rules import tool_name
from assistant_test.assistant.assistant import Assistant
from assistant_test.catalog.channels import short_name
from assistant_test.data.base import Json
from assistant_test.disk import files
from assistant_test.disk.patch import Patch
from assistant_test.dryrun import slow_work
from assistant_test.dryrun.files.file_system import FileSystem
from assistant_test.dryrun.files.mount_plan import MountPlan
from assistant_test.dryrun.system.isolation import Access
from assistant_test.dryrun.system.probes import SelfCheck
from assistant_test.dryrun.tools.local_server import LocalServer, Start, confinement
from assistant_test.dryrun.tools.mcp_tools import CallResult, Offer, Tool, served_by, usual_channel
from assistant_test.errors import AttemptError
from assistant_test.replay.traffic import ModelTraffic, Player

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


class McpPool:
    """A server is started once to list its tools, and again only if a call really runs."""

    def __init__(
        self,
        assistant: Assistant,
        mounts: MountPlan,
        new_fs: Callable[[Patch], FileSystem],
        no_sandbox: str | None,
    ) -> None:
        self.listings: dict[str, Listing] = {}
        self.unanswered_offline: set[str] = set()
        """Local servers whose calls failed with no network."""
        self._assistant = assistant
        self._local = partial(LocalServer, assistant, mounts)
        self._new_fs = new_fs
        self._self_check = SelfCheck(no_sandbox)
        self._copy: FileSystem | None = None
        """Where there is no overlay, the servers share one copy."""
        self._copying = asyncio.Lock()
        self._asking: dict[str, asyncio.Task[None]] = {}
        self._recorded: dict[str, Offer] = {}
        self._connections: dict[tuple[str, bool], Connection] = {}
        """By server, and whether it is offline."""
        self._dead: list[Connection] = []
        self._connecting = asyncio.Lock()
        self._of_the_bot = served_by(assistant.bot)

    @property
    def offers(self) -> dict[str, Offer]:
        """A server's own, else its recorded one, else for a channel the usual one."""
        found = dict(self._of_the_bot)
        for name in self._assistant.servers:
            listing = self.listings.get(name)
            if offer := (listing and listing.offer) or self._recorded.get(name):
                found[name] = offer
            elif listing and listing.is_channel:
                found[name] = usual_channel(name)
        return found

    @property
    def failures(self) -> dict[str, str]:
        """The servers that the assistant has to do without, each with why."""
        offers = self.offers
        return {
            name: str(each.failure) for name, each in self.listings.items() if name not in offers
        }

    def is_channel(self, server: str) -> bool:
        offer = self.offers.get(server)
        return server in self._assistant.channels or bool(offer and offer.is_channel)

    def never_runs(self, server: str) -> bool:
        """A bot's own server is inside its process, which a dry run does not start."""
        return self.is_channel(server) or server not in self._assistant.servers

    def has_started(self, server: str) -> bool:
        """Whether it is a local one that has listed its tools."""
        listing = self.listings.get(server)
        return bool(listing and listing.offer and listing.start)

    def state_of(self, server: str) -> tuple[Path, ...]:
        """The real folders that a local server gets for a call."""
        return self._local(server).state

    def warnings(self) -> Iterator[tuple[str, str]]:
        """Each server that did not simply start in its sandbox, with what became of it."""
        for name in sorted(self.unanswered_offline):
            yield name, f"the MCP server '{name}' gave no answer offline. Recorded ones stood in"
        for name, listing in self.listings.items():
            if listing.offer and listing.start and listing.start.access.network:
                yield name, f"the MCP server '{name}' listed its tools only when given a network"
            elif listing.failure and name in self._recorded:
                yield name, f"{listing.failure}. Its recorded tools stood in"
            elif listing.failure and listing.is_channel:
                yield name, f"{listing.failure}. The usual tools of a channel stood in"
            elif listing.failure:
                yield name, listing.failure

    async def tools(self, traffic: ModelTraffic | None = None) -> list[Tool]:
        """The tools of every server that works; `failures` says which do not.

        Offline, the recording stands in for a server that is remote or does not start.
        """
        offline = traffic is not None and traffic.offline
        servers = self._assistant.servers
        wanted = [name for name in servers if not (offline and servers[name].url)]
        await asyncio.gather(*(self._list_once(name, offline=offline) for name in wanted))
        if isinstance(traffic, Player) and offline:
            for name, stored in json.loads(traffic.servers).items():
                stored["tools"] = [Tool(**each) for each in stored["tools"]]
                self._recorded[name] = Offer(**stored)
        offers = self.offers
        if traffic:
            traffic.saw_servers(json.dumps(offers, default=vars, ensure_ascii=False))
        return [tool for offer in offers.values() for tool in offer.tools]

    async def find(self, name: str) -> Tool | None:
        for server in self._assistant.servers:
            if name.startswith(tool_name(server, "")) and server not in self._recorded:
                await self._list_once(server, offline=False)
        for offer in (*self.offers.values(), *self._of_the_bot.values()):
            for tool in offer.tools:
                if tool.name == name:
                    return tool
        return None

    async def connect(self, server: str, *, offline: bool = False) -> "Connection":
        """Start a server for calls: with its network and its state, unless it is `offline`."""
        if self.is_channel(server):
            raise AttemptError(f"'{server}' is a channel, and its tools never really run")
        async with self._connecting:
            if (server, offline) not in self._connections:
                start = self.listings[server].start
                start = start and self._local(server).for_calls(start, offline=offline)
                fs = await self._files(with_notes=True) if start else None
                self._connections[server, offline] = self._start(server, start, fs)
            connection = self._connections[server, offline]
        await connection.settled.wait()
        return connection

    async def call(self, tool: Tool, arguments: Json, *, offline: bool = False) -> CallResult:
        connection = await self.connect(tool.server, offline=offline)
        try:
            return await connection.call(tool, arguments)
        except (AttemptError, asyncio.CancelledError):
            # It died or hangs. The next case gets a fresh one rather than this one's fate.
            if self._connections.get((tool.server, offline)) is connection:
                self._dead.append(self._connections.pop((tool.server, offline)))
            raise

    async def call_with(self, changes: Patch, tool: Tool, arguments: Json) -> CallResult:
        """Start a local server for one call, offline, on files of its own with these changes."""
        listed_with = self.listings[tool.server].start
        assert listed_with
        start = self._local(tool.server).for_calls(listed_with, offline=True)
        fs = self._new_fs(changes)
        try:
            await slow_work.run(fs.complete)
            async with aclosing(self._start(tool.server, start, fs)) as connection:
                await connection.settled.wait()
                return await connection.call(tool, arguments)
        finally:
            files.remove(fs.scratch)

    async def close(self) -> None:
        for task in self._asking.values():
            task.cancel()
        await asyncio.gather(*self._asking.values(), return_exceptions=True)
        connections = [*self._connections.values(), *self._dead]
        await asyncio.gather(*(each.aclose() for each in connections))

    async def _list_once(self, name: str, *, offline: bool) -> None:
        async def ask() -> None:
            self.listings[name] = await self._ask(name, offline=offline)

        if name not in self._asking:
            self._asking[name] = asyncio.create_task(ask())
        await asyncio.shield(self._asking[name])  # other cases wait for it too

    async def _ask(self, name: str, *, offline: bool) -> Listing:
        """A local server is given no more than it needs to list its tools."""
        if self._assistant.servers[name].url:
            return await self._list(name, None)
        if why := await self._why_not(name):
            failure = f"the MCP server '{name}' was not started: {why}"
            is_channel = name in self._assistant.channels
            return Listing(None, failure, is_refused=True, is_channel=is_channel)
        server = self._local(name)
        listing = await self._list(name, server.sealed)
        if listing.offer or listing.is_channel:
            return listing
        lacks_notes = self._copy is not None and not self._copy.is_whole
        if not listing.timed_out and (server.state or lacks_notes):
            listing = await self._list(name, server.with_login, with_notes=True)
        if listing.offer or listing.is_channel or offline:
            return listing
        return await self._list(name, server.with_network)

    async def _list(self, name: str, start: Start | None, *, with_notes: bool = False) -> Listing:
        fs = await self._files(with_notes=with_notes) if start else None
        async with aclosing(self._start(name, start, fs)) as connection:
            await connection.settled.wait()
        _log.debug("%s", connection.failure or f"the MCP server {name} listed its tools")
        offer, is_channel = connection.offer, connection.is_channel
        failure = None if offer else connection.failure
        return Listing(offer, failure, start, is_channel=is_channel, timed_out=connection.timed_out)

    async def _why_not(self, name: str) -> str | None:
        check = self._self_check
        if not check.no_sandbox:
            if check.faults is None:
                fs = await self._files(with_notes=False)
                variables = {"TMPDIR": str(fs.inside(fs.mounts.temp))}
                check.carry_out(confinement(fs, Access()), fs, variables)
            return check.failure
        if name in self._assistant.channels:
            return f"it is a channel, and {check.no_sandbox}"
        if {name, short_name(name)}.isdisjoint(self._assistant.settings.unsandboxed):
            return (
                f"{check.no_sandbox}. Or, if starting it changes and sends nothing, add "
                f"`unsandboxed: [{short_name(name)}]` to settings.md"
            )
        return None

    def _start(self, name: str, start: Start | None, fs: FileSystem | None) -> "Connection":
        from assistant_test.dryrun.tools.mcp_connection import Connection  # slow to import

        command = self._local(name).command_line(start, fs) if start and fs else None
        _log.debug("starting the MCP server %s with %s", name, start)
        return Connection(name, self._assistant, command)

    async def _files(self, *, with_notes: bool) -> FileSystem:
        """To list its tools a server seldom needs the notes, so they are copied only later."""
        async with self._copying:
            fs = self._copy or self._new_fs(Patch())
            if not fs.started or (with_notes and not fs.is_whole):
                await slow_work.run(partial(fs.complete, with_notes=with_notes))
            self._copy = None if fs.isolation.is_overlay else fs
            return fs
