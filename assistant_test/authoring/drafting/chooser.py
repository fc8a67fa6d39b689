"""Chooses the drafts that protect the most, within a budget. It calls no model."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain

import regex

from assistant_test.authoring import drafts
from assistant_test.authoring.drafting.real_use import (
    Purpose,
    RealRequests,
    are_worded_alike,
    in_turns,
)
from assistant_test.authoring.drafting.turn_to_case import Drafter
from assistant_test.authoring.drafts import UNATTENDED, Drafts, substance_of
from assistant_test.cases.parser import FILE_NAME
from assistant_test.cases.sameness import loose_key
from assistant_test.data.case import EXCLUDED, Case
from assistant_test.data.catalog import DIRECT
from assistant_test.data.usage import Usage
from assistant_test.text.strings import excerpt
from assistant_test.transcripts.real_messages import CORRECTION
from assistant_test.workspace.workspace import Workspace

_PATIENCE = 15
"""So many weak drafts, or twins in a row, are passed over in the hope of a better one."""


class ChosenDrafts(Drafts):
    """Drafts that have not been tried, the most useful first."""

    expected: Usage = Usage()
    """Of one attempt of each."""
    messages: int = 0
    """How many real messages they were chosen from."""


class Chooser:
    """Takes drafts one at a time. It knows what the suite and the drafts so far protect."""

    def __init__(self, workspace: Workspace, real: RealRequests, tokens: int | None = None) -> None:
        has_file = (workspace.assistant.tests / FILE_NAME).exists()
        self.suite = workspace.cases if has_file else []
        self.cases: list[Case] = []
        self._workspace, self._real, self._tokens = workspace, real, tokens
        self._drafter = Drafter(workspace)
        self._expected = Usage()
        self._dropped: list[str] = []
        self._by_messages: dict[tuple[str, ...], list[Case]] = defaultdict(list)
        self.by_route: dict[str, list[str]] = defaultdict(list)
        self._jobs: list[str] = []
        self._subjects = set[object]()
        for case in self.suite:
            self._remember(case)

    def cases_for(self, purpose: Purpose) -> int:
        if purpose.is_job:
            return sum(are_worded_alike(each, purpose.name) for each in self._jobs)
        return len(self.by_route[purpose.name])

    def choose(self, purposes: list[Purpose], total: int, room: int | None = None) -> None:
        """One for each purpose that has none, and then up to `room` in all, in proportion to use.

        With no `room`, it goes on to `total`, and at last takes drafts that check only the route.
        """
        sources = list(map(self._drafts_for, purposes))
        waiting = sorted((self._priority(each), at) for at, each in enumerate(purposes))
        padding: list[Iterator[Case]] = []
        while waiting and len(self.cases) < total:
            _, at = heapq.heappop(waiting)
            is_covered = self.cases_for(purposes[at]) > 0
            is_full = room is not None and len(self.cases) >= room
            if is_covered and (purposes[at].is_job or is_full):
                continue
            if (case := next(sources[at], None)) is None:
                continue
            if is_covered and not substance_of(case):
                padding.append(chain([case], sources[at]))
            elif self._take(case, is_spare=is_covered):
                heapq.heappush(waiting, (self._priority(purposes[at]), at))
        if room is None:
            self.fill(padding, total)

    def fill(self, sources: Iterable[Iterable[Case]], total: int) -> None:
        """Takes what is new, from each source in turn."""
        for case in in_turns(sources):
            if len(self.cases) >= total:
                return
            if self._is_new(case):
                self._take(case)

    def _priority(self, purpose: Purpose) -> tuple[bool, float]:
        return self.cases_for(purpose) > 0, -purpose.times / (self.cases_for(purpose) + 1)

    def _drafts_for(self, purpose: Purpose) -> Iterator[Case]:
        twins = 0
        for case in _weak_ones_last(map(self._drafter.draft, self._real.turns_for(purpose))):
            if self._is_new(case):
                twins = 0
                yield case
            elif substance_of(case) and not self._by_messages[loose_key(case)]:
                twins += 1
                if twins > _PATIENCE:
                    return

    def _is_new(self, case: Case) -> bool:
        """A message that the suite only routes is new again, if the draft checks its answer."""
        known = self._by_messages[loose_key(case)]
        if UNATTENDED in case.checks_text:
            return not any(are_worded_alike(each, case.input) for each in self._jobs)
        if substance_of(case):
            is_only_routed = all(_only_routes_alike(each, case) for each in known)
            return is_only_routed and _subject_of(case) not in self._subjects
        others = self.by_route[case.expect_skill]
        return not (known or any(are_worded_alike(each, case.input) for each in others))

    def _take(self, case: Case, *, is_spare: bool = False) -> bool:
        """False if the budget has no room for it. That is not told of one that `is_spare`."""
        case = drafts.without_secrets(case, self._workspace)
        if faults := drafts.faults(case, self._workspace):
            self._dropped.append(f"'{excerpt(case.input, 50)}': {faults[0]}")
            return True
        expected = self._expected + drafts.cost_of([case], self._workspace.assistant)
        if self._tokens is not None and expected.total > self._tokens:
            if not is_spare:
                self._dropped.append(f"'{excerpt(case.input, 50)}': the budget has no room for it.")
            return False
        self._expected = expected
        self.cases.append(case)
        self._remember(case)
        return True

    def _remember(self, case: Case) -> None:
        self._by_messages[loose_key(case)].append(case)
        if UNATTENDED in case.checks_text:
            self._jobs.append(case.input)
            return
        self._subjects.add(_subject_of(case))
        for name in [] if case.negated else case.routes or [DIRECT]:
            self.by_route[self._workspace.assistant.catalog.canonical(name)].append(case.input)

    def chosen(self, *notes: str) -> ChosenDrafts:
        dropped = [*self._real.left_out, *self._dropped, *notes]
        return ChosenDrafts(
            cases=self.cases,
            dropped=list(map(self._workspace.redactor.text, dropped)),
            weak=drafts.weaknesses(self.cases),
            expected=self._expected,
            messages=self._real.messages,
        )


def _weak_ones_last(cases: Iterable[Case]) -> Iterator[Case]:
    put_off: list[Case] = []
    for case in cases:
        if substance_of(case) or CORRECTION in case.tags:
            yield case
            continue
        put_off.append(case)
        if len(put_off) > _PATIENCE:
            yield put_off.pop(0)
    yield from put_off


def _only_routes_alike(known: Case, draft: Case) -> bool:
    is_plain = not (known.expect_contains or known.checks_text or EXCLUDED in known.tags)
    return is_plain and known.expect_skill == draft.expect_skill and known.id > 0


def _subject_of(case: Case) -> object:
    """Two cases with the same subject break together. Another language may be routed otherwise."""
    checks = {each.partition(" contains ")[0] for each in substance_of(case)}
    # One script may answer questions, and also make entries.
    is_a_question = any(e.startswith("calls:") for e in checks) and case.input.endswith(("?", "？"))
    is_chinese = bool(regex.search(r"\p{Han}", case.input))
    return case.expect_skill, frozenset(checks), is_chinese, is_a_question
