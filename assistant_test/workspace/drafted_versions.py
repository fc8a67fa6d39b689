"""Remembers which version of each skill its generated cases were drafted from."""

import json
from pathlib import Path

from assistant_test.assistant.assistant import Assistant
from assistant_test.catalog.claude_config import read_object
from assistant_test.data.case import Case
from assistant_test.disk import files
from assistant_test.results.text_versions import FOLDER
from assistant_test.text.strings import digest

GENERATED = "generated"


def remember(cases: list[Case], assistant: Assistant) -> None:
    known = read_object(_path(assistant)) | _versions(cases, assistant)
    files.write_atomically(_path(assistant), json.dumps(known, indent=1, sort_keys=True))


def changed_since_drafted(cases: list[Case], assistant: Assistant) -> list[str]:
    then = read_object(_path(assistant))
    return [name for name, now in _versions(cases, assistant).items() if then.get(name, now) != now]


def _versions(cases: list[Case], assistant: Assistant) -> dict[str, str]:
    names = (name for case in cases if GENERATED in case.tags for name in case.routes)
    routes = filter(None, map(assistant.catalog.find, names))
    return {route.name: digest(f"{route.description}\n{route.body}") for route in routes}


def _path(assistant: Assistant) -> Path:
    return assistant.tests / FOLDER / "drafted.json"
