"""Since when a case is broken, what most likely broke it, and what to do about it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, islice, pairwise

from assistant_test.cases.sameness import is_edited
from assistant_test.data.capabilities import Capabilities
from assistant_test.data.comparison import Cause, ReplayFinding
from assistant_test.data.reason import Blame
from assistant_test.data.result import ATTEMPT, CaseResult
from assistant_test.data.run import Run
from assistant_test.data.status import Status
from assistant_test.disk.paths import possible_originals
from assistant_test.stats.case_history import Past, results_for_messages, status_in
from assistant_test.stats.causes import causes_of, is_opaque, seen_since
from assistant_test.stats.input_changes import TextOf
from assistant_test.stats.suspects import names_the_note

UNKNOWN = "The cause is not known"
_SEARCHED = 100
_EDITS = ("description", "skill", "instructions", "note", "settings")
_UPGRADES = ("model", "agent")
_NOT_CHECKED = {
    Blame.MODEL_SERVICE: "The model's service failed",
    Blame.TOOL: "A tool is not working",
    Blame.CASE: "The test cannot run as it is written",
}


@dataclass(frozen=True)
class Breakage:
    """A result that is no pass, with what changed when the case stopped passing."""

    result: CaseResult
    backend: Capabilities
    last_pass: Past | None = None
    causes: list[Cause] = field(default_factory=list)
    seen: ReplayFinding | None = None

    @property
    def cause(self) -> Cause | None:
        """The one to tell. Only a model can change its answer with no reason."""
        if self.seen and not self.seen.difference and self.result.status is Status.FAIL:
            return None
        if self._blame is Blame.MODEL_SERVICE:  # an outage is not the work of that day's edit
            return None
        for cause in self.causes:
            if not cause.is_unlikely or not (self.backend.has_model or cause.kind == "date"):
                return cause
        return None

    @property
    def _blame(self) -> Blame | None:
        return min(self.result.checks, key=lambda each: each.status.rank).owner

    @property
    def heading(self) -> str:
        if self.cause:
            words = ", and ".join(str(each) for each in self._headlined(self.cause))
            # A file's name keeps its spelling.
            return words[0].upper() + words[1:] if words.startswith(("the ", "a ")) else words
        if self.result.status is not Status.FAIL:
            return _NOT_CHECKED.get(self._blame or Blame.SET_UP, "The test could not be completed")
        if self.last_pass is None:
            return "Never passed as it is written"
        if self.seen and not self.seen.difference:
            return "The model has drifted: nothing changed in what it is shown"
        if self.backend.has_model and any(each.kind != "date" for each in self.causes):
            return "The model may have drifted: nothing changed that seems to bear on this"
        if self.seen and self.seen.difference:
            return f"The model is shown something else in {self.seen.difference.place}"
        if is_opaque(self.result):
            return f"{UNKNOWN}, and may be in a command or a live tool"
        return UNKNOWN

    def _headlined(self, cause: Cause) -> list[Cause]:
        """An edit and an upgrade of one day are both told, unless something shows which it was."""
        blocking = [each for each in self.causes if each.change == "blocking"]
        if blocking and cause.kind == "settings":  # that file holds much besides its hooks
            return [cause, *blocking]
        for other in [] if cause.is_tied else self.causes:
            if not other.is_unlikely and (cause.kind in _UPGRADES) != (other.kind in _UPGRADES):
                return [cause, other]
        return [cause]

    @property
    def diff(self) -> str | None:
        """A replay stops at the first difference, which among several may be a harmless one."""
        cause, difference = self.cause, self.seen and self.seen.difference
        changes = [each for each in self.causes if each.kind != "date"]
        if cause is None:
            return difference.diff if difference and not changes else None
        if difference and (
            len(changes) == 1 or (not cause.diff and cause.name in difference.place)
        ):
            return difference.diff
        return cause.diff

    @property
    def command(self) -> str:
        """`accept` only where the row is out of date, and `fix` only where it can undo an edit."""
        cause, result, verb = self.cause, self.result, "explain"
        if cause and outdates_the_row(cause, result):
            verb = "accept"
        elif cause and not _was_moved(cause) and cause.kind in _EDITS and self.last_pass:
            old = self.last_pass[1]
            is_broken = result.status is Status.FAIL or not result.attempts
            if is_broken and old.status is Status.PASS and not is_edited(old, result):
                verb = "fix"
        return f"{verb} {result.id}"


def outdates_the_row(cause: Cause, result: CaseResult) -> bool:
    """Whether it is a skill that was renamed, or a moved note that the row names."""
    return _was_moved(cause) and (cause.kind == "skill" or names_the_note(result, cause.name))


def _was_moved(cause: Cause) -> bool:
    """By the owner. A note that a sync left only as a conflict's copy has to go back."""
    is_a_conflict = cause.kind == "note" and cause.name in possible_originals(cause.to or "")
    return cause.change == "moved" and not is_a_conflict


def breakage_of(
    now: Past, earlier: Iterable[Run], backend: Capabilities, text_of: TextOf
) -> Breakage:
    """`earlier` are the runs before that of the result, newest first."""
    result, since, found = now[1], [now], Breakage(now[1], backend)
    for past, older in _with_the_one_before(_history(result, earlier)):
        if not _held_in(past[1], result):
            since.append(past)
            continue
        if not past[0].inputs:  # the guard has thinned it, but keeps an older pass whole
            found = found if found.last_pass else Breakage(result, backend, past)
            continue
        causes = _causes_at_the_start(past, since, backend, text_of)
        seen = seen_since(past[1], (each for _, each in since))
        found = Breakage(result, backend, past, causes, seen)
        # One pass between two failures may have been luck, and the cause may be older.
        if found.cause or not (backend.is_noisy and older and older[1].status is Status.FAIL):
            break
    return found


def last_pass_of(result: CaseResult, earlier: Iterable[Run]) -> Past | None:
    """The latest result in which what is broken now held."""
    return next((past for past in _history(result, earlier) if _held_in(past[1], result)), None)


def _history(result: CaseResult, earlier: Iterable[Run]) -> Iterator[Past]:
    """It ends where a run has already found that there is no pass, so that few files are read."""
    for run, old in islice(results_for_messages(result, earlier), _SEARCHED):
        yield run, old
        if run.comparison and _is_broken_alike(old, result):
            known = {each.id: each.last_pass for each in run.comparison.broken}
            # An unverified case is listed only if it once could be checked.
            if not known.get(old.id, old.status is not Status.UNVERIFIED):
                return


def _with_the_one_before(results: Iterator[Past]) -> Iterator[tuple[Past, Past | None]]:
    for past, older in pairwise(chain(results, [None])):
        if past:
            yield past, older


def _held_in(old: CaseResult, result: CaseResult) -> bool:
    failing = [each.check for each in result.checks if each.status is Status.FAIL]
    if not failing:  # it could not be checked, so any result that could be is one to go by
        is_whole = old.executed or not (result.expect_contains or result.checks_text)
        return old.status.observed and is_whole and not is_edited(old, result)
    if failing == [ATTEMPT] and not old.status.good:
        return False
    return any(status_in(old.checks, name) is Status.PASS for name in failing)


def _is_broken_alike(old: CaseResult, result: CaseResult) -> bool:
    labels = [[check.check for check in each.missed] for each in (old, result)]
    return old.status is result.status and labels[0] == labels[1] and not is_edited(old, result)


def _causes_at_the_start(
    last_pass: Past, since: list[Past], backend: Capabilities, text_of: TextOf
) -> list[Cause]:
    """What has changed since the first failure did not cause it. Nor did what has been undone."""
    now = since[0]
    today = causes_of(last_pass, now, backend, text_of)
    alike = [each for each in since if each[0].inputs and _is_broken_alike(each[1], now[1])]
    if not alike[1:] or alike[-1][0].inputs == now[0].inputs:
        return today
    at_first = causes_of(last_pass, alike[-1], backend, text_of)
    left = {(each.kind, each.name, each.change, each.to) for each in today}
    kept = [each for each in at_first if (each.kind, each.name, each.change, each.to) in left]
    was_explained = not all(each.is_unlikely for each in at_first)
    return today if was_explained and all(each.is_unlikely for each in kept) else kept
