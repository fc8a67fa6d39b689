"""Which route an attempt takes."""

from collections.abc import Iterator, Mapping
from typing import Any

from assistant_test.data.trace import Effect
from assistant_test.dryrun.dry_run import DryRun
from assistant_test.router.recognition import named_route, route_of_call, route_of_changes


class RouteTracker:
    """The first recognised call, or change by a command, after the case's own message decides."""

    def __init__(self, dry_run: DryRun) -> None:
        self.route: str | None = None
        self.calls_before: int | None = None
        """How many calls came before the route was known."""
        self.used: set[str] = set()
        """Every skill and subagent that was started, for any message."""
        self.is_open = True
        """False while the `Before` messages are being answered."""
        self._dry_run = dry_run
        self._catalog = dry_run.assistant.catalog
        self._calls = 0
        self._before_command: list[Effect] | None = None

    def typed(self, message: str) -> None:
        if skill := self._catalog.invoked_by(message):
            self.used.add(skill.name)
            self.take(skill.name)

    def called(self, name: str, arguments: Mapping[str, Any]) -> None:
        self.notice_changes()
        if route := named_route(self._catalog, name, arguments):
            self.used.add(route.name)
        elif name == "Skill" and self._dry_run.assistant.backend.starts_agent:
            # Claude Code asks only about skills that it has, such as its own.
            self.take(str(arguments.get("skill", "")).removeprefix("/"))
        writes = name in ("Write", "Edit")
        self.take(
            route_of_call(self._catalog, name, arguments, lambda word: self._names(word, writes))
        )
        self._calls += 1
        if name == "Bash" and self.route is None and self.is_open:
            # Compared with now, so that what a hook has written before is not taken for a route.
            self._before_command = self._dry_run.file_effects()

    def command_ended(self) -> None:
        self.notice_changes()
        self._before_command = None

    def notice_changes(self) -> None:
        if self.route is None and (before := self._before_command) is not None:
            new = [each.target for each in self._dry_run.file_effects() if each not in before]
            self.take(route_of_changes(self._catalog, new))

    def take(self, route: str | None) -> None:
        if route and self.route is None and self.is_open:
            self.route, self.calls_before = route, self._calls

    def _names(self, word: str, writes: bool) -> Iterator[str]:
        path = self._dry_run.resolve_word(word)
        if path and (writes or self._dry_run.view.file(path)):
            yield self._dry_run.label(path) if writes else self._dry_run.note_name(path)
