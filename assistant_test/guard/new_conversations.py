"""The guard's audit: only what the transcripts have gained since the last night."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path

from assistant_test.audit import incidents
from assistant_test.audit.findings import DAYS, Findings, IncidentFinder
from assistant_test.authoring.importing.real_messages import conversation_of
from assistant_test.data.audit import AuditFinding
from assistant_test.disk.notes import stamp_of
from assistant_test.results.audit_memory import AuditMemory, Bookmark
from assistant_test.text.strings import digest
from assistant_test.transcripts.denied_notes import Censor, DeniedNotes
from assistant_test.transcripts.turns import TranscriptReader
from assistant_test.workspace.workspace import Workspace

_REMEMBERED = timedelta(days=60)
"""Longer than Claude Code keeps a transcript."""


@dataclass
class Review:
    """What the real conversations show tonight."""

    incidents: list[AuditFinding]
    """What has happened since the last review. None is given twice."""
    ongoing: list[AuditFinding] = field(default_factory=list)
    """All that is still wrong, such as a job that has stopped. Each keeps its id meanwhile."""
    unchecked: list[str] = field(default_factory=list)
    """Why a fault could go unseen, for as long as that is so."""
    messages: int = 0
    """Those that are new since the last review."""
    use: Counter[str] = field(default_factory=Counter)
    """By route, the messages of the last weeks."""
    troubled: set[str] = field(default_factory=set)
    """The routes of the new turns that had a finding of any kind."""


def review(workspace: Workspace, state: AuditMemory, last_run: datetime | None) -> Review:
    """Updates `state`."""
    assistant, now = workspace.assistant, datetime.now().astimezone()
    days = max(DAYS, (now - (last_run or now)) / timedelta(days=1))
    reader, finder = TranscriptReader(assistant, days), IncidentFinder(assistant)
    bookmarks, told = {}, {key: at for key, at in state.told.items() if now - at < _REMEMBERED}
    denied, found = DeniedNotes(assistant), Findings(workspace)
    for path in reader.transcripts():
        size, mark = _size_of(path), state.bookmarks.get(path.name, Bookmark(size=None, offset=0))
        bookmarks[path.name] = mark
        if size == mark.size:
            continue
        start = mark.offset if size > max(mark.offset, mark.size or 0) or mark.size is None else 0
        bookmarks[path.name] = Bookmark(size=size, offset=start)
        censor = Censor(denied, reader.turns_in(path))  # a note may be read before the bookmark
        talk = conversation_of(reader.turns_in(path, start), assistant.catalog)
        for spell in finder.spells_in(talk):
            for each in finder.urgent(spell, {}):
                if (key := digest(f"{each.finding_id} {each.turn.id}")) not in told:
                    told[key] = now
                    found.add(each, censor)
            # The last spell may go on, so it is read again.
            size_read = None if incidents.may_go_on(spell[-1].turn) else size
            bookmarks[path.name] = Bookmark(size=size_read, offset=spell[0].turn.offset)
    state.bookmarks, state.told = bookmarks, told
    return Review(found.in_order())


def _size_of(path: Path) -> int:
    stamp = stamp_of(path)
    return stamp[0] if stamp else 0
