"""The user's MCP servers, each started at most once a run and only when needed."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from assistant_test.assistant import Assistant
from assistant_test.dryrun import chores
from assistant_test.dryrun.files.view import FileView
from assistant_test.dryrun.tools.external import Tool, ToolResult
from assistant_test.errors import AttemptError
from assistant_test.patterns import tool_name

if TYPE_CHECKING:
    from assistant_test.dryrun.tools.mcp_connection import Connection


class McpPool:
    """The connections of one run."""

    def __init__(self, assistant: Assistant, new_view: Callable[[], FileView]) -> None:
        self._assistant = assistant
        self._new_view = new_view
        self._connections: dict[str, Connection] = {}
        self._dead: list[Connection] = []
        self._copy: FileView | None = None
        """Where there is no overlay, the servers share one copy."""
        self._copying = asyncio.Lock()

    @property
    def failures(self) -> dict[str, str]:
        return {name: each.failure for name, each in self._connections.items() if each.failure}

    @property
    def instructions(self) -> dict[str, str | None]:
        """For each server that has started, what it asks to have the model told."""
        working = (each for each in self._connections.values() if not each.failure)
        return {each.name: each.instructions for each in working}

    async def tools(self) -> list[Tool]:
        """The tools of every server that works; `failures` says which do not."""
        connections = await asyncio.gather(*map(self._connect, self._assistant.servers))
        return [tool for connection in connections for tool in connection.tools]

    async def find(self, name: str) -> Tool | None:
        for server in self._assistant.servers:
            if name.startswith(tool_name(server, "")):
                for tool in (await self._connect(server)).tools:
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
