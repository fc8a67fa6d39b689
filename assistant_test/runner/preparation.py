"""All that is decided before anything is spent: the cases, and which need no attempt."""

from collections.abc import Callable

from assistant_test.assistant.assistant import Assistant
from assistant_test.backends.registry import identity_of, spec_for
from assistant_test.cases.sameness import has_masked_message, same_but_for_secrets
from assistant_test.checks.case_spec import CaseSpec
from assistant_test.data.result import ATTEMPT, ROUTING, CaseResult
from assistant_test.data.status import Status
from assistant_test.dryrun.files.mount_plan import MountPlan
from assistant_test.results import journal
from assistant_test.results.fingerprint import Fingerprint
from assistant_test.runner.budget import Budget, planned_attempts
from assistant_test.runner.evaluation import cannot_start
from assistant_test.runner.replays import Replays, reused
from assistant_test.runner.selection import RunOptions, Selection
from assistant_test.stats.case_history import unedited_results_of
from assistant_test.stats.causes import dependencies, is_opaque
from assistant_test.stats.confirm import TrackRecord
from assistant_test.stats.input_changes import changed_keys
from assistant_test.workspace.workspace import Workspace


def as_asked(workspace: Workspace, options: RunOptions) -> tuple[Workspace, RunOptions]:
    """The files afresh. To resume, the unfinished run's options, and its settings unless given."""
    if not options.resume:
        return workspace.reopen(), options
    request, _ = journal.read_unfinished(workspace.assistant.tests)
    no_budget = dict.fromkeys(["token_budget", "max_cost", "past_limit"])
    overrides = request.overrides | no_budget | workspace.overrides
    again: dict[str, object] = {"resume": True, "failed": False, "fail_fast": False}
    workspace = workspace.reopen(workspace.profile or request.profile, **overrides)
    again["ids"] = sorted({case.id for case in workspace.cases} & set(request.ids))
    return workspace, RunOptions.model_validate(request.options | again)


def fingerprint_of(assistant: Assistant) -> Fingerprint:
    identity = identity_of(assistant)
    return Fingerprint(assistant, f"{assistant.settings.backend} {identity.model}", identity.agent)


class Preparation:
    """A run before its first attempt: the cases, and the results that are known already."""

    def __init__(self, workspace: Workspace, options: RunOptions, *, hasty: bool = False) -> None:
        """If `hasty`, a program is taken to depend on no more than is known; check that later."""
        self.workspace = workspace
        self.options = options
        self._hasty = hasty
        self.assistant = assistant = workspace.assistant
        self.selection = Selection(workspace, options)
        self.identity = identity_of(assistant)
        self.fingerprint = fingerprint_of(assistant)
        self.history = workspace.history()
        self.mounts = MountPlan(assistant)
        if not options.offline:
            spec_for(assistant).require_prices(assistant)
        self.settled: dict[int, CaseResult] = {}
        for spec in self.selection.specs:
            if result := cannot_start(spec, assistant) or self._reused(spec):
                self.settled[spec.case.id] = result
        self.replays = Replays(workspace, options) if assistant.backend.has_model else None
        self.order: Callable[[CaseSpec], float] = lambda _: 0
        """The cases are tried from the lowest up, and otherwise as they stand in the file."""
        self.budget = Budget(assistant.settings)
        self.amend: Callable[[CaseSpec, TrackRecord], TrackRecord] = lambda _, record: record
        """For one who knows more of a check than the saved runs do."""

    @property
    def pending(self) -> list[CaseSpec]:
        specs = (spec for spec in self.selection.specs if spec.case.id not in self.settled)
        return sorted(specs, key=self.order)

    def _reused(self, spec: CaseSpec) -> CaseResult | None:
        """An earlier result that still holds. A model's is never reused, but replayed."""
        options = self.options
        is_wanted = (options.changed or options.affected) and not options.offline
        if not is_wanted or self.assistant.backend.has_model:
            return None
        for run, result in unedited_results_of(spec.case, self.history.unpinned):
            if self._asked_the_same(spec, result):
                is_settled = result.status not in (Status.ERROR, Status.SKIPPED)
                will_do = is_settled if options.affected else result.status is Status.PASS
                if not (will_do and self._holds(result, run.inputs)):
                    return None
                as_it_reads_now = result.model_copy(update=dict(spec.case))
                return reused(as_it_reads_now, result.reused_from or run.name)
            # After a pass that asked less, as in `routing`, an older result may still do.
            if result.status is not Status.PASS:
                return None
        return None

    def _asked_the_same(self, spec: CaseSpec, result: CaseResult) -> bool:
        if has_masked_message(result):
            return False
        wanted = [each.label for each in spec.expectations if spec.executes]
        graded = [each.check for each in result.checks if each.check not in (ROUTING, ATTEMPT)]
        repeat = planned_attempts(spec, self.assistant.settings)
        return same_but_for_secrets(graded, wanted) and len(result.attempts) >= repeat

    def _holds(self, result: CaseResult, then: dict[str, str]) -> bool:
        """What our own router and note search read can be listed. What a program reads cannot."""
        if not then or (is_opaque(result) and not self._hasty):
            return False
        now = self.fingerprint.inputs
        keys = dependencies(result, then | now, self.assistant.backend)
        self.fingerprint.cover(keys)
        return not changed_keys(keys, then, now)
