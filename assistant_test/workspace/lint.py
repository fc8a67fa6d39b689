"""Faults of the cases that show only when they are held against each other and the assistant."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import combinations, filterfalse, pairwise
from pathlib import Path

from assistant_test.assistant.assistant import Assistant
from assistant_test.cases.parser import FILE_NAME, CaseFile
from assistant_test.cases.sameness import loose_key
from assistant_test.checks.case_spec import IN_ALWAYS, CaseSpec
from assistant_test.checks.routing import route_conflict
from assistant_test.data.base import grouped
from assistant_test.data.case import EXCLUDED, Case
from assistant_test.data.catalog import DIRECT
from assistant_test.data.problem import Problem
from assistant_test.data.result import CaseResult
from assistant_test.disk import files
from assistant_test.disk.paths import possible_originals
from assistant_test.dryrun.tools.fixtures import why_unusable
from assistant_test.text.strings import did_you_mean, excerpt, nearest
from assistant_test.workspace.check_lint import CheckLint
from assistant_test.workspace.specs import own_files, spec_of

_BESIDE_OURS = re.compile(r"(cases|settings)[ ._(（-].*\.md", re.IGNORECASE)
_MOST_ALIKE = 20
_BY_READING = {DIRECT, "task", "memory"}
"""An assistant that only reads its tasks and its memory satisfies all three."""


def spec_errors(spec: CaseSpec, assistant: Assistant) -> list[str]:
    """Why a case cannot be run as it is written."""
    case, catalog = spec.case, assistant.catalog
    errors = list(spec.errors)
    for name in filterfalse(catalog.find, case.routes):
        errors.append(f"there is no skill '{name}'.{did_you_mean(name, catalog.by_name)}")
    try:
        own_files(spec, assistant)
    except ValueError as error:
        return [*errors, str(error)]
    errors += filter(None, (why_unusable(assistant.tests, name) for name in spec.fixtures))
    for each in spec.expectations:
        if fault := CheckLint(spec, assistant).error(each):
            errors.append(f"{IN_ALWAYS}'{each.label}': {fault}" if each.is_standing else fault)
    checks_something = any(not each.check.is_premise for each in spec.expectations)
    if not errors and not case.expect_skill and not checks_something:
        only = " `fails` and `refuse` only set the scene." if spec.expectations else ""
        errors.append(
            f"this case checks nothing.{only} Give it a Skill, an Expect Contains or a check."
        )
    return errors


def _conflicts(spec: CaseSpec, assistant: Assistant) -> list[str]:
    """Why a case can be run, but never pass."""
    found = map(CheckLint(spec, assistant).conflict, spec.expectations)
    return list(filter(None, [route_conflict(spec.case, assistant.catalog), *found]))


def case_problems(file: CaseFile, assistant: Assistant) -> Iterator[Problem]:
    for case in file.cases:
        spec = spec_of(case, assistant)
        for error in spec_errors(spec, assistant):
            if not error.startswith(IN_ALWAYS):
                yield Problem.error(FILE_NAME, case.line, error)
        for reason in _conflicts(spec, assistant):
            yield Problem.warning(FILE_NAME, case.line, f"case {case.id} can never pass: {reason}.")
        for each in spec.expectations:
            if not each.is_standing and (warning := CheckLint(spec, assistant).warning(each)):
                yield Problem.warning(FILE_NAME, case.line, warning)
        for message in filter(partial(_means_a_new_conversation, assistant), case.before):
            advice = "starts no new conversation. For that, write /clear as a line of its own."
            yield Problem.warning(FILE_NAME, case.line, f"'{excerpt(message, 40)}' {advice}")
        row = file.lines[(case.line or 1) - 1].text
        for left, right in pairwise(case.expect_contains):
            if re.search(r"\d$", left) and re.match(r"\d{3}\b", right) and f"{left},{right}" in row:
                advice = f'is read as two strings. If it is one, write "{left},{right}".'
                yield Problem.warning(FILE_NAME, case.line, f"{left},{right} {advice}")


def _means_a_new_conversation(assistant: Assistant, message: str) -> bool:
    first, *rest = message.lower().split()
    if assistant.catalog.invoked_by(message):
        return False
    is_misspelt = first != "/clear" and first[0] in "/\\／" and nearest(first, ["/clear"], 0.8)
    return bool(is_misspelt) or any(word.endswith("/clear") for word in [*rest, first[1:]])


def conflict_copies(tests: Path) -> Iterator[Problem]:
    for entry in files.entries(tests):
        if copy := _BESIDE_OURS.fullmatch(entry.name):
            remedy = f"Merge it into {copy[1]}.md."
            message = f"this looks like a sync conflict's copy, and is not read. {remedy}"
            yield Problem.warning(entry.name, None, message)


def passes_on_copies(results: Iterable[CaseResult], assistant: Assistant) -> Iterator[Problem]:
    for result in results:
        if not result.status.good:
            continue
        for note in sorted({note for each in result.attempts for note in each.trace.reads or []}):
            for original in possible_originals(note):
                if original in assistant.notes.stamps:
                    doubt = f"which looks like a sync conflict's copy. Merge it into {original}."
                    message = f"case {result.id} passed on {note}, {doubt}"
                    yield Problem.warning(FILE_NAME, result.line, message)
                    break


def uncovered_skills(cases: list[Case], assistant: Assistant) -> Iterator[Problem]:
    catalog = assistant.catalog
    covered: set[str] = set()
    for case in cases:
        if EXCLUDED not in case.tags:
            covered.update(map(catalog.canonical, case.wanted_routes))
    names = [each.name for each in catalog if each.name not in covered and each.kind != "built-in"]
    if names:
        message = f"no case covers {', '.join(names)}. Add cases with `add` or `generate`."
        yield Problem.warning(FILE_NAME, None, message)


def contradictions(cases: list[Case], assistant: Assistant) -> Iterator[Problem]:
    """Each is reported on the later row."""
    for group in grouped((each for each in cases if EXCLUDED not in each.tags), loose_key).values():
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
    known = {*_conflicts(first, assistant), *_conflicts(second, assistant)}
    for each in _conflicts(together, assistant):
        if each not in known:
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
