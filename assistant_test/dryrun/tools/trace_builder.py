"""Gathers what happens in an attempt into its trace."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from assistant_test.actions import shell
from assistant_test.actions.calls import (
    WRITERS,
    actions_of,
    effects_of,
    is_a_search,
    paths_named,
    paths_read,
    reports,
    script_names,
)
from assistant_test.actions.kinds import FileChange, Send
from assistant_test.actions.rules import spellings_of
from assistant_test.actions.tools import program_may_write_notes
from assistant_test.catalog.hooks import Hook
from assistant_test.data.base import Json
from assistant_test.data.reason import Aspect, Blame, Impact, Reason
from assistant_test.data.trace import (
    Effect,
    Outcome,
    PermissionPrompt,
    ProgramCall,
    ToolCall,
    Trace,
    Unsaved,
)
from assistant_test.data.usage import Usage
from assistant_test.dryrun.dry_run import DryRun
from assistant_test.dryrun.system.command_setup import Role
from assistant_test.dryrun.tools.chat import Chat
from assistant_test.dryrun.tools.effect_log import EffectLog
from assistant_test.dryrun.tools.hooks_left_out import reasons_from
from assistant_test.dryrun.tools.observations import BlockedProgram, Observations
from assistant_test.dryrun.tools.quoted_notes import NoteIndex
from assistant_test.dryrun.tools.reads import LookUpCalls, ReadTracker
from assistant_test.router.tracker import RouteTracker
from assistant_test.text.strings import clip, excerpt

MAX_KEPT_OUTPUT = 2_000
_NO_ROOM = "the temporary folder ran out of room. Make some, or set TMPDIR to another folder"


class TraceBuilder:
    """The record of one attempt, as far as it has got."""

    def __init__(self, dry_run: DryRun, index: NoteIndex) -> None:
        assistant = dry_run.assistant
        self.routes = RouteTracker(
            assistant.catalog, assistant.settings, self._spelt, dry_run.changes
        )
        self.reads = ReadTracker(dry_run, index)
        self.calls: dict[str, ToolCall] = {}
        self.programs: list[ProgramCall] = []
        self._effect_log = EffectLog(dry_run)
        self.effects = self._effect_log.noted
        self.chat = Chat(self.calls, self.routes, self.effects)
        self.look_ups = LookUpCalls()
        self.unanswered: str | None = None
        self.tools: set[str] = set()
        self.schemas: dict[str, Json] = {}
        """Of the tools whose arguments nobody else holds against them."""
        self.missing_tools: list[str] = []
        self.prompts: list[PermissionPrompt] | None = None
        self.ran_commands = False
        self.server_has_written = False
        """By a tool that is allowed in full. That write is in the shared server's files alone."""
        self.used_live_data = False
        self.usage = Usage()
        self.model: str | None = None
        self._dry_run = dry_run
        self._reasons: dict[tuple[Impact, str], Reason] = {}
        self._outputs: dict[str, str] = {}
        self._steps: dict[str, int] = {}
        self._seen: list[Observations] = []

    def begin(self, message: str, *, is_the_case: bool) -> None:
        """The user types a `Before` message, or the case's own."""
        if is_the_case and not self.routes.is_open:
            self._effect_log.take_stock()
        self.routes.typed(message, is_the_case=is_the_case)

    def record(self, call_id: str, name: str, arguments: Json, outcome: Outcome) -> None:
        """The first input that is recorded for a call is the model's own."""
        known = self.calls.get(call_id)
        self._steps.setdefault(call_id, self.routes.step)
        asked = (known.asked or known.input) if known else arguments
        if known and known.input == arguments:
            self.calls[call_id] = known.model_copy(update={"outcome": outcome, "output": None})
            return
        named = list(paths_named(name, arguments))
        self.calls[call_id] = ToolCall(
            to_read=self._spelt(*(word for word, writes in named if not writes)),
            to_write=self._spelt(*(word for word, writes in named if writes)),
            scripts=self._scripts_in(str(arguments.get("command", ""))) if name == "Bash" else {},
            name=name,
            input=arguments,
            asked=None if asked == arguments else asked,
            outcome=outcome,
            earlier=not self.routes.is_open,
        )

    def _scripts_in(self, line: str) -> dict[str, list[str]]:
        return script_names(line, self._spelt, self._is_a_file)

    def _is_a_file(self, word: str) -> bool:
        path = self._dry_run.resolve_word(word)
        return bool(path and self._dry_run.fs.file(path))

    def _spelt(self, *words: str) -> list[str]:
        dry_run, names = self._dry_run, []
        for path in filter(None, map(dry_run.resolve_word, words)):
            project, home = dry_run.assistant.project, dry_run.fs.mounts.home
            names += spellings_of(path, dry_run.label(path), project, home)
        return list(dict.fromkeys(names))

    def record_output(self, call_id: str, output: str, failed: bool) -> None:
        call = self.calls[call_id]
        outcome = "failed" if failed and call.outcome == "ran" else call.outcome
        update = {"output": self._kept(output), "outcome": outcome}
        self._outputs[call_id] = output
        call = self.calls[call_id] = call.model_copy(update=update)
        if outcome == "failed" and call.name in WRITERS:
            self._check_room(unwatched=True)
        sends = self._sends_meant_by(call)
        first = list(self._steps.values()).index(self._steps[call_id])
        self.chat.call_ended(list(self.calls).index(call_id), first, sends)
        if outcome != "refused":
            notes = self.reads.returned(call, output)
            self.routes.read(self._steps[call_id], notes, output)
            is_by_the_way = sends or self.routes.is_ambient(call.name, call.input)
            if notes or is_a_search(call.name, call.input):
                self.look_ups.read(call_id, notes)
            elif reports(call.name, call.input) and not is_by_the_way:
                named = (self._spelt(each)[:1] for each in paths_read(call.name, call.input))
                self.look_ups.reported(call_id, call, [name for each in named for name in each])

    def _sends_meant_by(self, call: ToolCall) -> list[Send]:
        senders = self._dry_run.senders
        if call.name == "Bash":
            return senders.meant_in(str(call.input.get("command", "")))
        is_channel = bool(self._dry_run.assistant.channel) and "chat_id" in call.input
        return list(filter(None, [senders.of_call(call.name, call.input, is_channel=is_channel)]))

    def _kept(self, text: str) -> str:
        return clip(self._dry_run.redactor.text(text[: 10 * MAX_KEPT_OUTPUT]), MAX_KEPT_OUTPUT)

    def withhold(self, name: str, arguments: Json) -> None:
        detail = self._kept(json.dumps(arguments, ensure_ascii=False))
        self.effects.append(Effect(kind="call", target=name, detail=detail))
        self.note_changes_by(name, arguments)

    def note_changes_by(self, tool: str, arguments: Json) -> None:
        """Those that a server would make to the vault. The dry run's own files do not show them."""
        logs = self._dry_run.assistant.settings.logs
        for action in actions_of(tool, arguments):
            if isinstance(action, FileChange):
                self.effects += effects_of(action, lambda p: [*self._spelt(p), p][0], logs)

    def note(self, *reasons: Reason) -> None:
        """A route that the assistant had already taken stands, whatever is kept from it now."""
        for reason in reasons:
            kept = reason.after_routing() if self.routes.is_decided else reason
            self._reasons.setdefault((reason.impact, reason.text), kept)

    def doubt(self, owner: Blame, text: str) -> None:
        self.note(Reason.of(Impact.DOUBT, owner, text))

    def obstruct(self, owner: Blame, text: str) -> None:
        self.note(Reason.of(Impact.OBSTACLE, owner, text))
        self.doubt(owner, text)

    def lack_evicted(self, path: Path) -> None:
        name = self._dry_run.label(path)
        advice = "Go online, or choose Keep Downloaded for the vault in Finder"
        self.doubt(Blame.SET_UP, f"iCloud has evicted {name}, and could not fetch it. {advice}")

    def lack_servers(self, failures: dict[str, str]) -> None:
        for server, failure in failures.items():
            self.note(Reason(impact=Impact.DOUBT, owner=Blame.TOOL, text=failure, server=server))

    @property
    def missing_servers(self) -> list[str]:
        return sorted(each.server for each in self._reasons.values() if each.server)

    def collect(self, line: str | None = None, output: str = "") -> Observations:
        """Take in what commands and hooks have logged. `line` is a command that has just ended."""
        seen = self._dry_run.observe(line, output)
        if seen.is_empty and not line:
            return seen
        self._seen.append(seen)
        for send in [*seen.sent, *(replace(each, by="hook") for each in seen.sent_by_owner)]:
            self.chat.send(send)
        self.reads.opened(seen)
        self.add_programs(seen.programs)
        self.effects += [each for each in seen.effects if each not in self.effects]
        self.note(*seen.reasons)
        for program in seen.blocked:
            if not program.by_owner and self._is_our_doing(program):
                self.note(*program.reasons)
        is_answered = any(each.outcome in ("fixture", "allowed") for each in seen.programs)
        if line and (is_answered or (seen.opened and self.reads.notes_opened)):
            for call_id, call in self.calls.items():
                if call.output is None and call.input.get("command") == line:
                    self.look_ups.read(call_id, [] if is_answered else self.reads.notes_opened)
        self._check_room(unwatched=not seen.is_watched)
        return seen

    def commands_started(self, role: Role) -> int:
        """As the sandbox itself reports them."""
        return sum(seen.roles.count(role) for seen in self._seen)

    def _check_room(self, *, unwatched: bool) -> None:
        if self._dry_run.is_out_of_room(unwatched=unwatched):
            self.note(Reason.of(Impact.ERROR, Blame.SET_UP, _NO_ROOM))

    def _is_our_doing(self, program: BlockedProgram) -> bool:
        """A program that the model only guessed at is missing on the owner's machine too."""
        lines = (
            str(call.input.get("command")) for call in self.calls.values() if call.name == "Bash"
        )
        is_typed = any(program.argv[0] in shell.programs_in(line) for line in lines)
        is_a_guess = is_typed and not self._dry_run.assistant.mentions_program(program.argv[0])
        return program.outcome == "cut off" or not is_a_guess

    def add_programs(self, calls: Iterable[ProgramCall]) -> None:
        # In which folder a script started is known only if the model typed its path.
        typed = {path: n for call in self.calls.values() for path, n in call.scripts.items()}
        for each in calls:
            scripts = self._scripts_in(each.command)
            scripts |= {path: typed[path] for path in scripts if path in typed}
            dated = each.model_copy(update={"earlier": not self.routes.is_open, "scripts": scripts})
            if each.outcome == "ran" or dated not in self.programs:
                self.programs.append(dated)
            self.used_live_data |= each.outcome == "allowed"
            if each.outcome == "fixture" and program_may_write_notes(each.command):
                self.may_have_written(f"`{excerpt(each.command, 60)}` was answered by a fixture")

    def may_have_written(self, what_happened: str) -> None:
        text = f"{what_happened}, and might have written a note"
        for impact in (Impact.DOUBT, Impact.UNSEEN):
            self.note(Reason.of(impact, Blame.TOOL, text, [Aspect.EFFECTS]))

    def trace(
        self,
        reply: str | None,
        error: Reason | None = None,
        left_out: Sequence[tuple[Hook, str]] = (),
    ) -> Trace:
        """`reply` is None for an attempt that only routes. `left_out` are hooks, each with why."""
        self.collect()
        self._check_room(unwatched=False)
        dry_run, routes, seen = self._dry_run, self.routes, self._seen
        ran_hooks = bool(self.commands_started("owner")) and dry_run.assistant.backend.runs_hooks
        if (self.ran_commands or ran_hooks) and (evicted := dry_run.fs.mirror.evicted):
            self.lack_evicted(Path(min(evicted)))
        effects = self._effect_log.so_far(self.calls.values(), ran_hooks=ran_hooks)
        calls = self.look_ups.marked(self.calls, effects)
        routes.notice_changes()
        from_hooks = list(reasons_from(left_out, calls, routes.calls_before, routes.used))
        has_failed_hook = any(each.has_failed_hook for each in seen)
        blocked = [program for each in seen for program in each.blocked if program.by_owner]
        for program in blocked if has_failed_hook else ():
            from_hooks += program.reasons
        asks_first = dry_run.assistant.permissions.asks_first
        return Trace(
            executed=reply is not None,
            asks_first=sorted({each.name for each in calls if asks_first(each.name, each.input)}),
            has_blocking_hook=any(each.has_blocking_hook for each in seen),
            has_failed_hook=has_failed_hook and not blocked,
            **routes.fields(has_ended=not error),
            conversation=None if reply is None else list(self.chat.messages),
            drafts=list(dict.fromkeys(self.chat.drafts)),
            unanswered=self.unanswered,
            maybe_read=self.reads.maybe_read,
            reply=None if error else reply,
            calls=calls,
            programs=list(self.programs),
            saw_programs=dry_run.setup.watches and all(each.saw_every_start for each in seen),
            reads=list(dict.fromkeys(self.reads.read)),
            searched=list(dict.fromkeys(self.reads.searched)),
            effects=effects,
            prompts=self.prompts,
            ran_commands=self.ran_commands,
            ran_hooks=ran_hooks,
            used_live_data=self.used_live_data,
            reasons=[*filter(None, [error]), *self._reasons.values(), *from_hooks],
            missing_servers=self.missing_servers,
            missing_tools=self.missing_tools,
            model=self.model,
            usage=self.usage,
            seconds=dry_run.clock.seconds or 0.0,
            unsaved=Unsaved(
                tools=sorted(self.tools),
                outputs=[self._outputs.get(each, "") for each in self.calls],
                arguments={
                    name: list(each.get("properties") or ()) for name, each in self.schemas.items()
                },
                earlier_texts=self._effect_log.earlier_texts,
            ),
        )
