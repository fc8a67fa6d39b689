"""`compare`: the same cases on today's assistant and on variants of it, in turns."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from assistant_test.assistant.assistant import Assistant
from assistant_test.checks.case_spec import CaseSpec
from assistant_test.checks.grading import grade
from assistant_test.data.experiments import VariantComparison
from assistant_test.data.result import Attempt
from assistant_test.errors import AssistantTestError
from assistant_test.experiments.experiment import (
    Experiment,
    ExperimentPlan,
    Side,
    Steps,
    plan_experiment,
)
from assistant_test.experiments.scores import Variant
from assistant_test.experiments.variants import fair_part, skills_missing, variant_named
from assistant_test.runner.evaluation import cannot_start
from assistant_test.runner.selection import RunOptions, Selection
from assistant_test.text.strings import plural
from assistant_test.workspace.workspace import Workspace


@contextmanager
def _variants(
    workspace: Workspace, names: Sequence[str], specs: list[CaseSpec]
) -> Iterator[list[Variant]]:
    if not names:
        raise AssistantTestError("Name a variant to compare with, such as without:kb.")
    today, variants = workspace.assistant, []
    with ExitStack() as stack:
        for name in dict.fromkeys(names):
            variant = Variant(name, stack.enter_context(variant_named(name, workspace)))
            variants.append(variant)
            missing = skills_missing(today, variant.assistant)
            for spec in specs:
                fair = fair_part(spec, today, missing)
                unable = cannot_start(spec, today) or (
                    fair and cannot_start(fair, variant.assistant)
                )
                if unable:
                    variant.leave_out(spec.case.id, unable.checks[0].evidence)
                elif fair:
                    variant.specs[spec.case.id] = fair
                else:
                    lacking = ", ".join(route.name for route in missing)
                    variant.leave_out(spec.case.id, f"it only checks who takes {lacking}")
        yield variants


def _rounds(spec: CaseSpec, today: Assistant) -> int:
    return spec.repeat[1] if spec.repeat else today.settings.repeat


def plan(workspace: Workspace, names: Sequence[str], options: RunOptions) -> ExperimentPlan:
    today, specs = workspace.assistant, Selection(workspace, options).specs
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
    specs, experiment = Selection(workspace, options).specs, Experiment(workspace, progress)
    replays = experiment.replays
    # Recordings that were made again until they passed would flatter today's side.
    are_fair = replays is not None and not any(map(replays.was_redrawn, specs))

    async def take(number: int) -> None:
        experiment.announce(f"Comparing: case {number + 1} of {len(specs)}")
        await _try_on_every_side(specs[number], number, experiment, sides, are_fair=are_fair)

    with _variants(workspace, names, specs) as variants:
        async with experiment.running():
            sides = {each: await experiment.lasting_side(each.assistant) for each in variants}
            await experiment.for_each(range(len(specs)), take)
    ids = [spec.case.id for spec in specs]
    return VariantComparison(
        **dict(experiment.spending),
        backend=workspace.assistant.settings.backend,
        variants=[each.result(ids, workspace.assistant) for each in variants],
    )


async def _try_on_every_side(
    spec: CaseSpec,
    number: int,
    experiment: Experiment,
    sides: dict[Variant, Side],
    *,
    are_fair: bool,
) -> None:
    today, case_id = experiment.today, spec.case.id
    variants = [each for each in sides if case_id in each.specs]
    rounds = _rounds(spec, today.assistant)
    recorded = await experiment.replay(today, spec) if variants else None
    on_today: dict[Variant, list[Attempt]] = {}
    made: dict[Side, list[Attempt]] = defaultdict(list)
    if recorded and recorded.attempts:
        for variant in variants:
            echo = await experiment.replay(sides[variant], variant.specs[case_id])
            # A later mismatch depends on the answers, so then neither side uses it.
            if echo and (echo.attempts or (echo.differs_at_once and are_fair)):
                on_today[variant] = recorded.attempts[:rounds]
                made[sides[variant]] += echo.attempts
    live = [(today, spec)] if len(on_today) < len(variants) else []
    for variant in variants:
        if not made[sides[variant]]:
            live.append((sides[variant], variant.specs[case_id]))
    if live:
        for turn in range(number, number + rounds):
            first = turn % len(live)  # so that no side always finds the prompt cached
            for side, own in (*live[first:], *live[:first]):
                made[side].append(await experiment.attempt(side, own))
    for variant in variants:
        fair, catalog = variant.specs[case_id], today.assistant.catalog
        traces = (each.trace for each in on_today.get(variant, made[today]))
        regraded = [grade(fair, trace, catalog, today.assistant.backend) for trace in traces]
        variant.add(fair, regraded, made[sides[variant]])
