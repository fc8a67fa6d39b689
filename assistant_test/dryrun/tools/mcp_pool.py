"""The owner's MCP servers in one run: what each offers, and the calls that really run."""

import asyncio
import json
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from assistant_test.actions.rules import tool_name
from assistant_test.assistant.assistant import Assistant
from assistant_test.catalog.bot import Bot
from assistant_test.catalog.channels import short_name
from assistant_test.disk.patch import Patch
from assistant_test.dryrun.tools.channel_tools import usual_channel
from assistant_test.dryrun.tools.external import Offer, Tool
from assistant_test.dryrun.tools.mcp_listing import Listing, ServerStarter
from assistant_test.dryrun.tools.mcp_result import Answer
from assistant_test.dryrun.tools.server_start import Start
from assistant_test.errors import AttemptError
from assistant_test.replay.traffic import ModelTraffic, Player

if TYPE_CHECKING:
    from assistant_test.dryrun.tools.mcp_connection import Connection


class McpPool:
    """A server is started once to list its tools, and again only if a call really runs."""

    def __init__(self, assistant: Assistant, starter: ServerStarter) -> None:
        self.listings: dict[str, Listing] = {}
        self.unanswered_offline: set[str] = set()
        """Local servers whose calls failed with no network."""
        self._assistant = assistant
        self._starter = starter
        self._asking: dict[str, asyncio.Task[None]] = {}
        self._recorded: dict[str, Offer] = {}
        self._connections: dict[tuple[str, bool], Connection] = {}
        """By server, and whether it is offline."""
        self._dead: list[Connection] = []
        self._connecting = asyncio.Lock()
        self._of_the_bot = _served_by(assistant.bot)

    @property
    def offers(self) -> dict[str, Offer]:
        """A server's own, else its recorded one, else for a channel the usual one."""
        found = {}
        for name in self._assistant.servers:
            listing = self.listings.get(name)
            if offer := (listing and listing.offer) or self._recorded.get(name):
                found[name] = offer
            elif listing and listing.is_channel:
                found[name] = usual_channel(name)
        return self._of_the_bot | found

    @property
    def failures(self) -> dict[str, str]:
        """The servers that the assistant has to do without, each with why."""
        offers = self.offers
        return {
            name: str(each.failure) for name, each in self.listings.items() if name not in offers
        }

    @property
    def instructions(self) -> dict[str, str | None]:
        return {name: offer.instructions for name, offer in self.offers.items()}

    def is_channel(self, server: str) -> bool:
        offer = self.offers.get(server)
        return server in self._assistant.channels or bool(offer and offer.is_channel)

    def never_runs(self, server: str) -> bool:
        """A bot's own server is inside its process, which a dry run does not start."""
        return self.is_channel(server) or server not in self._assistant.servers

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
        await asyncio.gather(*(self._list(name, offline=offline) for name in wanted))
        if isinstance(traffic, Player) and offline:
            self._recorded |= _from_json(traffic.servers)
        offers = self.offers
        if traffic:
            traffic.saw_servers(json.dumps(offers, default=vars, ensure_ascii=False))
        return [tool for offer in offers.values() for tool in offer.tools]

    async def find(self, name: str) -> Tool | None:
        for server in self._assistant.servers:
            if name.startswith(tool_name(server, "")) and server not in self._recorded:
                await self._list(server, offline=False)
        for offer in (*self.offers.values(), *self._of_the_bot.values()):
            for tool in offer.tools:
                if tool.name == name:
                    return tool
        return None

    def has_started(self, server: str) -> bool:
        """Whether it is a local one that has listed its tools."""
        listing = self.listings.get(server)
        return bool(listing and listing.offer and listing.start)

    async def connect(self, server: str, *, offline: bool = False) -> "Connection":
        """Start a server for calls: with its network and its state, unless it is `offline`."""
        if self.is_channel(server):
            raise AttemptError(f"'{server}' is a channel, and its tools never really run")
        async with self._connecting:
            if (server, offline) not in self._connections:
                start = self.listings[server].start
                if start and offline:
                    start = self._offline_start(server)
                elif start:
                    start = self._starter.local(server).for_calls(start)
                self._connections[server, offline] = await self._starter.connect(
                    server, start, with_notes=True
                )
            connection = self._connections[server, offline]
        await connection.ready()
        return connection

    async def call(
        self, tool: Tool, arguments: dict[str, Any], *, offline: bool = False
    ) -> tuple[Answer, int]:
        connection = await self.connect(tool.server, offline=offline)
        try:
            return await connection.call(tool, arguments)
        except (AttemptError, asyncio.CancelledError):
            # It died or hangs. The next case gets a fresh one rather than this one's fate.
            if self._connections.get((tool.server, offline)) is connection:
                self._dead.append(self._connections.pop((tool.server, offline)))
            raise

    async def call_with(
        self, changes: Patch, tool: Tool, arguments: dict[str, Any]
    ) -> tuple[Answer, int]:
        """Start a local server for one call, offline, on files with these changes."""
        start = self._offline_start(tool.server)
        return await self._starter.call_with(changes, start, tool, arguments)

    def _offline_start(self, server: str) -> Start:
        start = self.listings[server].start
        if start is None or start.access.network:
            return self._starter.local(server).with_login
        return start

    def state_of(self, server: str) -> tuple[Path, ...]:
        """The real folders that a local server gets for a call."""
        return self._starter.local(server).state

    def lack_of_state(self, server: str) -> str | None:
        """Advice for a local server whose call failed, if we know of no folder of its own."""
        if self._assistant.servers[server].url or self.state_of(server):
            return None
        return (
            f"a call of the MCP server '{server}' failed, and it had no folder of your home. If "
            f"it keeps a login there, add `server-folders: {{{short_name(server)}: [~/FOLDER]}}` "
            "to settings.md"
        )

    async def close(self) -> None:
        for task in self._asking.values():
            task.cancel()
        await asyncio.gather(*self._asking.values(), return_exceptions=True)
        connections = [*self._connections.values(), *self._dead]
        await asyncio.gather(*(each.aclose() for each in connections))

    async def _list(self, server: str, *, offline: bool) -> None:
        async def ask() -> None:
            self.listings[server] = await self._starter.ask(server, offline=offline)

        if server not in self._asking:
            self._asking[server] = asyncio.create_task(ask())
        await asyncio.shield(self._asking[server])  # other cases wait for it too


def _served_by(bot: Bot | None) -> dict[str, Offer]:
    offers: dict[str, Offer] = {}
    for name, own in bot.note.own_tools.items() if bot else ():
        server, _, local_name = name.removeprefix("mcp__").partition("__")
        tool = Tool(name, server, local_name, own.description, own.input_schema or {}, False)
        offers.setdefault(server, Offer(None, [])).tools.append(tool)
    return offers


def _from_json(text: str) -> dict[str, Offer]:
    offers = {}
    for name, stored in json.loads(text).items():
        offers[name] = Offer(**stored | {"tools": [Tool(**each) for each in stored["tools"]]})
    return offers
