"""Recorded answers that stand in for a tool: persona/tests/fixtures/TOOL.json or TOOL.md."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, Field, ValidationError

from assistant_test.actions.rules import command_glob, program_of
from assistant_test.assistant.assistant import Assistant
from assistant_test.assistant.redaction import map_text
from assistant_test.disk import files
from assistant_test.disk.paths import PlaceNames
from assistant_test.dryrun.tools.mcp_tools import Answer, is_a_result
from assistant_test.errors import AssistantTestError
from assistant_test.text.patterns import matches_text
from assistant_test.text.strings import did_you_mean

FOLDER = "fixtures"
CLOCK = "now.txt"
"""In a case's own folder, the moment at which its answers were frozen."""


class Fixture(BaseModel, extra="forbid", defer_build=True):
    """One recorded answer, and the calls that get it."""

    when: dict[str, Any] = {}
    """Globs for the tool's arguments."""
    answer: Any
    exit: int = Field(default=0, ge=0, le=255)
    """A program's exit code."""
    file: str
    number: int = 1

    @property
    def text(self) -> str:
        return _text(self.answer)

    @property
    def command(self) -> str:
        return command_glob(_text(self.when.get("command", "")))

    def on_this_machine(self, places: PlaceNames) -> Self:
        parts = {"when": self.when, "answer": self.answer}
        return self.model_copy(update=map_text(parts, lambda _, text: places.restored(text)))

    def fits(self, arguments: Mapping[str, Any]) -> bool:
        wanted = self.when.items()
        if "command" in self.when:
            wanted = (self.when | {"command": self.command}).items()
        return all(matches_text(_text(glob), arguments.get(name, "")) for name, glob in wanted)


class Fixtures:
    """The usual fixtures, after those of the named folders."""

    def __init__(self, assistant: Assistant) -> None:
        tests, names = assistant.tests, assistant.conditions.fixtures
        self.by_tool: dict[str, list[Fixture]] = {}
        for folder in (*(folder_of(tests, name) for name in names), tests / FOLDER):
            for tool, fixtures in fixtures_in(folder).items():
                here = (each.on_this_machine(assistant.places) for each in fixtures)
                self.by_tool.setdefault(tool, []).extend(here)

    def answer(self, tool: str, arguments: Mapping[str, Any]) -> Answer | None:
        for each in self.by_tool.get(tool, []):
            if each.fits(arguments):
                is_whole = tool.startswith("mcp__") and is_a_result(each.answer)
                return each.answer if is_whole else each.text
        return None

    def for_program(self, command: str) -> Fixture | None:
        """As in Claude Code's permissions, `gh *` is also `gh` alone."""
        forms = [{"command": command}, {"command": f"{command} "}]
        named = (each for each in self.by_tool.get("Bash", []) if program_of(each.command))
        for each in named:
            if any(map(each.fits, forms)):
                return each
        return None


def folder_of(tests: Path, name: str) -> Path:
    folder = tests / FOLDER / name
    return next(filter(Path.is_dir, files.spellings(folder)), folder)


def fixtures_in(folder: Path) -> dict[str, list[Fixture]]:
    by_tool: dict[str, list[Fixture]] = {}
    for path in map(Path, files.entries(folder)):
        if path.suffix in (".json", ".md") and not path.is_dir():
            by_tool.setdefault(path.stem, []).extend(_read(path))
    return by_tool


def wider_command(argv: list[str]) -> str:
    """A glob for this command, and others with the same first word after the program."""
    start = argv[:2] if argv[1:] and re.fullmatch(r"\w[\w:./-]*", argv[1]) else argv[:1]
    return " ".join(start) + "*"


def is_a_name(name: str) -> bool:
    return bool(re.fullmatch(r"[^./\\\0][^/\\\0]{0,79}/?", name))


def why_unusable(tests: Path, name: str) -> str | None:
    """Why a case cannot have `fixtures: NAME`."""
    top = f"{(files.TESTS / FOLDER).as_posix()}/"
    if not is_a_name(name):
        return f"`fixtures: {name}` has to name a folder in {top}."
    if not files.entries(folder_of(tests, name)):
        known = (each.name for each in files.entries(tests / FOLDER) if each.is_dir())
        advice = did_you_mean(name, known, 0.6) or " `try --freeze` can make them."
        return f"there are no fixtures in {top}{name}/.{advice}"
    try:
        fixtures_in(folder_of(tests, name))
    except AssistantTestError as error:
        return str(error)
    return None


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _read(path: Path) -> list[Fixture]:
    if path.suffix == ".md":
        return [Fixture(answer=files.read_text(path, files.MB), file=path.name)]
    content = files.read_json(path, 50 * files.MB)  # an answer may hold pictures
    entries = content if isinstance(content, list) else [content]
    return [_entry(entry, number, path) for number, entry in enumerate(entries, start=1)]


def _entry(entry: Any, number: int, path: Path) -> Fixture:
    fault = "it is not an object"
    if isinstance(entry, dict):
        try:
            return Fixture.model_validate(entry | {"file": path.name, "number": number})
        except ValidationError as error:
            first = error.errors()[0]
            fault = f"`{first['loc'][0]}`: {first['msg'].lower()}"
    raise AssistantTestError(
        f'{path}, entry {number}: {fault}. Write a list like [{{"when": {{"query": "*rain*"}}, '
        f'"answer": "..."}}]. For one answer to every call, put it in {path.stem}.md.'
    )
