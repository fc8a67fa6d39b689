"""Earlier results that still hold, for `--changed`, `--resume` and `watch`."""

from collections.abc import Iterator

from assistant_test.assistant import Assistant
from assistant_test.checks.case_spec import CaseSpec
from assistant_test.data.result import ATTEMPT, ROUTING, CaseResult
from assistant_test.data.status import Status
from assistant_test.results.fingerprint import Fingerprint
from assistant_test.results.journal import Entry, Heading
from assistant_test.results.store import History
from assistant_test.stats.dependencies import changed, dependencies, is_opaque
from assistant_test.stats.past import is_edited, unedited_results_of


class Reuse:
    """Finds an earlier result of a case that nothing has outdated since."""

    def __init__(self, fingerprint: Fingerprint, assistant: Assistant) -> None:
        self._fingerprint = fingerprint
        self._assistant = assistant

    def from_history(
        self, spec: CaseSpec, history: History, *, passes_only: bool
    ) -> CaseResult | None:
        for run, result in unedited_results_of(spec.case, history):
            if not self._asked_the_same(spec, result):
                if result.status is Status.PASS:
                    continue  # as after `routing`; an older result may have asked the same
                return None
            good = result.status is Status.PASS and not is_opaque(result)
            settled = result.status not in (Status.ERROR, Status.SKIPPED)
            if (good if passes_only else settled) and self._holds(result, run.inputs):
                spent_nothing = {"est_input_tokens": 0, "est_output_tokens": 0}
                origin = {"reused_from": result.reused_from or run.name}
                return result.model_copy(update=dict(spec.case) | spent_nothing | origin)
            return None
        return None

    def from_journal(
        self, specs: list[CaseSpec], heading: Heading, entries: list[Entry]
    ) -> Iterator[CaseResult]:
        by_id = {entry.result.id: entry for entry in entries}
        for spec in specs:
            entry = by_id.get(spec.case.id)
            if entry is None or entry.result.status in (Status.ERROR, Status.SKIPPED):
                continue
            same = not is_edited(entry.result, spec.case) and self._asked_the_same(
                spec, entry.result
            )
            if same and self._holds(entry.result, heading.inputs | entry.inputs):
                yield entry.result.model_copy(update=dict(spec.case))

    def _asked_the_same(self, spec: CaseSpec, result: CaseResult) -> bool:
        wanted = {each.label for each in spec.expectations if spec.executes}
        graded = {check.check for check in result.checks} - {ROUTING, ATTEMPT}
        repeat = spec.repeat[1] if spec.repeat else self._assistant.settings.repeat
        return wanted == graded and len(result.attempts) >= repeat

    def _holds(self, result: CaseResult, then: dict[str, str]) -> bool:
        now = self._fingerprint.inputs
        keys = dependencies(result, then | now, self._assistant.backend)
        self._fingerprint.cover(keys)
        return bool(then) and not changed(keys, then, now)
