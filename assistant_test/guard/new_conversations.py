"""The guard's audit: only what the transcripts have gained since the last night."""

import os
from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path

from assistant_test.assistant.assistant import Assistant
from assistant_test.audit import incidents
from assistant_test.audit.findings import DAYS, HISTORY, Findings, IncidentFinder
from assistant_test.bot.conversations import prompt_key
from assistant_test.bot.setup import is_unlisted, settings_of_the_bot, with_its_bot
from assistant_test.data.audit import AuditFinding
from assistant_test.disk.notes import stamp_of
from assistant_test.errors import describe
from assistant_test.results.audit_memory import AuditMemory, Bookmark
from assistant_test.settings.wrapper import MESSAGE, Wrapper
from assistant_test.text.masking import redacted
from assistant_test.text.strings import digest
from assistant_test.transcripts.grouping import subagent_files
from assistant_test.transcripts.launches import launch_in
from assistant_test.transcripts.real_messages import RealMessage
from assistant_test.transcripts.turns import TranscriptReader
from assistant_test.workspace.workspace import Workspace

_URGENT = ("rule", "unanswered", "lost", "injection", "flood")
_REMEMBERED = timedelta(days=60)
"""Longer than Claude Code keeps a transcript."""
_REPAIRED = timedelta(days=7)
"""A hook that fails again after so long a pause has broken anew."""
_LAST_WEEKS = timedelta(days=28)
_HIDDEN_BY_A_HOOK = (
    "A message with no reply would go unnoticed: a Stop hook may be sending the replies, and "
    "Claude Code does not record that."
)
_UNREADABLE = "Some conversations cannot be read. Check the permissions of ~/.claude/projects."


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
    if state.bookmarks and not state.has_history:  # so a job's latest runs are not known
        state.bookmarks, days = {}, (now - last_run) / timedelta(days=1) if last_run else days
    state.has_history = True
    paths = TranscriptReader(assistant, days).transcripts(HISTORY)
    state.bookmarks = {each.name: state.bookmarks.get(each.name) or Bookmark() for each in paths}
    state.told = {key: at for key, at in state.told.items() if now - at < _REMEMBERED}
    readable = [each for each in paths if os.access(each, os.R_OK)]
    starts = {each: _where_to_go_on(each, state.bookmarks[each.name]) for each in readable}
    grown = {path: start for path, start in starts.items() if start is not None}
    if _may_show_a_new_bot(assistant, state, grown):
        state.bot = settings_of_the_bot(assistant) or state.bot
    night, unread = _Reading(workspace, state, days, now), [_UNREADABLE] * (readable != paths)
    for path, start in grown.items():
        try:
            night.read(path, start)
        except Exception as error:  # what the others showed is marked as told, and must go out
            state.bookmarks[path.name].size = None
            unread.append(f"A conversation cannot be read: {redacted(describe(error))}")
    found = night.review()
    found.unchecked += unread[:1]
    return found


def _where_to_go_on(path: Path, mark: Bookmark) -> int | None:
    """None if nothing is new. A subagent in the background adds to a turn that has long ended."""
    size = _size_of(path)
    if size < max(mark.offset, mark.size or 0):  # it was written anew
        mark.counted = -1
        return 0
    starts = [] if size == mark.size else [mark.offset]
    for file in subagent_files(path):
        known, start = mark.subagents.get(file.name, (None, mark.offset))
        if known != _size_of(file):
            starts.append(start)
    return min(starts, default=None)


def _may_show_a_new_bot(assistant: Assistant, state: AuditMemory, grown: dict[Path, int]) -> bool:
    """Whether a program has passed on a message that neither a known bot nor a job explains."""
    if not is_unlisted(assistant):
        return False
    wrapper = Wrapper(state.bot.get("message", assistant.settings.message or MESSAGE))
    is_known = "send" in state.bot
    for path, start in grown.items():
        launch = launch_in(path, start, only_by_a_program=True)
        for each in launch.messages if launch else ():
            is_the_bots = is_known and wrapper.unwrap(each.text)
            if each.text and not (is_the_bots or prompt_key(each.text, each.moment) in state.jobs):
                return True
    return False


class _Reading:
    """One night's."""

    def __init__(
        self, workspace: Workspace, state: AuditMemory, days: float, now: datetime
    ) -> None:
        assistant = with_its_bot(workspace.assistant, state.bot)
        self._catalog = workspace.assistant.catalog
        self._state = state
        self._now = now
        self._finder = IncidentFinder(assistant, days, state)
        self._found = Findings(workspace, self._finder)
        self._told_before = set(state.told)
        self._review = Review([])

    def read(self, path: Path, start: int) -> None:
        mark = self._state.bookmarks[path.name]
        # The sizes are taken first, so that what is written meanwhile is read the next night.
        size, sizes = _size_of(path), {each.name: _size_of(each) for each in subagent_files(path)}
        starts = {name: offset for name, (_, offset) in mark.subagents.items()}
        mark.size, mark.offset = size, start
        for spell in self._finder.spells_in(path, start, mark.planted):
            turns = [said.turn for said in spell]
            self._audit(spell, mark)
            # The last spell may go on, so it is read again.
            may_go_on = incidents.may_go_on(turns[-1])
            mark.size, mark.offset = None if may_go_on else size, turns[0].offset
            starts |= {file.name: mark.offset for turn in turns for file in turn.subagents}
            if not may_go_on:
                self._count(spell, mark)
        mark.subagents = {
            name: (each, starts.get(name, mark.offset)) for name, each in sizes.items()
        }
        mark.planted = list(self._finder.addresses.planted)

    def _audit(self, spell: list[RealMessage], mark: Bookmark) -> None:
        for each in self._finder.all_in(spell, {}):
            key = digest(f"{each.finding_id} {each.turn.id}")
            is_news = key not in self._told_before
            if each.kind in _URGENT and is_news and not each.is_upkeep:
                self._state.told[key] = self._now
                self._found.add(each)
            if each.is_a_hooks and spell[-1].turn.offset > mark.counted:
                self._tell_once(each)
            is_unseen = each.kind in _URGENT or spell[-1].turn.offset > mark.counted
            if (route := each.turn.trace.route) and is_news and is_unseen:
                self._review.troubled.add(self._catalog.canonical(route))

    def _tell_once(self, incident: incidents.Incident) -> None:
        """It comes again in each turn, until it is repaired."""
        last_seen = self._state.told.get(incident.finding_id)
        if last_seen is None or self._now - last_seen > _REPAIRED:
            self._found.add(incident)
        self._state.told[incident.finding_id] = self._now

    def _count(self, spell: list[RealMessage], mark: Bookmark) -> None:
        for said in spell:
            turn = said.turn
            if turn.offset <= mark.counted:
                continue
            mark.counted = turn.offset
            if turn.is_a_copy or not turn.trace.model or turn.origin in ("notice", "unknown"):
                continue
            self._review.messages += turn.is_new
            if said.route and turn.moment:
                day = self._state.use.setdefault(turn.moment.date(), {})
                route = self._catalog.canonical(said.route)
                day[route] = day.get(route, 0) + 1

    def review(self) -> Review:
        state, found, replies = self._state, self._review, self._finder.replies
        for each in self._found.in_order(self._now):
            (found.ongoing if each.kind == "job" else found.incidents).append(each)
        first_day = (self._now - _LAST_WEEKS).date()
        state.use = {day: routes for day, routes in state.use.items() if day >= first_day}
        for routes in state.use.values():
            found.use.update(routes)
        hidden = max(filter(None, [state.reply_hidden, replies.last_hidden]), default=None)
        is_past = hidden and (replies.last_plain or self._now - _REMEMBERED) > hidden
        state.reply_hidden = None if is_past else hidden
        found.unchecked += [_HIDDEN_BY_A_HOOK] if state.reply_hidden else []
        return found


def _size_of(path: Path) -> int:
    stamp = stamp_of(path)
    return stamp[0] if stamp else 0
