"""All that is decided before anything is spent: the jobs, and which need no attempt."""

from dataclasses import dataclass

from assistant_test.backends.registry import BACKENDS
from assistant_test.backends.spec import Identity
from assistant_test.data.result import CaseResult
from assistant_test.results import journal
from assistant_test.results.fingerprint import Fingerprint
from assistant_test.results.store import History
from assistant_test.runner.evaluate import cannot_start
from assistant_test.runner.options import RunOptions
from assistant_test.runner.reuse import Reuse
from assistant_test.runner.selection import Job, Selection, select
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
    def pending(self) -> list[Job]:
        return [job for job in self.selection.jobs if job.case.id not in self.settled]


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
    history = workspace.store.history(assistant.settings.backend, workspace.profile)
    reuse = Reuse(fingerprint, assistant)
    settled = {}
    if options.resume:
        done = reuse.from_journal(selection.jobs, *journal.read_unfinished(assistant.tests))
        settled = {result.id: result for result in done}
    for job in selection.jobs:
        result = cannot_start(job, assistant) or settled.get(job.case.id)
        if result is None and (options.changed or options.affected):
            result = reuse.from_history(job, history.unpinned, passes_only=not options.affected)
        if result:
            settled[job.case.id] = result
    return Preparation(workspace, options, selection, identity, fingerprint, history, settled)
