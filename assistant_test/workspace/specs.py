"""Reads a case together with all that the settings and its fixtures add to it."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import date

from assistant_test.assistant.assistant import Assistant
from assistant_test.cases import cells
from assistant_test.checks.case_spec import CaseSpec, read_spec
from assistant_test.data.case import Case
from assistant_test.disk import files
from assistant_test.dryrun.tools.fixtures import CLOCK, folder_of
from assistant_test.errors import AssistantTestError


def spec_of(
    case: Case, assistant: Assistant, suite_checks: Iterable[str] = (), today: date | None = None
) -> CaseSpec:
    shared, always = _entries(suite_checks), _entries(assistant.settings.always)
    today = today or assistant.settings.today
    spec = read_spec(case, shared, today, always)
    for name in [] if spec.now else spec.fixtures:
        with suppress(AssistantTestError):  # lint names a folder that is missing
            frozen_at = files.read_text(folder_of(assistant.tests, name) / CLOCK).strip()
            return read_spec(case, [f"now: {frozen_at}", *shared], today, always)
    return spec


def _entries(texts: Iterable[str]) -> list[str]:
    return [entry for text in texts for entry in cells.read_entries(text)]
