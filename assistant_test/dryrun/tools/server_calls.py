"""The calls of one attempt that really reach an MCP server.

The attempts share one server, which has the network and its real state folder, and never gets
their writes. It might put them into its index, or upload them. So to read what an attempt wrote, a
server is started for that one call, with neither.
"""

import asyncio
import re
from collections.abc import Awaitable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from assistant_test.actions.calls import WRITERS
from assistant_test.actions.rules import tool_name
from assistant_test.actions.tools import may_be_a_read, may_touch_notes, texts_in
from assistant_test.data.reason import Blame
from assistant_test.disk import files
from assistant_test.disk.patch import Patch
from assistant_test.dryrun.dry_run import DryRun
from assistant_test.dryrun.tools.external import Tool
from assistant_test.dryrun.tools.mcp_pool import McpPool
from assistant_test.dryrun.tools.mcp_result import Answer, as_text
from assistant_test.dryrun.tools.trace_builder import TraceBuilder
from assistant_test.errors import AssistantTestError, AttemptError

_Result = tuple[Answer, int]
"""With 1 if the call failed."""
_OFFLINE_SECONDS = 45
_NOTES = (".md", ".canvas", ".base")
_DATA = (".txt", ".csv", ".tsv", ".json", ".jsonl", ".ics", ".log")
_CONFIGURATION = re.compile(r"^\.|package|requirements|deno|config|settings")
_ON_THIS_MACHINE = re.compile(r"//(localhost|127\.|\[::1\])")
_SHORTEST_QUOTE = 8


class ServerCalls:
    """Asks a server, and notes where its answer may not be the one of real use."""

    def __init__(self, dry_run: DryRun, servers: McpPool, log: TraceBuilder) -> None:
        self.withheld_writes: list[str] = []
        self._dry_run = dry_run
        self._servers = servers
        self._log = log
        self._has_written_notes = False
        """By a tool that is allowed in full. That write is in the shared server's files alone."""

    async def answer(self, tool: Tool, arguments: dict[str, Any]) -> _Result:
        for name in self.withheld_writes:
            if name.startswith(tool_name(tool.server, "")):
                text = f"{tool.name} could not see what {name} did in the dry run"
                self._log.doubt(Blame.TOOL, text)
        if not _may_only_read(tool) and may_touch_notes(tool.name, arguments):
            self._has_written_notes = True
            self._log.note_changes_by(tool.name, arguments)
            self._log.may_have_written(f"{tool.name} ran on its server's own copy of the files")
        with self._dry_run.clock.stopped():
            unseen = self._dry_run.changed_paths()
        result = await self._dry_run.traffic.outside(
            [tool.name, arguments],
            partial(self._ask, tool, arguments, unseen),
            partial(self._ask_offline, tool, arguments, unseen),
        )
        answer, failed = result or ("", 1)
        self._notice_unseen(tool, arguments, as_text(answer, tool.name), unseen)
        return answer, failed

    async def _ask(self, tool: Tool, arguments: dict[str, Any], unseen: dict[str, Path]) -> _Result:
        """The changed files that the server was shown are taken out of `unseen`."""
        servers = self._servers
        with self._dry_run.clock.stopped():
            await servers.connect(tool.server)
        try:
            shared = await servers.call(tool, arguments)
        except AttemptError:  # it may have died for lack of a note that the attempt made
            if result := await self._with_changes(tool, arguments, unseen, None):
                return result
            raise
        result = await self._with_changes(tool, arguments, unseen, shared) or shared
        if result[1] and (advice := servers.lack_of_state(tool.server)):
            self._log.doubt(Blame.TOOL, advice)
        return result

    async def _ask_offline(
        self, tool: Tool, arguments: dict[str, Any], unseen: dict[str, Path]
    ) -> _Result | None:
        """A local server is asked with no network. None if its recorded answer has to stand in."""
        servers = self._servers
        if not servers.has_started(tool.server):
            return None
        shared = await self._patiently(servers.call(tool, arguments, offline=True))
        left = dict(unseen)
        result = await self._with_changes(tool, arguments, left, shared) or shared
        if result and (not result[1] or self._is_about_notes(tool, arguments)):
            for name in unseen.keys() - left.keys():
                del unseen[name]
            return result
        servers.unanswered_offline.add(tool.server)
        return None

    async def _with_changes(
        self, tool: Tool, arguments: dict[str, Any], unseen: dict[str, Path], shared: _Result | None
    ) -> _Result | None:
        """The answer from the attempt's own files. None if the `shared` one has to stand."""
        servers, shown = self._servers, self._safe_to_show(unseen)
        if not (shown and servers.has_started(tool.server) and self._may_repeat(tool)):
            return None
        # An error may come as an ordinary answer, so only this shows that it needs no network.
        if await self._patiently(servers.call(tool, arguments, offline=True)) != shared:
            return None
        fs = self._dry_run.fs
        changes = Patch({path: fs.locate(path) for path in shown.values()})
        result = await self._patiently(servers.call_with(changes, tool, arguments))
        if result is None:
            return None
        # The same answer may come from an old index, or from the lack of one, or be any error.
        if result == shared and (result[1] or servers.state_of(tool.server)):
            return None
        for name in shown:
            del unseen[name]
        return result

    def _may_repeat(self, tool: Tool) -> bool:
        """With no sandbox, even an offline server has the network and may write its state."""
        if self._has_written_notes:
            return False
        if self._dry_run.fs.isolation.sandboxed:
            return _may_only_read(tool)
        return tool.read_only and not self._servers.state_of(tool.server)

    async def _patiently(self, call: Awaitable[_Result]) -> _Result | None:
        """In our own time. None if the server dies or hangs."""
        with suppress(AttemptError, TimeoutError), self._dry_run.clock.stopped():
            async with asyncio.timeout(_OFFLINE_SECONDS):
                return await call
        return None

    def _safe_to_show(self, changed: dict[str, Path]) -> dict[str, Path]:
        """Never code or configuration: a server has keys that the model must not get."""
        fs, safe = self._dry_run.fs, {}
        for name, path in changed.items():
            is_data = path.suffix in _DATA and not _CONFIGURATION.search(path.name.lower())
            if not (path.suffix in _NOTES or is_data) or fs.is_closed(path):
                continue
            stored = fs.locate(path)
            is_plain = stored is None or (stored.is_file() and not stored.is_symlink())
            if is_plain and path in fs.mounts.own and path.resolve() == path:
                safe[name] = path
        return safe

    def _notice_unseen(
        self, tool: Tool, arguments: dict[str, Any], answer: str, unseen: dict[str, Path]
    ) -> None:
        is_about_notes = bool(unseen) and self._is_about_notes(tool, arguments)
        if not (is_about_notes or self._may_have_looked(tool.server)):
            return
        named = {Path(text).name for text in texts_in(arguments)}
        reason = f"{tool.name} could not see what became of {{}} in the dry run"
        for name, path in unseen.items():
            # A calendar may be asked about the date that also names a daily note.
            is_named = path.name in named or (is_about_notes and path.stem in named)
            if is_named or self._quotes_old_text(answer, path):
                self._log.obstruct(Blame.TOOL, reason.format(name))
                return
        if unseen:
            self._log.doubt(Blame.TOOL, reason.format(min(unseen)))

    def _quotes_old_text(self, answer: str, path: Path) -> bool:
        with suppress(AssistantTestError):
            for line in files.read_text(self._dry_run.fs.original(path)).splitlines():
                if len(line.strip()) >= _SHORTEST_QUOTE and line.strip() in answer:
                    return True
        return False

    def _is_about_notes(self, tool: Tool, arguments: dict[str, Any]) -> bool:
        assistant = self._dry_run.assistant
        config = assistant.servers[tool.server]
        given = config.paths_in([*config.args, *config.env.values()], assistant.project)
        has_the_vault = any(
            path.is_dir() and path.is_relative_to(assistant.vault) for path in given
        )
        return has_the_vault or may_touch_notes(tool.name, arguments)

    def _may_have_looked(self, server: str) -> bool:
        """Any server on this machine may read files. A hook's log alone is no reason for doubt."""
        url = self._dry_run.assistant.servers[server].url
        if url and not _ON_THIS_MACHINE.search(url):
            return False
        return any(call.name in ("Bash", *WRITERS) for call in self._log.calls.values())


def _may_only_read(tool: Tool) -> bool:
    return tool.read_only or may_be_a_read(tool.name, said_to_write=tool.writes)
