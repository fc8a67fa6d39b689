"""`audit`: goes through the project's transcripts, one at a time."""

from collections.abc import Iterator
from contextlib import AsyncExitStack
from datetime import datetime, timedelta
from typing import get_args

from pydantic import PositiveInt

from assistant_test.assistant.assistant import Assistant
from assistant_test.audit import incidents
from assistant_test.audit.incidents import Incident
from assistant_test.audit.standing_rules import StandingRules
from assistant_test.audit.use import UseTally
from assistant_test.authoring.importing.history import label_by_model
from assistant_test.authoring.importing.real_messages import (
    RealConversation,
    conversation_of,
    runs_the_tests,
)
from assistant_test.backends.base import Backend
from assistant_test.backends.registry import sandbox_for, start_backend
from assistant_test.data.audit import Audit, AuditFinding, FindingKind
from assistant_test.data.base import Record
from assistant_test.data.look_ups import Judgement
from assistant_test.data.problem import Problem
from assistant_test.data.trace import Trace
from assistant_test.data.usage import Usage
from assistant_test.replay.traffic import ModelTraffic
from assistant_test.runner.budget import UNATTENDED_BUDGET, Budget
from assistant_test.runner.look_ups import judgement_of
from assistant_test.text.strings import clip
from assistant_test.transcripts.denied_notes import Censor, DeniedNotes
from assistant_test.transcripts.locate import transcripts_of
from assistant_test.transcripts.turns import TranscriptReader, Turn
from assistant_test.workspace.workspace import Workspace

DAYS = 7
_MOST_OF_A_KIND = 100
_LONGEST_MESSAGE = 2_000
Judgements = dict[str, dict[str, Judgement]]
"""By turn, and then by statement."""


class AuditOptions(Record, extra="forbid"):
    """What `audit` is asked to read."""

    days: PositiveInt = DAYS
    with_model: bool = False
    """Send the conversations to the model: for rules that need a judge, and for corrections."""


def conversations(
    assistant: Assistant, days: int | None
) -> Iterator[tuple[list[Turn], list[Turn]]]:
    """Of each transcript, oldest first: all its turns, and those to count.

    A turn counts if it is recent enough, and is no copy of one in an earlier transcript.
    """
    since = datetime.now().astimezone() - timedelta(days=min(days, 20_000)) if days else None
    reader, known = TranscriptReader(assistant), set()
    for path in reversed(transcripts_of(assistant.project, since)):
        turns, counted = reader.turns_in(path, of_this_project=True), []
        for turn in turns:
            is_recent = not (since and turn.moment) or turn.moment >= since
            if is_recent and hash(turn.id) not in known:
                known.add(hash(turn.id))
                counted.append(turn)
        if counted:
            yield turns, counted


class IncidentFinder:
    """All five kinds, in transcripts that it is shown oldest first."""

    def __init__(self, assistant: Assistant) -> None:
        self.rules = StandingRules(assistant)
        self._tools = incidents.FailingTools()

    def urgent(
        self, turns: list[Turn], counted: list[Turn], judged: Judgements
    ) -> Iterator[Incident]:
        """Broken rules, and messages that got no reply."""
        for turn in filter(_is_the_assistants_work, counted):
            for rule, evidence in self.rules.broken_in(turn, judged.get(turn.id, {})):
                yield self.rule_broken(rule, turn, evidence)
        ids = {turn.id for turn in counted}
        yield from (each for each in incidents.unanswered(turns) if each.turn.id in ids)

    def rule_broken(self, rule: str, turn: Turn, evidence: str) -> Incident:
        """What a judge finds is about one turn, and can be found again only by that."""
        subject = f"{rule} {turn.id}" if rule in self.rules.judged else rule
        return Incident("rule", subject, turn, f"`{rule}`: {evidence}", (rule,))

    def of_tools(self, counted: list[Turn]) -> Iterator[Incident]:
        for turn in counted:
            yield from incidents.refusals(turn)
            yield from self._tools.see(turn)


def _is_the_assistants_work(turn: Turn) -> bool:
    """Claude Code's own commands are not, and neither are our reports, which quote anything."""
    return bool(turn.trace.model) and not any(map(runs_the_tests, turn.trace.calls or []))


async def audit(workspace: Workspace, options: AuditOptions) -> Audit:
    assistant = workspace.assistant
    finder, tally, found = IncidentFinder(assistant), UseTally(workspace), _Findings(workspace)
    transcripts, helper, denied = 0, None, DeniedNotes(assistant)
    async with AsyncExitStack() as stack:
        if options.with_model:
            assistant.require_model("--with-model")
            sandbox = await stack.enter_async_context(sandbox_for(assistant))
            helper = _ModelsHelp(workspace, await stack.enter_async_context(start_backend(sandbox)))
        for turns, counted in conversations(assistant, options.days):
            transcripts += 1
            talk, judged = conversation_of(turns, assistant.catalog), {}
            censor = Censor(denied, turns)
            if helper:
                judged = await helper.read(talk, counted, finder.rules.statements, censor)
            routes, ids = {each.turn.id: each.route for each in talk[0]}, {t.id for t in counted}
            for turn in counted:
                tally.add(turn, routes.get(turn.id, turn.trace.route))
            corrected = (each for each in incidents.corrections(talk) if each.turn.id in ids)
            found.add(
                [*finder.urgent(turns, counted, judged), *finder.of_tools(counted), *corrected],
                censor,
            )
    used, troubles = tally.routes(), helper.troubles if helper else []
    if not transcripts:
        troubles = [f"{assistant.project} has no conversation in these days. Check --project."]
    return Audit(
        days=options.days,
        transcripts=transcripts,
        messages=sum(each.messages for each in used),
        findings=found.in_order(),
        unshown=finder.rules.unshown,
        routes=used,
        unused=tally.unused,
        periods=tally.periods(),
        spent=helper.budget.spent if helper else Usage(),
        problems=[Problem.warning("transcripts", None, each) for each in dict.fromkeys(troubles)],
    )


class _Findings:
    """Groups the repeats. Of each kind it keeps the newest."""

    def __init__(self, workspace: Workspace) -> None:
        self._redactor = workspace.redactor
        self._by_kind: dict[str, dict[str, AuditFinding]] = {k: {} for k in get_args(FindingKind)}

    def add(self, found: list[Incident], censor: Censor) -> None:
        for each in {(each.finding_id, each.turn.id): each for each in found}.values():
            known = self._by_kind[each.kind]
            earlier = known.pop(each.finding_id, None)
            known[each.finding_id] = finding_of(each, censor, earlier)
            if len(known) > _MOST_OF_A_KIND:
                del known[next(iter(known))]

    def in_order(self) -> list[AuditFinding]:
        newest_first = (each for kind in self._by_kind.values() for each in reversed(kind.values()))
        return list(map(self._redactor.record, newest_first))


def finding_of(incident: Incident, censor: Censor, earlier: AuditFinding | None) -> AuditFinding:
    """`earlier` is the finding that it repeats."""
    return AuditFinding(
        id=incident.finding_id,
        kind=incident.kind,
        when=incident.turn.moment,
        message=clip(censor.text(incident.turn.message), _LONGEST_MESSAGE),
        evidence=censor.text(incident.evidence),
        count=earlier.count + 1 if earlier else 1,
    )


class _ModelsHelp:
    """What `--with-model` adds, for as long as the budget lasts."""

    def __init__(self, workspace: Workspace, backend: Backend) -> None:
        self._settings = settings = workspace.assistant.settings
        capped = {"token_budget": settings.token_budget or UNATTENDED_BUDGET}
        self.budget = Budget(settings.model_copy(update=capped))
        self.troubles: list[str] = []
        self._workspace = workspace
        self._backend = backend

    async def read(
        self, talk: RealConversation, counted: list[Turn], statements: list[str], censor: Censor
    ) -> Judgements:
        """Corrects the kinds of the messages in place."""
        self.troubles += await label_by_model(
            [(talk, censor)], self._workspace, self._backend, self.budget
        )
        judged: Judgements = {}
        for turn in filter(_is_the_assistants_work, counted if statements else []):
            if why := self.budget.why_spent:
                self.troubles.append(f"Not every turn was judged: {why}.")
                break
            trace = self._workspace.redactor.record(censor.trace(turn.trace))
            for statement in statements:
                model, timeout = self._settings.judge_model, self._settings.timeout
                judgement, usage = await judgement_of(
                    statement, trace, self._backend, model, timeout, ModelTraffic()
                )
                judged.setdefault(turn.id, {})[statement] = judgement
                self.budget.charge(Trace(usage=usage))
        return judged
