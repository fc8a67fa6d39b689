"""Which routes a conversation takes: in an attempt, or in a transcript."""

from collections.abc import Callable, Collection, Iterable, Mapping
from functools import lru_cache
from typing import Any

from assistant_test.actions.calls import paths_named
from assistant_test.actions.rules import Rule
from assistant_test.data.catalog import DIRECT, Catalog
from assistant_test.data.trace import Effect
from assistant_test.router.recognition import covers, named_route, route_of_changes
from assistant_test.settings.schema import Settings
from assistant_test.text.strings import fold

NoteNames = Callable[[str], Iterable[str]]
"""From a path as a call gives it, to the names that its note may have."""
ListChanges = Callable[[], dict[Effect, str]]
"""Gives the effects on files so far, each with a hash."""


class RouteTracker:
    """The first step that shows a route decides. Reading does so only if nothing else does."""

    def __init__(
        self,
        catalog: Catalog,
        settings: Settings,
        note_names: NoteNames,
        changes: ListChanges = dict,
    ) -> None:
        self.calls_before: int | None = None
        """How many calls came before the route was known."""
        self.used: set[str] = set()
        """Every skill and subagent that was started, for any message."""
        self.loaded: list[str] = []
        self.is_open = True
        """False while the `Before` messages are being answered."""
        self.step = 0
        """The calls that the model makes together are one step."""
        self._catalog = catalog
        self._ambient = set(map(catalog.canonical, settings.ambient))
        self._logs = settings.logs
        self._note_names = note_names
        self._changes = changes
        self._ambient_taken: list[str] = []
        self._calls = 0
        self._taken: dict[str, int] = {}
        self._skills_read: dict[str, int] = {}
        self._notes_read: dict[str, int] = {}
        """All three are routes, each with the step that first showed it."""
        self._before_command: dict[Effect, str] | None = None

    @property
    def is_decided(self) -> bool:
        return self.is_open and bool(self._taken)

    def fields(self, *, has_ended: bool) -> dict[str, Any]:
        """Those of a trace. Until the turn has ended, a read or nothing at all is not a route."""
        steps: dict[str, int] = {}
        if has_ended or self.is_decided:
            evidence = self._taken or self._skills_read or self._notes_read
            steps = evidence if evidence and self.is_open else {DIRECT: 0}
        first = [route for route, step in steps.items() if step == min(steps.values())]
        return {
            "route": next(iter(first), None),
            "routes": list(steps),
            "first_routes": first,
            "only_read": steps is self._notes_read,
            "ambient": list(dict.fromkeys(self._ambient_taken)),
            "loaded": self.loaded,
        }

    def typed(self, message: str, *, is_the_case: bool) -> None:
        skills = [name for name in [*self._taken, *self._skills_read] if self._catalog.skill(name)]
        self.loaded, self.is_open = skills or self.loaded, is_the_case
        self._taken, self._skills_read, self._notes_read, self.calls_before = {}, {}, {}, None
        self._ambient_taken = []
        if skill := self._catalog.invoked_by(message):
            self.used.add(skill.name)
            self._taken[skill.name], self.calls_before = self.step, self._calls
        self.step += 1

    def forget_skills(self) -> None:
        """A new conversation begins."""
        self.loaded = []

    def is_ambient(self, name: str, arguments: Mapping[str, Any]) -> bool:
        route = named_route(self._catalog, name, arguments)
        return route is not None and route.name in self._ambient

    def called(self, name: str, arguments: Mapping[str, Any]) -> None:
        self.notice_changes()
        if route := named_route(self._catalog, name, arguments):
            self.used.add(route.name)
        self.take(route.name if route else self._route_of_a_tool(name, arguments))
        self._calls += 1
        if name == "Bash" and self.is_open:
            # Compared with now, so that what a hook has written before is not taken for a route.
            self._before_command = self._changes()

    def read(self, step: int, notes: Collection[str], output: str) -> None:
        """A call of that step named these files or showed text of them, in this output.

        That is weak evidence, since an assistant also reads for context. A skill's own file
        outweighs a note.
        """
        if not notes:
            return
        for note in notes:
            for route in self._catalog.by_precedence:
                if covers(route.reads, [note]):
                    self._notes_read.setdefault(route.name, step)
                    break
        endings = {"/".join(name.split("/")[-2:]) for name in notes}
        skills = [each for each in self._catalog if each.is_skill and endings & each.endings]
        # A line that a search hits loads no skill, and one command for several is browsing.
        if len({skill.name for skill in skills}) == 1:
            shown, lines = fold(output), filter(None, map(fold, skills[0].body.splitlines()))
            seen = [line in shown for line in lines]
            if 2 * sum(seen) >= len(seen) and skills[0].name not in self._ambient:
                self._skills_read.setdefault(skills[0].name, step)

    def command_ended(self) -> None:
        self.notice_changes()
        self._before_command = None

    def notice_changes(self) -> None:
        if (before := self._before_command) is not None:
            now = self._changes()
            for effect, _ in sorted(before.items() ^ now.items(), key=str):
                self.changed(effect)

    def changed(self, effect: Effect) -> None:
        if effect.on_file and not effect.is_log:
            self.take(route_of_changes(self._catalog, [effect.target]))

    def _route_of_a_tool(self, name: str, arguments: Mapping[str, Any]) -> str | None:
        path = str(arguments.get("file_path") or "")
        named = self._unless_a_log(path) if path else []
        # What a command changes is seen when it has run.
        changed = paths_named(name, arguments) if name != "Bash" else ()
        written = [each for word, writes in changed if writes for each in self._unless_a_log(word)]
        for route in self._catalog.by_precedence:
            rules = _rules_for(route.calls, name)
            is_its_call = any(rule.matches(name, arguments, named) for rule in rules)
            if is_its_call or (written and covers(route.writes, written)):
                return route.name
        return None

    def _unless_a_log(self, word: str) -> list[str]:
        names = list(self._note_names(word))
        return [] if covers(self._logs, names) else names

    def take(self, route: str | None) -> None:
        if route in self._ambient:
            self._ambient_taken.append(str(route))
        elif route:
            self.calls_before = self.calls_before if self._taken else self._calls
            self._taken.setdefault(route, self.step)


@lru_cache(maxsize=4_096)
def _rules_for(texts: tuple[str, ...], tool: str) -> list[Rule]:
    return [rule for rule in map(Rule.parse, texts) if rule.names(tool)]
