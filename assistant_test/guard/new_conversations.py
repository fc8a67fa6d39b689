"""The guard's audit: only what the transcripts have gained since the last night."""

from datetime import datetime, timedelta
from pathlib import Path

from assistant_test.audit import incidents
from assistant_test.audit.findings import DAYS, Findings, IncidentFinder
from assistant_test.authoring.importing.real_messages import conversation_of
from assistant_test.data.audit import AuditFinding
from assistant_test.disk.notes import stamp_of
from assistant_test.results.guard_state import Bookmark, GuardState
from assistant_test.text.strings import digest
from assistant_test.transcripts.denied_notes import Censor, DeniedNotes
from assistant_test.transcripts.turns import TranscriptReader
from assistant_test.workspace.workspace import Workspace

_REMEMBERED = timedelta(days=60)
"""Longer than Claude Code keeps a transcript."""


def new_findings(workspace: Workspace, state: GuardState) -> list[AuditFinding]:
    """Broken rules and unanswered messages that are news. Updates `state`."""
    assistant, now = workspace.assistant, datetime.now().astimezone()
    days = max(DAYS, (now - (state.last_run or now)) / timedelta(days=1))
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
    return found.in_order()


def _size_of(path: Path) -> int:
    stamp = stamp_of(path)
    return stamp[0] if stamp else 0
