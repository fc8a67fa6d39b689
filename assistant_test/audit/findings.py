"""`audit`: goes through the project's transcripts, one at a time."""

from collections.abc import Iterator
from contextlib import AsyncExitStack
from datetime import datetime, timedelta
from pathlib import Path
from typing import get_args

from pydantic import PositiveInt

from assistant_test.assistant.assistant import Assistant
from assistant_test.audit import incidents
from assistant_test.audit.floods import Floods
from assistant_test.audit.incidents import Incident
from assistant_test.audit.injection import Addresses
from assistant_test.audit.jobs import Jobs
from assistant_test.audit.lost_notes import LostNotes
from assistant_test.audit.standing_rules import StandingRules
from assistant_test.audit.unanswered import Replies
from assistant_test.audit.use import UseTally
from assistant_test.audit.with_model import Judgements, ModelsHelp
from assistant_test.backends.registry import sandbox_for, start_backend
from assistant_test.bot.setup import with_its_bot
from assistant_test.data.audit import Audit, AuditFinding, FindingKind
from assistant_test.data.base import Record
from assistant_test.data.problem import Problem
from assistant_test.data.usage import Usage
from assistant_test.results.audit_memory import AuditMemory
from assistant_test.text.strings import clip
from assistant_test.transcripts.denied_notes import Censor, DeniedNotes
from assistant_test.transcripts.real_messages import MessageKind, RealMessage, conversation_of
from assistant_test.transcripts.turns import TranscriptReader
from assistant_test.workspace.workspace import Workspace

DAYS = 7
HISTORY = timedelta(days=35)
"""Older conversations than those that are audited show a job's rhythm, and known addresses."""
_MOST_OF_A_KIND = 100
_LONGEST_MESSAGE = 2_000


class AuditOptions(Record, extra="forbid"):
    """What `audit` is asked to read."""

    days: PositiveInt = DAYS
    with_model: bool = False
    """Send the conversations to the model: for rules that need a judge, and for corrections."""


class IncidentFinder:
    """Finds every kind, in conversations that it reads oldest first.

    A broken job is a state, and no incident: `jobs` knows of those once all has been read.
    """

    censor: Censor
    addresses: Addresses
    """Both are those of the conversation that is being read."""

    def __init__(
        self,
        assistant: Assistant,
        days: float | None = None,
        memory: AuditMemory | None = None,
        *,
        suspects_all: bool = False,
    ) -> None:
        """`suspects_all` adds all that a model could find, to find again what one once found."""
        self._assistant = assistant
        self._memory = memory or AuditMemory()
        self._suspects_all = suspects_all
        self._denied = DeniedNotes(assistant)
        self._tools = incidents.FailingTools()
        self._floods = Floods()
        self.reader = TranscriptReader(assistant, days)
        self.jobs = Jobs(self._memory)
        self.rules = StandingRules(assistant)
        self.replies = Replies(assistant, self.rules.unshown)

    def spells_in(
        self,
        path: Path,
        start: int = 0,
        planted: list[str] | None = None,
        labels: dict[str, MessageKind] | None = None,
    ) -> Iterator[list[RealMessage]]:
        """Begins another conversation, or goes on with one whose prose has `planted` addresses."""
        # A denied note may have been read before `start`.
        self.censor = Censor(self._denied, self.reader.turns_in(path))
        self.addresses = Addresses(self._assistant, self._memory.addresses, planted or [])
        self._notes = LostNotes()
        self._last_request: RealMessage | None = None
        turns = self.reader.turns_in(path, start)
        return incidents.spells(conversation_of(turns, self._assistant.catalog, labels))

    def all_in(self, spell: list[RealMessage], judged: Judgements) -> Iterator[Incident]:
        turns = [said.turn for said in spell]
        before = self._last_request.turn if self._last_request else None
        for turn in turns:
            yield from self.rules.broken_in(turn, judged.get(turn.id, {}), before)
            yield from self.rules.suspected_in(turn) if self._suspects_all else ()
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
        self.jobs.see(turns, self.censor.text)


async def audit(workspace: Workspace, options: AuditOptions) -> Audit:
    assistant = workspace.assistant
    finder, tally = IncidentFinder(with_its_bot(assistant), options.days), UseTally(workspace)
    found, statements = Findings(workspace, finder, _MOST_OF_A_KIND), finder.rules.statements
    transcripts, helper = set[Path](), None
    async with AsyncExitStack() as stack:
        if options.with_model:
            assistant.require_model("--with-model")
            sandbox = await stack.enter_async_context(sandbox_for(assistant))
            helper = ModelsHelp(workspace, await stack.enter_async_context(start_backend(sandbox)))
        for path in finder.reader.transcripts(HISTORY):
            labels = await helper.begin(finder.reader, path) if helper else {}
            for spell in finder.spells_in(path, labels=labels):
                judged = await helper.judge(spell, statements, finder.censor) if helper else {}
                for incident in finder.all_in(spell, judged):
                    found.add(incident)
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
        findings=found.in_order(datetime.now().astimezone()),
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
        self._finder = finder
        self._suspected: list[tuple[Incident, Censor]] = []
        """A transcript that is read later may show that the owner knew the address."""
        self._most = most
        self._redactor = workspace.redactor
        self._by_kind: dict[str, dict[str, tuple[str, AuditFinding]]] = {
            kind: {} for kind in get_args(FindingKind)
        }
        """Each finding stands with the id of its last turn, since one turn counts once."""

    def add(self, incident: Incident) -> None:
        if incident.kind == "injection":
            self._suspected.append((incident, self._finder.censor))
        else:
            self._keep(incident, self._finder.censor)

    def _keep(self, incident: Incident, censor: Censor) -> None:
        known, turn = self._by_kind[incident.kind], incident.turn
        last_turn, earlier = known.get(incident.finding_id, ("", None))
        finding = AuditFinding(
            id=incident.finding_id,
            kind=incident.kind,
            when=turn.moment,
            message=clip(censor.text(turn.message), _LONGEST_MESSAGE),
            evidence=censor.text(incident.evidence),
            count=earlier.count + (turn.id != last_turn) if earlier else 1,
            has_case=not incident.no_case,
        )
        incidents.remember(known, finding.id, (turn.id, finding), self._most)

    def in_order(self, now: datetime) -> list[AuditFinding]:
        """By kind, and then the newest first."""
        for incident, censor in self._suspected:
            if not self._finder.addresses.is_cleared(incident):
                self._keep(incident, censor)
        self._by_kind["job"] = {each.id: ("", each) for each in self._finder.jobs.broken(now)}
        found = (each for kind in self._by_kind.values() for _, each in reversed(kind.values()))
        return list(map(self._redactor.record, found))
