"""The user's MCP servers, each started at most once a run and only when needed."""

import asyncio
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from assistant_test.assistant import Assistant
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
        from assistant_test.dryrun.tools.mcp_connection import (
            Connection,
        )  # the SDK is slow to import

        if server not in self._connections:
            self._connections[server] = Connection(server, self._assistant, self._new_view())
        connection = self._connections[server]
        await connection.ready()
        return connection
