"""Recorded answers that stand in for a tool: persona/tests/fixtures/TOOL.json or TOOL.md."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from assistant_test import files
from assistant_test.errors import AssistantTestError
from assistant_test.patterns import matches_text

FOLDER = "fixtures"


class Fixture(BaseModel, extra="forbid", defer_build=True):
    when: dict[str, Any] = {}
    """Globs for the tool's arguments."""
    answer: Any


class Fixtures:
    def __init__(self, tests: Path) -> None:
        self._by_tool: dict[str, list[Fixture]] = {}
        for path in map(Path, files.entries(tests / FOLDER)):
            if path.suffix in (".json", ".md"):
                self._by_tool.setdefault(path.stem, []).extend(_read(path))

    def answer(self, tool: str, arguments: Mapping[str, Any]) -> str | None:
        for fixture in self._by_tool.get(tool, []):
            wanted = fixture.when.items()
            if all(matches_text(_text(glob), arguments.get(name, "")) for name, glob in wanted):
                return _text(fixture.answer)
        return None


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _read(path: Path) -> list[Fixture]:
    if path.suffix == ".md":
        return [Fixture(answer=files.read_text(path, files.MB))]
    content = files.read_json(path, files.MB)
    try:
        entries = content if isinstance(content, list) else [content]
        return [Fixture.model_validate(entry) for entry in entries]
    except ValidationError:
        raise AssistantTestError(
            f'{path} should be a list like [{{"when": {{"query": "*rain*"}}, "answer": "..."}}]. '
            f"For one answer to every call, put it in {path.stem}.md."
        ) from None
