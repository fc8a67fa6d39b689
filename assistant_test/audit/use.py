"""Adds up what the assistant is really used for."""

from collections import Counter, defaultdict
from datetime import datetime

from assistant_test.backends.prices import PriceList
from assistant_test.cases.parser import FILE_NAME
from assistant_test.data.audit import Period, RouteUse
from assistant_test.data.usage import Usage
from assistant_test.transcripts.turns import Turn
from assistant_test.workspace.workspace import Workspace

UNKNOWN = "unknown"
"""Stands for the route of a turn that was cut short, or went to a skill that is gone."""
_Version = tuple[str | None, str | None]
"""Claude Code's, and the model."""


class UseTally:
    """It keeps sums, and no turns."""

    def __init__(self, workspace: Workspace) -> None:
        catalog = workspace.assistant.catalog
        self._skills = [each.name for each in catalog if each.is_skill]
        cases = workspace.cases if (workspace.assistant.tests / FILE_NAME).exists() else []
        routes = (name for case in cases for name in case.wanted_routes)
        self._cases = Counter(map(catalog.canonical, routes))
        self._usages: dict[tuple[_Version, str], Usage] = defaultdict(Usage)
        self._messages: Counter[tuple[_Version, str]] = Counter()
        self._starts: dict[_Version, datetime | None] = {}
        self._used: set[str] = set()
        self._last_route = UNKNOWN
        self._prices = PriceList()

    def add(self, turn: Turn, route: str | None) -> None:
        """What a task's notice costs belongs to the message that began the task."""
        trace = turn.trace
        self._used.update(trace.routes, trace.ambient)
        if trace.model is None:  # as after /clear
            return
        is_a_message = turn.origin not in ("notice", "unknown")
        if is_a_message:
            self._last_route = route or UNKNOWN
        version = turn.version, trace.model
        start = self._starts.setdefault(version, turn.moment)
        if start and turn.moment and turn.moment < start:
            self._starts[version] = turn.moment
        self._messages[version, self._last_route] += is_a_message
        self._usages[version, self._last_route] += trace.usage

    @property
    def unused(self) -> list[str]:
        return sorted(set(self._skills) - self._used)

    def periods(self) -> list[Period]:
        found = [
            Period(agent=agent, model=model, start=start, routes=self.routes((agent, model)))
            for (agent, model), start in self._starts.items()
        ]
        return sorted(found, key=lambda each: each.start.timestamp() if each.start else 0)

    def routes(self, only: _Version | None = None) -> list[RouteUse]:
        """The most used first."""
        messages: Counter[str] = Counter()
        usages: dict[str, Usage] = defaultdict(Usage)
        for (version, route), usage in self._usages.items():
            if only in (None, version):
                usages[route] += self._prices.at_the_usual_rates(usage, str(version[1]))
                messages[route] += self._messages[version, route]
        return [
            RouteUse(
                name=name,
                messages=count,
                tokens=usages[name].total,
                cost_usd=usages[name].cost_usd,
                cases=self._cases[name],
            )
            for name, count in messages.most_common()
        ]
