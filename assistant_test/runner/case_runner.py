"""Takes one case to its result: by a replay if that matches, else by as many attempts as needed."""

from collections.abc import Callable
from functools import cache

from assistant_test.assistant.assistant import Assistant
from assistant_test.checks import outcome
from assistant_test.checks.case_spec import CaseSpec
from assistant_test.data.reason import Blame
from assistant_test.data.result import Attempt, CaseResult, CheckResult, Confirmation
from assistant_test.data.status import Status
from assistant_test.replay.recording import RecordedAttempt
from assistant_test.runner.attempts import Attempts, Replay, came_out_otherwise
from assistant_test.runner.budget import Budget
from assistant_test.runner.replays import Replays
from assistant_test.stats import confirm
from assistant_test.stats.case_history import status_in
from assistant_test.stats.confirm import TrackRecord

TrackRecords = Callable[[CaseSpec, str], TrackRecord]
"""Gives the record of one check of a case."""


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
    def unobserved(self) -> int:
        return len(self._attempts) - len(self._evidence()[1])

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


_MAX_UNOBSERVED = 3
"""Reruns that may end in an error before confirming is given up."""


class CaseRunner:
    """Shared by the jobs of one run."""

    def __init__(
        self,
        assistant: Assistant,
        attempts: Attempts,
        records: TrackRecords,
        replays: Replays | None,
        budget: Budget,
    ) -> None:
        self.budget = budget
        self.paid_for: dict[int, list[Attempt]] = {}
        """Kept here, so that an interrupt loses none."""
        self._settings = assistant.settings
        self._is_noisy = assistant.backend.is_noisy
        self._attempts = attempts
        self._records = records
        self._replays = replays

    async def result_of(self, spec: CaseSpec) -> CaseResult | None:
        """None if it takes a live attempt, and the budget is spent."""
        replays, replay, replayed = self._replays, None, None
        offline = replays is not None and replays.options.offline
        if replays and (recording := replays.to_try_first(spec)):
            replay = await self._attempts.replay(spec, recording, offline=offline)
            replayed = self._replayed(spec, replay, replays)
            if replayed and (spec.case.id not in replays.canaries or self.budget.why_spent):
                return replayed
        if offline:
            return _not_replayed(spec, replay)
        recorded_attempts: list[RecordedAttempt | None] = []
        result = await self._live(spec, recorded_attempts)
        if replays is None or result is None:
            return result or replayed
        replay = replay or await self._to_explain(spec, result, replays)
        more = {
            "recording": replays.keep(spec, result, recorded_attempts),
            "seen": replay and replay.seen,
        }
        result = result.model_copy(update=more)
        replays.notice(result)
        return result

    def _replayed(self, spec: CaseSpec, replay: Replay, replays: Replays) -> CaseResult | None:
        """None if it no longer matches, or shows a failure that only live attempts can confirm."""
        if not (attempts := replay.attempts):
            return None
        status = outcome.status_of(attempts, spec.repeat)
        suspicion = SuspectedRegression(spec, attempts, self._records)
        confirmation = suspicion.so_far() if status is Status.FAIL else None
        options = replays.options
        retries_flaky = options.changed and not options.affected
        is_in_doubt = confirmation == "unconfirmed" or (status is Status.FLAKY and retries_flaky)
        if is_in_doubt and self._settings.confirm and not options.offline:
            return None
        recording = replay.recording
        replays.note_replay(spec, recording)
        marks = {
            "reused_from": replays.run_of(spec, recording),
            "replayed": True,
            "recording": recording.id,
        }
        free = {"est_input_tokens": 0, "est_output_tokens": 0, "recorded_at": recording.made}
        return outcome.summarise(spec.case, attempts, status, confirmation).model_copy(
            update=marks | free
        )

    async def _to_explain(
        self, spec: CaseSpec, result: CaseResult, replays: Replays
    ) -> Replay | None:
        """A replay finds what changed even if the live attempt went another way before it."""
        if not (result.status.observed and replays.may_have_flipped(spec, result)):
            return None
        recording = replays.latest(spec)
        if recording and any(
            came_out_otherwise(each, recording.attempts[0]) for each in result.attempts
        ):
            return await self._attempts.replay(spec, recording, offline=False)
        return None

    async def _live(
        self, spec: CaseSpec, recorded_attempts: list[RecordedAttempt | None]
    ) -> CaseResult | None:
        """None if the budget ran out before there were attempts enough to tell."""
        repeat, attempts = spec.repeat, self.paid_for.setdefault(spec.case.id, [])

        async def attempt() -> None:
            made, recorded = await self._attempts.live(spec, records=self._replays is not None)
            self.budget.charge(made.trace)
            if not made.trace.met_the_limit:
                attempts.append(made)
                recorded_attempts.append(recorded)

        planned = repeat[1] if repeat else self._settings.repeat
        while len(attempts) < planned and not self.budget.why_spent:
            await attempt()
        status = outcome.status_of(attempts, repeat) if attempts else Status.SKIPPED
        is_open = status is Status.SKIPPED or (repeat is None and status is Status.PASS)
        if is_open and len(attempts) < planned:
            return None
        if status not in (Status.FAIL, Status.FLAKY) or not self._is_noisy:
            return outcome.summarise(spec.case, attempts, status)
        suspicion = SuspectedRegression(spec, attempts, self._records)
        if status is Status.FLAKY:  # under --repeat, which says how many attempts are wanted
            if suspicion.is_surely_worse():
                return outcome.summarise(spec.case, attempts, Status.FAIL, "regressed")
            return outcome.summarise(spec.case, attempts, status)
        while (confirmation := suspicion.so_far()) == "unconfirmed" and self._may_rerun(suspicion):
            await attempt()
        if confirmation == "flaky" and repeat is None:
            status = outcome.status_of(attempts, None)
        return outcome.summarise(spec.case, attempts, status, confirmation)

    def _may_rerun(self, suspicion: SuspectedRegression) -> bool:
        stuck = suspicion.unobserved >= _MAX_UNOBSERVED
        return self._settings.confirm and not stuck and not self.budget.why_spent


def _not_replayed(spec: CaseSpec, replay: Replay | None) -> CaseResult:
    if replay is None:
        why = "it has no recording that can be used"
    elif replay.difference:
        why = f"its recording no longer matches: {replay.difference}"
    else:
        why = f"its recording could not be replayed: {replay.trouble}"
    result = outcome.not_run(
        spec.case, Status.UNVERIFIED, f"{why}. Run it without --offline", Blame.SET_UP
    )
    return result.model_copy(update={"seen": replay and replay.seen})
