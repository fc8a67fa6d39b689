"""Two rows that send the same messages, and cannot both pass."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations

from assistant_test.assistant.assistant import Assistant
from assistant_test.cases.parser import FILE_NAME
from assistant_test.cases.sameness import loose_key
from assistant_test.checks.case_spec import CaseSpec
from assistant_test.data.case import EXCLUDED, Case
from assistant_test.data.catalog import DIRECT
from assistant_test.data.problem import Problem
from assistant_test.workspace.lint import conflicts
from assistant_test.workspace.specs import spec_of

_MOST_ALIKE = 20
_BY_READING = {DIRECT, "task", "memory"}
"""An assistant that only reads its tasks and its memory satisfies all three."""


def contradictions(cases: list[Case], assistant: Assistant) -> Iterator[Problem]:
    """Each is reported on the later row."""
    alike: dict[object, list[Case]] = defaultdict(list)
    for case in cases:
        if EXCLUDED not in case.tags:
            alike[loose_key(case)].append(case)
    for group in alike.values():
        if len(group) < 2:
            continue
        specs = [spec_of(case, assistant) for case in group[:_MOST_ALIKE]]
        for first, second in combinations(specs, 2):
            if first.setting == second.setting and (why := _clash(first, second, assistant)):
                ids = f"cases {first.case.id} and {second.case.id}"
                message = f"{ids} have the same message, and cannot both pass: {why}."
                yield Problem.warning(FILE_NAME, second.case.line, message)


def _clash(first: CaseSpec, second: CaseSpec, assistant: Assistant) -> str | None:
    if _routes_clash(first.case, second.case, assistant):
        return f"one expects {first.case.expect_skill}, and the other {second.case.expect_skill}"
    together = replace(first, expectations=[*first.expectations, *second.expectations])
    known = {*conflicts(first, assistant), *conflicts(second, assistant)}
    new = (each for each in conflicts(together, assistant) if each not in known)
    for each in new:
        return f"taken as one row, {each}"
    return None


def _routes_clash(first: Case, second: Case, assistant: Assistant) -> bool:
    one, other = (set(map(assistant.catalog.canonical, each.routes)) for each in (first, second))
    if not one or not other or (first.negated and second.negated):
        return False
    if first.negated or second.negated:
        return other <= one if first.negated else one <= other
    ambient = set(map(assistant.catalog.canonical, assistant.settings.ambient))
    may_both_hold = (one | other) & ambient or (one & _BY_READING and other & _BY_READING)
    return one.isdisjoint(other) and not may_both_hold
