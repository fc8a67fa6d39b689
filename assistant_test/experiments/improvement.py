"""`improve`: looks for a description that loses and steals fewer messages, and proves it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from math import ceil
from pathlib import Path

from assistant_test.catalog import frontmatter
from assistant_test.checks.case_spec import CaseSpec
from assistant_test.checks.routing import blind_spot
from assistant_test.data.experiments import HeldOut, Improvement
from assistant_test.data.result import Attempt
from assistant_test.data.status import Status
from assistant_test.disk import files
from assistant_test.errors import AssistantTestError
from assistant_test.experiments.experiment import (
    Experiment,
    ExperimentPlan,
    Steps,
    StoppedError,
    plan_experiment,
)
from assistant_test.experiments.proposals import Proposer
from assistant_test.experiments.variants import skill_named
from assistant_test.runner.evaluation import cannot_start
from assistant_test.runner.selection import RunOptions, Selection
from assistant_test.runner.stage import Stage
from assistant_test.stats.description_search import ROUNDS, DescriptionSearch, Outcomes, Splits
from assistant_test.text.strings import diff, digest, excerpt, fold, fold_message, id_list, plural
from assistant_test.workspace.workspace import Workspace

_GAINS = 5
"""The fewest, with no loss beside them, that are beyond noise."""


class Improver:
    """The search for one skill."""

    def __init__(self, workspace: Workspace, name: str, options: RunOptions) -> None:
        self._workspace, assistant = workspace, workspace.assistant
        self._skill = skill = skill_named(name, assistant)
        assistant.require_model("improve")  # without one it would only fit our own router
        if not skill.offered or skill.path is None:
            why = skill.barred or "it is listed only for certain paths"
            raise AssistantTestError(f"The model is not shown {skill.name}'s description: {why}.")
        self._text = files.read_text(skill.path, exact=True)
        document = frontmatter.split(self._text)
        if document.head.strip() and not document.fields:
            raise AssistantTestError(
                f"{skill.source}: its frontmatter is not valid YAML. Fix that first; "
                "`assistant-test lint` says how."
            )
        self._current = document.text("description") or skill.description
        self._specs = {spec.case.id: spec for spec in self._usable(options)}
        self._own = {at for at, spec in self._specs.items() if self._is_own(spec)}
        # By a hash of the message, so that the same cases always fall the same way.
        order = {at: digest(fold(spec.case.input)) for at, spec in self._specs.items()}
        self._splits = Splits.deal(sorted(order, key=lambda at: (at not in self._own, order[at])))

    def _usable(self, options: RunOptions) -> list[CaseSpec]:
        """A message that stood in two splits would not be held out."""
        assistant, once = self._workspace.assistant, dict[str, CaseSpec]()
        specs = Selection(self._workspace, options.model_copy(update={"mode": "routing"})).specs
        for spec in sorted(specs, key=lambda each: each.case.negated):
            case = spec.case
            is_blind = blind_spot(case, assistant.catalog, assistant.backend, executed=False)
            is_typed = assistant.catalog.invoked_by(case.input)
            if case.expect_skill and not (is_typed or is_blind or cannot_start(spec, assistant)):
                once.setdefault(fold_message(case.input), spec)
        return list(once.values())

    def _is_own(self, spec: CaseSpec) -> bool:
        catalog = self._workspace.assistant.catalog
        return self._skill.name in map(catalog.canonical, spec.case.wanted_routes)

    @property
    def _cases_needed(self) -> int:
        """The third split must hold enough of its own to win back, or of others' to give back."""
        own, others = len(self._own), len(self._specs) - len(self._own)
        return max((3 if others >= 3 * _GAINS else 3 * _GAINS) - own, 0)

    def _too_few(self) -> str:
        name, more = self._skill.name, self._cases_needed
        return (
            f"{name} has {plural(len(self._own), 'case')} and the other routes "
            f"{len(self._specs) - len(self._own)}, which is too few to prove a gain. It takes at "
            f"least {more} more for {name}: assistant-test generate --skill {name} --total {more}"
        )

    def plan(self) -> ExperimentPlan:
        if self._cases_needed:
            return plan_experiment(self._workspace, [self._too_few()], [])
        splits, today = self._splits, self._workspace.assistant
        steps = [
            f"Ask for up to {ROUNDS} descriptions, from {plural(len(splits.proposing), 'case')}",
            f"Choose on {len(splits.choosing)} others",
            f"Report on {len(splits.reporting)} more",
        ]
        work = []
        for at, spec in self._specs.items():
            work.append((today, spec, 2 if at in splits.reporting else 1 + ROUNDS))
        return plan_experiment(self._workspace, steps, work)

    async def improve(self, progress: Steps | None) -> Improvement:
        blank = Improvement(
            skill=self._skill.name, file=self._skill.source, description=self._current, summary=""
        )
        if more := self._cases_needed:
            return blank.model_copy(update={"summary": self._too_few(), "cases_needed": more})
        if proposed := files.read_state(self._memory, Improvement):
            return proposed
        experiment = Experiment(self._workspace, progress)
        proposer = Proposer(experiment, self._workspace, self._skill, self._text)
        trials = _Trials(
            experiment, proposer, self._specs, self._current, {*self._splits.proposing}
        )
        others = self._specs.keys() - self._own
        search = DescriptionSearch(
            self._current, self._splits, others, trials.route, trials.propose
        )
        async with experiment.running():
            await search.run()
        summary = self._summary(search, proposer.refusals, experiment.stopped_because)
        found = blank.model_copy(update=self._outcome(search) | {"summary": summary})
        if found.proposed:  # so that a later yes costs nothing, and writes what was shown
            with suppress(AssistantTestError):
                files.write_atomically(self._memory, found.model_dump_json())
        return found.model_copy(update=dict(experiment.spending))

    @property
    def _memory(self) -> Path:
        assistant = self._workspace.assistant
        settings, cases = assistant.settings, (each.case for each in self._specs.values())
        rested_on = [
            (str(self._skill.path), self._text, assistant.instructions, settings.backend),
            (settings.model, [(each.name, each.description) for each in assistant.catalog]),
            [(case.before, case.input, case.expect_skill) for case in cases],
        ]
        return files.cache_entry("proposals", str(rested_on))

    def _outcome(self, search: DescriptionSearch) -> dict[str, object]:
        if search.chosen is None or not search.before:
            return {}
        before, after = (sum(each.values()) for each in (search.before, search.after))
        return {
            "proposed" if search.ending == "proved" else "rejected": search.chosen,
            "held_out": HeldOut(before=before, after=after, total=len(search.before)),
            "p": search.test.p_of_gain,
            "diff": diff(self._text, frontmatter.with_description(self._text, search.chosen)),
        }

    def _summary(self, search: DescriptionSearch, refusals: list[str], stopped: str | None) -> str:
        test, name, before = search.test, self._skill.name, sum(search.before.values())
        scores = (
            f"on {plural(test.cases, 'held-out case')}, {sum(search.after.values())} went right "
            f"against {before} today (p = {test.p_of_gain:.2g})"
        )
        match search.ending:
            case "proved":
                return f"A better description for {name} is proved: {scores}, and no sibling lost."
            case "nothing to learn":
                why = "today's routes right every message that the proposer may see"
            case "a sibling lost":
                lost = id_list(search.lost_by_siblings, most=None)
                why = f"the best proposal breaks {lost}, of other routes"
            case "none chosen" if refusals:
                why = f"no usable proposal did better. One was refused: {refusals[-1].rstrip('.')}"
            case "none chosen":
                why = "no proposal did better than today's on the cases that choose"
            case "noise":
                why = f"{scores}, which chance could explain{self._would_take(test.cases - before)}"
            case "stopped":
                why = str(stopped)
        return f"The description of {name} stays: {why}."

    def _would_take(self, misses: int) -> str:
        if not 0 < misses < _GAINS:
            return ""
        more = ceil(len(self._specs) * (_GAINS / misses - 1))
        offer = f"assistant-test generate --skill {self._skill.name} --total {more}"
        return f". With so few misses, a proof takes about {more} more cases: {offer}"


def write_description(workspace: Workspace, found: Improvement) -> Improvement:
    path = skill_named(found.skill, workspace.assistant).path
    if not (found.proposed and path):
        return found
    text = files.read_text(path, exact=True)
    new = frontmatter.with_description(text, found.proposed)
    if diff(text, new) != found.diff or not files.write_atomically(
        path, new, private=False, unless_changed_from=text
    ):
        raise AssistantTestError(
            f"{found.file} has changed since the proof, so it was left alone. Run `improve` again."
        )
    return found.model_copy(update={"applied": True})


@dataclass
class _Trials:
    """Routes cases under several descriptions, and tells the proposer where they went."""

    _experiment: Experiment
    _proposer: Proposer
    _specs: dict[int, CaseSpec]
    _current: str
    _replayable: set[int]
    """The cases whose first attempt under today's description may be a recorded one."""
    _routes: dict[str, dict[int, str | None]] = field(default_factory=dict)

    async def propose(self, description: str, outcomes: Outcomes) -> str | None:
        went = self._routes[description]
        routed = [(self._specs[at].case, went[at], outcomes[at]) for at in outcomes]
        return await self._proposer.propose(description, routed)

    async def route(self, descriptions: Sequence[str], ids: Sequence[int]) -> list[Outcomes]:
        experiment, sides = self._experiment, [await self._side(each) for each in descriptions]
        outcomes: list[Outcomes] = [{} for _ in sides]
        troubles: list[str] = []

        async def take(case_id: int) -> None:
            for turn in range(case_id, case_id + len(sides)):
                made = await self._attempt(sides[at := turn % len(sides)], case_id)
                self._routes.setdefault(descriptions[at], {})[case_id] = made.trace.route
                if made.status.observed:
                    outcomes[at][case_id] = made.status is Status.PASS
                else:
                    troubles.append(made.checks[-1].evidence)

        experiment.announce(f"Routing: {plural(len(ids), 'case')}")
        await experiment.for_each(ids, take)
        if not all(outcomes):
            raise StoppedError(f"no route was observed: {excerpt(troubles[0], 200)}")
        return outcomes

    async def _attempt(self, side: Stage, case_id: int) -> Attempt:
        spec = self._specs[case_id]
        if side is self._experiment.today and case_id in self._replayable:
            self._replayable.remove(case_id)
            if (replay := await self._experiment.replay(side, spec)) and replay.attempts:
                return replay.attempts[0]
        return await self._experiment.attempt(side, spec)

    async def _side(self, description: str) -> Stage:
        if description == self._current:
            return self._experiment.today
        return await self._experiment.kept_side(
            description, lambda: self._proposer.variant(description)
        )
