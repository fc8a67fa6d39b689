"""The comparator: which cases flipped between a run and what came before it, and why."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice, takewhile

from assistant_test.cases.sameness import has_same_messages, is_edited
from assistant_test.data.capabilities import Capabilities
from assistant_test.data.comparison import (
    Cause,
    Comparison,
    Flip,
    FlipVerdict,
    ReplayFinding,
    TokenChange,
)
from assistant_test.data.result import ATTEMPT, CONTAINS, ROUTING, CaseResult, CheckResult
from assistant_test.data.run import Run
from assistant_test.data.status import Status
from assistant_test.stats.case_history import (
    LOOK_BACK,
    Past,
    knowing,
    results_for_messages,
    results_of,
    results_with,
    status_in,
)
from assistant_test.stats.causes import (
    causes_of,
    is_opaque,
    may_be_harmless,
    seen_since,
    with_what_was_seen,
)
from assistant_test.stats.confirm import MIN_FAILURES
from assistant_test.stats.input_changes import TextOf
from assistant_test.text.strings import excerpt


def compare(
    run: Run,
    earlier: Iterable[Run],
    backend: Capabilities,
    text_of: TextOf,
    baseline: Run | None = None,
    one_offs: Iterable[Run] = (),
) -> Comparison:
    """`earlier` is newest first and can be iterated again; a baseline in it comes first of all."""
    previous = next(chain(earlier, one_offs), None)
    if previous is None:
        return Comparison(tokens=TokenChange(after=run.token_summary.total))
    flips, new_failures, added, edited, renumbered = [], [], [], [], {}
    sources: dict[str, Run] = {previous.name: previous}
    uses = Counter({previous.name: 0})
    for result in run.results:
        runs = knowing(result, earlier, one_offs)
        finder = _FlipFinder(run, result, runs, backend, baseline)
        last = _last_version(result, run, runs)
        before, was_edited = finder.before, last is not None and is_edited(last, result)
        if last is None and result.id not in previous.never_run:
            added.append(result.id)
        elif last and last.id != result.id:
            renumbered[result.id] = last.id
        if last and was_edited:
            edited.append(result.id)
            before = last.status
        if result.status is Status.FAIL and before is not Status.FAIL:
            new_failures.append(result.id)
        if (source := finder.source) is None:
            continue
        sources[source[0].name] = source[0]
        uses[source[0].name] += 1
        # Neither a changed row nor going back to the usual model has fixed the assistant.
        is_not_a_fix = was_edited or (source[0].one_off_model and not run.one_off_model)
        if (flip := finder.flip(text_of)) and not (is_not_a_fix and flip.after is not Status.FAIL):
            flips.append(flip)
    main = sources[uses.most_common(1)[0][0]]
    kept = {renumbered.get(each, each) for each in _known_ids(run).difference(added)}
    return Comparison(
        compared_with=main.name,
        baseline=main is baseline,
        flipped=flips,
        new_failures=new_failures,
        added=added,
        removed=sorted(_known_ids(previous) - kept - set(added)),
        edited=edited,
        tokens=TokenChange(before=main.token_summary.total, after=run.token_summary.total),
    )


def _known_ids(run: Run) -> set[int]:
    return set(run.by_id if run.case_ids is None else run.case_ids)


def _last_version(result: CaseResult, run: Run, earlier: Iterable[Run]) -> CaseResult | None:
    """The case as it last ran, under this number or another. None if it is new."""
    under_its_id = next((old for _, old in results_of(result.id, earlier)), None)
    if under_its_id and has_same_messages(under_its_id, result):
        return under_its_id
    if alike := next((old for _, old in results_for_messages(result, earlier)), None):
        heir = run.by_id.get(alike.id)
        if not (has_same_messages(heir, alike) if heir else alike.id in _known_ids(run)):
            return alike
    others = run.by_input.get(under_its_id.input, []) if under_its_id else []
    has_moved = any(under_its_id and not is_edited(under_its_id, each) for each in others)
    return None if has_moved else under_its_id


@dataclass(frozen=True)
class _FlipFinder:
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

    def _last(self, name: str) -> Past | None:
        executed = self.result.executed
        results = results_with(name, self.result, self.earlier, self.backend, executed=executed)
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
        held = {name for name, (_, old) in self._then.items() if not _fails(old, name)}
        failing = (each for each in self.result.checks if each.status is Status.FAIL)
        return [each for each in failing if each.check in held]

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
        seen = seen_since(source[1], chain([result], self._recent()))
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
            summary=f"#{result.id} {headline}: {self._story(source, causes, seen)}",
            may_be_luck=may_be_luck,
            compared_with=source[0].name,
        )

    def _story(self, source: Past, causes: list[Cause], seen: ReplayFinding | None) -> str:
        """What happens now, and why."""
        route = self.result.actual_skill
        is_rerouted = route and route != source[1].actual_skill and self.verdict != "flaky"
        symptom = f"now goes to {route}" if is_rerouted else self._symptom()
        reasons = list(map(str, causes)) or [_why_no_cause(source, self.result)]
        is_outbid = (
            is_rerouted and causes and (causes[0].kind, causes[0].name) == ("description", route)
        )
        story = f"{symptom}; {'; '.join(reasons)}"
        if is_outbid:
            how = "which is new" if causes[0].change == "added" else "whose description changed"
            story = "; ".join([f"{symptom}, {how}", *reasons[1:]])
        if seen is None:
            return story
        if seen.difference is None:
            return f"{symptom}; nothing changed in what the model saw, so the model itself varied"
        if may_be_harmless(causes):
            return f"{story}; the model first saw a difference {seen.difference}"
        if causes and causes[0].kind == "instructions":  # a request does not say from which file
            return f"{story}: {seen.difference.change}"
        return f"{seen.difference}; {story if is_outbid else symptom}"

    def _symptom(self) -> str:
        """In a few words, and with no quote of the reply."""
        failing = (each for each in self.result.checks if each.status is Status.FAIL)
        if (failed := next(chain(self._broken, failing), None)) is None:
            return "passes again"
        if failed.check.startswith(CONTAINS):
            return f"the reply lacks '{excerpt(failed.check.removeprefix(CONTAINS), 40)}'"
        if failed.check in (ROUTING, ATTEMPT):
            return excerpt(failed.evidence)
        return excerpt(f"fails '{failed.check}'")

    def _headline(self, verdict: FlipVerdict) -> str:
        outcomes = self.result.outcomes
        tally = f" ({sum(outcomes)} of {len(outcomes)})" if len(outcomes) > 1 else ""
        if self.result.got_worse:
            return f"{verdict}, having got worse{tally}"
        if verdict == "flaky" and outcomes.count(False) >= MIN_FAILURES:
            earlier = [each for old in self._recent() for each in old.outcomes]
            if len(earlier) >= MIN_FAILURES and all(earlier):
                return f"flaky, and has likely got worse{tally}"
        return verdict + tally

    def _recent(self) -> Iterator[CaseResult]:
        return (
            old for _, old in islice(results_for_messages(self.result, self.earlier), LOOK_BACK)
        )


def _why_no_cause(before: Past, result: CaseResult) -> str:
    if not before[0].inputs:
        return "the earlier run did not record what it depended on"
    if is_edited(before[1], result):
        return "its row was edited"
    unseen = ", but it uses commands or live tools" if is_opaque(result) else ""
    return f"nothing changed that it is known to depend on{unseen}"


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
