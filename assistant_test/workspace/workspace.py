"""What every command starts from: a vault, its project and their settings, found and opened."""

import os
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from assistant_test.assistant.assistant import Assistant
from assistant_test.assistant.redaction import Redactor, known_secrets
from assistant_test.backends.registry import BACKENDS, backend_spec
from assistant_test.bot.launch_learner import keep_up
from assistant_test.cases import parser
from assistant_test.catalog.skills import missing_scripts
from assistant_test.data.case import Case
from assistant_test.data.problem import Problem
from assistant_test.data.run import Run
from assistant_test.disk import files
from assistant_test.errors import INSIDE_DRY_RUN, AssistantTestError
from assistant_test.results.store import History, Store, has_results
from assistant_test.settings import loader
from assistant_test.text import masking
from assistant_test.workspace import lint, locations
from assistant_test.workspace.git_revision import checked_out
from assistant_test.workspace.locations import find_vault
from assistant_test.workspace.settings_lint import settings_problems


@dataclass(frozen=True)
class Workspace:
    """A vault and its project. Files are read once, when first needed; `reopen` starts afresh."""

    assistant: Assistant
    profile: str | None
    overrides: dict[str, Any]
    _given_project: Path | None
    _settings_problems: list[Problem]
    _vary: Callable[[Assistant], Assistant] | None = None

    @classmethod
    def open(
        cls,
        vault: Path | str | None = None,
        project: Path | str | None = None,
        *,
        profile: str | None = None,
        **overrides: Any,
    ) -> Self:
        """`overrides` are settings, such as `backend="anthropic"`. They win over the profile."""
        if os.environ.get(INSIDE_DRY_RUN):
            raise AssistantTestError("assistant-test cannot start inside its own dry run.")
        found = find_vault(vault)
        if found is None:
            raise AssistantTestError(
                f"No {files.TESTS / parser.FILE_NAME} here or above. Give --vault, set VAULT_PATH, "
                "or run `assistant-test init` in your vault."
            )
        overrides = {name: value for name, value in overrides.items() if value is not None}
        tests = found / files.TESTS
        settings, problems = loader.load(tests / loader.FILE_NAME, profile, overrides, BACKENDS)
        folder = locations.find_project(project, settings.project, found)
        backend = backend_spec(settings.backend).capabilities
        assistant = Assistant(found, folder, tests, settings, backend)
        masking.learn(known_secrets(assistant))
        if settings.launch == "bot":
            problems += keep_up(assistant)
        return cls(assistant, profile, overrides, folder if project else None, problems)

    def reopen(self, profile: str | None = None, **overrides: Any) -> Self:
        vault, profile = self.assistant.tests.parents[1], profile or self.profile
        fresh = self.open(vault, self._given_project, profile=profile, **self.overrides | overrides)
        return fresh.varied(self._vary) if self._vary else fresh

    def varied(self, change: Callable[[Assistant], Assistant]) -> Self:
        """The same cases and results, for a variant of the assistant. Reopening keeps it."""
        earlier = self._vary or (lambda assistant: assistant)
        return replace(
            self, assistant=change(self.assistant), _vary=lambda fresh: change(earlier(fresh))
        )

    def as_in(self, run: Run) -> Self:
        """With the backend, profile and one-off model of an earlier run."""
        profile = run.profile if run.profile in self.assistant.settings.profiles else None
        model = run.one_off_model or self.overrides.get("model")
        backend = run.backend if run.backend in BACKENDS else self.overrides.get("backend")
        return self.reopen(profile, backend=backend, model=model)

    def testing(self, assistant: Assistant) -> Self:
        """The same cases and results, for another version of the assistant."""
        return self.varied(lambda _: replace(assistant))

    @contextmanager
    def at(self, revision: str | None) -> Iterator[Self]:
        """For the assistant as it was committed at that revision, if one is given."""
        if revision is None:
            yield self
        else:
            with checked_out(self.assistant, revision) as older:
                yield self.testing(older)

    @property
    def cases_path(self) -> Path:
        path = self.assistant.tests / parser.FILE_NAME
        if path.exists():
            return path
        if has_results(self.assistant.tests):  # `init` would put an empty file in its place
            raise AssistantTestError(
                f"{path} is gone. Restore it from the trash, your sync's history, git or a backup."
            )
        raise AssistantTestError(f"{path} does not exist. `assistant-test init` creates it.")

    @cached_property
    def case_file(self) -> parser.CaseFile:
        return parser.load(self.cases_path)

    @property
    def cases(self) -> list[Case]:
        return self.case_file.cases

    @cached_property
    def store(self) -> Store:
        return Store(self.assistant)

    @cached_property
    def one_off(self) -> str | None:
        """How a run here departs from what the settings ask for."""
        ways = ["at"] if self.assistant.revision else []
        if model := self.overrides.get("model"):
            path = self.assistant.tests / loader.FILE_NAME
            usual = loader.load(path, self.profile, {}, BACKENDS)[0].model
            if model != usual and self.assistant.backend.has_model:
                ways.append(f"model:{model}")
        return " ".join(ways) or None

    def history(self) -> History:
        """The runs that a run here compares with."""
        return self.store.history(self.assistant.settings.backend, self.profile, self.one_off)

    def runs_meant(self) -> Iterator[Run]:
        """The saved runs on the backend and the profile that were asked for, newest first."""
        asked = {"backend": self.overrides.get("backend"), "profile": self.profile}
        wanted = {key: value for key, value in asked.items() if value}
        return self.store.runs(lambda file: wanted.items() <= file.head.items())

    def run_or_latest(self, reference: str | None) -> Run | None:
        """The run of that name, or else the last one meant that has results."""
        if reference:
            return self.store.find(reference)
        for run in self.runs_meant():
            if run.results:
                return run
        return None

    @cached_property
    def redactor(self) -> Redactor:
        return Redactor(known_secrets(self.assistant))

    @cached_property
    def file_problems(self) -> list[Problem]:
        """What is wrong apart from single readable cases. An error here taints any run."""
        return [
            *self.case_file.problems,
            *lint.conflict_copies(self.assistant.tests),
            *self._settings_problems,
            *self.assistant.catalog.problems,
        ]

    @cached_property
    def _script_problems(self) -> list[Problem]:
        found: list[Problem] = []
        for route in self.assistant.catalog:
            found += missing_scripts(route, self.assistant.project, self.assistant.vault)
        return found

    def problems_for(self, routes: Collection[str]) -> list[Problem]:
        """Without the warnings about other skills than these. `lint` has those."""
        assistant = self.assistant
        used = set(map(assistant.catalog.canonical, routes))
        files_used = {route.source for route in assistant.catalog if route.name in used}
        about_skills = {*assistant.catalog.problems, *self._script_problems}

        def matters(problem: Problem) -> bool:
            if problem.is_error or problem not in about_skills:
                return True
            return problem.file in files_used or not used.isdisjoint(Path(problem.file).parts)

        return list(filter(matters, self.problems))

    @cached_property
    def problems(self) -> list[Problem]:
        found = [
            *self.file_problems,
            *lint.case_problems(self.case_file, self.assistant),
            *lint.contradictions(self.cases, self.assistant),
            *settings_problems(self.assistant),
            *self._script_problems,
        ]
        return sorted(
            dict.fromkeys(found), key=lambda each: (not each.is_error, each.file, each.line or 0)
        )


def find_folders(vault: Path | str | None, project: Path | str | None) -> tuple[Path, Path]:
    """The vault and the project, before either is set up. What is given or set already wins."""
    start = Path(project or ".").expanduser().resolve()
    found = find_vault(vault)
    if found is None:
        found = next(locations.vaults_named_by(start), Path.cwd().resolve())
        if found != Path.cwd().resolve():
            project = start
    assistant = Workspace.open(found, project).assistant
    is_a_project = (assistant.project / "CLAUDE.md").is_file()
    is_set_up = is_a_project and (assistant.tests / loader.FILE_NAME).exists()
    if not (project or assistant.settings.project or is_set_up):
        for each in locations.projects_with_history():
            is_known = each == assistant.project and is_a_project
            if is_known or found in locations.vaults_named_by(each):
                return found, each
        if not assistant.instructions:  # it is only the folder in which the command was typed
            return found, found
    return found, assistant.project
