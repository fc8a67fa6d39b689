"""The calls of one attempt that really reach an MCP server."""

from contextlib import suppress
from functools import partial
from typing import Any

from assistant_test.data.reason import Blame
from assistant_test.dryrun.dry_run import DryRun
from assistant_test.dryrun.tools.external import Tool, may_touch_notes
from assistant_test.dryrun.tools.mcp_pool import McpPool
from assistant_test.dryrun.tools.mcp_result import Answer
from assistant_test.dryrun.tools.trace_builder import TraceBuilder
from assistant_test.errors import AttemptError
from assistant_test.rules import tool_name


class ServerCalls:
    """Asks a server, and notes where its answer may not be the one of real use."""

    def __init__(self, dry_run: DryRun, servers: McpPool, log: TraceBuilder) -> None:
        self.withheld_writes: list[str] = []
        self._dry_run = dry_run
        self._servers = servers
        self._log = log

    async def answer(self, tool: Tool, arguments: dict[str, Any]) -> tuple[Answer, int]:
        """With 1 if the call failed."""
        self._notice_what_it_cannot_see(tool, arguments)
        asked = await self._dry_run.traffic.outside(
            [tool.name, arguments],
            partial(self._ask, tool, arguments),
            partial(self._ask_offline, tool, arguments),
        )
        return asked or ("", 1)

    def _notice_what_it_cannot_see(self, tool: Tool, arguments: dict[str, Any]) -> None:
        """A server answers from the real files and accounts, which the attempt has not changed."""
        prefix = tool_name(tool.server, "")
        missed = [f"{name} did" for name in self.withheld_writes if name.startswith(prefix)]
        if may_touch_notes(tool.name, arguments) or self._has_the_vault(tool.server):
            missed += (f"became of {each.target}" for each in self._dry_run.file_effects())
        if missed:
            self._log.doubt(
                Blame.TOOL, f"{tool.name} could not see what {missed[0]} in the dry run"
            )

    def _has_the_vault(self, server: str) -> bool:
        assistant = self._dry_run.assistant
        config = assistant.servers[server]
        given = config.paths_in([*config.args, *config.env.values()], assistant.project)
        return any(path.is_dir() and path.is_relative_to(assistant.vault) for path in given)

    async def _ask(self, tool: Tool, arguments: dict[str, Any]) -> tuple[Answer, int]:
        servers = self._servers
        with self._dry_run.clock.stopped():
            await servers.connect(tool.server)
        answer, failed = await servers.call(tool, arguments)
        if failed and (advice := servers.lack_of_state(tool.server)):
            self._log.doubt(Blame.TOOL, advice)
        return answer, failed

    async def _ask_offline(
        self, tool: Tool, arguments: dict[str, Any]
    ) -> tuple[Answer, int] | None:
        """A local server is asked with no network. None if its recorded answer has to stand in."""
        servers = self._servers
        if not servers.has_started(tool.server):
            return None
        needs_only_notes = may_touch_notes(tool.name, arguments) or self._has_the_vault(tool.server)
        with suppress(AttemptError), self._dry_run.clock.stopped():
            answer, failed = await servers.call(tool, arguments, offline=True)
            if needs_only_notes or not failed:
                return answer, failed
        servers.unanswered_offline.add(tool.server)
        return None
