"""`compare`: the same cases on today's assistant and on variants of it, in turns."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import AsyncExitStack, ExitStack, contextmanager
from dataclasses import dataclass, field

from assistant_test.assistant.assistant import Assistant
from assistant_test.backends.registry import identity_of
from assistant_test.checks.case_spec import CaseSpec
from assistant_test.checks.grading import grade
from assistant_test.data.base import grouped
from assistant_test.data.experiments import (
    DifferingCase,
    SideResult,
    Totals,
    VariantComparison,
    VariantResult,
)
from assistant_test.data.result import Attempt
from assistant_test.data.status import Status
from assistant_test.data.usage import Usage
from assistant_test.errors import AssistantTestError
from assistant_test.experiments.experiment import Experiment, ExperimentPlan, Steps, plan_experiment
from assistant_test.experiments.variants import fair_part, skills_missing, variant_named
from assistant_test.runner.budget import planned_attempts
from assistant_test.runner.evaluation import cannot_start
from assistant_test.runner.selection import RunOptions, Selection
from assistant_test.runner.stage import Stage
from assistant_test.stats.significance import Paired
from assistant_test.text.strings import clip, excerpt, plural
from assistant_test.workspace.workspace import Workspace

_SHOWN_REPLY = 1_500


@dataclass(frozen=True)
class _Pair:
    spec: CaseSpec
    today: list[Attempt]
    variant: list[Attempt]

    def holds(self, attempts: list[Attempt]) -> bool:
        needed, total = self.spec.repeat or (1, 1)
        return _passes(attempts) * total >= needed * len(attempts)

    @property
    def gain(self) -> int:
        """Misses that `repeat: K/N` allows make no difference."""
        if self.holds(self.today) and self.holds(self.variant):
            return 0
        return _passes(self.variant) - _passes(self.today)


@dataclass(eq=False)
class _Variant:
    """One variant of the assistant, the cases that count for it, and the evidence on it."""

    name: str
    assistant: Assistant
    specs: dict[int, CaseSpec] = field(default_factory=dict)
    """The cases that count, each with the checks that do."""
    left_out: dict[int, str] = field(default_factory=dict)
    _pairs: dict[int, _Pair] = field(default_factory=dict)

    def choose_from(self, specs: list[CaseSpec], today: Assistant) -> None:
        missing = skills_missing(today, self.assistant)
        for spec in specs:
            fair = fair_part(spec, today, missing)
            unable = cannot_start(spec, today) or (fair and cannot_start(fair, self.assistant))
            if unable:
                self.left_out[spec.case.id] = unable.checks[0].evidence
            elif fair:
                self.specs[spec.case.id] = fair
            else:
                lacking = ", ".join(route.name for route in missing)
                self.left_out[spec.case.id] = f"it only checks who takes {lacking}"

    def add(self, spec: CaseSpec, today: list[Attempt], variant: list[Attempt]) -> None:
        """A round counts only if both sides were observed, so that an outage favours neither."""
        rounds = list(zip(today, variant, strict=False))
        if seen := [both for both in rounds if all(each.status.observed for each in both)]:
            self._pairs[spec.case.id] = _Pair(spec, *map(list, zip(*seen, strict=True)))
            return
        checks = (check for each in rounds[0] for check in each.checks if not check.status.observed)
        why = next((f"{each.status}: {excerpt(each.evidence, 200)}" for each in checks), "no check")
        self.left_out[spec.case.id] = why

    def result(self, selected: list[int], today: Assistant) -> VariantResult:
        agent = identity_of(self.assistant).agent
        if agent == identity_of(today).agent:
            agent = None
        pairs = [self._pairs[each] for each in selected if each in self._pairs]
        better = [each.spec.case.id for each in pairs if each.gain > 0]
        worse = [each.spec.case.id for each in pairs if each.gain < 0]
        unpaired = (each for each in selected if each not in self._pairs)
        test = Paired(len(better), len(worse), len(pairs))
        summary = _summary(self.name, test)
        return VariantResult(
            **dict(_totals([(each, each.variant) for each in pairs])),
            name=self.name,
            verdict=test.verdict,
            p=test.p,
            better=better,
            worse=worse,
            cases=len(pairs),
            lead_needed=test.lead_needed,
            detectable=test.detectable,
            today=_totals([(each, each.today) for each in pairs]),
            differing=[_differing(each) for each in pairs if each.gain],
            no_evidence=grouped(unpaired, lambda each: self.left_out.get(each, "not reached")),
            agent=agent,
            summary=f"{summary} It ran on Claude Code {agent}." if agent else summary,
        )


@contextmanager
def _variants(
    workspace: Workspace, names: Sequence[str], specs: list[CaseSpec]
) -> Iterator[list[_Variant]]:
    if not names:
        raise AssistantTestError("Name a variant to compare with, such as without:kb.")
    with ExitStack() as stack:
        variants = []
        for name in dict.fromkeys(names):
            variants.append(_Variant(name, stack.enter_context(variant_named(name, workspace))))
            variants[-1].choose_from(specs, workspace.assistant)
        yield variants


def plan(workspace: Workspace, names: Sequence[str], options: RunOptions) -> ExperimentPlan:
    today, specs = workspace.assistant, Selection(workspace, options).specs
    with _variants(workspace, names, specs) as variants:
        used = {case_id for each in variants for case_id in each.specs}
        now = _Variant(
            "today", today, {each.case.id: each for each in specs if each.case.id in used}
        )
        steps, work = [], []
        for side in (now, *variants):
            steps.append(f"{side.name}: {plural(len(side.specs), 'case')}")
            for spec in side.specs.values():
                work.append((side.assistant, spec, planned_attempts(spec, today.settings)))
        return plan_experiment(workspace, steps, work)


async def compare(
    workspace: Workspace, names: Sequence[str], options: RunOptions, progress: Steps | None
) -> VariantComparison:
    specs, experiment = Selection(workspace, options).specs, Experiment(workspace, progress)
    replays = experiment.replays
    # Recordings that were made again until they passed would flatter today's side.
    are_fair = replays is not None and not any(map(replays.was_redrawn, specs))

    async def take(number: int) -> None:
        experiment.announce(f"Comparing: case {number + 1} of {len(specs)}")
        spec = specs[number]
        if own := {each: sides[each] for each in sides if spec.case.id in each.specs}:
            await _try_on_every_side(spec, number, experiment, own, are_fair)

    with _variants(workspace, names, specs) as variants:
        async with experiment.running(), AsyncExitStack() as stack:
            sides = {}
            for each in variants:
                sides[each] = await stack.enter_async_context(experiment.side(each.assistant))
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
    sides: dict[_Variant, Stage],
    are_fair: bool,
) -> None:
    today, case_id = experiment.today, spec.case.id
    rounds = planned_attempts(spec, today.assistant.settings)
    on_today: dict[_Variant, list[Attempt]] = {}
    made: dict[Stage, list[Attempt]] = defaultdict(list)
    if (recorded := await experiment.replay(today, spec)) and recorded.attempts:
        for variant, side in sides.items():
            echo = await experiment.replay(side, variant.specs[case_id])
            # A later mismatch depends on the answers, so then neither side uses it.
            if echo and (echo.attempts or (echo.differs_at_once and are_fair)):
                on_today[variant] = recorded.attempts[:rounds]
                made[side] += echo.attempts
    live = [(today, spec)] if len(on_today) < len(sides) else []
    live += [(side, variant.specs[case_id]) for variant, side in sides.items() if not made[side]]
    for turn in range(number, number + rounds) if live else ():
        first = turn % len(live)  # so that no side always finds the prompt cached
        for side, own in (*live[first:], *live[:first]):
            made[side].append(await experiment.attempt(side, own))
    for variant, side in sides.items():
        fair, catalog = variant.specs[case_id], today.assistant.catalog
        traces = (each.trace for each in on_today.get(variant, made[today]))
        regraded = [grade(fair, trace, catalog, today.assistant.backend) for trace in traces]
        variant.add(fair, regraded, made[side])


def _summary(name: str, test: Paired) -> str:
    counts = f"better on {test.better} and worse on {test.worse} of {plural(test.cases, 'case')}"
    p = "p < 0.001" if test.p < 0.001 else f"p = {test.p:.2g}"
    if test.verdict != "cannot tell":
        return f"{name} is {test.verdict} than today's assistant: {counts} ({p})."
    lead = f"a lead of {test.lead_needed} cases"
    if share := test.detectable:
        reach = f"These cases could have shown a difference of {share:.0%}, which is {lead}."
    else:
        reach = f"These are too few cases to show any difference: it takes {lead}."
    return f"Cannot tell {name} from today's assistant: {counts} ({p}). {reach}"


def _passes(attempts: list[Attempt]) -> int:
    return sum(each.status is Status.PASS for each in attempts)


def _totals(sides: list[tuple[_Pair, list[Attempt]]]) -> Totals:
    usage = sum((each.trace.whole_usage for _, attempts in sides for each in attempts), Usage())
    passed = sum(pair.holds(attempts) for pair, attempts in sides)
    return Totals(passed=passed, tokens=usage.total, cost_usd=usage.cost_usd)


def _differing(pair: _Pair) -> DifferingCase:
    def result_of(attempts: list[Attempt], *, is_ahead: bool) -> SideResult:
        deciding = next(each for each in attempts if (each.status is Status.PASS) == is_ahead)
        failures = (each.evidence for each in deciding.checks if each.status is Status.FAIL)
        reply = deciding.trace.reply
        return SideResult(
            passes=_passes(attempts),
            attempts=len(attempts),
            route=deciding.trace.route,
            reply=reply and clip(reply, _SHOWN_REPLY),
            missed=next(failures, None),
        )

    return DifferingCase(
        id=pair.spec.case.id,
        input=pair.spec.case.input,
        today=result_of(pair.today, is_ahead=pair.gain < 0),
        variant=result_of(pair.variant, is_ahead=pair.gain > 0),
    )
