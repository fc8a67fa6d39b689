"""All that is decided before anything is spent: the cases, and which need no attempt."""

from collections.abc import Callable
from dataclasses import dataclass

from assistant_test.backends.registry import identity_of, spec_for
from assistant_test.backends.spec import Identity
from assistant_test.checks.case_spec import CaseSpec
from assistant_test.data.result import CaseResult
from assistant_test.dryrun.files.mount_plan import MountPlan
from assistant_test.results import journal
from assistant_test.results.fingerprint import Fingerprint
from assistant_test.results.store import History
from assistant_test.runner.evaluation import cannot_start
from assistant_test.runner.replays import Replays, Use
from assistant_test.runner.reuse import Reuse
from assistant_test.runner.selection import RunOptions, Selection, select
from assistant_test.workspace.workspace import Workspace


@dataclass(frozen=True)
class Preparation:
    """A run before its first attempt: the cases, and the results that are known already."""

    workspace: Workspace
    options: RunOptions
    selection: Selection
    identity: Identity
    fingerprint: Fingerprint
    history: History
    settled: dict[int, CaseResult]
    mounts: MountPlan
    replays: Replays | None
    """None on a backend with no model."""
    order: Callable[[CaseSpec], float] = lambda _: 0
    """The cases are tried from the lowest up, and otherwise as they stand in the file."""
    alerts: bool = False
    """A regression sends an alert, so confirming asks for more evidence."""

    @property
    def pending(self) -> list[CaseSpec]:
        specs = (spec for spec in self.selection.specs if spec.case.id not in self.settled)
        return sorted(specs, key=self.order)


def resumed(workspace: Workspace) -> tuple[Workspace, RunOptions]:
    """The settings and options of the unfinished run. Settings given now win."""
    request, _ = journal.read_unfinished(workspace.assistant.tests)
    overrides = (
        request.overrides
        | dict.fromkeys(["token_budget", "max_cost", "past_limit"])
        | workspace.overrides
    )
    again: dict[str, object] = {"resume": True, "failed": False, "fail_fast": False}
    workspace = workspace.reopen(workspace.profile or request.profile, **overrides)
    again["ids"] = sorted({case.id for case in workspace.cases} & set(request.ids))
    return workspace, RunOptions.model_validate(request.options | again)


def prepare(workspace: Workspace, options: RunOptions, *, hasty: bool = False) -> Preparation:
    assistant = workspace.assistant
    selection = select(workspace, options)
    identity = identity_of(assistant)
    fingerprint = Fingerprint(
        assistant, f"{assistant.settings.backend} {identity.model}", identity.agent
    )
    history = workspace.history(options.at)
    mounts = MountPlan(assistant)
    if not options.offline:
        spec_for(assistant).require_prices(assistant)
    has_model, reuse = assistant.backend.has_model, Reuse(fingerprint, assistant, hasty=hasty)
    may_reuse = (options.changed or options.affected) and not options.offline and not has_model
    settled = {}
    for spec in selection.specs:
        result = cannot_start(spec, assistant)
        if result is None and may_reuse:
            result = reuse.from_history(spec, history.unpinned, passes_only=not options.affected)
        if result:
            settled[spec.case.id] = result
    replays = replays_for(workspace, options) if has_model else None
    return Preparation(
        workspace, options, selection, identity, fingerprint, history, settled, mounts, replays
    )


def replays_for(workspace: Workspace, options: RunOptions) -> Replays:
    use: Use = "to explain"
    if options.offline:
        use = "only"
    elif options.affected:
        use = "always"
    elif options.changed:
        use = "first"
    finished = journal.read_unfinished(workspace.assistant.tests)[1] if options.resume else []
    return Replays(workspace, options.at, use, finished)
