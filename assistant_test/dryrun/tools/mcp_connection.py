"""One connection to one of the user's MCP servers. Imported only when a server is needed."""

import asyncio
import json
import logging
import os
import tempfile
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any

import httpx2
import mcp
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

from assistant_test.assistant import Assistant
from assistant_test.catalog.servers import expand
from assistant_test.data.layer import Layer
from assistant_test.dryrun.files.view import FileView
from assistant_test.dryrun.system import bubblewrap
from assistant_test.dryrun.tools.external import Tool, ToolResult
from assistant_test.errors import INSIDE_DRY_RUN, AttemptError, describe
from assistant_test.patterns import tool_name
from assistant_test.redaction import dotenv_variables
from assistant_test.text import excerpt

START_SECONDS = 30
_MAX_PAGES = 50
# The SDK logs a dying server with a traceback; we report it in one line instead.
logging.getLogger("mcp").addHandler(logging.NullHandler())


class Connection:
    """A server's process or address, held open for a whole run."""

    def __init__(self, name: str, assistant: Assistant, view: FileView) -> None:
        self.name = name
        self.instructions: str | None = None
        self._assistant = assistant
        self.tools: list[Tool] = []
        self.failure: str | None = None
        self.has_exited = False
        """Whether its own process gave up at the start, as it might for lack of a file."""
        self._config = assistant.servers[name]
        self._view = view
        self._patience = min(assistant.settings.timeout, START_SECONDS)
        self._client: mcp.Client | None = None
        self._settled = asyncio.Event()
        # The SDK wants a connection opened and closed by one task, so each has its own.
        self._task = asyncio.create_task(self._hold())

    async def ready(self) -> None:
        await self._settled.wait()

    async def call(self, tool: Tool, arguments: dict[str, Any]) -> ToolResult:
        if self._client is None:
            raise AttemptError(self.failure, Layer.TOOL)
        try:
            result = await self._client.call_tool(tool.local_name, arguments)
        except mcp.ConnectionClosedError:
            self.failure = f"the MCP server '{self.name}' died during {tool.local_name}"
            raise AttemptError(self.failure, Layer.TOOL) from None
        except mcp.MCPError as error:
            return ToolResult(describe(error), failed=True)
        texts = [getattr(block, "text", f"[{block.type}]") for block in result.content]
        text = "\n".join(texts) or json.dumps(result.structured_content, ensure_ascii=False)
        return ToolResult(text, failed=bool(result.is_error))

    async def close(self) -> None:
        self._task.cancel()
        await asyncio.wait([self._task])

    async def _hold(self) -> None:
        with tempfile.TemporaryFile("w+", errors="replace") as log:
            try:
                async with asyncio.timeout(self._patience) as limit, self._open(log) as client:
                    self.tools = await self._list_tools(client)
                    self.instructions = client.instructions
                    limit.reschedule(None)
                    self._client = client
                    self._settled.set()
                    await asyncio.Future()
            except Exception as error:
                log.seek(0)
                last_words = excerpt(log.read(100_000).strip().rpartition("\n")[2], 160)
                silent = isinstance(error, TimeoutError)
                self.has_exited = self._config.url is None and bool(last_words) and not silent
                cause = f"no answer in {self._patience:g} s" if silent else describe(error)
                self.failure = (
                    f"the MCP server '{self.name}' is not working ({last_words or cause}). "
                    f"Mend it in {self._assistant.label(self._config.source)}"
                )
            finally:
                self._client = None
                self._settled.set()

    @asynccontextmanager
    async def _open(self, log: Any) -> AsyncIterator[mcp.Client]:
        config = self._config
        variables = (
            dict(dotenv_variables(self._view.mounts.workdir))
            | dict(os.environ)
            | self._added_variables
        )
        headers = {name: expand(value, variables) for name, value in config.headers.items()}
        async with AsyncExitStack() as stack:
            if config.url is None:
                transport = mcp.stdio_client(self._parameters(variables), log)
            elif config.type == "sse":
                transport = sse_client(expand(config.url, variables), headers)
            else:
                patience = httpx2.Timeout(30, read=300)  # a server may hold its stream open
                http = httpx2.AsyncClient(headers=headers, timeout=patience)
                await stack.enter_async_context(http)
                transport = streamable_http_client(expand(config.url, variables), http_client=http)
            yield await stack.enter_async_context(mcp.Client(transport))

    @property
    def _added_variables(self) -> dict[str, str]:
        return self._assistant.config.env | self._config.variables

    def _parameters(self, variables: dict[str, str]) -> mcp.StdioServerParameters:
        view, config = self._view, self._config
        ours = {
            INSIDE_DRY_RUN: "1",
            # Many start through npm, which would leave a log in the real home folder each time.
            "npm_config_logs_dir": str(view.scratch / "npm"),
            "npm_config_update_notifier": "false",
            "VAULT_PATH": str(view.inside(view.mounts.vault)),
            "CLAUDE_PROJECT_DIR": str(view.inside(view.mounts.workdir)),
        }

        def filled(text: str) -> str:
            return view.translate(expand(text, variables | ours))

        confinement = bubblewrap.for_server(view) if view.isolation.at_real_paths else []
        program, *arguments = [*confinement, *map(filled, [config.command or "", *config.args])]
        added = {name: view.translate(each) for name, each in self._added_variables.items()}
        return mcp.StdioServerParameters(
            command=program,
            args=arguments,
            env={
                **os.environ,
                **added,
                **ours,
                **{name: filled(each) for name, each in config.env.items()},
            },
            cwd=view.inside(view.mounts.workdir),
        )

    async def _list_tools(self, client: mcp.Client) -> list[Tool]:
        tools, cursor = [], None
        for _ in range(_MAX_PAGES):
            page = await client.list_tools(cursor=cursor)
            tools += page.tools
            if not (cursor := page.next_cursor):
                break
        return [
            Tool(
                name=tool_name(self.name, tool.name),
                server=self.name,
                local_name=tool.name,
                description=tool.description or "",
                schema=tool.input_schema,
                read_only=bool(tool.annotations and tool.annotations.read_only_hint),
            )
            for tool in tools
        ]
