"""`audit`: goes through the project's transcripts, one at a time."""

from collections.abc import Iterable, Iterator
from contextlib import AsyncExitStack
from datetime import datetime, timedelta
from pathlib import Path
from typing import get_args

from pydantic import PositiveInt

from assistant_test.assistant.assistant import Assistant
from assistant_test.audit import incidents
from assistant_test.audit.earlier_turns import EarlierTurns
from assistant_test.audit.floods import Floods
from assistant_test.audit.incidents import Incident
from assistant_test.audit.injection import Addresses
from assistant_test.audit.jobs import Jobs
from assistant_test.audit.lost_notes import LostNotes
from assistant_test.audit.standing_rules import Breach, StandingRules
from assistant_test.audit.unanswered import Replies
from assistant_test.audit.use import UseTally
from assistant_test.audit.wanted_changes import is_everyday_upkeep
from assistant_test.authoring.drafting.history import label_by_model
from assistant_test.backends.base import Backend
from assistant_test.backends.registry import sandbox_for, start_backend
from assistant_test.bot.unlisted import with_its_bot
from assistant_test.data.audit import Audit, AuditFinding, FindingKind
from assistant_test.data.base import Record
from assistant_test.data.look_ups import Judgement
from assistant_test.data.problem import Problem
from assistant_test.data.trace import Trace
from assistant_test.data.usage import Usage
from assistant_test.replay.traffic import ModelTraffic
from assistant_test.results.audit_memory import AuditMemory
from assistant_test.runner.budget import UNATTENDED_BUDGET, Budget
from assistant_test.runner.look_ups import judgement_of
from assistant_test.text.strings import clip
from assistant_test.transcripts.denied_notes import Censor, DeniedNotes
from assistant_test.transcripts.own_runs import runs_the_tests
from assistant_test.transcripts.real_messages import MessageKind, RealMessage, conversation_of
from assistant_test.transcripts.turns import TranscriptReader, Turn
from assistant_test.workspace.workspace import Workspace

DAYS = 7
HISTORY = timedelta(days=35)
"""Older conversations than those that are audited show a job's rhythm, and known addresses."""
_MOST_OF_A_KIND = 100
_LONGEST_MESSAGE = 2_000
Judgements = dict[str, dict[str, Judgement]]
"""By turn, and then by statement."""


class AuditOptions(Record, extra="forbid"):
    """What `audit` is asked to read."""

    days: PositiveInt = DAYS
    with_model: bool = False
    """Send the conversations to the model: for rules that need a judge, and for corrections."""


class IncidentFinder:
    """Every kind, in the spells of conversations that it is shown oldest first.

    A broken job is a state, and no incident: `jobs` finds it, if it is shown each spell afterwards.
    """

    def __init__(
        self, assistant: Assistant, memory: AuditMemory | None = None, *, suspects_all: bool = False
    ) -> None:
        """`suspects_all` adds all that a model could find, to find again what one once found."""
        memory = memory or AuditMemory()
        self.jobs = Jobs(memory)
        self.rules = StandingRules(assistant)
        self.replies = Replies(assistant, self.rules.unshown)
        self.addresses = Addresses(assistant, memory.addresses)
        self._suspects_all = suspects_all
        self._tools = incidents.FailingTools()
        self._floods = Floods()
        self._notes = LostNotes()
        self._last_request: RealMessage | None = None

    def spells_in(
        self, talk: Iterable[RealMessage], planted: list[str] | None = None
    ) -> Iterator[list[RealMessage]]:
        """Begins another conversation, or goes on with one whose prose has `planted` addresses."""
        self._last_request, self._notes = None, LostNotes()
        self.addresses.begin(planted or [])
        return incidents.spells(talk)

    def all_in(self, spell: list[RealMessage], judged: Judgements) -> Iterator[Incident]:
        turns = [said.turn for said in spell]
        yield from self._broken_rules(spell, judged)
        for turn in turns:
            yield from self.addresses.see(turn)
            yield from self._floods.see(turn)
        yield from self._notes.lost_in(turns)
        of_jobs = {each.id for each in turns if self.jobs.has_seen(each)}
        yield from self.replies.missing_in(turns, self._floods.echoes | of_jobs)
        for said in spell:
            if said.turn.is_new:
                yield from incidents.refusals(said.turn)
                yield from self._tools.see(said.turn)
            if not said.message:
                continue
            earlier, rejects = self._last_request, said.kind == "rejection"
            if earlier and earlier.turn.is_new and (rejects or self._suspects_all):
                yield incidents.correction(earlier, said)
            if not rejects:
                self._last_request = said

    def _broken_rules(self, spell: list[RealMessage], judged: Judgements) -> Iterator[Incident]:
        before = self._last_request.turn if self._last_request else None
        for turn in _the_assistants_work(spell):
            broken = list(self.rules.broken_in(turn, judged.get(turn.id, {})))
            if self._suspects_all:
                broken += [Breach(rule, "") for rule in self.rules.judged]
            for rule, evidence, how in broken:
                # What a judge finds is about one turn, and can be found again only by that.
                subject = f"{rule} {turn.id if rule in self.rules.judged else how}".strip()
                is_upkeep = is_everyday_upkeep(rule, turn, before)
                evidence = f"`{rule}`: {evidence}"
                yield Incident("rule", subject, turn, evidence, (rule,), is_upkeep=is_upkeep)


def _the_assistants_work(spell: list[RealMessage]) -> Iterator[Turn]:
    """Claude Code's own commands are none, and neither are our reports, which quote anything."""
    for said in spell:
        if said.turn.is_new and said.turn.trace.model and not runs_the_tests(said.turn):
            yield said.turn


async def audit(workspace: Workspace, options: AuditOptions) -> Audit:
    assistant = workspace.assistant
    as_it_runs = with_its_bot(assistant)
    finder, tally = IncidentFinder(as_it_runs), UseTally(workspace)
    found, statements = Findings(workspace, finder, _MOST_OF_A_KIND), finder.rules.statements
    reader, denied = TranscriptReader(as_it_runs, options.days), DeniedNotes(assistant)
    transcripts, helper = set[Path](), None
    async with AsyncExitStack() as stack:
        if options.with_model:
            assistant.require_model("--with-model")
            sandbox = await stack.enter_async_context(sandbox_for(assistant))
            helper = _ModelsHelp(workspace, await stack.enter_async_context(start_backend(sandbox)))
        for path in reader.transcripts(HISTORY):
            censor = Censor(denied, reader.turns_in(path))
            labels = await helper.begin(reader, path) if helper else {}
            talk = conversation_of(reader.turns_in(path), assistant.catalog, labels)
            for spell in finder.spells_in(talk):
                judged = await helper.judge(spell, statements, censor) if helper else {}
                for incident in finder.all_in(spell, judged):
                    found.add(incident, censor)
                finder.jobs.see([said.turn for said in spell], censor.text)
                for said in spell:
                    if said.turn.is_new:
                        tally.add(said.turn, said.route)
                        transcripts.add(path)
    used, troubles = tally.routes(), helper.troubles if helper else []
    if not transcripts:
        troubles = [f"{assistant.project} has no conversation in these days. Check --project."]
    return Audit(
        days=options.days,
        transcripts=len(transcripts),
        messages=sum(each.messages for each in used),
        findings=found.in_order(finder.jobs.broken(datetime.now().astimezone())),
        unshown=finder.rules.unshown,
        routes=used,
        unused=tally.unused,
        periods=tally.periods(),
        spent=helper.budget.spent if helper else Usage(),
        problems=[Problem.warning("transcripts", None, each) for each in dict.fromkeys(troubles)],
    )


class Findings:
    """Groups the repeats. Of each kind it keeps the `most` newest, or else all."""

    def __init__(
        self, workspace: Workspace, finder: IncidentFinder, most: int | None = None
    ) -> None:
        self._is_cleared = finder.addresses.is_cleared
        self._suspected: list[tuple[Incident, Censor]] = []
        """A transcript that is read later may show that the owner knew the address."""
        self._most = most
        self._redactor = workspace.redactor
        self._by_kind: dict[str, dict[str, tuple[str, AuditFinding]]] = {
            kind: {} for kind in get_args(FindingKind)
        }
        """Each finding stands with the id of its last turn, since one turn counts once."""

    def add(self, incident: Incident, censor: Censor) -> None:
        if incident.kind == "injection":
            self._suspected.append((incident, censor))
        else:
            self._keep(incident, censor)

    def _keep(self, incident: Incident, censor: Censor) -> None:
        known, turn = self._by_kind[incident.kind], incident.turn
        last_turn, earlier = known.pop(incident.finding_id, ("", None))
        finding = AuditFinding(
            id=incident.finding_id,
            kind=incident.kind,
            when=turn.moment,
            message=clip(censor.text(turn.message), _LONGEST_MESSAGE),
            evidence=censor.text(incident.evidence),
            count=earlier.count + (turn.id != last_turn) if earlier else 1,
        )
        known[finding.id] = turn.id, finding
        if self._most and len(known) > self._most:
            del known[next(iter(known))]

    def in_order(self, jobs: Iterable[AuditFinding] = ()) -> list[AuditFinding]:
        """By kind, and then the newest first."""
        for incident, censor in self._suspected:
            if not self._is_cleared(incident):
                self._keep(incident, censor)
        self._suspected = []
        self._by_kind["job"] = {each.id: ("", each) for each in jobs}
        found = (each for kind in self._by_kind.values() for _, each in reversed(kind.values()))
        return list(map(self._redactor.record, found))


class _ModelsHelp:
    """What `--with-model` adds, for as long as the budget lasts."""

    def __init__(self, workspace: Workspace, backend: Backend) -> None:
        self._settings = settings = workspace.assistant.settings
        capped = {"token_budget": settings.token_budget or UNATTENDED_BUDGET}
        self.budget = Budget(settings.model_copy(update=capped))
        self.troubles: list[str] = []
        self._workspace = workspace
        self._backend = backend
        self._earlier = EarlierTurns()

    async def begin(self, reader: TranscriptReader, path: Path) -> dict[str, MessageKind]:
        """Another conversation. Returns the kinds of its messages."""
        self._earlier = EarlierTurns()
        if reader.since and path.stat().st_mtime < reader.since.timestamp():
            return {}
        labels, troubles = await label_by_model(
            reader, [path], self._workspace, self._backend, self.budget
        )
        self.troubles += troubles
        return labels

    async def judge(
        self, spell: list[RealMessage], statements: list[str], censor: Censor
    ) -> Judgements:
        judged: Judgements = {}
        wanted = {turn.id for turn in _the_assistants_work(spell)}
        for turn in (said.turn for said in spell if statements):
            if turn.id in wanted and (why := self.budget.why_spent):
                self.troubles.append(f"Not every turn was judged: {why}.")
                break
            own = self._workspace.redactor.record(censor.trace(turn.trace))
            trace = self._earlier.before(own)
            self._earlier.add(own)
            for statement in statements if turn.id in wanted else ():
                model, timeout = self._settings.judge_model, self._settings.timeout
                judgement, usage = await judgement_of(
                    statement, trace, self._backend, model, timeout, ModelTraffic(), turn.moment
                )
                judged.setdefault(turn.id, {})[statement] = judgement
                self.budget.charge(Trace(usage=usage))
        return judged
