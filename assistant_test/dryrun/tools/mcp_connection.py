"""One connection to one of the user's MCP servers. Imported only when a server is needed."""

import asyncio
import logging
import tempfile
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any

import httpx2
import mcp
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

from assistant_test.actions.rules import tool_name
from assistant_test.assistant.assistant import Assistant
from assistant_test.catalog.channels import CAPABILITY
from assistant_test.catalog.servers import expand
from assistant_test.data.reason import Blame
from assistant_test.dryrun.tools.local_server import ServerCommand, variables_of
from assistant_test.dryrun.tools.mcp_tools import CallResult, Offer, Tool, answer_from
from assistant_test.errors import AttemptError, describe
from assistant_test.text.strings import excerpt

START_SECONDS = 30
_MAX_PAGES = 50
# The SDK logs a dying server with a traceback; we report it in one line instead.
logging.getLogger("mcp").addHandler(logging.NullHandler())


class Connection:
    """A server's process or address, open until it is closed."""

    def __init__(self, name: str, assistant: Assistant, command: ServerCommand | None) -> None:
        """`command` starts a local server. A remote one has none."""
        self.name = name
        self.offer: Offer | None = None
        self.failure: str | None = None
        self.timed_out = False
        self.is_channel = name in assistant.channels
        self._assistant = assistant
        self._config = assistant.servers[name]
        self._command = command
        self._patience = min(assistant.settings.timeout, START_SECONDS)
        self._client: mcp.Client | None = None
        self.settled = asyncio.Event()
        """Set once it has listed its tools, or has failed."""
        # The SDK wants a connection opened and closed by one task, so each has its own.
        self._task = asyncio.create_task(self._hold())

    async def call(self, tool: Tool, arguments: dict[str, Any]) -> CallResult:
        if self._client is None:
            raise AttemptError(self.failure, Blame.TOOL)
        try:
            result = await self._client.call_tool(tool.local_name, arguments)
        except mcp.ConnectionClosedError:
            self.failure = f"the MCP server '{self.name}' died during {tool.local_name}"
            raise AttemptError(self.failure, Blame.TOOL) from None
        except mcp.MCPError as error:
            return describe(error), 1
        except (ValueError, RuntimeError) as error:  # it breaks the protocol, or its own schema
            why = f"{tool.name} gave an answer that is not valid: {excerpt(str(error), 160)}"
            raise AttemptError(why, Blame.TOOL) from None
        content = [
            block.model_dump(mode="json", by_alias=True, exclude_none=True)
            for block in result.content
        ]
        return answer_from(content, result.structured_content), int(result.is_error)

    async def aclose(self) -> None:
        self._task.cancel()
        await asyncio.wait([self._task])

    async def _hold(self) -> None:
        with tempfile.TemporaryFile("w+", errors="replace") as log:
            try:
                async with asyncio.timeout(self._patience) as limit, self._open(log) as client:
                    self.is_channel |= CAPABILITY in (client.server_capabilities.experimental or {})
                    tools = await self._list_tools(client)
                    self.offer = Offer(client.instructions, tools, self.is_channel)
                    limit.reschedule(None)
                    self._client = client
                    self.settled.set()
                    await asyncio.Future()
            except Exception as error:
                log.seek(0)
                last_words = excerpt(log.read(100_000).strip().rpartition("\n")[2], 160)
                self.timed_out = isinstance(error, TimeoutError)
                cause = f"no answer in {self._patience:g} s" if self.timed_out else describe(error)
                self.failure = (
                    f"the MCP server '{self.name}' is not working ({last_words or cause}). "
                    f"It is set up in {self._assistant.label(self._config.source)}"
                )
            finally:
                self._client = None
                self.settled.set()

    @asynccontextmanager
    async def _open(self, log: Any) -> AsyncIterator[mcp.Client]:
        config, variables = self._config, variables_of(self.name, self._assistant)
        headers = {name: expand(value, variables) for name, value in config.headers.items()}
        url = expand(config.url or "", variables)
        async with AsyncExitStack() as stack:
            if self._command:
                (program, *arguments), environment, folder = self._command
                parameters = mcp.StdioServerParameters(
                    command=program, args=arguments, env=environment, cwd=folder
                )
                transport = mcp.stdio_client(parameters, log)
            elif config.type == "sse":
                transport = sse_client(url, headers)
            else:
                patience = httpx2.Timeout(30, read=300)  # a server may hold its stream open
                http = httpx2.AsyncClient(headers=headers, timeout=patience)
                await stack.enter_async_context(http)
                transport = streamable_http_client(url, http_client=http)
            yield await stack.enter_async_context(mcp.Client(transport))

    async def _list_tools(self, client: mcp.Client) -> list[Tool]:
        tools, cursor = [], None
        for _ in range(_MAX_PAGES):
            page = await client.list_tools(cursor=cursor)
            tools += page.tools
            if not (cursor := page.next_cursor):
                break
        marks_reads = any(each.annotations and each.annotations.read_only_hint for each in tools)
        return [self._tool(each, marks_reads=marks_reads) for each in tools]

    def _tool(self, listed: mcp.types.Tool, *, marks_reads: bool) -> Tool:
        """`readOnlyHint: false` is the default, so it says nothing unless other tools differ."""
        hints = listed.annotations or mcp.types.ToolAnnotations()
        writes = bool(hints.destructive_hint) or (marks_reads and hints.read_only_hint is False)
        return Tool(
            name=tool_name(self.name, listed.name),
            server=self.name,
            local_name=listed.name,
            description=listed.description or "",
            schema=listed.input_schema,
            read_only=bool(hints.read_only_hint) and not writes,
            writes=writes,
        )
