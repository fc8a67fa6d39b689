"""A call that really reaches an MCP server.

The attempts share one server, which has the network and its real state folder, and never gets
their writes. It might put them into its index, or upload them. So to read what an attempt wrote, a
server is started for that one call, with neither.
"""

import asyncio
import re
from collections.abc import Awaitable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from assistant_test.actions.calls import WRITERS
from assistant_test.actions.tools import may_be_a_read, may_touch_notes, texts_in
from assistant_test.catalog.channels import short_name
from assistant_test.data.base import Json
from assistant_test.data.reason import Blame
from assistant_test.disk import files
from assistant_test.disk.patch import Patch
from assistant_test.dryrun.dry_run import DryRun
from assistant_test.dryrun.tools.mcp_pool import McpPool
from assistant_test.dryrun.tools.mcp_tools import CallResult, Tool, as_text
from assistant_test.dryrun.tools.trace_builder import TraceBuilder
from assistant_test.errors import AttemptError

_OFFLINE_SECONDS = 45
_NOTES = (".md", ".canvas", ".base")
_DATA = (".txt", ".csv", ".tsv", ".json", ".jsonl", ".ics", ".log")
_CONFIGURATION = re.compile(r"^\.|package|requirements|deno|config|settings")
_ON_THIS_MACHINE = re.compile(r"//(localhost|127\.|\[::1\])")
_SHORTEST_QUOTE = 8


@dataclass
class ServerCall:
    """Asks a server, and notes where its answer may not be the one of real use."""

    tool: Tool
    arguments: Json
    dry_run: DryRun
    servers: McpPool
    log: TraceBuilder
    _changed: dict[str, Path] = field(default_factory=dict)
    _shown: dict[str, Path] = field(default_factory=dict)
    """Those of the changed files that the answer was given on."""

    async def answer(self) -> CallResult:
        name, log = self.tool.name, self.log
        if not self._may_only_read and may_touch_notes(name, self.arguments):
            log.server_has_written = True
            log.note_changes_by(name, self.arguments)
            log.may_have_written(f"{name} ran on its server's own copy of the files")
        with self.dry_run.clock.stopped():
            self._changed = self.dry_run.changed_paths()
        call = [name, self.arguments]
        result = await self.dry_run.traffic.outside(call, self._ask, self._ask_offline) or ("", 1)
        self._notice_unseen(as_text(result[0], name))
        return result

    async def _ask(self) -> CallResult:
        server = self.tool.server
        with self.dry_run.clock.stopped():
            await self.servers.connect(server)
        try:
            shared = await self.servers.call(self.tool, self.arguments)
        except AttemptError:  # it may have died for lack of a note that the attempt made
            if result := await self._with_changes(None):
                return result
            raise
        result = await self._with_changes(shared) or shared
        if result[1] and not (self._url or self.servers.state_of(server)):
            self.log.doubt(
                Blame.TOOL,
                f"a call of the MCP server '{server}' failed, and it had no folder of your home. "
                f"If it keeps a login there, add `server-folders: {{{short_name(server)}: "
                "[~/FOLDER]}` to settings.md",
            )
        return result

    async def _ask_offline(self) -> CallResult | None:
        """A local server is asked with no network. None if its recorded answer has to stand in."""
        if not self.servers.has_started(self.tool.server):
            return None
        shared = await self._patiently(self.servers.call(self.tool, self.arguments, offline=True))
        result = await self._with_changes(shared) or shared
        if result and (not result[1] or self._is_about_notes()):
            return result
        self._shown = {}
        self.servers.unanswered_offline.add(self.tool.server)
        return None

    async def _with_changes(self, shared: CallResult | None) -> CallResult | None:
        """The answer from the attempt's own files. None if the `shared` one has to stand."""
        tool, servers = self.tool, self.servers
        shown = {name: path for name, path in self._changed.items() if self._is_safe_to_show(path)}
        if not (shown and servers.has_started(tool.server) and self._may_repeat()):
            return None
        # An error may come as an ordinary answer, so only this shows that it needs no network.
        if await self._patiently(servers.call(tool, self.arguments, offline=True)) != shared:
            return None
        changes = Patch({path: self.dry_run.fs.locate(path) for path in shown.values()})
        result = await self._patiently(servers.call_with(changes, tool, self.arguments))
        # The same answer may come from an old index, or from the lack of one, or be any error.
        if result is None or (result == shared and (result[1] or servers.state_of(tool.server))):
            return None
        self._shown = shown
        return result

    @property
    def _url(self) -> str | None:
        return self.dry_run.assistant.servers[self.tool.server].url

    @property
    def _may_only_read(self) -> bool:
        return self.tool.read_only or may_be_a_read(self.tool.name, said_to_write=self.tool.writes)

    def _may_repeat(self) -> bool:
        """With no sandbox, even an offline server has the network and may write its state."""
        if self.log.server_has_written:
            return False
        if self.dry_run.fs.isolation.sandboxed:
            return self._may_only_read
        return self.tool.read_only and not self.servers.state_of(self.tool.server)

    async def _patiently(self, call: Awaitable[CallResult]) -> CallResult | None:
        """In our own time. None if the server dies or hangs."""
        with suppress(AttemptError, TimeoutError), self.dry_run.clock.stopped():
            async with asyncio.timeout(_OFFLINE_SECONDS):
                return await call
        return None

    def _is_safe_to_show(self, path: Path) -> bool:
        """Never code or configuration: a server has keys that the model must not get."""
        fs = self.dry_run.fs
        is_data = path.suffix in _DATA and not _CONFIGURATION.search(path.name.lower())
        if not (path.suffix in _NOTES or is_data) or fs.is_closed(path):
            return False
        stored = fs.locate(path)
        is_plain = stored is None or (stored.is_file() and not stored.is_symlink())
        return is_plain and path in fs.mounts.own and path.resolve() == path

    def _notice_unseen(self, answer: str) -> None:
        unseen = {name: path for name, path in self._changed.items() if name not in self._shown}
        if not (unseen and (self._is_about_notes() or self._may_have_looked())):
            return
        named = {Path(text).name for text in texts_in(self.arguments)}
        reason = f"{self.tool.name} could not see what became of {{}} in the dry run"
        for name, path in unseen.items():
            # A calendar may be asked about the date that also names a daily note.
            is_named = path.name in named or (path.stem in named and self._is_about_notes())
            if is_named or self._quotes_old_text(answer, path):
                self.log.obstruct(Blame.TOOL, reason.format(name))
                return
        self.log.doubt(Blame.TOOL, reason.format(min(unseen)))

    def _quotes_old_text(self, answer: str, path: Path) -> bool:
        text = files.text_or_none(self.dry_run.fs.original(path)) or ""
        lines = map(str.strip, text.splitlines())
        return any(len(line) >= _SHORTEST_QUOTE and line in answer for line in lines)

    def _is_about_notes(self) -> bool:
        assistant = self.dry_run.assistant
        config = assistant.servers[self.tool.server]
        for path in config.paths_in([*config.args, *config.env.values()], assistant.project):
            if path.is_dir() and path.is_relative_to(assistant.vault):
                return True
        return may_touch_notes(self.tool.name, self.arguments)

    def _may_have_looked(self) -> bool:
        """Any server on this machine may read files. A hook's log alone is no reason for doubt."""
        if self._url and not _ON_THIS_MACHINE.search(self._url):
            return False
        return any(call.name in ("Bash", *WRITERS) for call in self.log.calls.values())
