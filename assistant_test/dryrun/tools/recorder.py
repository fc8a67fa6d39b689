"""Gathers what happens in an attempt into its trace."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

from assistant_test.catalog.hooks import Hook
from assistant_test.data.catalog import DIRECT
from assistant_test.data.layer import Layer
from assistant_test.data.reason import Impact, Reason
from assistant_test.data.trace import Effect, Outcome, ProgramCall, ToolCall, Trace, Usage
from assistant_test.dryrun.dry_run import DryRun
from assistant_test.dryrun.tools.hooks_left_out import reasons_from
from assistant_test.dryrun.tools.observations import Observations
from assistant_test.dryrun.tools.reads import ReadTracker
from assistant_test.dryrun.tools.routes import RouteTracker
from assistant_test.text import clip

MAX_KEPT_OUTPUT = 2_000


class Recorder:
    """The record of one attempt, as far as it has got."""

    def __init__(self, dry_run: DryRun) -> None:
        self.routes = RouteTracker(dry_run)
        self.reads = ReadTracker(dry_run)
        self.calls: dict[str, ToolCall] = {}
        self.programs: list[ProgramCall] = []
        self.effects: list[Effect] = []
        self.sent: list[str] = []
        self.sent_by_hooks: list[str] = []
        self.missing_tools: list[str] = []
        self.ran_commands = False
        self.commands_started = 0
        """The model's, as the sandbox itself reports them."""
        self.used_live_data = False
        self.usage = Usage()
        self.model: str | None = None
        self._dry_run = dry_run
        self._reasons: list[Reason] = []
        self._ran_hooks = False

    def record(self, call_id: str, name: str, arguments: dict[str, Any], outcome: Outcome) -> None:
        """The first input that is recorded for a call is the model's own."""
        known = self.calls.get(call_id)
        asked = (known.asked or known.input) if known else arguments
        self.calls[call_id] = ToolCall(
            name=name,
            input=arguments,
            asked=None if asked == arguments else asked,
            outcome=outcome,
            earlier=not self.routes.is_open,
        )

    def record_output(self, call_id: str, output: str, failed: bool) -> None:
        call = self.calls[call_id]
        outcome = "failed" if failed and call.outcome == "ran" else call.outcome
        update = {"output": clip(output, MAX_KEPT_OUTPUT), "outcome": outcome}
        self.calls[call_id] = call.model_copy(update=update)

    def withhold(self, name: str, arguments: dict[str, Any]) -> None:
        detail = clip(json.dumps(arguments, ensure_ascii=False), MAX_KEPT_OUTPUT)
        self.effects.append(Effect(kind="call", target=name, detail=detail))

    def send(self, texts: list[str]) -> None:
        self.sent += texts
        self.effects += [Effect(kind="send", target=text) for text in texts]

    def note(self, reason: Reason) -> None:
        """A route that the assistant had already taken stands, whatever is kept from it now."""
        if self.routes.route is not None:
            reason = reason.after_routing()
        if not any(
            (each.impact, each.text) == (reason.impact, reason.text) for each in self._reasons
        ):
            self._reasons.append(reason)

    def doubt(self, owner: Layer, text: str) -> None:
        self.note(Reason.of(Impact.DOUBT, owner, text))

    def obstruct(self, owner: Layer, text: str) -> None:
        self.note(Reason.of(Impact.OBSTACLE, owner, text))
        self.doubt(owner, text)

    def lack_servers(self, failures: dict[str, str]) -> None:
        for server, failure in failures.items():
            self.note(Reason(impact=Impact.DOUBT, owner=Layer.TOOL, text=failure, server=server))

    def collect(self, line: str | None = None) -> Observations:
        """Take in what commands and hooks have logged. `line` is a command that has just ended."""
        seen = self._dry_run.observe(line)
        self.send(seen.sent)
        self.sent_by_hooks += seen.sent_by_owner
        self.effects += [Effect(kind="send", target=text) for text in seen.sent_by_owner]
        self.commands_started += seen.roles.count("model")
        self.add_programs(seen.programs)
        self.effects += [each for each in seen.effects if each not in self.effects]
        self._ran_hooks |= "owner" in seen.roles and self._dry_run.assistant.backend.runs_hooks
        for reason in seen.reasons:
            self.note(reason)
        return seen

    def add_programs(self, calls: Iterable[ProgramCall]) -> None:
        self.programs = list(dict.fromkeys([*self.programs, *calls]))
        self.used_live_data |= any(each.outcome == "allowed" for each in self.programs)

    def trace(
        self,
        reply: str | None,
        error: Reason | None = None,
        left_out: Sequence[tuple[Hook, str]] = (),
    ) -> Trace:
        """`reply` is None for an attempt that only routes. `left_out` are hooks, each with why."""
        self.collect()
        routes, calls = self.routes, list(self.calls.values())
        routes.notice_changes()
        from_hooks = reasons_from(left_out, calls, routes.calls_before, routes.used)
        return Trace(
            executed=reply is not None,
            route=routes.route or (None if error else DIRECT),
            reply=None if error else reply,
            calls=calls,
            programs=self.programs,
            reads=list(dict.fromkeys(self.reads.read)),
            searched=list(dict.fromkeys(self.reads.searched)),
            effects=[*self._dry_run.file_effects(), *self._dry_run.git_effects(), *self.effects],
            ran_commands=self.ran_commands,
            ran_hooks=self._ran_hooks,
            used_live_data=self.used_live_data,
            reasons=[*filter(None, [error]), *self._reasons, *from_hooks],
            missing_servers=sorted(each.server for each in self._reasons if each.server),
            missing_tools=self.missing_tools,
            model=self.model,
            usage=self.usage,
        )
