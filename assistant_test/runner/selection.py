"""Which cases a run is about."""

from functools import cached_property

from assistant_test.checks.case_spec import CaseSpec
from assistant_test.data.base import Record
from assistant_test.data.case import EXCLUDED, Case
from assistant_test.data.catalog import Catalog
from assistant_test.data.result import CaseResult
from assistant_test.data.run import Mode
from assistant_test.data.status import Status
from assistant_test.errors import AssistantTestError
from assistant_test.results.store import History
from assistant_test.settings.schema import Suite
from assistant_test.stats.case_history import current_result, knowing, results_of
from assistant_test.text.strings import did_you_mean, fold
from assistant_test.workspace.specs import spec_of
from assistant_test.workspace.workspace import Workspace

WHOLE_FILE = "all"

_MOST_NAMED = 20


class RunOptions(Record, extra="forbid"):
    """What to run. How to run it (backend, jobs, timeout) is in the workspace's settings."""

    mode: Mode = "all"
    ids: list[int] = []
    tags: list[str] = []
    sections: list[str] = []
    skills: list[str] = []
    suite: str | None = None
    failed: bool = False
    """Only the cases whose latest result is not a pass."""
    changed: bool = False
    """Call the model only for the cases in which it would be shown something new."""
    affected: bool = False
    """As `changed`, but keep flaky results too."""
    offline: bool = False
    """Replay recordings, and call no model."""
    at: str | None = None
    """A git revision of the project."""
    resume: bool = False
    fail_fast: bool = False


def step_to_run(ids: list[int]) -> str | None:
    """The arguments that run these cases, short enough for a chat."""
    return "--changed" if len(ids) > _MOST_NAMED else " ".join(map(str, ids)) or None


class Selection:
    """The cases that some options ask for, and the suite that says when a run of them passes."""

    def __init__(self, workspace: Workspace, options: RunOptions) -> None:
        self._workspace = workspace
        self._options = options
        self.suite = find_suite(workspace, options.suite)
        if unknown := sorted(set(options.ids) - {case.id for case in workspace.cases}):
            raise AssistantTestError(
                f"cases.md has no readable case {unknown[0]}. `assistant-test list` shows the IDs "
                "and any damaged rows."
            )
        asked = Suite(
            ids=options.ids, tags=options.tags, sections=options.sections, skills=options.skills
        )
        catalog = workspace.assistant.catalog
        self.matching: list[Case] = []
        """The cases that the IDs, the filters and the suite name, left-out ones included."""
        for case in workspace.cases:
            if _fits(case, self.suite, catalog) and _fits(case, asked, catalog):
                self.matching.append(case)
        left_out = set(workspace.assistant.settings.leave_out) - {*self.suite.tags, *asked.tags}
        self.unwanted_tags = {EXCLUDED, *left_out}
        """The tags that keep a case out, unless it is named by its ID."""
        self.kept: list[Case] = []
        for case in self.matching:
            if case.id in options.ids or self.unwanted_tags.isdisjoint(case.tags):
                self.kept.append(case)

    @cached_property
    def specs(self) -> list[CaseSpec]:
        """Those of the kept cases that the mode, the suite's strategy and `failed` leave."""
        mode, specs = self._options.mode, []
        for case in self.kept:
            spec = spec_of(case, self._workspace.assistant, self.suite.checks)
            spec.executes &= mode != "routing"
            routes = bool(spec.case.expect_skill) and mode != "quality"
            # A row that cannot be understood is selected, so that it is reported.
            if spec.executes or routes or spec.errors or mode == "all":
                specs.append(spec)
        history = self._workspace.history()
        specs = _apply_strategy(specs, self.suite, history)
        if self._options.failed:
            return [spec for spec in specs if _did_not_pass(spec, history.unpinned)]
        return specs


def find_suite(workspace: Workspace, name: str | None) -> Suite:
    if not name:
        return Suite()
    suites = {WHOLE_FILE: Suite(), **workspace.assistant.settings.suites}
    if name not in suites:
        raise AssistantTestError(f"settings.md has no suite '{name}'.{did_you_mean(name, suites)}")
    return suites[name]


def _fits(case: Case, wanted: Suite, catalog: Catalog) -> bool:
    """Any value of a filter will do, and every filter that is given has to hold."""
    pairs = (
        ({*map(str, wanted.ids)}, {str(case.id)}),
        (set(wanted.tags), set(case.tags)),
        (set(map(fold, wanted.sections)), {fold(case.section)}),
        (set(map(catalog.canonical, wanted.skills)), set(map(catalog.canonical, case.routes))),
    )
    return all(values & own for values, own in pairs if values)


def _apply_strategy(specs: list[CaseSpec], suite: Suite, history: History) -> list[CaseSpec]:
    match suite.strategy:
        case "lint_only":
            return []
        case "smoke":
            first: dict[str, CaseSpec] = {}
            for spec in specs:
                first.setdefault(next(iter(spec.case.wanted_routes), ""), spec)
            one_each = [spec for skill, spec in first.items() if skill]
            return [spec for spec in specs if "smoke" in spec.case.tags] or one_each or specs[:1]
        case "regression":
            return [spec for spec in specs if _has_passed(spec, history)]
    return specs


def _has_passed(spec: CaseSpec, history: History) -> bool:
    if history.baseline:
        last = history.baseline.by_id.get(spec.case.id)
    else:
        last = _latest(spec, history)
    return last is not None and last.status.good


def _did_not_pass(spec: CaseSpec, history: History) -> bool:
    last = _latest(spec, history)
    return last is not None and last.status is not Status.PASS


def _latest(spec: CaseSpec, history: History) -> CaseResult | None:
    runs = knowing(spec.case, history, history.one_offs)
    if spec.executes:
        past = current_result(spec.case.id, runs)
    else:
        past = next(results_of(spec.case.id, runs), None)
    return past[1] if past else None
