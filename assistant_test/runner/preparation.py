"""All that is decided before anything is spent: the cases, and which need no attempt."""

from dataclasses import dataclass

from assistant_test.backends.registry import BACKENDS
from assistant_test.backends.spec import Identity
from assistant_test.checks.case_spec import CaseSpec
from assistant_test.data.result import CaseResult
from assistant_test.results import journal
from assistant_test.results.fingerprint import Fingerprint
from assistant_test.results.store import History
from assistant_test.runner.evaluation import cannot_start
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

    @property
    def pending(self) -> list[CaseSpec]:
        return [spec for spec in self.selection.specs if spec.case.id not in self.settled]


def resumed(workspace: Workspace) -> tuple[Workspace, RunOptions]:
    """The settings and options of the unfinished run. Settings given now win."""
    heading, _ = journal.read_unfinished(workspace.assistant.tests)
    overrides = {**heading.overrides, "token_budget": None, **workspace.overrides}
    again: dict[str, object] = {"resume": True, "failed": False, "fail_fast": False}
    workspace = workspace.reopen(workspace.profile or heading.profile, **overrides)
    again["ids"] = sorted({case.id for case in workspace.cases} & set(heading.ids))
    return workspace, RunOptions.model_validate(heading.options | again)


def prepare(workspace: Workspace, options: RunOptions) -> Preparation:
    assistant = workspace.assistant
    selection = select(workspace, options)
    identity = BACKENDS[assistant.settings.backend].identify(assistant.settings)
    fingerprint = Fingerprint(
        assistant, f"{assistant.settings.backend} {identity.model}", identity.agent
    )
    history = workspace.history(options.at)
    reuse = Reuse(fingerprint, assistant)
    settled = {}
    if options.resume:
        done = reuse.from_journal(selection.specs, *journal.read_unfinished(assistant.tests))
        settled = {result.id: result for result in done}
    for spec in selection.specs:
        result = cannot_start(spec, assistant) or settled.get(spec.case.id)
        if result is None and (options.changed or options.affected):
            result = reuse.from_history(spec, history.unpinned, passes_only=not options.affected)
        if result:
            settled[spec.case.id] = result
    return Preparation(workspace, options, selection, identity, fingerprint, history, settled)
