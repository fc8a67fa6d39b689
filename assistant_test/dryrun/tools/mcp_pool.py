"""The user's MCP servers, each started at most once a run and only when needed."""

import asyncio
import json
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from assistant_test.assistant import Assistant
from assistant_test.dryrun import chores
from assistant_test.dryrun.files.view import FileView
from assistant_test.dryrun.tools.external import Tool, ToolResult
from assistant_test.errors import AttemptError
from assistant_test.patterns import tool_name
from assistant_test.replay.tape import Player, Tape

if TYPE_CHECKING:
    from assistant_test.dryrun.tools.mcp_connection import Connection

Offer = tuple[str | None, list[Tool]]
"""A server's instructions and tools."""


class McpPool:
    """The connections of one run."""

    def __init__(self, assistant: Assistant, new_view: Callable[[], FileView]) -> None:
        self._assistant = assistant
        self._new_view = new_view
        self._connections: dict[str, Connection] = {}
        self._recorded: dict[str, Offer] = {}
        self._dead: list[Connection] = []
        self._copy: FileView | None = None
        """Where there is no overlay, the servers share one copy."""
        self._copying = asyncio.Lock()

    @property
    def failures(self) -> dict[str, str]:
        failed = {name: each.failure for name, each in self._connections.items() if each.failure}
        return {name: why for name, why in failed.items() if name not in self._recorded}

    @property
    def stood_in_for(self) -> list[str]:
        """The failures that a recording has made up for."""
        connections = (each for each in self._connections.values() if each.name in self._recorded)
        return [each.failure for each in connections if each.failure]

    @property
    def instructions(self) -> dict[str, str | None]:
        """For each server that has started, what it asks to have the model told."""
        return {name: instructions for name, (instructions, _) in self._offers().items()}

    async def tools(self, tape: Tape | None = None) -> list[Tool]:
        """The tools of every server that works; `failures` says which do not.

        Offline, the recording stands in for a server that is remote or does not start.
        """
        if isinstance(tape, Player) and tape.offline:
            for name, (instructions, tools) in json.loads(tape.servers).items():
                self._recorded.setdefault(name, (instructions, [Tool(**each) for each in tools]))
        servers = self._assistant.servers
        is_offline = tape is not None and tape.offline
        await asyncio.gather(
            *(self._connect(n) for n in servers if not (is_offline and servers[n].url))
        )
        offers = self._offers()
        if tape and offers:
            tape.saw_servers(json.dumps(offers, default=vars, ensure_ascii=False))
        return [tool for _, tools in offers.values() for tool in tools]

    def _offers(self) -> dict[str, Offer]:
        working = (each for each in self._connections.values() if not each.failure)
        offers = self._recorded | {each.name: (each.instructions, each.tools) for each in working}
        return {name: offers[name] for name in self._assistant.servers if name in offers}

    async def find(self, name: str) -> Tool | None:
        for server in self._assistant.servers:
            if name.startswith(tool_name(server, "")):
                if server not in self._recorded:
                    await self._connect(server)
                for tool in self._offers().get(server, (None, []))[1]:
                    if tool.name == name:
                        return tool
        return None

    async def show_notes(self) -> None:
        """To list its tools a server needs no notes, so they are copied only for the first call.

        It starts again then, since it may index them as it starts.
        """
        async with self._copying:
            if self._copy and not self._copy.is_whole:
                await chores.run(self._copy.complete)
                for name, old in list(self._connections.items()):
                    if self._assistant.servers[name].url is None:
                        await old.ready()
                        await old.close()
                        self._connections[name] = self._start(name, self._copy)
                        await self._connections[name].ready()

    async def call(self, tool: Tool, arguments: dict[str, Any]) -> ToolResult:
        connection = await self._connect(tool.server)
        try:
            return await connection.call(tool, arguments)
        except (AttemptError, asyncio.CancelledError):
            # It died or hangs. The next case gets a fresh one rather than this one's fate.
            if self._connections.get(tool.server) is connection:
                self._dead.append(self._connections.pop(tool.server))
            raise

    async def close(self) -> None:
        await asyncio.gather(*(each.close() for each in [*self._connections.values(), *self._dead]))

    async def _connect(self, server: str) -> "Connection":
        async with self._copying:
            if server not in self._connections:
                self._connections[server] = self._start(server, await self._view_for(server))
            connection = self._connections[server]
        await connection.ready()
        lacks_notes = self._copy and not self._copy.is_whole
        if connection.has_exited and lacks_notes:
            await self.show_notes()
        return self._connections.get(server, connection)

    async def _view_for(self, server: str) -> FileView:
        view = self._copy or self._new_view()
        if self._assistant.servers[server].url is None and not view.started:
            await chores.run(partial(view.complete, with_notes=False))
            self._copy = None if view.isolation.is_overlay else view
        return view

    def _start(self, server: str, view: FileView) -> "Connection":
        from assistant_test.dryrun.tools.mcp_connection import Connection  # slow to import

        return Connection(server, self._assistant, view)
