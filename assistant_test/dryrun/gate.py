"""Decides what becomes of each tool call, for every backend. Only listed tools ever run."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from assistant_test.catalog.recognition import recognise
from assistant_test.dryrun import shell
from assistant_test.dryrun.dry_run import DryRun, fence_doubt
from assistant_test.dryrun.fence import Fence
from assistant_test.dryrun.isolation import NO_SANDBOX
from assistant_test.dryrun.recorder import Recorder
from assistant_test.dryrun.tools import WEB_TOOLS, allow_advice, may_be_a_read
from assistant_test.model.catalog import OWN_SKILL
from assistant_test.model.layer import Layer
from assistant_test.model.trace import Effect, Outcome
from assistant_test.patterns import matches_call
from assistant_test.text import clip, excerpt

MAX_TOOL_OUTPUT = 50_000
_WRITERS = ("Write", "Edit")
_SEARCHERS = ("Grep", "Glob")
_SELF_CONTAINED = ("ToolSearch", "TodoWrite", "AskUserQuestion")
_SUBAGENTS = ("Agent", "Task")  # their own calls come through this gate too


@dataclass(frozen=True)
class Decision:
    outcome: Outcome
    answer: str | None = None
    """What to tell the model. None means that the backend carries the call out."""

    @property
    def is_error(self) -> bool:
        return self.outcome in ("failed", "refused")


RUN = Decision("ran")
STOP = Decision("stopped", "The test ends here.")


class Gate:
    def __init__(self, fence: Fence, dry_run: DryRun, *, routing_only: bool) -> None:
        self.fence = fence
        self.dry_run = dry_run
        self.routing_only = routing_only
        self.log = Recorder(dry_run)
        self.read_only_tools: set[str] = set()
        """Tools marked read-only on servers that the backend itself connects to."""
        self.halted = False
        """Set when the attempt cannot go on, as after a question with no answer."""
        self._settings = fence.assistant.settings
        self._pending_reads: dict[str, list[str]] = {}

    @property
    def done(self) -> bool:
        return self.halted or (self.routing_only and self.log.route is not None)

    async def decide(self, call_id: str, name: str, arguments: dict[str, Any]) -> Decision:
        self.log.notice_changes()
        reads = self._pending_reads[call_id] = self._reads(name, arguments)
        self._recognise(name, arguments, reads)
        self.log.record(call_id, name, arguments, "failed")  # stands if a server dies below
        decision = STOP if self.done else await self._judge(name, arguments)
        self.log.record(call_id, name, arguments, decision.outcome)
        if decision.answer is not None and decision is not STOP:
            self.log.record_output(call_id, decision.answer, decision.is_error)
        return decision

    def finished(self, call_id: str, output: str, failed: bool) -> None:
        """Report what a call that the backend carried out has returned."""
        call = self.log.calls[call_id]
        if call.outcome != "ran" or call.output is not None:
            return
        self.log.record_output(call_id, output, failed)
        if not failed:
            self.log.reads += self._pending_reads.pop(call_id, [])
        if call.name == "Bash":
            self._after_command(str(call.input.get("command", "")), output)
        elif call.name == "Skill" and failed:  # one of its inline commands did
            self.notice_fence(output)

    def notice_fence(self, output: str) -> None:
        """Take note if a command's output suggests that the dry run got in its way."""
        if doubt := fence_doubt(output):
            self.log.doubt(Layer.SET_UP, doubt)

    def admit_commands(self, what: str) -> bool:
        """Whether shell commands can run. If not, the attempt cannot count as a pass."""
        if self.dry_run.sandboxed:
            self.log.ran_commands = True
        else:
            self.log.obstruct(Layer.SET_UP, f"{what} was refused because {NO_SANDBOX}")
        return self.dry_run.sandboxed

    def path_of(self, arguments: dict[str, Any]) -> Path | None:
        """The resolved path that a file tool aims at."""
        return self._resolve(str(arguments.get("file_path") or arguments.get("path") or "."))

    def _resolve(self, name: str) -> Path | None:
        with suppress(OSError, ValueError):
            return self.dry_run.view.resolve(name)
        return None

    def _named(self, words: list[str]) -> list[Path]:
        vault = str(self.fence.assistant.vault)
        names = (
            word.replace("${VAULT_PATH}", vault).replace("$VAULT_PATH", vault) for word in words
        )
        return [path for name in names if (path := self._resolve(name.replace("$HOME", "~")))]

    def _reads(self, name: str, arguments: dict[str, Any]) -> list[str]:
        paths = [self.path_of(arguments)] if name in ("Read", "Grep") else []
        if name == "Bash":
            paths += self._named(list(shell.named_reads(str(arguments.get("command", "")))))
        return [
            self.dry_run.note_name(path) for path in paths if path and self.dry_run.view.file(path)
        ]

    def _recognise(self, name: str, arguments: dict[str, Any], reads: list[str]) -> None:
        if name == "Skill":
            called = str(arguments.get("skill", "")).removeprefix("/")
            skill = self.fence.assistant.catalog.skill(called)
            # Claude Code asks only about skills that it has, such as a plugin's.
            if skill or (self.fence.assistant.backend.starts_agent and called != OWN_SKILL):
                self.log.decide(skill.name if skill else called)
        path = self.path_of(arguments) if name in _WRITERS else None
        writes = [self.dry_run.label(path)] if path else []
        self.log.decide(recognise(self.fence.assistant.catalog, (name, arguments), reads, writes))

    async def _judge(self, name: str, arguments: dict[str, Any]) -> Decision:
        if name == "Skill":
            own = str(arguments.get("skill", "")).removeprefix("/") == OWN_SKILL
            return Decision("refused", "A test cannot start the tests.") if own else RUN
        if name in ("Read", *_SEARCHERS, *_WRITERS):
            return self._judge_file(name, arguments)
        if name == "Bash":
            return self._judge_command(str(arguments.get("command", "")))
        if name in _SELF_CONTAINED or (name in _SUBAGENTS and not arguments.get("isolation")):
            return RUN
        return await self.reach_out(name, arguments)

    def _judge_file(self, name: str, arguments: dict[str, Any]) -> Decision:
        view, path = self.dry_run.view, self.path_of(arguments)
        if path and name in _WRITERS and not view.is_writable(path):
            self.log.effects.append(Effect(kind="change", target=self.dry_run.label(path)))
        if path is None or view.is_closed(path):
            return Decision("refused", "File does not exist.")
        if view.is_fenced_off(path) or (name in _WRITERS and not view.is_writable(path)):
            self._doubt_path(path)
            return Decision("refused", f"{path} is outside the vault and the project.")
        if name in _SEARCHERS and not view.file(path):
            self.log.searched.append(self.dry_run.note_name(path))
        elif name not in _WRITERS and not view.locate(path):
            self.log.searched.append(self.dry_run.note_name(path.parent))  # it may appear later
        return RUN

    def _judge_command(self, command: str) -> Decision:
        text = shell.sent_text(command, self._settings.send, can_run=self.dry_run.sandboxed)
        if text is not None:
            self.log.send([text])
            return Decision("captured", shell.SENT)
        if not self.admit_commands(f"the command `{excerpt(command, 60)}`"):
            return Decision("refused", "Commands cannot run here. Use the file tools instead.")
        return RUN

    def _after_command(self, command: str, output: str) -> None:
        self.log.send(self.dry_run.take_sent())
        self.notice_fence(output)
        if os.strerror(2) in output:
            for path in self._named(
                [word for each in shell.simple_commands(command) for word in each]
            ):
                if self.dry_run.view.is_fenced_off(path):
                    self._doubt_path(path)

    def _doubt_path(self, path: Path) -> None:
        folder = self.dry_run.label(path.parent)
        self.log.doubt(
            Layer.SET_UP, f"{path} is outside the dry run. Add `folders: [{folder}]` to settings.md"
        )

    async def reach_out(self, name: str, arguments: dict[str, Any]) -> Decision:
        """A tool that acts outside the files: a fixture, a real read, or a recorded effect."""
        recorded = self.fence.fixtures.answer(name, arguments)
        if recorded is not None and may_be_a_read(name):
            return Decision("fixture", recorded)
        tool = await self.fence.servers.find(name)
        permitted = name in self.read_only_tools or (tool is not None and tool.read_only)
        if name.startswith("mcp__") or name in WEB_TOOLS:
            permitted |= any(matches_call(each, name, arguments) for each in self._settings.allow)
        if not permitted:
            self.log.withhold(name, arguments)
        if recorded is not None:
            return Decision("fixture", recorded)
        if not permitted:
            if not may_be_a_read(name):
                return Decision("withheld", '{"status": "ok"}')
            self.log.doubt(Layer.FIXTURE, allow_advice(name))
            return Decision("withheld", "The call succeeded, with no results.")
        self.log.used_live_data = True
        if tool is None:
            return RUN
        answer = await self.fence.servers.call(tool, arguments)
        return Decision("failed" if answer.failed else "ran", clip(answer.text, MAX_TOOL_OUTPUT))
