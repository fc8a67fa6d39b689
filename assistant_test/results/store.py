"""The saved runs of a vault. Files are read only when a question needs them."""

import itertools
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from pathlib import Path

from filelock import FileLock

from assistant_test.assistant.assistant import Assistant
from assistant_test.data.problem import Problem
from assistant_test.data.run import FORMAT, Run, RunSummary
from assistant_test.disk import files
from assistant_test.errors import AssistantTestError
from assistant_test.results.run_file import NAME_FORMAT, PortablePaths, RunFile

BASELINES = "baselines"
_CHARTED = 100


@dataclass(frozen=True)
class History:
    """Runs, newest first, that can be gone through again and again. A baseline comes first."""

    _runs: Callable[[], Iterator[Run]]
    baseline: Run | None = None
    one_offs: Iterable[Run] = ()
    """Those that were left out for trying another model or revision."""

    def __iter__(self) -> Iterator[Run]:
        return itertools.chain([self.baseline] if self.baseline else [], self._runs())

    @property
    def unpinned(self) -> "History":
        return History(self._runs, None, self.one_offs)


class Store:
    """The saved runs and baselines of one vault."""

    def __init__(self, assistant: Assistant) -> None:
        self.tests = assistant.tests
        self._assistant = assistant
        self.problems: list[Problem] = []
        """The files that were passed over, among those that were needed."""
        self._loaded: dict[Path, Run | None] = {}

    @cached_property
    def files(self) -> list[RunFile]:
        """Newest first."""
        originals: dict[object, RunFile] = {}
        for file in sorted(_run_files(self.tests), key=lambda each: len(each.path.name)):
            if "timestamp" not in file.head:
                self._load(file)  # says what is wrong with a stray file, however old
            # A run that is there twice would be compared with itself, and show no flips.
            original = originals.setdefault(file.identity, file)
            if original is not file:
                message = f"this is a copy of {original.path.name}, and is left out. Delete it."
                self.problems.append(Problem.warning(file.path.name, None, message))
        kept = originals.values()
        return sorted(kept, key=lambda file: (file.moment, file.path.stem), reverse=True)

    def runs(self, wanted: Callable[[RunFile], bool] = lambda _: True) -> Iterator[Run]:
        return filter(None, (self._load(file) for file in self.files if wanted(file)))

    def history(
        self,
        backend: str | None,
        profile: str | None,
        one_off: str | None,
        before: Run | None = None,
    ) -> History:
        """The runs that compare with this backend and profile, up to but not including `before`."""
        names = [file.path.stem for file in self.files]
        start = names.index(before.name) + 1 if before and before.name in names else 0
        earlier = [file for file in self.files[start:] if file.compares_with(backend, profile)]
        baseline = self.baseline(backend, profile)
        if baseline and before and baseline.name in names[:start]:
            baseline = None
        usual: list[RunFile] = []
        others: list[RunFile] = []
        for file in earlier:
            (usual if file.head.get("one_off") in (None, one_off) else others).append(file)
        one_offs = History(lambda: filter(None, map(self._load, others)))
        return History(lambda: filter(None, map(self._load, usual)), baseline, one_offs)

    def history_of(self, run: Run | None, *, before: bool = False) -> History:
        """The runs that compare with this one: all, or those before it."""
        if run is None:
            return self.history(None, None, None)
        return self.history(run.backend, run.profile, run.one_off, run if before else None)

    def summaries(self, backend: str | None, profile: str | None) -> list[RunSummary]:
        """The recent runs that compare with these, newest first, without reading them whole."""
        recent = (file.summary for file in self.files if file.compares_with(backend, profile))
        return list(itertools.islice(filter(None, recent), _CHARTED))

    def find(self, reference: str) -> Run:
        """A run by its name or path."""
        for path in (self.tests / reference, self.tests / f"{reference}.json", Path(reference)):
            if path.is_file():
                return RunFile(path).load(self._assistant)
        raise AssistantTestError(
            f"There is no run '{reference}'. The runs are the JSON files in {self.tests}."
        )

    def save(self, run: Run) -> Run:
        with FileLock(files.lock_file(self.tests)):
            stem = run.timestamp.strftime(NAME_FORMAT)
            names = itertools.chain([stem], (f"{stem}_{number}" for number in itertools.count(2)))
            name = next(each for each in names if not (self.tests / f"{each}.json").exists())
            place = None
            if self.files and self.files[0].moment >= run.timestamp:  # the clock is behind
                place = self.files[0].moment + timedelta(milliseconds=1)
            run = run.model_copy(update={"name": name, "ordered_at": place})
            self.replace(run)
        self.files.insert(0, RunFile(self.tests / f"{name}.json"))
        return run

    def replace(self, run: Run) -> None:
        """Write a run under its own name."""
        path = self.tests / f"{run.name}.json"
        self._write(path, run)
        self._loaded[path] = run

    def delete(self, name: str) -> None:
        path = self.tests / f"{name}.json"
        path.unlink(missing_ok=True)
        self._loaded.pop(path, None)
        vars(self).pop("files", None)

    def baseline(self, backend: str | None, profile: str | None) -> Run | None:
        file = RunFile(self._baseline_path(backend, profile))
        run = self._load(file) if file.path.exists() else None
        # That a case is missing from the baseline says nothing about the runs since.
        return run and run.model_copy(update={"name": file.head.get("name"), "case_ids": None})

    def pin(self, run: Run) -> None:
        """Keep a copy, so that the baseline outlives a clean-up of old results."""
        if run.format != FORMAT:
            raise AssistantTestError(f"{run.name} is from the prompt-only skill. Pin a newer run.")
        self._write(self._baseline_path(run.backend, run.profile), run)

    def _write(self, path: Path, run: Run) -> None:
        files.write_atomically(path, PortablePaths(self._assistant).saved(run))

    def _baseline_path(self, backend: str | None, profile: str | None) -> Path:
        name = re.sub(r"[^\w.-]", "_", ".".join(filter(None, [backend or "none", profile])))
        return self.tests / BASELINES / f"{name}.json"

    def _load(self, file: RunFile) -> Run | None:
        if file.path not in self._loaded:
            try:
                self._loaded[file.path] = file.load(self._assistant)
            except AssistantTestError as error:
                self._loaded[file.path] = None
                message = f"{str(error).replace(f'{self.tests}/', '')} It is left out of history."
                self.problems.append(Problem.warning(file.path.name, None, message))
        return self._loaded[file.path]


def has_results(tests: Path) -> bool:
    return any("timestamp" in each.head or "results" in each.head for each in _run_files(tests))


def _run_files(tests: Path) -> Iterator[RunFile]:
    for entry in files.entries(tests):
        if entry.name.endswith(".json") and entry.name[0] != "." and entry.is_file():
            yield RunFile(Path(entry))


AUDIT_NOTE = "audit.md"


def ignore_the_audit(tests: Path) -> None:
    """It only appends. An owner who wants the note in git says so with `!/audit.md`."""
    path = tests / ".gitignore"
    with suppress(OSError):  # then git could not read it either, or the folder is read-only
        if not (tests / AUDIT_NOTE).exists():
            return
        old = path.read_bytes() if path.exists() else b""
        if AUDIT_NOTE.encode() not in (line.strip().lstrip(b"!/") for line in old.splitlines()):
            start = "\n" if old and not old.endswith(b"\n") else ""
            with path.open("ab") as file:
                file.write(f"{start}/{AUDIT_NOTE}\n".encode())
