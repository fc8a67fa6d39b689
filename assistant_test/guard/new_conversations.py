"""The guard's audit: only what the transcripts have gained since the last night."""

from datetime import datetime, timedelta
from pathlib import Path

from assistant_test.audit import incidents
from assistant_test.audit.findings import DAYS, IncidentFinder, finding_of
from assistant_test.data.audit import AuditFinding
from assistant_test.disk.notes import stamp_of
from assistant_test.results.guard_state import Bookmark, GuardState
from assistant_test.text.strings import digest
from assistant_test.transcripts.denied_notes import Censor, DeniedNotes
from assistant_test.transcripts.locate import transcripts_of
from assistant_test.transcripts.turns import TranscriptReader, Turn
from assistant_test.workspace.workspace import Workspace

_REMEMBERED = timedelta(days=60)
"""Longer than Claude Code keeps a transcript."""


def new_findings(workspace: Workspace, state: GuardState) -> list[AuditFinding]:
    """Broken rules and unanswered messages that are news. Updates `state`."""
    assistant, now = workspace.assistant, datetime.now().astimezone()
    since = min(state.last_run or now, now - timedelta(days=DAYS))
    reader, finder = TranscriptReader(assistant), IncidentFinder(assistant)
    bookmarks, told = {}, {key: at for key, at in state.told.items() if now - at < _REMEMBERED}
    denied = DeniedNotes(assistant)
    latest: dict[str, AuditFinding] = {}
    for path in reversed(transcripts_of(assistant.project, since)):
        size, mark = _size_of(path), state.bookmarks.get(path.name, Bookmark(size=None, offset=0))
        if size == mark.size:
            bookmarks[path.name] = mark
            continue
        start = mark.offset if size > max(mark.offset, mark.size or 0) or mark.size is None else 0
        turns = reader.turns_in(path, start, of_this_project=True)
        recent = [turn for turn in turns if not turn.moment or turn.moment >= since]
        found = list(finder.urgent(turns, recent, {}))
        if found and start and denied.exist:  # one may have been read before the bookmark
            censor = Censor(denied, reader.turns_in(path))
        else:
            censor = Censor(denied, turns)
        for each in found:
            if (key := digest(f"{each.finding_id} {each.turn.id}")) not in told:
                told[key] = now
                latest[each.finding_id] = finding_of(each, censor, latest.get(each.finding_id))
        bookmarks[path.name] = _bookmark(turns, size, start)
    state.bookmarks, state.told = bookmarks, told
    return list(map(workspace.redactor.record, latest.values()))


def _size_of(path: Path) -> int:
    stamp = stamp_of(path)
    return stamp[0] if stamp else 0


def _bookmark(turns: list[Turn], size: int, start: int) -> Bookmark:
    """The last turn may go on, so it is read again, with those that still wait for its reply."""
    if not turns:
        return Bookmark(size=size, offset=start)
    first = len(turns) - 1
    while first and (not turns[first - 1].has_ended or turns[first].origin == "notice"):
        first -= 1
    is_at_work = incidents.may_go_on(turns[-1])
    return Bookmark(size=None if is_at_work else size, offset=turns[first].offset)
