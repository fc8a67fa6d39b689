"""What is broken, grouped by cause. The terminal, the note, a chat and an alert all tell it so."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from assistant_test.checks.symptoms import symptom
from assistant_test.data.base import grouped
from assistant_test.data.comparison import BrokenCase
from assistant_test.data.problem import Problem
from assistant_test.data.result import CaseResult
from assistant_test.data.run import Run
from assistant_test.data.status import Status
from assistant_test.report.wording import defused, without_paths
from assistant_test.stats.breakage import UNKNOWN
from assistant_test.text.strings import clip, excerpt, id_list, plural

_BEFORE_ADVICE = 220
"""A chat cuts a long line, and must not cut the advice at its end."""


@dataclass(frozen=True)
class Group:
    """The broken cases that have one cause."""

    cases: list[BrokenCase]

    @property
    def heading(self) -> str:
        return headed(self.cases[0].heading, len(self.cases))

    @property
    def command(self) -> str:
        """One that repairs, if any of the cases has one."""
        return min((each.command for each in self.cases), key=lambda each: "explain" in each)

    @property
    def diff(self) -> str | None:
        return self.cases[0].diff

    @property
    def used_to_pass(self) -> bool:
        return self.cases[0].last_pass is not None

    @property
    def is_an_outage(self) -> bool:
        first = self.cases[0]
        return first.status is not Status.FAIL and all(each.is_unlikely for each in first.causes)

    @property
    def also(self) -> str | None:
        """A sentence on the other changes that may be guilty."""
        causes = (cause for each in self.cases for cause in each.causes if not cause.is_unlikely)
        heading = self.cases[0].heading.casefold()
        phrases = dict.fromkeys(str(each) for each in causes)
        words = [each for each in phrases if each.casefold() not in heading]
        return f"Also, {'; '.join(words[:3])}." if words else None

    def lines(self, verdicts: Mapping[int, str]) -> list[str]:
        """`verdicts` are those of the cases that have just flipped."""
        lines = []
        for what, cases in grouped(self.cases, lambda each: each.symptom).items():
            if cases[1:] and cases[0].status is not Status.FAIL:  # no message got an answer
                lines.append(f"{id_list(each.id for each in cases)}: {what}")
            else:
                lines += [_line(each, verdicts.get(each.id)) for each in cases]
        return lines


def by_cause(broken: Iterable[BrokenCase]) -> list[Group]:
    """What used to work comes first, and then the causes that broke most."""
    groups = map(Group, grouped(broken, lambda each: each.heading).values())
    return sorted(groups, key=lambda one: (not one.used_to_pass, one.is_an_outage, -len(one.cases)))


def headed(heading: str, count: int) -> str:
    cases = plural(count, "case")
    return f"{heading} ({cases})" if ": " in heading else f"{heading}: {cases}"


def unexplained(run: Run) -> list[Problem]:
    """Its problems, less the error that a rename or a move gives each row. A group tells that."""
    rows = set()
    for each in broken_in(run):
        result = run.by_id.get(each.id)
        if result and not result.attempts and each.causes and not each.causes[0].is_unlikely:
            rows.add(result.line)
    kept = []
    for problem in run.problems:
        if not (problem.is_error and problem.file.endswith("cases.md") and problem.line in rows):
            kept.append(problem)
    return kept


def left_out_and_broken(run: Run) -> list[str]:
    """So that a run of a few cases does not read as if all were well."""
    ids = [each.id for each in broken_in(run) if each.id not in run.by_id]
    return [f"Still broken, and not in this run: {id_list(ids)}"] if ids else []


def broken_in(run: Run) -> list[BrokenCase]:
    return run.comparison.broken if run.comparison else []


def cause_of(result: CaseResult, run: Run) -> tuple[str, str]:
    """For an alert: the heading of a result's group, and the command to send."""
    for each in broken_in(run):
        if each.id == result.id:
            return _for_an_alert(each.heading), each.command
    return UNKNOWN, f"explain {result.id}"


def line_of(result: CaseResult, run: Run | None = None) -> str:
    """For an alert: what was expected, and what the assistant said."""
    for each in broken_in(run) if run else []:
        if each.id == result.id:
            return _for_an_alert(_line(each))
    return _for_an_alert(f'#{result.id} "{excerpt(result.input, 60)}": {symptom(result)}')


def _for_an_alert(text: str) -> str:
    return defused(without_paths(text, [str(Path.home())]))


def _line(case: BrokenCase, verdict: str | None = None) -> str:
    label = f"#{case.id} {verdict}," if verdict else f"#{case.id}"
    line = f'{label} "{case.input}": {case.symptom}'
    if case.command.startswith("fix") and case.causes[0].has_new_value:
        return f"{clip(line, _BEFORE_ADVICE)}. {if_the_value_is_right(case.id)}"
    return line


def if_the_value_is_right(case_id: int) -> str:
    """A passport is renewed, and then it is the case that has to change, and not the note."""
    return f"If the new value is right: accept {case_id}"
