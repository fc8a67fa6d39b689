"""`coverage`: what the cases reach, what each part weighs, and what they would miss."""

import json
from collections.abc import Callable
from math import ceil, log2
from typing import Literal

from assistant_test.backends.registry import sandbox_for
from assistant_test.cases.sameness import is_edited
from assistant_test.checks.case_spec import CaseSpec
from assistant_test.data.base import Record
from assistant_test.data.experiments import Coverage, CoveredPart, ExperimentReport
from assistant_test.data.problem import Problem
from assistant_test.data.status import Status
from assistant_test.data.trace import Trace
from assistant_test.errors import AssistantTestError
from assistant_test.experiments.experiment import Experiment, ExperimentPlan, Steps, plan_experiment
from assistant_test.experiments.mutation import Mutator, Witness
from assistant_test.experiments.part_use import PartsUsed, RealUse
from assistant_test.runner.evaluation import cannot_start
from assistant_test.runner.selection import RunOptions, Selection
from assistant_test.stats.case_history import current_result
from assistant_test.text.patterns import matches_text
from assistant_test.text.strings import did_you_mean, fold, plural, tokens_in
from assistant_test.workspace.parts import Part, parts_of
from assistant_test.workspace.workspace import Workspace

_TO_CONFIRM = 6
_SHARE_THAT_MATTERS = 0.4
"""For a plan, which has to guess."""


class CoverageOptions(Record, extra="forbid"):
    """Which parts `coverage` is about, and which cases count. With no filter, all."""

    mutate: bool = False
    parts: list[str] = []
    """Names or globs. That of a file or a skill takes in its sections."""
    skills: list[str] = []
    sections: list[str] = []
    """Headings."""
    ids: list[int] = []
    tags: list[str] = []
    suite: str | None = None


class Survey:
    """The chosen parts, and what the cases' latest results show of them."""

    def __init__(self, workspace: Workspace, options: CoverageOptions, tools: list[Part]) -> None:
        if options.mutate:
            workspace.assistant.require_model("--mutate")
        self._workspace, self._assistant = workspace, workspace.assistant
        self._all = [*parts_of(self._assistant), *tools]
        self._parts = _chosen(self._all, options, workspace)
        self._reached: dict[Part, list[int]] = {each: [] for each in self._parts}
        self._mutator = Mutator(workspace)
        self._cases = 0
        self._untried: list[CaseSpec] = []
        history = workspace.history().unpinned
        wanted = RunOptions(ids=options.ids, tags=options.tags, suite=options.suite)
        for spec in Selection(workspace, wanted).specs:
            past = current_result(spec.case.id, history)
            if past and past[1].trace and not is_edited(past[1], spec.case):
                traces = [each.trace for each in past[1].attempts]
                self._add(spec, traces, passes=past[1].status.good)
            elif not cannot_start(spec, self._assistant):
                self._untried.append(spec)

    def _add(self, spec: CaseSpec, traces: list[Trace], *, passes: bool) -> None:
        reaches = [PartsUsed(trace, self._assistant) for trace in traces]
        self._cases += 1
        for part, ids in self._reached.items():
            if any(each.has_reached(part) for each in reaches):
                ids.append(spec.case.id)
        removable = (each for each in self._parts if each.can_be_taken_out)
        shown = [part for part in removable if any(each.was_shown(part) for each in reaches)]
        if passes and not cannot_start(spec, self._assistant):
            self._mutator.meet(Witness(spec, shown))

    def plan(self) -> ExperimentPlan:
        work = self._mutator.still_to_try()
        parts = {part for each in work.values() for part in each}
        if self._untried:
            parts = {each for each in self._parts if each.can_be_taken_out}
        specs = [*(each.spec for each in work), *self._untried]
        searches = len(parts) * _SHARE_THAT_MATTERS * (2 * log2(len(parts) or 1) + _TO_CONFIRM)
        each_case = 1 + searches / max(len(specs), 1)
        counts = [ceil(each_case * (at + 1)) - ceil(each_case * at) for at in range(len(specs))]
        steps = [f"{plural(len(parts), 'part')} to take out, for {plural(len(specs), 'case')}"]
        attempts = [*zip(specs, counts, strict=True), *((spec, 1) for spec in self._untried)]
        return plan_experiment(self._workspace, steps, ((self._assistant, *e) for e in attempts))

    async def mutate(self, experiment: Experiment) -> None:
        """A case with no result is first tried as the assistant is."""

        async def try_first(spec: CaseSpec) -> None:
            attempt = await experiment.attempt(experiment.today, spec)
            self._add(spec, [attempt.trace], passes=attempt.status is Status.PASS)
            self._untried.remove(spec)

        async with experiment.running():
            if self._untried:
                experiment.announce("Trying the cases that have no result")
            await experiment.for_each(list(self._untried), try_first)
            await self._mutator.search(experiment)

    def report(self, spending: ExperimentReport) -> Coverage:
        use = RealUse(self._parts, self._assistant)
        parts = [self._covered(each, use) for each in self._parts]
        problems = [*spending.problems, *self._problems()]
        return Coverage(
            **dict(spending) | {"problems": problems},
            backend=self._assistant.settings.backend,
            cases=self._cases,
            days=use.days,
            parts=sorted(parts, key=_urgency),
        )

    def _covered(self, part: Part, use: RealUse) -> CoveredPart:
        protected, missed_by = self._verdict(part)
        cost = use.costs.get(part)
        is_route = part.kind in ("skill", "subagent")
        how: Literal["measured", "estimated"] = "measured" if is_route else "estimated"
        return CoveredPart(
            kind=part.kind,
            name=part.name,
            file=self._assistant.label(part.path) if part.path else None,
            note=self._note_of(part),
            heading=part.heading,
            tokens=tokens_in(part.text),
            tokens_every_message=tokens_in(part.with_every_message),
            tokens_are="estimated" if part.text else "not counted",
            cases=sorted(self._reached[part]),
            protected=protected,
            missed_by=missed_by,
            uses=use.uses[part] if use.days else None,
            cost_usd=cost,
            cost_is=None if cost is None else how,
        )

    def _note_of(self, part: Part) -> str | None:
        """A skill is often a link into the vault."""
        vault = self._assistant.vault
        for path in (part.path, part.path.resolve()) if part.path else ():
            name = path.relative_to(vault).as_posix() if path.is_relative_to(vault) else ""
            if name.endswith(".md") and name in self._assistant.notes.stamps:
                return name
        return None

    def _verdict(self, part: Part) -> tuple[bool | None, int | None]:
        """A skill with sections goes by those."""
        if part.can_be_taken_out or part.kind not in ("skill", "subagent"):
            return self._mutator.verdict(part)
        own = (each for each in self._all if each.kind == "section" and each.route == part.name)
        verdicts = set(map(self._mutator.verdict, own))
        if protected := [each for each in verdicts if each[0]]:
            return min(protected)
        return (False if verdicts == {(False, None)} else None), None

    def _problems(self) -> list[Problem]:
        texts = []
        if self._untried:
            count = plural(len(self._untried), "case")
            texts.append(f"there is no result on this backend for {count}. Run `assistant-test`.")
        texts += self._mutator.warnings()
        if not self._assistant.backend.has_model:
            texts.append("with no model, no case is shown any instruction, and no hook runs.")
        return [Problem.warning("cases.md", None, text) for text in texts]


def _urgency(part: CoveredPart) -> tuple[bool, float, float]:
    """Being shown to every case tests a text no better than being shown to one."""
    tests = len(part.cases) if part.kind != "section" else min(len(part.cases), 1)
    weight = 1 / (1 + (0 if part.protected is False else tests))
    return bool(part.protected), -(part.uses or 0) * weight, -part.tokens * weight


def _chosen(parts: list[Part], options: CoverageOptions, workspace: Workspace) -> list[Part]:
    catalog = workspace.assistant.catalog
    filters: dict[str, tuple[list[str], Callable[[str, Part], bool]]] = {
        "part": (options.parts, _is_named),
        "skill": (options.skills, lambda name, part: catalog.canonical(name) == part.route),
        "section": (options.sections, lambda title, part: fold(title) == fold(part.heading or "")),
    }
    chosen = parts
    for what, (values, fits) in filters.items():
        for value in values:
            if not any(fits(value, part) for part in parts):
                hint = did_you_mean(value, [each.name for each in parts], 0.5)
                raise AssistantTestError(f"The assistant has no {what} '{value}'.{hint}")
        if values:
            chosen = [part for part in chosen if any(fits(value, part) for value in values)]
    return chosen


def _is_named(glob: str, part: Part) -> bool:
    return any(matches_text(glob, each) for each in (part.name, part.name.split("#")[0], part.kind))


async def tools_of(workspace: Workspace) -> tuple[list[Part], list[Problem]]:
    """The servers are started as for a dry run, which has no effects."""
    if not workspace.assistant.servers:
        return [], []
    async with sandbox_for(workspace.assistant) as sandbox:
        found = []
        for tool in await sandbox.tools.servers.tools():
            text = f"{tool.name} {tool.description} {json.dumps(tool.schema, ensure_ascii=False)}"
            found.append(Part("tool", tool.name, text, text))
        failures = sandbox.tools.servers.failures.values()
        return found, [Problem.warning(".mcp.json", None, f"{each}.") for each in failures]


async def coverage(
    workspace: Workspace, options: CoverageOptions, progress: Steps | None
) -> Coverage:
    if not (options.mutate or workspace.overrides.get("backend") or any(workspace.history())):
        last = workspace.run_or_latest(None)  # it costs nothing, so any backend's results will do
        workspace = workspace.as_in(last) if last else workspace
    tools, problems = await tools_of(workspace)
    survey, spending = Survey(workspace, options, tools), ExperimentReport(problems=problems)
    if options.mutate:
        await survey.mutate(experiment := Experiment(workspace, progress))
        spending = experiment.spending
    return survey.report(spending)
