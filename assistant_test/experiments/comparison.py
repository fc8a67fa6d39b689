"""`compare`: the same cases on today's assistant and on variants of it, in turns."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field

from assistant_test.assistant.assistant import Assistant
from assistant_test.backends.registry import identity_of
from assistant_test.checks.case_spec import CaseSpec
from assistant_test.checks.grading import grade
from assistant_test.data.experiments import VariantComparison, VariantResult
from assistant_test.data.result import Attempt
from assistant_test.errors import AssistantTestError
from assistant_test.experiments.experiment import (
    Experiment,
    ExperimentPlan,
    Side,
    Steps,
    plan_experiment,
)
from assistant_test.experiments.scores import Score
from assistant_test.experiments.variants import fair_part, skills_missing, variant_named
from assistant_test.runner.evaluation import cannot_start
from assistant_test.runner.selection import RunOptions, select
from assistant_test.text.strings import plural
from assistant_test.workspace.workspace import Workspace


@dataclass(eq=False)
class _Variant:
    name: str
    assistant: Assistant
    score: Score
    specs: dict[int, CaseSpec] = field(default_factory=dict)
    """The cases that count, each with the checks that do."""


@contextmanager
def _variants(
    workspace: Workspace, names: Sequence[str], specs: list[CaseSpec]
) -> Iterator[list[_Variant]]:
    if not names:
        raise AssistantTestError("Name a variant to compare with, such as without:kb.")
    today = workspace.assistant
    with ExitStack() as stack:
        variants = [
            _Variant(name, stack.enter_context(variant_named(name, workspace)), Score(name))
            for name in dict.fromkeys(names)
        ]
        for variant in variants:
            missing = skills_missing(today, variant.assistant)
            for spec in specs:
                fair = fair_part(spec, today, missing)
                unable = cannot_start(spec, today) or (
                    fair and cannot_start(fair, variant.assistant)
                )
                if unable:
                    variant.score.leave_out(spec.case.id, unable.checks[0].evidence)
                elif fair:
                    variant.specs[spec.case.id] = fair
                else:
                    lacking = ", ".join(route.name for route in missing)
                    variant.score.leave_out(spec.case.id, f"it only checks who takes {lacking}")
        yield variants


def _rounds(spec: CaseSpec, today: Assistant) -> int:
    return spec.repeat[1] if spec.repeat else today.settings.repeat


def plan(workspace: Workspace, names: Sequence[str], options: RunOptions) -> ExperimentPlan:
    today, specs = workspace.assistant, select(workspace, options).specs
    with _variants(workspace, names, specs) as variants:
        used = []
        for spec in specs:
            if any(spec.case.id in each.specs for each in variants):
                used.append(spec)
        sides = [("today", today, used)]
        sides += [(each.name, each.assistant, list(each.specs.values())) for each in variants]
        return plan_experiment(
            workspace,
            [f"{name}: {plural(len(own), 'case')}" for name, _, own in sides],
            ((side, spec, _rounds(spec, today)) for _, side, own in sides for spec in own),
        )


async def compare(
    workspace: Workspace, names: Sequence[str], options: RunOptions, progress: Steps | None
) -> VariantComparison:
    specs, experiment = select(workspace, options).specs, Experiment(workspace, progress)
    with _variants(workspace, names, specs) as variants:
        async with experiment.running() as lasting:
            sides = {
                each: await lasting.enter_async_context(experiment.side(each.assistant))
                for each in variants
            }
            await experiment.for_each(enumerate(specs), _Turns(experiment, sides, specs).take)
    return VariantComparison(
        **experiment.spending,
        backend=workspace.assistant.settings.backend,
        variants=[_result_of(each, workspace.assistant, specs) for each in variants],
    )


def _result_of(variant: _Variant, today: Assistant, specs: list[CaseSpec]) -> VariantResult:
    result = variant.score.result([spec.case.id for spec in specs])
    agent = identity_of(variant.assistant).agent
    if agent is None or agent == identity_of(today).agent:
        return result
    summary = f"{result.summary} It ran on Claude Code {agent}."
    return result.model_copy(update={"agent": agent, "summary": summary})


class _Turns:
    """Makes one case's attempts on every side."""

    def __init__(
        self, experiment: Experiment, sides: dict[_Variant, Side], specs: list[CaseSpec]
    ) -> None:
        self._experiment = experiment
        self._sides = sides
        self._total = len(specs)
        replays = experiment.replays
        # Recordings that were made again until they passed would flatter today's side.
        self._are_fair = replays is not None and not any(map(replays.was_redrawn, specs))

    async def take(self, numbered: tuple[int, CaseSpec]) -> None:
        experiment, (number, spec) = self._experiment, numbered
        experiment.announce(f"Comparing: case {number + 1} of {self._total}")
        today, case_id = experiment.today, spec.case.id
        variants = [each for each in self._sides if case_id in each.specs]
        recorded = await experiment.replay(today, spec) if variants else None
        on_today: dict[_Variant, list[Attempt]] = {}
        made: dict[Side, list[Attempt]] = defaultdict(list)
        if recorded and recorded.attempts:
            for variant in variants:
                echo = await experiment.replay(self._sides[variant], variant.specs[case_id])
                # A later mismatch depends on the answers, so then neither side uses it.
                if echo and (echo.attempts or (echo.differs_at_once and self._are_fair)):
                    on_today[variant] = recorded.attempts[: _rounds(spec, today.assistant)]
                    made[self._sides[variant]] += echo.attempts
        live = [(today, spec)] if len(on_today) < len(variants) else []
        for v in variants:
            if not made[self._sides[v]]:
                live.append((self._sides[v], v.specs[case_id]))
        if live:
            for turn in range(number, number + _rounds(spec, today.assistant)):
                first = turn % len(live)  # so that no side always finds the prompt cached
                for side, own in (*live[first:], *live[:first]):
                    made[side].append(await experiment.attempt(side, own))
        for variant in variants:
            fair, catalog = variant.specs[case_id], today.assistant.catalog
            traces = (each.trace for each in on_today.get(variant, made[today]))
            regraded = [grade(fair, trace, catalog, today.assistant.backend) for trace in traces]
            variant.score.add(fair, regraded, made[self._sides[variant]])
