"""A run as the JSON that is saved. Its head is enough to sort and filter by."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic_core import from_json, to_json

from assistant_test.assistant.assistant import Assistant
from assistant_test.data.base import Json, encodable
from assistant_test.data.result import CaseResult
from assistant_test.data.run import FORMAT, Run, RunSummary
from assistant_test.disk import files
from assistant_test.disk.paths import PlaceNames
from assistant_test.errors import AssistantTestError
from assistant_test.results import older_formats

MAX_BYTES = 256 * files.MB
NAME_FORMAT = "%Y-%m-%d-%H%M%S"
_HEAD_BYTES = 768
_A_YEAR = 365 * 86_400
_DATED = re.compile(r"\d{4}-\d\d-\d\d-\d{6}(_\d+)?")
_MEMORY = "/projects/⟦project's name⟧/memory"
_ESCAPED_SPACE = re.compile(r"(\\[nrt])")


class PortablePaths:
    """Writes `⟦vault⟧/kb` for a real path in a saved run, and reads it as this machine's own.

    It works on the JSON text, which is far quicker than going through each value.
    """

    def __init__(self, assistant: Assistant) -> None:
        folders = {"vault": assistant.vault, "project": assistant.project}
        folders["home"] = Path.home().resolve()
        self._paths = {name: Path(_in_json(str(path))) for name, path in folders.items()}
        self._places = PlaceNames(**self._paths)
        # Claude Code names this folder for the project's path.
        self._memory = f"/projects/{assistant.config.memory_folder.parent.name}/memory"

    def saved(self, run: Run) -> str:
        """A row that names a path has to stay as it is written, or it would count as edited."""
        text = run_as_json(run).replace("⟦", r"\u27e6")  # so that only our marks are read as such
        rows = "\n".join(map(_words_of_the_row, run.results))
        if self._masked(_in_json(rows)) != _in_json(rows):
            return text
        return "\n".join(map(self._masked, text.split("\n")))

    def restored(self, text: str) -> str:
        return self._places.restored(text.replace(_MEMORY, _in_json(self._memory)))

    def _masked(self, line: str) -> str:
        line = line.replace(self._memory, _MEMORY)
        if not any(str(path) in line for path in self._paths.values()):
            return line
        return "".join(map(self._places.masked, _ESCAPED_SPACE.split(line)))


def _in_json(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)[1:-1]


def _words_of_the_row(result: CaseResult) -> str:
    """With those that the settings add to it."""
    written = [result.input, *result.before, *result.expect_contains, *result.checks_text]
    return "\n".join([*written, *(each.check for each in result.checks)])


@dataclass
class RunFile:
    """A saved run on disk, of which no more is read than is asked for."""

    path: Path

    @cached_property
    def head(self) -> dict[str, Any]:
        with suppress(OSError, ValueError), self.path.open("rb") as file:
            start = file.read(_HEAD_BYTES).decode("utf-8-sig", errors="ignore")
            if isinstance(head := from_json(start, allow_partial=True), dict):
                return head
        return {}

    @cached_property
    def moment(self) -> datetime:
        """Its place in history: by what it says, else by its name. Time zones do not matter."""
        for key in ("ordered_at", "timestamp"):
            with suppress(ValueError, OverflowError):
                return _plausible(datetime.fromisoformat(str(self.head.get(key)))).astimezone()
        with suppress(ValueError):
            return _plausible(datetime.strptime(self.path.stem[:17], NAME_FORMAT)).astimezone()
        return datetime.fromtimestamp(86_400).astimezone()

    @property
    def identity(self) -> tuple[str, ...]:
        """The same for a sync client's copy, whatever that is named."""
        dated = _DATED.match(self.path.stem)
        name = self.head.get("name") or (dated[0] if dated else self.path.stem)
        return str(name), str(self.head.get("timestamp"))

    @property
    def summary(self) -> RunSummary | None:
        with suppress(ValueError):
            if self.head.get("format") == FORMAT:
                summary = RunSummary.model_validate(self.head)
                _plausible(summary.timestamp)
                return summary
        return None

    def compares_with(self, backend: str | None, profile: str | None) -> bool:
        """The prompt-only skill's files name no backend, and compare with any."""
        own = self.head.get("backend")
        return (
            own is None or backend is None or (own, self.head.get("profile")) == (backend, profile)
        )

    def load(self, assistant: Assistant) -> Run:
        text = PortablePaths(assistant).restored(files.read_text(self.path, MAX_BYTES))
        document = files.parse_json(text, self.path)
        if not isinstance(document, dict) or not isinstance(document.get("results"), list):
            raise AssistantTestError(f"{self.path} is not a result file. Move it elsewhere.")
        version = document.get("format")
        if version is not None and version != FORMAT:
            raise AssistantTestError(
                f"{self.path} has format {version}, and this version reads format {FORMAT}. "
                "Upgrade assistant-test."
            )
        try:
            if version:
                older_formats.bring_up_to_date(document)
                run = Run.model_validate(document)
                older_formats.renew_keys(run.inputs, assistant)
            else:
                run = older_formats.run_of_the_prompt_only_skill(document, self.moment)
            _check_times(run)
        except (ValueError, KeyError, TypeError, AttributeError, OverflowError):
            raise AssistantTestError(f"{self.path} is damaged. Delete or restore it.") from None
        timestamp = run.timestamp if run.timestamp.tzinfo else self.moment
        return run.model_copy(update={"name": self.path.stem, "timestamp": timestamp})


def _check_times(run: Run) -> None:
    """Raises ValueError for a time that no run can have had, and that no sum would survive."""
    days = (value[:10] for key, value in run.inputs.items() if key.startswith("date:"))
    for day in days:
        date.fromisoformat(day)
    for moment in (run.timestamp, run.ordered_at, *(each.recorded_at for each in run.results)):
        if moment:
            _plausible(moment)
    if not 0 <= run.duration_seconds < _A_YEAR:
        raise ValueError(run.duration_seconds)


def _plausible(moment: datetime) -> datetime:
    if not 1970 <= moment.year < 2200:
        raise ValueError(moment)
    return moment


_ALWAYS_IN_A_TRACE = (
    *("route", "routes", "reply", "said", "calls", "programs", "reads", "effects"),
    *("usage", "seconds", "reasons"),
)
"""The manual names these. A trace's other fields are left out where they have their default."""
_START_OF_A_RESULT = re.compile(r'(?<=[\[,])(?=\{"id":\d+,"section":)')
"""Never inside a string, where the quotes would be escaped."""


def run_as_json(run: Run, *, on_one_line: bool = False) -> str:
    """Each result has a line of its own, so that `grep` and `diff` find it."""
    document = run.model_dump()
    for result, saved in zip(run.results, document["results"], strict=True):
        _leave_out_defaults(result, saved)
    try:
        text = to_json(document).decode()
    except ValueError:
        text = to_json(encodable(document)).decode()
    return text if on_one_line else _START_OF_A_RESULT.sub("\n", text) + "\n"


def _leave_out_defaults(result: CaseResult, saved: Json) -> None:
    _without_empty_owners(saved["checks"])
    if result.usual_effects is None:
        del saved["usual_effects"], saved["new_effects"]
    for attempt, entry in zip(result.attempts, saved["attempts"], strict=True):
        _without_empty_owners(entry["checks"])
        if attempt.route is None:
            del entry["route"]
        whole, trace = entry["trace"], attempt.trace.model_dump(exclude_defaults=True)
        trace |= {name: whole[name] for name in _ALWAYS_IN_A_TRACE}
        trace.setdefault("findings", {})
        if trace.get("first_routes") == [trace["route"]]:
            del trace["first_routes"]
        if not attempt.trace.usage.cache_read + attempt.trace.usage.cache_written:
            del trace["usage"]["cache_read"], trace["usage"]["cache_written"]
        for effect in trace["effects"] or []:
            for name in ("earlier", "by_hook", "moved_from", "moved_to", "is_folder", "ref"):
                if not effect[name]:
                    del effect[name]
        entry["trace"] = trace


def _without_empty_owners(checks: list[Json]) -> None:
    for check in checks:
        if check["owner"] is None:
            del check["owner"]
