"""Whether one case has flipped, and the sentence that says so."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice, takewhile

from assistant_test.data.capabilities import Capabilities
from assistant_test.data.comparison import Flip, FlipVerdict
from assistant_test.data.result import ATTEMPT, CONTAINS, ROUTING, CaseResult, CheckResult
from assistant_test.data.run import Run
from assistant_test.data.status import Status
from assistant_test.stats.case_history import (
    LOOK_BACK,
    Past,
    results_for_messages,
    results_with,
    status_in,
)
from assistant_test.stats.causes import (
    causes_of,
    may_be_harmless,
    no_cause,
    phrase,
    seen_since,
    with_what_was_seen,
)
from assistant_test.stats.confirm import MIN_FAILURES
from assistant_test.stats.input_changes import TextOf
from assistant_test.text.strings import excerpt


@dataclass(frozen=True)
class FlipFinder:
    """A result, held check by check against the latest earlier result that observed each."""

    run: Run
    result: CaseResult
    earlier: Iterable[Run]
    backend: Capabilities
    baseline: Run | None

    @cached_property
    def _then(self) -> dict[str, Past]:
        names = [*(each.check for each in self.result.checks), ATTEMPT]
        observed = (name for name in names if status_in(self.result.checks, name))
        found = {name: self._last(name) for name in observed if self.result.status.observed}
        return {name: past for name, past in found.items() if past}

    def _results_with(self, name: str) -> Iterator[Past]:
        executed = self.result.executed
        return results_with(name, self.result, self.earlier, self.backend, executed=executed)

    def _last(self, name: str) -> Past | None:
        results = self._results_with(name)
        last = next(results, None)
        if last is None or not _fails(last[1], name) or not _fails(self.result, name):
            return last
        if (pinned := last[0]) is self.baseline:  # it may have been fixed since
            since = takewhile(lambda past: _is_after(past[0], pinned), islice(results, LOOK_BACK))
            return next((past for past in since if not _fails(past[1], name)), last)
        # A failure that was left unconfirmed is news again when it is confirmed.
        if (last[1].confirmation, self.result.confirmation) == ("unconfirmed", "regressed"):
            return next((past for past in results if past[1].confirmation != "unconfirmed"), last)
        return last

    @cached_property
    def _broken(self) -> list[CheckResult]:
        """The checks that fail, and did not."""
        found = []
        for check in self.result.checks:
            if (
                check.status is Status.FAIL
                and check.check in self._then
                and not _fails(self._then[check.check][1], check.check)
            ):
                found.append(check)
        return found

    @property
    def before(self) -> Status | None:
        """The earlier statuses summed up. None if all that fails now is seen for the first time."""
        failing = {each.check for each in self.result.checks if each.status is Status.FAIL}
        if not self._then or (self.result.status is Status.FAIL and not failing & set(self._then)):
            return None
        return Status.worst(_status(past[1], name) for name, past in self._then.items())

    @property
    def source(self) -> Past | None:
        """The earlier result that best accounts for `before`."""
        failed = [name for name, past in self._then.items() if _fails(past[1], name)]
        names = [*(each.check for each in self._broken), *failed, *self._then]
        return self._then[names[0]] if self.before else None

    @property
    def verdict(self) -> FlipVerdict | None:
        result = self.result
        if result.status is Status.FAIL and self._broken:
            if not self.backend.is_noisy or result.confirmation == "regressed":
                return "regressed"
            beside_a_failure = self.before is Status.FAIL and result.confirmation == "flaky"
            return "flaky" if beside_a_failure else "unconfirmed"
        if result.status is Status.FLAKY and self.before in (Status.PASS, Status.FAIL):
            return "flaky"
        return "fixed" if (self.before, result.status) == (Status.FAIL, Status.PASS) else None

    def flip(self, text_of: TextOf) -> Flip | None:
        result, verdict, source, before = self.result, self.verdict, self.source, self.before
        if verdict is None or source is None or before is None:
            return None
        causes = causes_of(source, (self.run, result), self.backend, text_of)
        is_unexplained = all(cause.is_unlikely for cause in causes)
        if source[1].got_worse and not self._broken and is_unexplained:
            return None  # it passes half the time, so a pass is not news
        rerouted = verdict != "flaky" and result.actual_skill != source[1].actual_skill
        moved = result.actual_skill if rerouted else None
        reasons = [phrase(cause, moved) for cause in causes] or [no_cause(source, result)]
        joint = ", " if reasons[0].startswith(("whose", "which")) else "; "
        symptom = f"now goes to {moved}" if moved else symptom_of([*self._broken, *result.checks])
        story = f"{symptom}{joint}{'; '.join(reasons)}"
        recent = islice(results_for_messages(result, self.earlier), LOOK_BACK)
        seen = seen_since(source[1], chain([result], (each for _, each in recent)))
        if seen and seen.difference and may_be_harmless(causes):
            story = f"{story}; the model first saw a difference {seen.difference}"
        elif seen and seen.difference and causes and causes[0].kind == "instructions":
            story = f"{story}: {seen.difference.change}"  # a request does not say from which file
        elif seen and seen.difference:
            story = f"{seen.difference}; {story if joint == ', ' else symptom}"
        elif seen:
            story = f"{symptom}; nothing changed in what the model saw, so the model itself varied"
        is_one_pass = verdict == "fixed" and self.backend.is_noisy and len(result.outcomes) == 1
        may_be_luck = (
            is_one_pass and is_unexplained and not (seen and seen.difference and not causes)
        )
        headline = "passed once, which may be luck" if may_be_luck else self._headline(verdict)
        return Flip(
            id=result.id,
            input=result.input,
            before=before,
            after=result.status,
            verdict=verdict,
            causes=with_what_was_seen(causes, seen),
            summary=f"#{result.id} {headline}: {story}",
            may_be_luck=may_be_luck,
            compared_with=source[0].name,
        )

    def _headline(self, verdict: FlipVerdict) -> str:
        outcomes = self.result.outcomes
        tally = f" ({sum(outcomes)} of {len(outcomes)})" if len(outcomes) > 1 else ""
        if self.result.got_worse:
            return f"{verdict}, having got worse{tally}"
        if verdict == "flaky" and outcomes.count(False) >= MIN_FAILURES and self._always_passed:
            return f"flaky, and has likely got worse{tally}"
        return verdict + tally

    @property
    def _always_passed(self) -> bool:
        recent = islice(results_for_messages(self.result, self.earlier), LOOK_BACK)
        outcomes = [each for _, old in recent for each in old.outcomes]
        return len(outcomes) >= MIN_FAILURES and all(outcomes)


def _is_after(run: Run, other: Run) -> bool:
    later = (run.ordered_at or run.timestamp) >= (other.ordered_at or other.timestamp)
    return later and run.name != other.name


def _status(result: CaseResult, name: str) -> Status:
    status = status_in(result.checks, name) or Status.UNVERIFIED
    held_once = any(status_in(each.checks, name) is Status.PASS for each in result.attempts)
    passed = Status.PASS in (each.status for each in result.attempts)
    # One that passed, but too seldom for its `repeat`, has failed.
    wavered = result.status is Status.FLAKY or (
        result.confirmation == "flaky" and held_once and not passed
    )
    if status is Status.FAIL and wavered:
        return Status.FLAKY
    return status


def _fails(result: CaseResult, name: str) -> bool:
    return _status(result, name) is Status.FAIL


def symptom_of(checks: list[CheckResult]) -> str:
    failed = next((check for check in checks if check.status is Status.FAIL), None)
    if failed is None:
        return "passes again"
    if failed.check.startswith(CONTAINS):
        return f"the reply lacks '{excerpt(failed.check.removeprefix(CONTAINS), 40)}'"
    return excerpt(
        failed.evidence if failed.check in (ROUTING, ATTEMPT) else f"fails '{failed.check}'"
    )
