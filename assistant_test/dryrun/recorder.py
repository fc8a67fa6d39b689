"""Gathers what happens in an attempt, and recognises its route."""

import json
from typing import Any

from assistant_test.catalog.recognition import recognise
from assistant_test.dryrun.dry_run import DryRun
from assistant_test.model.aspect import AFTER_ROUTING, Aspect
from assistant_test.model.catalog import DIRECT
from assistant_test.model.layer import Layer
from assistant_test.model.reason import Impact, Reason
from assistant_test.model.trace import Effect, Outcome, ToolCall, Trace, Usage
from assistant_test.text import clip

MAX_KEPT_OUTPUT = 2_000


class Recorder:
    def __init__(self, dry_run: DryRun) -> None:
        self.dry_run = dry_run
        self.calls: dict[str, ToolCall] = {}
        self.reads: list[str] = []
        self.searched: list[str] = []
        self.effects: list[Effect] = []
        self.sent: list[str] = []
        self.reasons: list[Reason] = []
        self.missing_servers: set[str] = set()
        self.route: str | None = None
        self.ran_commands = False
        self.used_live_data = False
        self.usage = Usage()
        self.model: str | None = None
        self.earlier = False
        """True while the `Before` messages are being answered."""
        self._catalog = dry_run.assistant.catalog
        self._seen_changes: list[Effect] = []

    def begin(self, message: str) -> None:
        """The case's own message starts here; what came before decides nothing."""
        self.notice_changes()
        self.earlier = False
        if skill := self._catalog.invoked_by(message):
            self.route = skill.name

    def record(self, call_id: str, name: str, arguments: dict[str, Any], outcome: Outcome) -> None:
        call = ToolCall(name=name, input=arguments, outcome=outcome, earlier=self.earlier)
        self.calls[call_id] = call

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
        if reason not in self.reasons:
            self.reasons.append(reason)

    def doubt(self, owner: Layer, text: str) -> None:
        """Something was kept from the assistant. A route that it had already taken stands."""
        aspects = Aspect if self.route is None else AFTER_ROUTING
        self.note(Reason.of(Impact.DOUBT, owner, text, aspects))

    def obstruct(self, owner: Layer, text: str) -> None:
        self.note(Reason.of(Impact.OBSTACLE, owner, text))
        self.doubt(owner, text)

    def lack_servers(self, failures: dict[str, str]) -> None:
        self.missing_servers.update(failures)
        for failure in failures.values():
            self.doubt(Layer.TOOL, failure)

    def decide(self, route: str | None) -> None:
        if self.route is None and not self.earlier:
            self.route = route

    def notice_changes(self) -> None:
        """What a command changed shows only afterwards."""
        if self.route is None and (self.ran_commands or self.earlier):
            changes = self.dry_run.file_effects()
            new = [each.target for each in changes if each not in self._seen_changes]
            self.decide(recognise(self._catalog, writes=new))
            self._seen_changes = changes

    def trace(self, reply: str | None, error: Reason | None = None) -> Trace:
        """`reply` is None for an attempt that only routes."""
        self.notice_changes()
        return Trace(
            executed=reply is not None,
            route=self.route or (None if error else DIRECT),
            reply=None if error else reply,
            calls=list(self.calls.values()),
            reads=list(dict.fromkeys(self.reads)),
            searched=list(dict.fromkeys(self.searched)),
            effects=[*self.dry_run.file_effects(), *self.effects],
            ran_commands=self.ran_commands,
            used_live_data=self.used_live_data,
            reasons=[*filter(None, [error]), *self.reasons],
            missing_servers=sorted(self.missing_servers),
            model=self.model,
            usage=self.usage,
        )
