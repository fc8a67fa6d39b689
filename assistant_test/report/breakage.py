"""What is broken, grouped by cause. The terminal, the note, a chat and an alert all tell it so."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from assistant_test.checks.in_words import symptom
from assistant_test.data.comparison import BrokenCase
from assistant_test.data.problem import Problem
from assistant_test.data.result import CaseResult
from assistant_test.data.run import Run
from assistant_test.data.status import Status
from assistant_test.report.wording import defused, without_paths
from assistant_test.stats.breakage import UNKNOWN
from assistant_test.stats.causes import phrase
from assistant_test.text.strings import excerpt, id_list, plural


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
    def also(self) -> str | None:
        """A sentence on the other changes that may be guilty."""
        causes = (cause for each in self.cases for cause in each.causes if not cause.is_unlikely)
        heading = self.cases[0].heading.casefold()
        phrases = dict.fromkeys(phrase(each, None) for each in causes)
        words = [each for each in phrases if each.casefold() not in heading]
        return f"Also, {'; '.join(words[:3])}." if words else None

    def lines(self, verdicts: Mapping[int, str]) -> list[str]:
        """`verdicts` are those of the cases that have just flipped."""
        alike: dict[str, list[BrokenCase]] = {}
        for each in self.cases:
            alike.setdefault(each.symptom, []).append(each)
        lines = []
        for what, cases in alike.items():
            if cases[1:] and cases[0].status is not Status.FAIL:  # no message got an answer
                lines.append(f"{id_list(each.id for each in cases)}: {what}")
                continue
            for each in cases:
                lines.append(_line(each.id, each.input, what, verdicts.get(each.id)))
        return lines


def by_cause(broken: Iterable[BrokenCase]) -> list[Group]:
    """What used to work comes first, and then the causes that broke most."""
    cases: dict[str, list[BrokenCase]] = {}
    for each in broken:
        cases.setdefault(each.heading, []).append(each)

    def urgency(group: list[BrokenCase]) -> tuple[bool, bool, int]:
        first = group[0]
        is_an_outage = first.status is not Status.FAIL and all(c.is_unlikely for c in first.causes)
        return not first.last_pass, is_an_outage, -len(group)

    return [Group(each) for each in sorted(cases.values(), key=urgency)]


def headed(heading: str, count: int) -> str:
    cases = plural(count, "case")
    return f"{heading} ({cases})" if ": " in heading else f"{heading}: {cases}"


def for_a_chat(groups: list[Group], verdicts: Mapping[int, str], room: int) -> list[str]:
    """In about `room` characters. Every heading is kept, and the groups share what is left."""
    lines = []
    room -= sum(len(group.heading) + 1 for group in groups)
    for at, group in enumerate(groups):
        share, own = room // (len(groups) - at), group.lines(verdicts)
        kept = own[:1]
        for line in own[1:]:
            if len("\n".join([*kept, line])) > share:
                break
            kept.append(line)
        if more := len(own) - len(kept):
            kept.append(f"And {more:,} more.")
        kept += filter(None, [group.also])
        room -= len("\n".join(kept))
        lines += [group.heading, *kept]
    return lines


def unexplained(problems: Iterable[Problem], run: Run) -> list[Problem]:
    """Without the error that a rename or a move gives each row, since its group tells that."""
    rows = set()
    for each in broken_in(run):
        result = run.by_id.get(each.id)
        if result and not result.attempts and each.causes and not each.causes[0].is_unlikely:
            rows.add(result.line)
    kept = []
    for problem in problems:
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
    told = (each.symptom for each in (broken_in(run) if run else []) if each.id == result.id)
    return _for_an_alert(_line(result.id, excerpt(result.input, 60), next(told, symptom(result))))


def _for_an_alert(text: str) -> str:
    return defused(without_paths(text, [str(Path.home())]))


def _line(case_id: int, message: str, what: str, verdict: str | None = None) -> str:
    return f'#{case_id}{f" {verdict}," if verdict else ""} "{message}": {what}'
