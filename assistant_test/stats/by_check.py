"""The past of one check of a case. A case flips, and is reliable or not, check by check."""

import re
from collections.abc import Iterable, Iterator

from assistant_test.data.capabilities import Capabilities
from assistant_test.data.case import Case
from assistant_test.data.result import ALL_WORDING, ATTEMPT, CONTAINS, ROUTING, CheckResult
from assistant_test.data.run import Run
from assistant_test.data.status import Status
from assistant_test.stats.past import Past, differ, results_for_messages

_ANSWER = re.compile(r"answer\s*[:：]\s*(.*)", re.IGNORECASE | re.DOTALL)


def status_in(checks: list[CheckResult], name: str) -> Status | None:
    """None if the check was not observed. An attempt that showed anything has not broken down."""
    observed = {each.check: each.status for each in checks if each.status.observed}
    if name == ATTEMPT and observed and all(each.check != ATTEMPT for each in checks):
        return Status.PASS
    return observed.get(name) or (observed.get(ALL_WORDING) if name.startswith(CONTAINS) else None)


def results_with(
    name: str, case: Case, runs: Iterable[Run], backend: Capabilities, *, executed: bool
) -> Iterator[Past]:
    """The earlier results in which this check asked the same question, and was observed."""
    for run, old in results_for_messages(case, runs):
        if status_in(old.checks, name) is None or not _answers_alike(old, case):
            continue
        if name == ROUTING:
            # A route that was asked for does not compare with one that showed in acting.
            asked_apart = backend.routes_by_asking and old.trace and old.executed != executed
            alike = not asked_apart and not differ(old, case, "expect_skill")
        elif name == ATTEMPT:
            alike = old.executed == executed
        else:
            named = any(each.check == name for each in old.checks)
            alike = named or not (run.format or differ(old, case, "expect_contains"))
        if alike:
            yield run, old


def _answers_alike(old: Case, new: Case) -> bool:
    """One more `answer` is only an option. Another one makes it another conversation."""
    then, now = (
        [found[1] for found in map(_ANSWER.match, each.checks_text) if found] for each in (old, new)
    )
    return now[: len(then)] == then
