"""`guard`: runs the cases, audits what is new, and tells the owner only what they need to know."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import partial
from pathlib import Path

from filelock import FileLock, Timeout

from assistant_test.checks.case_spec import CaseSpec
from assistant_test.data.problem import Problem
from assistant_test.data.run import Run
from assistant_test.data.status import Status
from assistant_test.disk import files
from assistant_test.errors import AssistantTestError, describe
from assistant_test.guard import alert_delivery, alert_text, compaction
from assistant_test.guard.new_conversations import review
from assistant_test.report import note
from assistant_test.report.audit_report import in_one_line
from assistant_test.results.guard_state import GuardState, path_of_state
from assistant_test.results.store import History
from assistant_test.runner.budget import UNATTENDED_BUDGET
from assistant_test.runner.preparation import Preparation
from assistant_test.runner.run import Progress, carry_out
from assistant_test.runner.selection import RunOptions
from assistant_test.stats.case_history import unedited_results_of
from assistant_test.text.masking import redacted
from assistant_test.workspace.workspace import Workspace

_OPTIONS = RunOptions(affected=True)


class GuardIsRunningError(AssistantTestError):
    """Another guard has the vault. That is no trouble to tell the owner of."""


def scope_of(backend: str | None, profile: str | None) -> str:
    """Guards that were asked for other backends or profiles each have their own news."""
    return f"{backend or ''}/{profile or ''}"


def prepare_night(workspace: Workspace) -> Preparation:
    cap = workspace.assistant.settings.token_budget
    if workspace.assistant.backend.has_model:
        cap = cap or UNATTENDED_BUDGET
    workspace = workspace.reopen(token_budget=cap, repeat=1, confirm=True)
    prepared = Preparation(workspace, _OPTIONS)
    if prepared.replays:
        prepared.replays.keep_watch(workspace.assistant.settings.canary)
    prepared.order = partial(_last_tried, prepared.history.unpinned)
    prepared.alerts = True
    return prepared


def _last_tried(history: History, spec: CaseSpec) -> float:
    """When a live attempt last settled the case. One that broke down or was cut off did not."""
    for run, result in unedited_results_of(spec.case, history):
        if result.confirmation == "unconfirmed" or result.status is Status.ERROR:
            return 0
        if result.attempts and result.status is not Status.SKIPPED:
            return (result.recorded_at or run.timestamp).timestamp()
    return 0


async def guard(
    tests: Path, scope: str, open_workspace: Callable[[], Workspace], progress: Progress | None
) -> Run:
    """Raises what kept it from running, once the owner has been told."""
    with _alone(tests):
        night = _Night(tests, scope)
        try:
            run = await night.carry_out(open_workspace, progress)
        except Exception as error:  # whatever it is, silence would say that all is well
            night.cannot_run(redacted(describe(error)))
            raise
        finally:
            undelivered = night.tell_the_owner()
        run = run.model_copy(update={"problems": [*run.problems, *night.problems, *undelivered]})
        return note.noted(run, night.workspace, _OPTIONS) if night.workspace else run


@contextmanager
def _alone(tests: Path) -> Iterator[None]:
    try:
        lock = FileLock(files.lock_file(path_of_state(tests))).acquire(timeout=0)
    except Timeout:
        raise GuardIsRunningError("Another guard is running on this vault.") from None
    with lock:
        yield


class _Night:
    def __init__(self, tests: Path, scope: str) -> None:
        self.workspace: Workspace | None = None
        self.problems: list[Problem] = []
        self._tests = tests
        self._scope = scope
        self._state = GuardState.load(tests)
        self._alerts: list[alert_text.Alert] = []

    async def carry_out(
        self, open_workspace: Callable[[], Workspace], progress: Progress | None
    ) -> Run:
        workspace = self.workspace = open_workspace()
        self._state.alert = workspace.assistant.settings.alert
        findings = review(workspace, self._state, self._state.last_run).incidents
        self._alerts += alert_text.of_conversations(findings)
        self.problems += [Problem.warning("audit", None, in_one_line(each)) for each in findings]
        prepared = prepare_night(workspace)
        workspace = self.workspace = prepared.workspace
        run = await carry_out(prepared, progress)
        if run.verdict != "interrupted":
            known = self._state.open.get(self._scope, [])
            of_run, self._state.open[self._scope] = alert_text.of_run(run, workspace, known)
            self._alerts[:0] = of_run
        if run.name:
            with suppress(AssistantTestError, OSError):  # it only saves room
                self._state.runs = compaction.thin(workspace.store, [*self._state.runs, run.name])
        return run

    def cannot_run(self, why: str) -> None:
        known = self._state.open.setdefault(self._scope, [])
        if (key := alert_text.key_of_trouble(why)) not in known:
            known.append(key)
            self._alerts.insert(0, alert_text.cannot_run(why))
        with suppress(AssistantTestError, OSError):
            if self._tests.is_dir():
                note.write_trouble(
                    self._tests, f"The guard stopped on {datetime.now():%Y-%m-%d}: {why}"
                )

    def tell_the_owner(self) -> list[Problem]:
        """The alert is saved first, so that it is not lost if the guard is killed."""
        state, folder = self._state, self._tests.parents[1]
        folders = [str(Path.home()), str(folder)]
        if self.workspace:
            folder = self.workspace.assistant.project
        if self._alerts:
            state.undelivered.append(alert_text.as_text(self._alerts, [*folders, str(folder)]))
        state.last_run = datetime.now().astimezone()
        state.save(self._tests)
        failure = alert_delivery.deliver_waiting(state, folder)
        state.save(self._tests)
        if failure:
            message = f"the alert was not delivered, and will be tried again: {failure}"
            return [Problem.warning("settings.md", None, redacted(message))]
        return []
