"""`guard`: runs the cases, audits what is new, and tells the owner only what they need to know."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path

from filelock import FileLock, Timeout

from assistant_test.data.problem import Problem, with_problems
from assistant_test.data.run import Run
from assistant_test.disk import files
from assistant_test.errors import AssistantTestError, describe
from assistant_test.guard import alert_delivery, channel_alert, compaction, open_problems, weekly
from assistant_test.guard.lost_memory import emptied_since_last_night
from assistant_test.guard.new_conversations import Review, review
from assistant_test.guard.nightly_run import OPTIONS, NightlyRun
from assistant_test.guard.open_problems import Stocktake
from assistant_test.guard.run_problems import NO_MODEL, RunProblems, trouble
from assistant_test.guard.second_look import look_again
from assistant_test.report import note
from assistant_test.report.audit_report import in_one_line, title_of
from assistant_test.results.guard_state import GuardState, OpenProblem, Watch, path_of_state
from assistant_test.runner.run import Progress, carry_out
from assistant_test.settings import loader
from assistant_test.text.masking import redacted
from assistant_test.workspace.workspace import Workspace

_JOBS = "the jobs"
"""The subject of what the audit finds to be still wrong."""


class GuardIsRunningError(AssistantTestError):
    """Another guard has the vault. That is no trouble to tell the owner of."""


def scope_of(backend: str | None, profile: str | None) -> str:
    """Guards that were asked for other backends or profiles each have their own problems."""
    return f"{backend or ''}/{profile or ''}"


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
            night.tell_the_owner()
        run = with_problems(run, night.warnings)
        return note.noted(run, night.workspace, OPTIONS) if night.workspace else run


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
        self.warnings: list[Problem] = []
        self._tests = tests
        self._began = datetime.now().astimezone()
        self._state = GuardState.load(tests)
        self._watch = self._state.watches.setdefault(scope, Watch())
        self._survey = Stocktake(is_partial=True)
        self._run: Run | None = None
        self._is_interrupted = True

    async def carry_out(
        self, open_workspace: Callable[[], Workspace], progress: Progress | None
    ) -> Run:
        workspace = self._open(open_workspace)
        seen = self._audit(workspace)
        prepared = NightlyRun(workspace, self._watch.have_passed, seen.use, seen.troubled)
        workspace = self.workspace = prepared.workspace
        run = await carry_out(prepared, progress)
        if run.verdict != "interrupted":
            run = await self._take_stock(run, prepared)
        if run.name:
            with suppress(AssistantTestError, OSError):  # it only saves room
                self._state.runs = compaction.thin(workspace.store, [*self._state.runs, run.name])
        if not workspace.assistant.backend.has_model:
            self._warn(loader.FILE_NAME, f"{NO_MODEL}.")
        return run

    def _open(self, open_workspace: Callable[[], Workspace]) -> Workspace:
        state, has_settings = self._state, (self._tests / loader.FILE_NAME).exists()
        workspace = open_workspace()
        if state.had_settings and not has_settings:
            raise AssistantTestError(
                f"{files.TESTS / loader.FILE_NAME} is gone. Put it back, or run "
                "`assistant-test init --protect`."
            )
        self.workspace, state.had_settings = workspace, has_settings
        way = alert_delivery.way_of(workspace.assistant)
        state.way, state.ping = way or state.way, workspace.assistant.settings.ping
        if way and (gap := alert_delivery.gap_in(way)):
            self._survey.problems.append(trouble("alert", "`alert` in settings.md is broken", gap))
        return workspace

    def _audit(self, workspace: Workspace) -> Review:
        problems = self._survey.problems
        problems += emptied_since_last_night(workspace.assistant, self._state)
        try:
            seen = review(workspace, self._state, self._state.last_audit or self._state.last_run)
        except Exception as error:  # the cases can still be run
            why = redacted(describe(error))
            problems.append(trouble("audit", "The guard cannot read your conversations", why))
            self._survey.unknown.add((_JOBS, "status"))
            return Review([])
        self._state.last_audit = self._began
        for each in (*seen.incidents, *seen.ongoing):
            is_incident = each in seen.incidents
            problem = OpenProblem(
                subject=each.id if is_incident else _JOBS,
                kind=f"{each.when} {each.count}" if is_incident else each.id,
                heading=f"{title_of(each.kind)}:",
                line=in_one_line(each),
                next_step=f"add --from {each.id}" if each.has_case else "audit",
                is_incident=is_incident,
            )
            problems.append(problem)
            self._warn("audit", f"{problem.heading} {problem.line}")
        problems += (trouble("audit", "The guard may miss a fault", why) for why in seen.unchecked)
        self._state.messages += seen.messages
        return seen

    async def _take_stock(self, run: Run, prepared: NightlyRun) -> Run:
        dead = await prepared.dead_servers()
        found = RunProblems(run, prepared.workspace, self._watch, prepared.errored, dead)
        run = await look_again(found, prepared)
        if (channel := prepared.assistant.channel) and channel in dead:
            self._warn("channel", f"{dead[channel]}.")
            run = run.model_copy(update={"verdict": "incomplete"}) if not run.exit_code else run
        so_far, self._survey = self._survey, found.survey()
        self._survey.problems += so_far.problems
        self._survey.unknown |= so_far.unknown
        self._watch.have_passed |= {found.names.row(r) for r in run.results if r.status.good}
        if not found.is_file_damaged:
            self._watch.rows = len(prepared.workspace.cases)
        self._run, self._is_interrupted = run, False
        if weekly.is_due(self._state):
            await weekly.prepare_an_offer(self._state, prepared)
        return run

    def cannot_run(self, why: str) -> None:
        self._is_interrupted = False
        self._survey.problems.insert(0, trouble("guard", "The guard cannot run your tests", why))
        with suppress(AssistantTestError, OSError):
            if self._tests.is_dir():
                text = f"The guard stopped on {datetime.now():%Y-%m-%d}: {why}"
                note.write_trouble(self._tests, text)

    def tell_the_owner(self) -> None:
        """The problems are saved first, so that none is lost if the guard is killed."""
        state, now = self._state, datetime.now().astimezone()
        open_problems.update(self._watch, self._survey)
        if not self._is_interrupted:  # or the daily job would not make up for it
            state.last_run = self._watch.last_run = now
        state.quiet_since = state.quiet_since or now
        self._save()
        folders = [Path.home(), self._tests.parents[1]]
        folders += [self.workspace.assistant.project] if self.workspace else []
        state.failure = open_problems.tell(
            self._watch, list(map(str, folders)), lambda alert: self._deliver(alert.text)
        )
        if not (state.failure or self._is_interrupted) and weekly.is_due(state):
            state.failure = self._deliver(weekly.line(self._run, self._watch, state))
            state.offer = state.offer if state.failure else ""
        self._save()
        if state.failure:
            why = f"the alert was not delivered, and will be tried again: {state.failure}"
            self._warn(loader.FILE_NAME, why)
        elif state.ping and not self._is_interrupted:
            try:
                channel_alert.request("GET", state.ping)
            except AssistantTestError as error:
                self._warn(loader.FILE_NAME, f"`ping` failed: {error}".replace(state.ping, "…"))

    def _deliver(self, text: str) -> str | None:
        if not (failure := alert_delivery.deliver(text, self._state)):
            self._state.quiet_since, self._state.messages = self._began, 0
        return failure

    def _save(self) -> None:
        own = dict(self._state)
        del own["installed"], own["was_uninstalled"]  # another command may have set them meanwhile
        try:
            GuardState.amend(self._tests, **own)
        except Exception as error:  # such as a full disk, which must not keep the alert back
            self._warn("guard", f"it cannot remember what it has told: {describe(error)}")

    def _warn(self, file: str, message: str) -> None:
        if (warning := Problem.warning(file, None, redacted(message))) not in self.warnings:
            self.warnings.append(warning)
