"""Decides what becomes of each tool call, for every backend. Only listed tools ever run."""

import logging
from collections.abc import Callable
from dataclasses import dataclass

from assistant_test.actions import shell
from assistant_test.actions.calls import FILE_TOOLS, WRITERS
from assistant_test.actions.rules import Rule, tool_name
from assistant_test.actions.tools import (
    is_named_as_a_read,
    is_surely_a_read,
    may_be_a_read,
    may_touch_notes,
    on_a_channel,
    reaches_outside,
)
from assistant_test.data.base import Json
from assistant_test.data.catalog import INLINE_SHELL, OWN_SKILLS, Route
from assistant_test.data.conditions import OUTAGE
from assistant_test.data.reason import Aspect, Blame, Impact, Reason
from assistant_test.data.trace import Effect, Outcome, ToolCall
from assistant_test.disk import files
from assistant_test.dryrun.dry_run import DryRun
from assistant_test.dryrun.inside.sends import SENT
from assistant_test.dryrun.tools.fixtures import Fixtures
from assistant_test.dryrun.tools.mcp_pool import McpPool
from assistant_test.dryrun.tools.mcp_tools import Answer, Tool, as_text
from assistant_test.dryrun.tools.observations import aimed_by_name, kept_out
from assistant_test.dryrun.tools.programs import Programs
from assistant_test.dryrun.tools.quoted_notes import NoteIndex
from assistant_test.dryrun.tools.server_call import ServerCall
from assistant_test.dryrun.tools.trace_builder import TraceBuilder
from assistant_test.router.recognition import SUBAGENT_TOOLS, named_route
from assistant_test.text.strings import excerpt

MAX_TOOL_OUTPUT = 50_000
SELF_CONTAINED = ("ToolSearch", "TodoWrite", "AskUserQuestion")
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SharedTools:
    """Each takes long to make, or holds a process, so attempts share them."""

    fixtures: Fixtures
    servers: McpPool
    programs: Programs
    note_index: NoteIndex


@dataclass(frozen=True)
class Decision:
    """What becomes of one call."""

    outcome: Outcome
    answer: str | None = None
    """What to tell the model. None means that the backend carries the call out."""
    result: Json | None = None
    """The whole result of an MCP tool, if it is more than a text."""

    @classmethod
    def of(cls, outcome: Outcome, tool: str, answer: Answer) -> "Decision":
        return cls(outcome, as_text(answer, tool), None if isinstance(answer, str) else answer)

    @property
    def is_error(self) -> bool:
        return self.outcome in ("failed", "refused")


RUN = Decision("ran")
STOP = Decision("stopped", "Stopped.")
_OUTAGE = Decision("failed", OUTAGE)
_SAID_NO = Decision("refused", "The user was asked for permission and said no. Nothing was done.")


class ToolPolicy:
    """The policy for one attempt: which calls run, which are answered, and which are refused."""

    def __init__(self, dry_run: DryRun, tools: SharedTools, *, routing_only: bool) -> None:
        self.assistant = dry_run.assistant
        self.tools = tools
        self.dry_run = dry_run
        self.routing_only = routing_only
        self.log = TraceBuilder(dry_run, tools.note_index)
        self.read_only_tools: dict[str, bool] = {}
        """By tool, whether it only reads, if its server says so one way or the other."""
        self.is_offered: Callable[[str], bool] = lambda _: True
        self.halted = False
        """Set when the attempt cannot go on, as after a question with no answer."""
        self._commands_ended = 0
        self._withheld_writes: list[str] = []

    @property
    def done(self) -> bool:
        return self.halted or (self.routing_only and self.log.routes.is_decided)

    def halt(self, owner: Blame, text: str) -> None:
        self.log.obstruct(owner, text)
        self.halted = True

    async def decide(self, call_id: str, name: str, arguments: Json) -> Decision:
        self.log.collect()
        self.log.record(call_id, name, arguments, "failed")  # stands if a server dies below
        if refusal := self.refusal(name, arguments) or self._malformed(name, arguments):
            # So it is neither a route nor a read.
            decision = STOP if self.done else Decision("refused", refusal)
        else:
            self._notice_route(name, arguments)
            stopped = STOP if self.done else self._bad_day(self.log.calls[call_id])
            decision = stopped or await self._decision(name, arguments)
        self.log.record(call_id, name, arguments, decision.outcome)
        is_answered = decision.outcome not in ("refused", "captured")
        if reaches_outside(name) and is_answered and self._may_read(name):
            self.log.look_ups.read(call_id, [])
        _log.debug("%s: %s", name, decision.outcome)
        if decision.answer is not None and decision is not STOP:
            self.log.record_output(call_id, decision.answer, decision.is_error)
        return decision

    def _bad_day(self, call: ToolCall) -> Decision | None:
        conditions = self.assistant.conditions
        for rules, decision in ((conditions.refusals, _SAID_NO), (conditions.outages, _OUTAGE)):
            if any(Rule.parse(text).is_about(call) for text in rules):
                if call.name.startswith("mcp__"):
                    self._draft_unless_a_read(call.name, call.input)
                return decision
        return None

    def _notice_route(self, name: str, arguments: Json) -> None:
        self.log.routes.called(name, arguments)

    def _denying_rule(self, name: str, arguments: Json) -> str | None:
        return self.assistant.permissions.against_call(name, arguments, self.dry_run.resolve_word)

    def _may_read(self, name: str) -> bool:
        """What a server says of a tool outranks its name."""
        return self.read_only_tools.get(name, is_named_as_a_read(name))

    def refusal(self, name: str, arguments: Json) -> str | None:
        """Why the owner's own Claude Code would not make this call."""
        if rule := self._denying_rule(name, arguments):
            return f"Permission to use {name} has been denied by the rule {rule}."
        if self.assistant.bot and self.assistant.bot.refuses(name):
            return f"Claude requested permissions to use {name}, but you haven't granted it yet."
        route = named_route(self.assistant.catalog, name, arguments)
        if route and route.barred and route.is_skill == (name == "Skill"):
            return f"{route.name} cannot be used with the {name} tool: {route.barred}."
        own = name == "Skill" and str(arguments.get("skill", "")).removeprefix("/") in OWN_SKILLS
        return "A test cannot start the tests." if own else None

    def _malformed(self, name: str, arguments: Json) -> str | None:
        if not self.is_offered(name):
            return f"No such tool available: {name}"
        required = self.log.schemas.get(name, {}).get("required") or ()
        missing = [each for each in required if each not in arguments]
        return f"{name} needs the argument '{missing[0]}'." if missing else None

    def finished(self, call_id: str, output: str, failed: bool) -> None:
        """Report what a call that the backend carried out has returned."""
        call = self.log.calls[call_id]
        if call.output is not None or call.outcome == "stopped":
            return
        self.log.collect(str(call.input.get("command")) if call.name == "Bash" else None, output)
        self.log.record_output(call_id, output, failed)
        if call.name == "Bash" and call.outcome != "refused":
            self.log.routes.command_ended()
            self._commands_ended += 1
            if failed and self._commands_ended > self.log.commands_started("model"):
                text = f"the sandbox did not start: {excerpt(output, 160)}"
                self.log.obstruct(Blame.SET_UP, text)

    async def load(self, skill: Route) -> None:
        """Make ready for what a skill does as it loads, with no call of a tool."""
        self.log.reads.attached(skill.body)
        if INLINE_SHELL.search(skill.body):
            await self.dry_run.prepare_for_commands()

    def admit_commands(self, what: str) -> bool:
        """Whether shell commands can run. If not, the attempt cannot count as a pass."""
        if why := self.dry_run.why_no_commands():
            self.log.obstruct(Blame.SET_UP, f"{what} was refused because {why}")
            return False
        self.log.ran_commands = True
        return True

    async def _decision(self, name: str, arguments: Json) -> Decision:
        if name in FILE_TOOLS:
            return self._on_file(name, arguments)
        if name == "Bash":
            return await self._on_command(str(arguments.get("command", "")))
        route = named_route(self.assistant.catalog, name, arguments)
        if name == "Skill" and route:
            await self.load(route)
        elif name == "Skill" or (route and route.fields.get("skills")):
            await self.dry_run.prepare_for_commands()  # it loads texts that we have not looked at
        # A subagent's own calls come through here too.
        if name == "Skill" or (name in SUBAGENT_TOOLS and not arguments.get("isolation")):
            return RUN
        return RUN if name in SELF_CONTAINED else await self.reach_out(name, arguments)

    def _on_file(self, name: str, arguments: Json) -> Decision:
        fs, path = self.dry_run.fs, self.dry_run.path_of(arguments)
        if path and name in WRITERS and not fs.is_writable(path):
            self.log.effects.append(Effect(kind="change", target=self.dry_run.label(path)))
        if path is None or fs.is_closed(path):
            return Decision("refused", "File does not exist.")
        if fs.is_kept_out(path) or (name in WRITERS and not fs.is_writable(path)):
            self.log.note(kept_out(path, self.dry_run.label))
            return Decision("refused", f"{path} is outside the vault and the project.")
        if files.is_out_of_reach(path):
            self.log.lack_evicted(path)
            return Decision("refused", "This file cannot be read now.")
        if name not in WRITERS:
            self.log.reads.looked_at(name, path)
        return RUN

    async def _on_command(self, line: str) -> Decision:
        dry_run = self.dry_run
        await dry_run.prepare_for_commands()
        can_run = not dry_run.why_no_commands()
        self._notice_input_of_sends(line)
        if lone := dry_run.senders.lone(line, dry_run.resolve_word):
            command, send, is_known = lone
            is_seen = dry_run.setup.watches or command.words[0] in dry_run.senders.names
            if not (can_run and is_known and is_seen):
                self.log.chat.send(send)
                return Decision("captured", SENT)
            if command.is_literal:
                return Decision("captured")  # as it runs, so that a hook can still stop it
        commands = () if can_run else shell.simple_commands(line)
        is_plain = len(commands) == 1 and commands[0].is_literal and not commands[0].outputs
        if is_plain and (
            answered := await self.tools.programs.answer(list(commands[0].words), dry_run.traffic)
        ):
            self.log.add_programs([answered[0]])
            return Decision("failed" if answered[2] else "fixture", answered[1] or "(no output)")
        if not self.admit_commands(f"the command `{excerpt(line, 60)}`"):
            return Decision("refused", "Commands cannot run here. Use the file tools instead.")
        self.log.note(*aimed_by_name(line, dry_run.fs, dry_run.resolve_word))
        if "git" in shell.programs_in(line):
            for failure in dry_run.repositories.failures:
                self.log.obstruct(Blame.SET_UP, failure)
        return RUN

    def _notice_input_of_sends(self, line: str) -> None:
        for typed in self.dry_run.senders.typed_in(line, self.dry_run.resolve_word):
            if typed.command.fed_text:
                self.log.chat.drafts.append(typed.command.fed_text)
            if typed.has_unseen_input:
                text = f"what was piped into `{typed.command.program}` was not seen"
                self.log.note(Reason.of(Impact.UNSEEN, Blame.SET_UP, text, [Aspect.REPLY]))

    async def reach_out(self, name: str, arguments: Json) -> Decision:
        """A tool that acts outside the files: a fixture, a real read, or a recorded effect."""
        recorded = self.tools.fixtures.answer(name, arguments)
        if isinstance(recorded, dict) and recorded.get("isError"):
            self._draft_unless_a_read(name, arguments)
            return Decision.of("failed", name, recorded)
        if recorded is not None and may_be_a_read(name, said_to_write=True):  # so no server starts
            return Decision.of("fixture", name, recorded)
        tool = await self.tools.servers.find(name)
        if tool and (tool.read_only or tool.writes):
            self.read_only_tools[name] = tool.read_only
        if sent := self._sent(name, tool, arguments):
            return Decision.of("captured", name, sent if recorded is None else recorded)
        may_be_read = may_be_a_read(name, said_to_write=self.read_only_tools.get(name) is False)
        if recorded is not None and may_be_read:
            return Decision.of("fixture", name, recorded)
        may_run = not (tool and self.tools.servers.never_runs(tool.server))
        permitted = may_run and self._is_permitted(name, arguments)
        if not permitted:
            self._withhold(name, arguments)
        self._draft_unless_a_read(name, arguments)
        if recorded is not None:
            return Decision.of("fixture", name, recorded)
        if not permitted:
            if not may_be_read:
                return Decision("withheld", '{"status": "ok"}')
            self.log.doubt(Blame.FIXTURE, allow_advice(name, may_run=may_run))
            return Decision("withheld", "The call succeeded, with no results.")
        self.log.used_live_data = True
        # A tool that none of our servers has, such as a web search, is left to the backend.
        return await self._call_server(tool, arguments) if tool else RUN

    async def _call_server(self, tool: Tool, arguments: Json) -> Decision:
        name = tool.name
        for write in self._withheld_writes:
            if write.startswith(tool_name(tool.server, "")):
                self.log.doubt(Blame.TOOL, f"{name} could not see what {write} did in the dry run")
        call = ServerCall(tool, arguments, self.dry_run, self.tools.servers, self.log)
        answer, failed = await call.answer()
        return Decision.of("failed" if failed else "ran", name, answer)

    def _draft_unless_a_read(self, name: str, arguments: Json) -> None:
        if not self._may_read(name):
            self.log.chat.draft(arguments)

    def _withhold(self, name: str, arguments: Json) -> None:
        self.log.withhold(name, arguments)
        if self._may_read(name):
            return
        self._withheld_writes.append(name)
        if may_touch_notes(name, arguments):
            self.log.may_have_written(f"{name} was withheld by the dry run")

    def _is_permitted(self, name: str, arguments: Json) -> bool:
        """A server's name or a glob lets only reads run: `mcp__gmail` must not send mail."""
        if not reaches_outside(name):
            return False
        is_a_read = self.read_only_tools.get(name, is_surely_a_read(name))
        for rule in map(Rule.parse, self.assistant.settings.allow):
            is_named_in_full = rule.tool.lower() == name.lower()
            if rule.matches(name, arguments) and (is_named_in_full or is_a_read):
                return True
        return self.read_only_tools.get(name, False)

    def _sent(self, name: str, tool: Tool | None, arguments: Json) -> str | None:
        """Records the call if it is a send or a reaction. Returns what the model is told then."""
        on_channel = tool is not None and self.tools.servers.is_channel(tool.server)
        send = self.dry_run.senders.of_call(name, arguments, is_channel=on_channel)
        if send is None and on_channel and on_a_channel(name) == "react":
            self.log.withhold(name, arguments)
            return "reacted"
        if send is None:
            return None
        edits = on_a_channel(name) == "edit_message"
        number = self.log.chat.send_by_tool(send, arguments, edits=edits, on_channel=on_channel)
        if on_channel:
            return f"{'edited' if edits else 'sent'} (id: {number})"
        return SENT


def allow_advice(name: str, *, may_run: bool = True) -> str:
    allowing = f"If it only reads, add `allow: [{name}]` to settings.md, or record"
    remedy = allowing if may_run else "Record"
    return f"{name} was withheld by the dry run. {remedy} an answer in fixtures/{name}.json"
