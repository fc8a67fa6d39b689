"""Builds the settings in force: the note, then a profile, then the command line."""

import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from assistant_test.data.problem import Problem
from assistant_test.disk import files
from assistant_test.errors import AssistantTestError
from assistant_test.settings.properties import KeyPath, Properties, read_properties
from assistant_test.settings.schema import Section, Settings
from assistant_test.text.strings import did_you_mean

FILE_NAME = "settings.md"
MAX_BYTES = 256 * files.KB
_OBSIDIAN_KEYS = {"tags", "aliases", "cssclasses"}
_STRAY_SETTING = re.compile(r"^(backend|adapters|routes|profiles|suites):", re.MULTILINE)


def load(
    path: Path, profile: str | None, overrides: Mapping[str, Any], backends: Collection[str]
) -> tuple[Settings, list[Problem]]:
    text = files.read_text(path, MAX_BYTES) if path.exists() else ""
    properties = read_properties(text, FILE_NAME)
    base = _validate(properties.values, properties, (), backends)
    problems = list(_unknown_keys(base, properties, ()))
    if not properties.values and (stray := _STRAY_SETTING.search(text)):
        line = text.count("\n", 0, stray.start()) + 1
        advice = "Put them between two lines of --- at the very top."
        raise properties.fault(line, f"these settings are not the note's properties. {advice}")
    for name, changes in base.profiles.items():
        merged = _validate(
            _merge(properties.values, changes), properties, ("profiles", name), backends
        )
        problems += _unknown_keys(merged, properties, ("profiles", name))
    if profile is not None and profile not in base.profiles:
        raise AssistantTestError(
            f"{FILE_NAME} has no profile '{profile}'."
            + (did_you_mean(profile, base.profiles) or " Add it under `profiles`.")
        )
    for name in overrides:
        if name not in Settings.model_fields:
            suggestion = did_you_mean(name, Settings.model_fields)
            raise AssistantTestError(f"There is no setting '{name}'.{suggestion}")
    values = _merge(properties.values, base.profiles[profile] if profile else {})
    return _validate(_merge(values, overrides), properties, (), backends), problems


def has_key(path: Path, key: str) -> bool:
    return (key,) in read_properties(files.read_text(path, MAX_BYTES), FILE_NAME).lines


def _merge(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """A changed route, adapter, command or suite replaces only the one of its name."""
    merged = {key.replace("_", "-"): value for key, value in base.items()}
    for key, value in changes.items():
        old = merged.get(name := key.replace("_", "-"))
        merged[name] = old | value if isinstance(old, dict) and isinstance(value, dict) else value
    return merged


def _validate(
    values: dict[str, Any], properties: Properties, under: KeyPath, backends: Collection[str]
) -> Settings:
    try:
        return Settings.model_validate(values, context=backends)
    except ValidationError as error:
        first = error.errors()[0]
        path = (*under, *map(str, first["loc"]))
        message = first["msg"].removeprefix("Value error, ").replace("Input should", "it should")
        if first["type"] == "string_type":
            message += '; put quotes around it, as in "{message}"'
        elif first["type"] == "model_type":
            message = "it should hold `name: value` pairs"
        raise properties.fault(properties.line_of(path), f"{'.'.join(path)}: {message}.") from None


def _unknown_keys(section: Section, properties: Properties, path: KeyPath) -> Iterator[Problem]:
    fields = type(section).model_fields
    for key in section.model_extra or {}:
        if (*path, key) in properties.lines and (path or key not in _OBSIDIAN_KEYS):
            suggestion = did_you_mean(key, (name.replace("_", "-") for name in fields))
            message = f"unknown setting '{'.'.join((*path, key))}' is ignored.{suggestion}"
            yield Problem.warning(FILE_NAME, properties.lines[*path, key], message)
    for name in fields:
        value = getattr(section, name)
        if isinstance(value, dict):
            for key, child in value.items():
                if isinstance(child, Section):
                    yield from _unknown_keys(child, properties, (*path, name, key))
