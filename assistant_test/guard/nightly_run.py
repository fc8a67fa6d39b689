"""How the guard's run differs from one by hand: its cap, its order and its canaries."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from assistant_test.assistant.assistant import Assistant
from assistant_test.backends.registry import sandbox_for
from assistant_test.checks.case_spec import CaseSpec
from assistant_test.data.status import Status
from assistant_test.guard import case_order
from assistant_test.guard.case_order import Standing
from assistant_test.guard.run_problems import CaseNames
from assistant_test.runner.budget import UNATTENDED_BUDGET, Budget
from assistant_test.runner.preparation import Preparation
from assistant_test.runner.selection import RunOptions
from assistant_test.stats.case_history import unedited_results_of
from assistant_test.stats.confirm import TrackRecord
from assistant_test.workspace.workspace import Workspace

OPTIONS = RunOptions(affected=True)
_WIDER = 4
"""If the model has drifted on one case, this many times `canary` more are tried."""


class NightlyRun(Preparation):
    """`use` and `troubled` are what the real conversations show of the routes."""

    def __init__(
        self,
        workspace: Workspace,
        have_passed: Collection[str],
        use: Mapping[str, int],
        troubled: Collection[str],
    ) -> None:
        cap = workspace.assistant.settings.token_budget
        if workspace.assistant.backend.has_model:
            cap = cap or UNATTENDED_BUDGET
        super().__init__(workspace.reopen(token_budget=cap, repeat=1, confirm=True), OPTIONS)
        names = CaseNames(self.workspace)
        self.budget = Budget(self.assistant.settings, by_cost=True)
        self.amend = lambda spec, record: _for_alerts(record, names.row(spec.case) in have_passed)
        self.errored: set[int] = set()
        standings = list(map(self._standing_of, self.pending))
        order = case_order.in_order(standings, use, troubled)
        places = {each.id: place for place, each in enumerate(order)}
        self.order = lambda spec: places[spec.case.id]
        if self.replays:
            count = canary_count(self.pending, self.assistant)
            canaries = case_order.canaries(standings, count, use, troubled)
            wider = case_order.canaries(standings, count * (1 + _WIDER), use, troubled)
            self.replays.keep_watch({each.id for each in canaries}, {each.id for each in wider})

    async def dead_servers(self) -> dict[str, str]:
        """Each with why. A case may pass without one, or on what stands in for a channel."""
        if not (self.assistant.backend.has_model and self.assistant.servers):
            return {}
        if not (first := await self._failed_starts()):
            return {}
        second = await self._failed_starts()  # one start can fail by chance
        return {name: why for name, why in second.items() if name in first}

    async def _failed_starts(self) -> dict[str, str]:
        async with sandbox_for(self.assistant, self.mounts) as sandbox:
            await sandbox.tools.servers.tools()
            listings = sandbox.tools.servers.listings.items()
        return {name: e.failure for name, e in listings if e.failure and not e.is_refused}

    def _standing_of(self, spec: CaseSpec) -> Standing:
        case, route = spec.case, _route_of(spec, self.assistant)
        for run, result in unedited_results_of(case, self.history.unpinned):
            if result.status is Status.ERROR and result.attempts:
                self.errored.add(case.id)
            if result.confirmation == "unconfirmed" or case.id in self.errored:
                return Standing(case.id, route, run.timestamp.timestamp(), is_unsettled=True)
            if result.attempts and result.status is not Status.SKIPPED:
                tried = (result.recorded_at or run.timestamp).timestamp()
                return Standing(case.id, route, tried, result.status.good)
        return Standing(case.id, route)


def _route_of(spec: CaseSpec, assistant: Assistant) -> str:
    return next(map(assistant.catalog.canonical, spec.case.wanted_routes), "")


def canary_count(specs: list[CaseSpec], assistant: Assistant) -> int:
    settings = assistant.settings
    if "canary" in settings.model_fields_set:
        return settings.canary
    standings = [Standing(each.case.id, _route_of(each, assistant)) for each in specs]
    return case_order.usual_canaries(standings, settings.canary)


def _for_alerts(record: TrackRecord, has_passed: bool) -> TrackRecord:
    """A case that has passed can regress, even if the runs that showed it are gone."""
    if has_passed and not (record.passes or record.regressed):
        record = TrackRecord.of([True])
    return replace(record, alerts=True)
