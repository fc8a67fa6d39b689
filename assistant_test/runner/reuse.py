"""Earlier results that still hold, on a backend with no model. A model's are replayed instead."""

from assistant_test.assistant.assistant import Assistant
from assistant_test.cases.sameness import has_masked_message, same_but_for_secrets
from assistant_test.checks.case_spec import CaseSpec
from assistant_test.data.result import ATTEMPT, ROUTING, CaseResult
from assistant_test.data.status import Status
from assistant_test.results.fingerprint import Fingerprint
from assistant_test.results.store import History
from assistant_test.stats.causes import dependencies, is_opaque
from assistant_test.stats.input_changes import changed_keys
from assistant_test.stats.past import unedited_results_of


class Reuse:
    """What our own router and note search read can be listed. What a program reads cannot."""

    def __init__(self, fingerprint: Fingerprint, assistant: Assistant, *, hasty: bool) -> None:
        """If `hasty`, a program is taken to depend on no more than is known; check that later."""
        self._hasty = hasty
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
            settled = result.status not in (Status.ERROR, Status.SKIPPED)
            is_wanted = result.status is Status.PASS if passes_only else settled
            if is_wanted and self._holds(result, run.inputs):
                spent_nothing = {"est_input_tokens": 0, "est_output_tokens": 0}
                origin = {"reused_from": result.reused_from or run.name}
                return result.model_copy(update=dict(spec.case) | spent_nothing | origin)
            return None
        return None

    def _asked_the_same(self, spec: CaseSpec, result: CaseResult) -> bool:
        if has_masked_message(result):
            return False
        wanted = [each.label for each in spec.expectations if spec.executes]
        graded = [each.check for each in result.checks if each.check not in (ROUTING, ATTEMPT)]
        repeat = spec.repeat[1] if spec.repeat else self._assistant.settings.repeat
        return same_but_for_secrets(graded, wanted) and len(result.attempts) >= repeat

    def _holds(self, result: CaseResult, then: dict[str, str]) -> bool:
        if not then or (is_opaque(result) and not self._hasty):
            return False
        now = self._fingerprint.inputs
        keys = dependencies(result, then | now, self._assistant.backend)
        self._fingerprint.cover(keys)
        return not changed_keys(keys, then, now)
