"""The list of open problems. An alert is how it differs from what was last delivered."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from assistant_test.report.breakage import headed
from assistant_test.report.wording import printable, without_paths
from assistant_test.results.guard_state import Aspect, OpenProblem, Watch
from assistant_test.text.strings import clip, id_list

_LONGEST_ALERT = 1_800
"""Discord takes 2,000 characters. What does not fit goes in another message."""
_LONGEST_LINE = 280
_SHOWN = 3
"""The problems under one heading that get a line each."""


@dataclass
class Stocktake:
    """The whole state, as one check found it."""

    problems: list[OpenProblem] = field(default_factory=list)
    unknown: set[tuple[str, Aspect]] = field(default_factory=set)
    """What it did not find well, by subject. What is open about that stays open."""
    passing: set[str] = field(default_factory=set)
    """The cases that were seen to pass. One that was only excluded or deleted is not repaired."""
    is_partial: bool = False
    """It stopped early, so it found no subject well."""


@dataclass(frozen=True)
class Alert:
    """One message, with the problems that it tells of and those that it says are gone."""

    lines: list[str]
    opened: list[OpenProblem]
    closed: list[OpenProblem]

    @property
    def text(self) -> str:
        step = next(filter(None, (each.next_step for each in self.opened)), None)
        return "\n".join([*self.lines, *([f"Next: /assistant-test {step}"] if step else [])])

    def __add__(self, other: "Alert") -> "Alert":
        return Alert(
            self.lines + other.lines, self.opened + other.opened, self.closed + other.closed
        )


def update(watch: Watch, survey: Stocktake) -> None:
    found = {}
    for problem in survey.problems:
        if earlier := watch.open.get(problem.key):
            nights = max(earlier.nights + 1, problem.patience if earlier.is_due else 0)
            problem = problem.model_copy(update={"nights": nights})
        found[problem.key] = problem
    for key, problem in watch.open.items():
        is_unknown = survey.is_partial or (problem.subject, problem.aspect) in survey.unknown
        if key not in found and (problem.is_incident or is_unknown):
            found[key] = problem
    for key, told in list(watch.delivered.items()):
        has_just_gone = key in watch.open and key not in found
        if has_just_gone and not (told.when_gone and told.subject in survey.passing):
            del watch.delivered[key]  # its end is no news
    watch.open = found


def tell(watch: Watch, folders: list[str], deliver: Callable[[Alert], str | None]) -> str | None:
    """Returns why an alert was not delivered. It is then still the difference next time."""
    for alert in _alerts(watch, folders):
        if failure := deliver(alert):
            return failure
        for problem in alert.opened:
            if problem.is_incident:
                del watch.open[problem.key]
            else:
                watch.delivered[problem.key] = problem
        for problem in alert.closed:
            del watch.delivered[problem.key]
    return None


def _alerts(watch: Watch, folders: list[str]) -> list[Alert]:
    alerts: list[Alert] = []
    for part in _paragraphs(watch):
        lines = (" ".join(without_paths(line, folders).split()) for line in part.lines)
        short = [clip(printable(line), _LONGEST_LINE) for line in lines]
        part = Alert(short, part.opened, part.closed)
        if alerts and len((alerts[-1] + part).text) <= _LONGEST_ALERT:
            alerts[-1] += part
        else:
            alerts.append(part)
    return alerts


def _paragraphs(watch: Watch) -> Iterator[Alert]:
    groups: dict[str, list[OpenProblem]] = {}
    for problem in watch.due:
        if problem.key not in watch.delivered:
            groups.setdefault(problem.heading, []).append(problem)
    for heading, problems in groups.items():
        cases = {each.case_id for each in problems} - {None}
        first = headed(heading, len(cases)) if cases else heading
        lines = _some_of({each.line: each.case_id for each in problems if each.line})
        yield Alert([first, *lines], problems, [])
    if gone := [each for key, each in watch.delivered.items() if key not in watch.open]:
        lines = _some_of({each.when_gone or "": each.case_id for each in gone})
        yield Alert([*lines, *([] if watch.due else ["All is well."])], [], gone)


def _some_of(lines: dict[str, int | None]) -> list[str]:
    """The first lines, and then only the numbers of the cases."""
    rest = list(lines.values())[_SHOWN:]
    if not rest:
        return list(lines)
    ids = [each for each in rest if each is not None]
    more = id_list(ids, 40) if len(ids) == len(rest) else f"{len(rest):,} more"
    return [*list(lines)[:_SHOWN], f"And {more}."]
