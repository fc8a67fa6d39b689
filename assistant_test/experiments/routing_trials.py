"""The attempts of `improve`."""

from collections.abc import Sequence
from contextlib import AsyncExitStack
from pathlib import Path

from assistant_test.checks.case_spec import CaseSpec
from assistant_test.data.result import Attempt
from assistant_test.data.status import Status
from assistant_test.experiments.experiment import Experiment, Side, StoppedError
from assistant_test.experiments.proposals import Vetting
from assistant_test.stats.tuning import Outcomes
from assistant_test.text.strings import excerpt, plural


class RoutingTrials:
    """Routes cases under several descriptions."""

    def __init__(
        self,
        experiment: Experiment,
        vetting: Vetting,
        specs: dict[int, CaseSpec],
        current: str,
        scratch: Path,
    ) -> None:
        self.routes: dict[str, dict[int, str | None]] = {}
        self.replayable: set[int] = set()
        """The cases whose first attempt under today's description may be a recorded one."""
        self.sides = AsyncExitStack()
        self._experiment = experiment
        self._vetting = vetting
        self._specs = specs
        self._current = current
        self._scratch = scratch
        self._open: dict[str, Side] = {}

    async def route(self, descriptions: Sequence[str], ids: Sequence[int]) -> list[Outcomes]:
        experiment, sides = self._experiment, [await self._side(each) for each in descriptions]
        outcomes: list[Outcomes] = [{} for _ in sides]
        troubles: list[str] = []

        async def take(case_id: int) -> None:
            for turn in range(case_id, case_id + len(sides)):
                made = await self._attempt(sides[at := turn % len(sides)], case_id)
                self.routes.setdefault(descriptions[at], {})[case_id] = made.trace.route
                if made.status.observed:
                    outcomes[at][case_id] = made.status is Status.PASS
                else:
                    troubles.append(made.checks[-1].evidence)

        experiment.announce(f"Routing: {plural(len(ids), 'case')}")
        await experiment.for_each(ids, take)
        if not all(outcomes):
            raise StoppedError(f"no route was observed: {excerpt(troubles[0], 200)}")
        return outcomes

    async def _attempt(self, side: Side, case_id: int) -> Attempt:
        spec = self._specs[case_id]
        if side is self._experiment.today and case_id in self.replayable:
            self.replayable.remove(case_id)
            if (replay := await self._experiment.replay(side, spec)) and replay.attempts:
                return replay.attempts[0]
        return await self._experiment.attempt(side, spec)

    async def _side(self, description: str) -> Side:
        if description == self._current:
            return self._experiment.today
        if description not in self._open:
            side = self._experiment.side(self._vetting.variant(description, self._scratch))
            self._open[description] = await self.sides.enter_async_context(side)
        return self._open[description]
