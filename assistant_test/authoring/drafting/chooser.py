"""Chooses the drafts that protect the most, within a budget. It calls no model."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain, zip_longest

import regex

from assistant_test.assistant.assistant import Assistant
from assistant_test.authoring import drafts
from assistant_test.authoring.drafting import starter_cases
from assistant_test.authoring.drafting.real_use import Demand, Purpose, are_worded_alike, key_of
from assistant_test.authoring.drafting.turn_to_case import UNATTENDED, Drafter, substance_of
from assistant_test.authoring.drafts import Drafts
from assistant_test.cases.parser import FILE_NAME
from assistant_test.cases.sameness import loose_key, messages_of
from assistant_test.data.case import EXCLUDED, Case
from assistant_test.data.catalog import DIRECT
from assistant_test.data.usage import Usage
from assistant_test.runner.plan import usage_per_attempt
from assistant_test.text.strings import excerpt, plural
from assistant_test.transcripts.real_messages import CORRECTION
from assistant_test.transcripts.turns import TranscriptReader
from assistant_test.workspace.specs import spec_of
from assistant_test.workspace.workspace import Workspace

TOTAL = 20
KEPT_PER_CASE = 3
"""Precedents that are kept for each case that is wanted, since some are twins or check little."""
_PATIENCE = 15
"""So many weak drafts, or twins in a row, are passed over in the hope of a better one."""


class ChosenDrafts(Drafts):
    """Drafts that have not been tried, the most useful first."""

    expected: Usage = Usage()
    """Of one attempt of each."""
    messages: int = 0
    """How many real messages they were chosen from."""


def propose(workspace: Workspace, *, total: int = TOTAL, tokens: int | None = None) -> ChosenDrafts:
    """What the suite lacks to have `total` cases that check something, and one for each route."""
    assistant = workspace.assistant
    use = Demand(assistant, TranscriptReader(assistant), KEPT_PER_CASE * total)
    use.read_history()
    chooser = Chooser(workspace, tokens)
    if use.uses():
        # However many cases check only a route, they take the room of one.
        only_routed = {each.expect_skill for each in chooser.suite if not substance_of(each)}
        room = total - len(only_routed) - sum(bool(substance_of(each)) for each in chooser.suite)
        chooser.choose(use, use.uses(), total, room=room, pads=False)
    else:
        skills = starter_cases.for_skills(assistant)
        skills = (each for each in skills if not chooser.cases_for_route(each.expect_skill))
        room = total - sum(starter_cases.TAG in each.tags for each in chooser.suite)
        for case in _in_turns([skills, starter_cases.for_notes(assistant)]):
            if len(chooser.cases) < room and chooser.is_new(case):
                chooser.take(case)
    return chooser.proposal(use)


def cost_of(cases: Iterable[Case], assistant: Assistant) -> Usage:
    """Of one attempt of each, going by the size of the prompt."""
    attempts = (usage_per_attempt(spec_of(each, assistant), assistant, []) for each in cases)
    return sum(attempts, Usage())


def weaknesses(cases: Iterable[Case]) -> list[str]:
    """Which of them no wrong answer could fail."""
    found = []
    for case in cases:
        substance = substance_of(case)
        if all(each.startswith(("reads:", "calls:")) for each in substance):
            what = "where it looks" if substance else "its route"
            found.append(f"'{excerpt(case.input, 50)}' checks only {what}, and not its answer.")
    return found


class Chooser:
    """Takes drafts one at a time. It knows what the suite and the drafts so far protect."""

    def __init__(self, workspace: Workspace, tokens: int | None = None) -> None:
        has_file = (workspace.assistant.tests / FILE_NAME).exists()
        self.suite = workspace.cases if has_file else []
        self.cases: list[Case] = []
        self._workspace, self._tokens = workspace, tokens
        self._drafter = Drafter(workspace)
        self._expected = Usage()
        self._dropped: list[str] = []
        self._left = 0
        self._by_messages: dict[tuple[str, ...], list[Case]] = defaultdict(list)
        self._by_route: dict[str, list[str]] = defaultdict(list)
        self._jobs: list[str] = []
        self._subjects = set[object]()
        for case in self.suite:
            self._remember(case)

    def cases_for(self, use: Purpose) -> int:
        if use.is_job:
            return sum(are_worded_alike(each, use.name) for each in self._jobs)
        return self.cases_for_route(use.name)

    def cases_for_route(self, name: str) -> int:
        return len(self._by_route[name])

    def choose(
        self, real: Demand, uses: list[Purpose], total: int, *, room: int, pads: bool = True
    ) -> None:
        """One for each use that has none, and then up to `room` in all, in proportion to use.

        If it `pads`, drafts that check only the route fill the room that is left then.
        """
        sources = [self._drafts_for(real, use) for use in uses]
        known = {key_of(messages_of(each)) for each in self.suite}
        self._left = sum(len(use.asked.keys() - known) for use in uses if not use.is_job)
        waiting = sorted((self._priority(use), at) for at, use in enumerate(uses))
        padding: list[Iterator[Case]] = []
        while waiting and len(self.cases) < total:
            _, at = heapq.heappop(waiting)
            use = uses[at]
            is_covered = self.cases_for(use) > 0
            if is_covered and (use.is_job or len(self.cases) >= room):
                continue
            if (case := next(sources[at], None)) is None:
                continue
            if is_covered and not substance_of(case):
                padding.append(chain([case], sources[at]))
            elif self.take(case, use):
                heapq.heappush(waiting, (self._priority(use), at))
        for case in _in_turns(padding if pads else []):
            if len(self.cases) >= total:
                self._left += self.is_new(case)
                return
            if self.is_new(case):
                self.take(case)
        if not (waiting and pads):
            self._left = 0

    def _priority(self, use: Purpose) -> tuple[bool, float]:
        return self.cases_for(use) > 0, -use.times / (self.cases_for(use) + 1)

    def _drafts_for(self, real: Demand, use: Purpose) -> Iterator[Case]:
        twins = 0
        for case in _weak_ones_last(map(self._drafter.draft, real.precedents_of(use))):
            self._left -= not (use.is_job or self._by_messages[loose_key(case)])
            if self.is_new(case):
                twins = 0
                yield case
            elif substance_of(case) and not self._by_messages[loose_key(case)]:
                twins += 1
                if twins > _PATIENCE:
                    return

    def is_new(self, case: Case) -> bool:
        """A message that the suite only routes is new again, if the draft checks its answer."""
        known = self._by_messages[loose_key(case)]
        if UNATTENDED in case.checks_text:
            return not any(are_worded_alike(each, case.input) for each in self._jobs)
        if substance_of(case):
            is_only_routed = all(_only_routes_alike(each, case) for each in known)
            return is_only_routed and _subject_of(case) not in self._subjects
        others = self._by_route[case.expect_skill]
        return not (known or any(are_worded_alike(each, case.input) for each in others))

    def take(self, case: Case, use: Purpose | None = None) -> bool:
        """False if the budget has no room for it."""
        case = drafts.without_secrets(case, self._workspace)
        if faults := drafts.faults(case, self._workspace):
            self._dropped.append(f"'{excerpt(case.input, 50)}': {faults[0]}")
            return True
        expected = self._expected + cost_of([case], self._workspace.assistant)
        if self._tokens is not None and expected.total > self._tokens:
            if not (use and self.cases_for(use)):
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
            self._by_route[self._workspace.assistant.catalog.canonical(name)].append(case.input)

    def proposal(self, real: Demand) -> ChosenDrafts:
        dropped = [*map(str, real.left_out), *self._dropped]
        if self._left > 0:
            dropped.append(f"{plural(self._left, 'more message')} could be cases. Raise --total.")
        return ChosenDrafts(
            cases=self.cases,
            dropped=list(map(self._workspace.redactor.text, dropped)),
            weak=weaknesses(self.cases),
            expected=self._expected,
            messages=real.messages,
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


def _in_turns(sources: list[Iterator[Case]]) -> Iterator[Case]:
    return filter(None, chain.from_iterable(zip_longest(*sources)))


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
