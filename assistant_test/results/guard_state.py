"""What the guard remembers from one night to the next. It is this machine's alone."""

from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path
from typing import Self

from pydantic import ValidationError

from assistant_test.disk import files
from assistant_test.errors import AssistantTestError
from assistant_test.results.audit_memory import AuditMemory
from assistant_test.text.strings import digest, plural

_OVERDUE = timedelta(days=2)


class GuardState(AuditMemory):
    """It is kept outside the vault, so that it is there when the vault cannot be read."""

    last_run: datetime | None = None
    installed: datetime | None = None
    was_uninstalled: bool = False
    alert: list[str] | None = None
    """The setting, as it last could be read."""
    open: dict[str, list[str]] = {}
    """By backend and profile, the regressions and troubles that the owner has been told of."""
    undelivered: list[str] = []
    runs: list[str] = []
    """The names of the guard's own runs, oldest first."""

    @classmethod
    def load(cls, tests: Path) -> Self:
        with suppress(AssistantTestError, ValidationError):
            return cls.model_validate_json(files.read_text(path_of_state(tests)))
        return cls()

    def save(self, tests: Path) -> None:
        files.write_atomically(path_of_state(tests), self.model_dump_json())

    def how_it_goes(self) -> tuple[str, bool] | None:
        """A sentence, and whether it is a warning. None if there is no guard here."""
        latest = max(filter(None, [self.last_run, self.installed]), default=None)
        if latest is None:
            return None
        ran = "has not run yet"
        if self.last_run:
            ran = f"last ran on {self.last_run:%Y-%m-%d at %H:%M}"
        silence = datetime.now().astimezone() - latest
        if silence > _OVERDUE and not self.was_uninstalled:
            stopped = f"The guard has stopped for {plural(silence.days, 'day')}: it {ran}."
            return f"{stopped} Run `assistant-test guard --install` again.", True
        if self.undelivered:
            lost = f"{plural(len(self.undelivered), 'alert')} could not be delivered"
            return f"The guard {ran}, but {lost}. Check `alert` in settings.md.", True
        return f"The guard {ran}.", False


def path_of_state(tests: Path) -> Path:
    """Among the recordings, which no assistant is shown."""
    return files.cache_folder() / "recordings/guard" / f"{digest(str(tests.resolve()))}.json"
