"""Keeps the user's secrets out of everything that is saved or printed."""

import io
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal, TypeVar
from urllib.parse import parse_qsl

from dotenv import dotenv_values
from pydantic import BaseModel

from assistant_test.assistant.assistant import Assistant
from assistant_test.assistant.visibility import is_env_file
from assistant_test.catalog.claude_config import table_in
from assistant_test.catalog.servers import ServerConfig
from assistant_test.data.base import MASK, encodable
from assistant_test.disk import files
from assistant_test.errors import AssistantTestError
from assistant_test.text.masking import (
    OPAQUE,
    PASSWORD_NAME,
    SECRET_NAME,
    masked,
    passwords_in,
    spellings_of,
    without_keys,
)

M = TypeVar("M", bound=BaseModel)
_Kind = Literal["text", "password", "expectation"]
_SHORTEST = 8
_RANDOM = re.compile(r"(?=.*\d)\S{12,}")
"""Tells a key from a hotkey, or from the name of a property to sort by."""
_EXPECTATIONS = {"expect_contains", "checks_text", "check"}
"""These keep a password. They stand in cases.md anyway, and one must not pass for another."""


class Redactor:
    """Masks the secrets of one assistant in whatever is saved."""

    def __init__(self, secrets: Iterable[str]) -> None:
        forms = {form for secret in secrets for form in spellings_of(secret)}
        literals = map(re.escape, sorted(forms, key=len, reverse=True))
        self._known = re.compile("|".join(literals) or "(?!)")
        # The results of a run have many of the same values.
        self._masked_text = lru_cache(maxsize=1_000)(self._mask_text)

    def text(self, text: str) -> str:
        """Without keys. For text on which a verdict rests, such as a recording.

        It leaves `password: ...`, which a case may expect. To quote, use `masking.redacted`.
        """
        return without_keys(self._known.sub(MASK, text))

    def record(self, record: M) -> M:
        """Without keys and passwords, and without half characters, which cannot be saved."""
        data = record.model_dump()
        safe = self._masked(data, record)
        return record if safe == data else record.model_validate(safe)

    def _masked(self, value: Any, source: Any, kind: _Kind = "text") -> Any:
        """`value` is the dump of `source`. Only that tells our own fields from outside data."""
        if isinstance(value, list):
            return [self._masked(*pair, kind) for pair in zip(value, source, strict=True)]
        if not isinstance(value, dict):
            return self._masked_text(value, kind) if type(value) is str else value
        safe = {}
        if isinstance(source, Mapping):
            for (name, item), original in zip(value.items(), source.values(), strict=True):
                kind = "password" if PASSWORD_NAME.fullmatch(str(name)) else "text"
                # A look-up is saved under the expectation that asked for it.
                safe[self._masked(name, name, "expectation")] = self._masked(item, original, kind)
        else:
            for name, item in value.items():
                kind = "expectation" if name in _EXPECTATIONS else "text"
                safe[name] = self._masked(item, getattr(source, name), kind)
        return safe

    def _mask_text(self, value: str, kind: _Kind) -> str:
        if kind == "password":
            return value and MASK
        text = self.text(encodable(value))
        return text if kind == "expectation" else masked(text, passwords_in(text))


def map_text(value: Any, change: Callable[[Any, str], str], key: Any = None) -> Any:
    """Apply `change` to each string in nested data. It is also told the key that holds it."""
    if isinstance(value, dict):
        return {name: map_text(item, change, name) for name, item in value.items()}
    if isinstance(value, list):
        return [map_text(item, change, key) for item in value]
    return change(key, value) if type(value) is str else value


def dotenv_variables(folder: Path) -> Iterator[tuple[str, str]]:
    """Those in use come last, so that in a `dict` they win over a copy such as `.env.bak`."""
    for entry in sorted(files.entries(folder), key=lambda e: e.name in (".env", ".env.local")):
        if is_env_file(entry.name) and entry.is_file():
            text = files.text_or_none(Path(entry), files.MB)  # what we cannot read, we cannot leak
            found = dotenv_values(stream=io.StringIO(text), interpolate=False)
            yield from ((name, value) for name, value in found.items() if value)


def _server_values(server: ServerConfig) -> Iterator[tuple[str, str]]:
    """Named values, wherever a server can be handed a key."""
    yield from (*server.env.items(), *server.headers.items())
    yield from parse_qsl((server.url or "").partition("?")[2])
    words = [word for argument in server.args for word in argument.split("=", 1)]
    for flag, value in pairwise(words):
        if flag.startswith("--") and SECRET_NAME.search(flag) and not value.startswith("-"):
            yield flag, value


def _plugin_keys(vault: Path) -> list[tuple[str, str]]:
    """Obsidian's plugins keep their keys among their other settings."""
    found: list[tuple[str, str]] = []

    def collect(name: Any, value: str) -> str:
        if SECRET_NAME.search(str(name)) and _RANDOM.fullmatch(value):
            found.append((str(name), value))
        return value

    for plugin in files.entries(vault / ".obsidian/plugins"):
        with suppress(AssistantTestError, RecursionError):
            map_text(files.read_json(Path(plugin, "data.json"), files.MB), collect)
    return found


def known_secrets(assistant: Assistant) -> set[str]:
    """Secret-looking values of the environment, .env files and Claude Code's configuration."""
    declared = [*dotenv_variables(assistant.project), *dotenv_variables(assistant.vault)]
    declared += _plugin_keys(assistant.vault)
    for server in assistant.all_servers.values():
        declared += _server_values(server)
    for scope in assistant.config.scopes.values():
        declared += table_in(scope, "env").items()
    values = [value for name, value in [*os.environ.items(), *declared] if SECRET_NAME.search(name)]
    for name, value in declared:
        # A model's name with its date looks like a key, and stands in each of its replies.
        if OPAQUE.fullmatch(str(value)) and "model" not in name.lower().split("_"):
            values.append(value)
    secrets = (str(value).removeprefix("Bearer ") for value in values)
    return {each for each in secrets if len(each) >= _SHORTEST and not each.startswith(("/", "$"))}
