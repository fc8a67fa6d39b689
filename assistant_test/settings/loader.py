"""Builds the settings in force: the note, then a profile, then the command line."""

import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError
from yaml.constructor import SafeConstructor

from assistant_test.data.problem import Problem
from assistant_test.disk import files
from assistant_test.errors import AssistantTestError
from assistant_test.settings.schema import Section, Settings
from assistant_test.text.links import WIKILINK
from assistant_test.text.strings import did_you_mean

FILE_NAME = "settings.md"
MAX_BYTES = 256 * files.KB
MAX_ALIASES = 20
MAX_VALUES = 10_000
_OPENING = re.compile(r"\ufeff?\s*-{3,}[^\S\n]*(?:\n|\Z)")
_CLOSING = re.compile(r"^-{3,}\s*$", re.MULTILINE)
_OBSIDIAN_KEYS = {"tags", "aliases", "cssclasses"}
_STRAY_SETTING = re.compile(r"^(backend|adapters|routes|profiles|suites):", re.MULTILINE)
KeyPath = tuple[str, ...]


class Properties:
    """The YAML at the top of settings.md as plain data, and where in the text each part stands."""

    def __init__(self, text: str) -> None:
        self.values: dict[str, Any] = {}
        self.nodes: dict[KeyPath, tuple[yaml.Node, yaml.Node]] = {}
        """Each key and its value. Their marks count from the start of the note."""
        self.span: tuple[int, int] | None = None
        """Of what stands between the two lines of ---."""
        self._text, self._count = text, 0
        if opening := _OPENING.match(text):
            closing = _CLOSING.search(text, opening.end())
            if not closing:
                raise _fault(1, "the properties are never closed. End them with a line of ---.")
            self.span = opening.end(), closing.start()
            self._read(re.sub(".", " ", opening[0]) + text[opening.end() : closing.start()])

    def line_of(self, path: KeyPath) -> int:
        """The line of this key, or of the nearest key above it."""
        if path in self.nodes:
            return _line_of(self.nodes[path][0])
        return self.line_of(path[:-1]) if path else 1

    def _read(self, source: str) -> None:
        try:
            if sum(isinstance(each, yaml.AliasToken) for each in yaml.scan(source)) > MAX_ALIASES:
                raise _fault(1, f"over the limit of {MAX_ALIASES} YAML aliases.")
            root = yaml.compose(source, yaml.SafeLoader)
            self.values = self._convert(root, ()) if root else {}
        except yaml.MarkedYAMLError as error:
            mark = error.problem_mark or error.context_mark
            raise _fault(
                mark.line + 1 if mark else 1,
                f"not valid YAML: {error.problem}. Indent with spaces, and put quotes around a "
                "value that holds [ ] { } * or a colon.",
            ) from None
        except (yaml.YAMLError, RecursionError):
            raise _fault(1, "the YAML nests without end or holds control codes.") from None
        if not isinstance(self.values, dict):
            raise _fault(2, "write each property as `name: value`, with a space.")

    def _convert(self, node: yaml.Node, path: KeyPath) -> Any:
        self._count += 1
        if self._count > MAX_VALUES:
            raise _fault(1, f"over the limit of {MAX_VALUES:,} values, aliases expanded.")
        if {"always", "checks"}.intersection(path[:-1]):
            # YAML takes a check's `[[link]]` for a list in a list, and its `#12` for nothing.
            written = self._text[node.start_mark.index : node.end_mark.index]
            if not written or WIKILINK.fullmatch(written):
                return written
        if isinstance(node, yaml.MappingNode):
            return self._convert_mapping(node, path)
        if isinstance(node, yaml.SequenceNode):
            return [self._convert(item, (*path, str(at))) for at, item in enumerate(node.value)]
        if "arguments" in path[2:] and node.tag.endswith(("int", "float", "bool")):
            return SafeConstructor().construct_object(node)  # a tool's schema wants real types
        # Everything else stays text for the schema to read, so a tag named `no` is not False.
        return None if node.tag.endswith("null") else node.value

    def _convert_mapping(self, node: yaml.MappingNode, path: KeyPath) -> dict[str, Any]:
        lines: dict[str, int] = {}
        for key, value in node.value:
            name, line = str(key.value), _line_of(key)
            if name in lines:
                raise _fault(line, f"'{name}' is also set on line {lines[name]}. Keep one.")
            lines[name], self.nodes[*path, name] = line, (key, value)
        SafeConstructor().flatten_mapping(node)
        values = {}
        for key, value in node.value:
            if (converted := self._convert(value, (*path, str(key.value)))) is not None:
                values[str(key.value)] = converted
        return values


def _line_of(node: yaml.Node) -> int:
    return int(node.start_mark.line) + 1


def _fault(line: int, message: str) -> AssistantTestError:
    return AssistantTestError(f"{FILE_NAME}:{line}: {message}")


def load(
    path: Path, profile: str | None, overrides: Mapping[str, Any], backends: Collection[str]
) -> tuple[Settings, list[Problem]]:
    text = files.read_text(path, MAX_BYTES) if path.exists() else ""
    properties = Properties(text)
    if not properties.values and (stray := _STRAY_SETTING.search(text)):
        line = text.count("\n", 0, stray.start()) + 1
        advice = "Put them between two lines of --- at the very top."
        raise _fault(line, f"these settings are not the note's properties. {advice}")
    base = _validate(properties.values, properties, (), backends)
    problems = list(_unknown_keys(base, properties, ()))
    for name, changes in base.profiles.items():
        under = ("profiles", name)
        merged = _validate(_merge(properties.values, changes), properties, under, backends)
        problems += _unknown_keys(merged, properties, under)
    if profile is not None and profile not in base.profiles:
        advice = did_you_mean(profile, base.profiles) or " Add it under `profiles`."
        raise AssistantTestError(f"{FILE_NAME} has no profile '{profile}'.{advice}")
    for name in overrides:
        if name not in Settings.model_fields:
            suggestion = did_you_mean(name, Settings.model_fields)
            raise AssistantTestError(f"There is no setting '{name}'.{suggestion}")
    values = _merge(properties.values, base.profiles[profile] if profile else {})
    return _validate(_merge(values, overrides), properties, (), backends), problems


def has_key(path: Path, key: str) -> bool:
    return (key,) in Properties(files.read_text(path, MAX_BYTES)).nodes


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
        raise _fault(properties.line_of(path), f"{'.'.join(path)}: {message}.") from None


def _unknown_keys(section: Section, properties: Properties, path: KeyPath) -> Iterator[Problem]:
    fields = type(section).model_fields
    for key in section.model_extra or {}:
        if (*path, key) in properties.nodes and (path or key not in _OBSIDIAN_KEYS):
            suggestion = did_you_mean(key, (name.replace("_", "-") for name in fields))
            message = f"unknown setting '{'.'.join((*path, key))}' is ignored.{suggestion}"
            yield Problem.warning(FILE_NAME, properties.line_of((*path, key)), message)
    for name in fields:
        value = getattr(section, name)
        if isinstance(value, dict):
            for key, child in value.items():
                if isinstance(child, Section):
                    yield from _unknown_keys(child, properties, (*path, name, key))
