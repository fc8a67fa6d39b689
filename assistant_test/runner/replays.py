"""The recordings of one run: which belongs to which case, when to use it, and what to keep."""

import re
import uuid
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Literal

from assistant_test.assistant import Assistant
from assistant_test.checks.case_spec import CaseSpec
from assistant_test.data.case import Case
from assistant_test.data.problem import Problem
from assistant_test.data.result import CaseResult
from assistant_test.data.status import Status
from assistant_test.errors import describe
from assistant_test.replay.recording import Recording, Take
from assistant_test.results.recordings import Shelf
from assistant_test.text import digest

Use = Literal["to explain", "first", "always", "only"]
"""Recordings explain a flip in any run. `--changed` tries them first, `watch` also keeps a flaky
result, and `--offline` has nothing else."""


class Replays:
    """Finds each case's latest recording, and holds the new ones until the run has its name."""

    def __init__(
        self,
        assistant: Assistant,
        cases: Iterable[Case],
        scope: Iterable[str | None],
        use: Use,
        results: Callable[[CaseSpec], Iterator[CaseResult]],
    ) -> None:
        """`results` gives those of a case that were observed lately, newest first."""
        self.use = use
        self._is_repeated = assistant.settings.repeat > 1
        self._folder = assistant.recordings
        self._shelf = Shelf(self._folder, re.sub(r"[^\w.-]", "_", ".".join(filter(None, scope))))
        self._results = results
        self._new: dict[str, Recording | None] = {}
        self._names: dict[int, str] = {}
        seen: Counter[str] = Counter()
        for case in cases:  # by its messages, so that renumbering loses nothing
            seen[messages := str([case.before, case.input])] += 1
            self._names[case.id] = f"{messages} {seen[messages]}"

    def _key(self, case_id: int, *, executes: bool) -> str:
        return digest(f"{self._names[case_id]} {executes}")

    def come_first(self, spec: CaseSpec) -> bool:
        """`--repeat` asks for new evidence."""
        is_repeated = self._is_repeated and not spec.repeat
        return self.use == "only" or (self.use != "to explain" and not is_repeated)

    def has(self, spec: CaseSpec) -> bool:
        return self._shelf.has(self._key(spec.case.id, executes=spec.executes))

    def latest(self, spec: CaseSpec) -> Recording | None:
        """None if the case has failed since, as on another device: a replay would undo that."""
        recording = self._shelf.load(self._key(spec.case.id, executes=spec.executes))
        last = next(self._results(spec), None) if recording and self.use != "only" else None
        is_outdated = (
            recording and last and last.status is not Status.PASS and last.recording != recording.id
        )
        return None if is_outdated else recording

    def was_redrawn(self, spec: CaseSpec) -> bool:
        """Whether the case was tried again, with nothing changed, and only then passed."""
        last = next((each for each in self._results(spec) if not each.reused_from), None)
        return bool(last and last.status is Status.PASS and last.seen and not last.seen.difference)

    def keep(self, spec: CaseSpec, result: CaseResult, takes: list[Take | None]) -> str | None:
        """`takes` are those of the result's attempts. Returns the new recording's id."""
        if result.status in (Status.ERROR, Status.SKIPPED):
            return None
        chosen = [takes[at] for at in _telling(spec, result)]
        whole = [take for take in chosen if take]
        recording = Recording(uuid.uuid4().hex[:12], whole) if len(whole) == len(chosen) else None
        self._new[self._key(spec.case.id, executes=spec.executes)] = recording
        return recording.id if recording else None

    def save(self, run: str) -> list[Problem]:
        try:
            for key, recording in self._new.items():
                if recording:
                    self._shelf.save(key, Recording(recording.id, recording.takes, run))
                else:
                    self._shelf.discard(key)
        except OSError as error:
            message = f"the recordings were not saved: {describe(error)}. Set `recordings`."
            return [Problem.warning(str(self._folder), None, message)]
        with suppress(OSError):  # another run may be tidying too
            if self._new:
                ways = ((each, executes) for each in self._names for executes in (True, False))
                self._shelf.keep_only({self._key(each, executes=how) for each, how in ways})
        return []


def _telling(spec: CaseSpec, result: CaseResult) -> list[int]:
    """The attempts that, graded again, give the same status."""
    attempts = result.attempts
    if spec.repeat:
        return list(range(min(spec.repeat[1], len(attempts))))
    chosen = [next(at for at, each in enumerate(attempts) if each.checks == result.checks)]
    passes = (at for at, each in enumerate(attempts) if each.status is Status.PASS)
    return [*chosen, next(passes)] if result.status is Status.FLAKY else chosen
