"""The recordings of one run: which belongs to which case, when to use it, and what to keep."""

import math
import re
import uuid
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from itertools import islice

from assistant_test.backends.registry import identity_of
from assistant_test.cases.sameness import lasting_names
from assistant_test.checks.case_spec import CaseSpec
from assistant_test.data.problem import Problem
from assistant_test.data.result import CaseResult
from assistant_test.data.status import Status
from assistant_test.errors import describe
from assistant_test.replay.recording import RecordedAttempt, Recording
from assistant_test.results import journal
from assistant_test.results.recordings import RecordingStore
from assistant_test.results.run_file import NAME_FORMAT
from assistant_test.runner.selection import RunOptions
from assistant_test.runner.stage import came_out_otherwise
from assistant_test.stats.case_history import LOOK_BACK, results_for_messages
from assistant_test.text.strings import digest, plural
from assistant_test.workspace.workspace import Workspace

_DAYS_OF_GRACE = 7
"""A sync client may bring cases.md in halves, so a recording outlives its row for a while."""


class Replays:
    """Finds each case's latest recording, and keeps the new ones.

    Recordings explain a flip in any run. `--changed` tries them first, `watch` also keeps a flaky
    result, and `--offline` has nothing else.
    """

    def __init__(self, workspace: Workspace, options: RunOptions) -> None:
        assistant, backend = workspace.assistant, workspace.assistant.settings.backend
        scope = ".".join(filter(None, [backend, workspace.profile, workspace.one_off]))
        self.options = options
        self.canaries: set[int] = set()
        """The cases that are to run live although their recordings hold."""
        self._more_on_drift: set[int] = set()
        self.finished = set(journal.read_unfinished(assistant.tests)[1] if options.resume else [])
        """The recordings of the run that is being resumed."""
        self._workspace = workspace
        self._history = workspace.history().unpinned
        self._agent = identity_of(assistant).agent
        self._max_age = assistant.settings.max_age
        self._assistant = assistant
        self._store = RecordingStore(assistant, re.sub(r"[^\w.-]", "_", scope))
        self._doubtful: dict[str, list[int]] = {}
        """The cases that were replayed offline on a recording that `--changed` would not trust."""
        self._has_kept_any = False
        self._failure: OSError | None = None
        self._started = datetime.now().strftime(NAME_FORMAT)
        self._names = lasting_names(workspace.cases)

    def keep_watch(self, canaries: set[int], more_on_drift: set[int]) -> None:
        """For the guard. Its canaries find a drift, so a recording may have any age."""
        self.canaries, self._more_on_drift = canaries, more_on_drift
        self._max_age = math.inf

    def notice(self, result: CaseResult) -> None:
        """If the model has drifted on one case, it may have on others."""
        is_unexplained = result.seen is not None and result.seen.difference is None
        if result.confirmation == "regressed" and is_unexplained and len(result.attempts) > 1:
            self.canaries |= self._more_on_drift

    def _results(self, spec: CaseSpec) -> Iterator[CaseResult]:
        """Those of a case that were observed lately, newest first."""
        for _, result in islice(results_for_messages(spec.case, self._history), LOOK_BACK):
            if result.executed == spec.executes and result.status.observed:
                yield result

    def _key(self, case_id: int, *, executes: bool) -> str:
        return digest(f"{self._names[case_id]} {executes}")

    def to_try_first(self, spec: CaseSpec) -> Recording | None:
        """The recording that could spare a live attempt. `--repeat` asks for new evidence."""
        if self.options.offline:
            return self.latest(spec)
        wants_new_evidence = self._assistant.settings.repeat > 1 and not spec.repeat
        is_wanted = (self.options.changed or self.options.affected) and not wants_new_evidence
        recording = self.latest(spec) if is_wanted or self.finished else None
        if recording is None or self._doubts_about(recording):
            return None
        return recording if is_wanted or recording.id in self.finished else None

    def as_replayed(self, result: CaseResult, spec: CaseSpec, recording: Recording) -> CaseResult:
        """It names the run that made the recording, or else the time at which that began."""
        for doubt in self._doubts_about(recording):
            self._doubtful.setdefault(doubt, []).append(spec.case.id)
        origin = recording.run
        for run, earlier in islice(results_for_messages(spec.case, self._history), LOOK_BACK):
            if earlier.recording == recording.id:
                origin = earlier.reused_from or run.name
                break
        marks = {"replayed": True, "recording": recording.id, "recorded_at": recording.made}
        return reused(result, origin).model_copy(update=marks)

    def latest(self, spec: CaseSpec) -> Recording | None:
        """None if the case has failed since, as on another device: a replay would undo that."""
        recording = self._store.load(self._key(spec.case.id, executes=spec.executes))
        if recording and self._agent and not recording.agent:  # format 1 left that to the run
            made_by = self._workspace.store.runs(lambda file: file.path.stem == recording.run)
            recording.agent = next((run.agent for run in made_by), None)
        last = next(self._results(spec), None) if recording and not self.options.offline else None
        if recording and last and last.status is not Status.PASS and last.recording != recording.id:
            return None
        return recording

    def _doubts_about(self, recording: Recording) -> list[str]:
        """Why only `--offline` takes it: the model may answer otherwise by now."""
        doubts = []
        if recording.agent != self._agent:
            doubts.append(
                f"recorded with Claude Code {recording.agent or 'of an unknown version'}, and "
                f"replayed on {self._agent}"
            )
        if recording.days_old > self._max_age:
            age = plural(int(recording.days_old), "day")
            doubts.append(f"recorded {age} ago, which is past `max-age`")
        return doubts

    @property
    def problems(self) -> list[Problem]:
        advice = "Run `assistant-test --changed` to record again."
        return [
            Problem.warning("recordings", None, f"{plural(len(ids), 'case')} {doubt}. {advice}")
            for doubt, ids in self._doubtful.items()
        ]

    def to_explain(self, spec: CaseSpec, result: CaseResult) -> Recording | None:
        """The recording that a live result departs from. None for a new case, or two passes."""
        last = next(self._results(spec), None) if result.status.observed else None
        if last is None or {last.status, result.status} == {Status.PASS}:
            return None
        recording = self.latest(spec)
        for attempt in result.attempts:
            if recording and came_out_otherwise(attempt, recording.attempts[0]):
                return recording
        return None

    def was_redrawn(self, spec: CaseSpec) -> bool:
        """Whether the case was tried again, with nothing changed, and only then passed."""
        last = next((each for each in self._results(spec) if not each.reused_from), None)
        return bool(last and last.status is Status.PASS and last.seen and not last.seen.difference)

    def keep(
        self, spec: CaseSpec, result: CaseResult, recorded_attempts: list[RecordedAttempt | None]
    ) -> str | None:
        """Returns the id of the new recording."""
        if result.status in (Status.ERROR, Status.SKIPPED):
            return None
        chosen = [recorded_attempts[at] for at in _deciding_attempts(spec, result)]
        whole = [recorded for recorded in chosen if recorded]
        key = self._key(spec.case.id, executes=spec.executes)
        recording = Recording(uuid.uuid4().hex[:12], whole, self._started, self._agent)
        self._has_kept_any = True
        try:  # at once, so that a run that is killed need not pay for it again
            if len(whole) == len(chosen):
                self._store.save(key, recording)
                return recording.id
            self._store.discard(key)
        except OSError as error:
            self._failure = error
        return None

    def tidy_up(self) -> list[Problem]:
        if self._failure:
            message = f"the recordings were not saved: {describe(self._failure)}. Set `recordings`."
            return [Problem.warning(str(self._assistant.recordings), None, message)]
        if self._has_kept_any and not self._workspace.case_file.problems:  # else it may hide cases
            keys = {self._key(each, executes=how) for each in self._names for how in (True, False)}
            with suppress(OSError):  # another run may be tidying too
                self._store.keep_only(keys, max(self._assistant.settings.max_age, _DAYS_OF_GRACE))
        return []


def reused(result: CaseResult, origin: str | None) -> CaseResult:
    """As one that comes from the run `origin`, and has cost nothing this time."""
    free = {"est_input_tokens": 0, "est_output_tokens": 0}
    return result.model_copy(update=free | {"reused_from": origin})


def _deciding_attempts(spec: CaseSpec, result: CaseResult) -> list[int]:
    """The attempts that, graded again, give the same status."""
    attempts = result.attempts
    if spec.repeat:
        return list(range(min(spec.repeat[1], len(attempts))))
    chosen = [next(at for at, each in enumerate(attempts) if each.checks == result.checks)]
    passes = (at for at, each in enumerate(attempts) if each.status is Status.PASS)
    return [*chosen, next(passes)] if result.status is Status.FLAKY else chosen
