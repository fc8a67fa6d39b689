"""Takes one case to its result: by a replay if that matches, else by as many attempts as needed."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache

from assistant_test.checks import grading
from assistant_test.checks.case_spec import CaseSpec
from assistant_test.data.reason import Blame
from assistant_test.data.result import Attempt, CaseResult, CheckResult, Confirmation
from assistant_test.data.status import Status
from assistant_test.replay.recording import RecordedAttempt
from assistant_test.runner.budget import Budget, planned_attempts
from assistant_test.runner.replays import Replays
from assistant_test.runner.stage import Replay, Stage
from assistant_test.stats import confirm
from assistant_test.stats.case_history import status_in
from assistant_test.stats.confirm import TrackRecord

TrackRecords = Callable[[CaseSpec, str], TrackRecord]
"""Gives the record of one check of a case."""
_MAX_UNOBSERVED = 3
"""Reruns that may end in an error before confirming is given up."""


class SuspectedRegression:
    """That a case has regressed: the checks that fail now, although they have passed before."""

    def __init__(self, spec: CaseSpec, attempts: list[Attempt], records: TrackRecords) -> None:
        self._attempts = attempts
        self._record = cache(lambda check: records(spec, check))
        self._may_fail = spec.repeat is not None and spec.repeat[0] < spec.repeat[1]

    @property
    def _failures(self) -> list[CheckResult]:
        checks = (check for attempt in self._attempts for check in attempt.checks)
        return [check for check in checks if check.status is Status.FAIL]

    @property
    def _suspects(self) -> list[CheckResult]:
        return [check for check in self._failures if self._record(check.check).can_regress]

    def _evidence(self) -> tuple[TrackRecord, list[bool]]:
        """The least reliable suspect's record, and whether each attempt cleared them all."""
        names = sorted({check.check for check in self._suspects})
        outcomes = []
        for attempt in self._attempts:
            statuses = [status_in(attempt.checks, name) for name in names]
            if Status.FAIL in statuses:
                outcomes.append(False)
            elif all(statuses):
                outcomes.append(True)
        return max(map(self._record, names), key=lambda record: record.doubt), outcomes

    @property
    def is_stuck(self) -> bool:
        return len(self._attempts) - len(self._evidence()[1]) >= _MAX_UNOBSERVED

    def so_far(self) -> Confirmation | None:
        """`unconfirmed` if it takes another attempt; None if there is nothing to confirm."""
        if not self._suspects:  # a known regression is not worth paying for again
            known = any(self._record(check.check).regressed for check in self._failures)
            return "regressed" if known else None
        if any(check.is_breach for check in self._suspects) and not self._may_fail:
            return "regressed"
        return confirm.confirmation(*self._evidence()) or "unconfirmed"

    def is_surely_worse(self) -> bool:
        return bool(self._suspects) and confirm.is_surely_worse(*self._evidence())


@dataclass
class CaseRunner:
    """Shared by the jobs of one run."""

    stage: Stage
    track_record: TrackRecords
    replays: Replays | None
    budget: Budget
    paid_for: dict[int, list[Attempt]] = field(default_factory=dict)
    """Kept here, so that an interrupt loses none."""

    async def result_of(self, spec: CaseSpec) -> CaseResult | None:
        """None if it takes a live attempt, and the budget is spent."""
        if (replays := self.replays) is None:
            return await self._live(spec, [])
        replay = replayed = None
        if recording := replays.to_try_first(spec):
            replay = await self.stage.replay(spec, recording, offline=replays.options.offline)
            replayed = self._replayed(spec, replay, replays)
            if replayed and (spec.case.id not in replays.canaries or self.budget.why_spent):
                return replayed
        if replays.options.offline:
            return _not_replayed(spec, replay)
        recorded: list[RecordedAttempt | None] = []
        if (result := await self._live(spec, recorded)) is None:
            return replayed
        # A replay finds what changed even if the live attempt went another way before it.
        if not replay and (recording := replays.to_explain(spec, result)):
            replay = await self.stage.replay(spec, recording, offline=False)
        more = {"recording": replays.keep(spec, result, recorded), "seen": replay and replay.seen}
        result = result.model_copy(update=more)
        replays.notice(result)
        return result

    def cut_short(self, spec: CaseSpec, why: str) -> CaseResult:
        skipped = grading.not_run(spec.case, Status.SKIPPED, why, Blame.SET_UP)
        return skipped.model_copy(update={"attempts": self.paid_for.get(spec.case.id, [])})

    def _replayed(self, spec: CaseSpec, replay: Replay, replays: Replays) -> CaseResult | None:
        """None if it no longer matches, or shows a failure that only live attempts can confirm."""
        if not (attempts := replay.attempts):
            return None
        status, options = grading.status_of(attempts, spec.repeat), replays.options
        suspicion = SuspectedRegression(spec, attempts, self.track_record)
        confirmation = suspicion.so_far() if status is Status.FAIL else None
        retries_flaky = options.changed and not options.affected
        is_in_doubt = confirmation == "unconfirmed" or (status is Status.FLAKY and retries_flaky)
        if is_in_doubt and self.stage.assistant.settings.confirm and not options.offline:
            return None
        result = grading.summarise(spec.case, attempts, status, confirmation)
        return replays.as_replayed(result, spec, replay.recording)

    async def _live(
        self, spec: CaseSpec, recorded: list[RecordedAttempt | None]
    ) -> CaseResult | None:
        """None if the budget ran out before there were attempts enough to tell."""
        repeat, attempts = spec.repeat, self.paid_for.setdefault(spec.case.id, [])
        assistant = self.stage.assistant

        async def attempt() -> None:
            made, its_recording = await self.stage.live(spec, records=self.replays is not None)
            self.budget.charge(made.trace)
            if not made.trace.met_the_limit:
                attempts.append(made)
                recorded.append(its_recording)

        planned = planned_attempts(spec, assistant.settings)
        while len(attempts) < planned and not self.budget.why_spent:
            await attempt()
        status = grading.status_of(attempts, repeat) if attempts else Status.SKIPPED
        is_open = status is Status.SKIPPED or (repeat is None and status is Status.PASS)
        if is_open and len(attempts) < planned:
            return None
        suspicion = SuspectedRegression(spec, attempts, self.track_record)
        # A flaky one is under --repeat, which says how many attempts are wanted.
        if assistant.backend.is_noisy and status is Status.FLAKY and suspicion.is_surely_worse():
            return grading.summarise(spec.case, attempts, Status.FAIL, "regressed")
        if status is not Status.FAIL or not assistant.backend.is_noisy:
            return grading.summarise(spec.case, attempts, status)
        while (confirmation := suspicion.so_far()) == "unconfirmed":
            if not assistant.settings.confirm or suspicion.is_stuck or self.budget.why_spent:
                break
            await attempt()
        if confirmation == "flaky" and repeat is None:
            status = grading.status_of(attempts, None)
        return grading.summarise(spec.case, attempts, status, confirmation)


def _not_replayed(spec: CaseSpec, replay: Replay | None) -> CaseResult:
    if replay is None:
        why = "it has no recording that can be used"
    elif replay.difference:
        why = f"its recording no longer matches: {replay.difference}"
    else:
        why = f"its recording could not be replayed: {replay.trouble}"
    advice = f"{why}. Run it without --offline"
    result = grading.not_run(spec.case, Status.UNVERIFIED, advice, Blame.SET_UP)
    return result.model_copy(update={"seen": replay and replay.seen})
