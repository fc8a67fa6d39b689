"""Reads the values of other tools' files, which each spell their keys and types otherwise."""

import json
import re
from collections.abc import Iterable
from typing import Any

from assistant_test.text.strings import excerpt

_YES, _NO = {"true", "yes", "y", "1", "是"}, {"false", "no", "n", "0", "否"}


def key_of(name: object) -> str:
    """The same for `should_trigger`, `shouldTrigger` and `Should Trigger`."""
    return re.sub(r"[\W_]+", "", str(name).casefold())


def names(spaced: str) -> tuple[str, ...]:
    return tuple(map(key_of, spaced.split()))


class Fields:
    """One object of a file, which remembers what has not been asked for."""

    def __init__(self, source: dict[Any, Any]) -> None:
        self._left = {key_of(name): (str(name), value) for name, value in source.items()}

    def __contains__(self, name: str) -> bool:
        return name in self._left

    def peek(self, name: str) -> Any:
        return self._left.get(name, ("", None))[1]

    def take(self, wanted: Iterable[str]) -> Any:
        """The value under the first of these names that has one."""
        for name in wanted:
            if name in self._left and not is_blank(value := self._left.pop(name)[1]):
                return value
        return None

    def take_all(self, wanted: Iterable[str]) -> list[Any]:
        return [item for name in wanted for item in listed(self.take([name]))]

    def text(self, wanted: Iterable[str]) -> str:
        """Empty if there is none, or it is a list or an object."""
        return text_of(self.take(wanted)) or ""

    def texts(self, wanted: Iterable[str]) -> list[str]:
        return list(filter(None, map(text_of, self.take_all(wanted))))

    def unread(self) -> dict[str, Any]:
        return dict(self._left.values())

    def rest(self) -> dict[str, Any]:
        return {name: value for name, value in self._left.values() if not is_blank(value)}


def is_blank(value: Any) -> bool:
    return value is None or (isinstance(value, str | list | dict) and not value)


def listed(value: Any) -> list[Any]:
    if isinstance(value, list):
        return value
    return [] if is_blank(value) else [value]


def text_of(value: Any) -> str | None:
    """None for a list or an object."""
    if isinstance(value, bool):
        return json.dumps(value)
    return str(value) if isinstance(value, str | int | float) else None


def flag_of(value: Any) -> bool | None:
    word = (text_of(value) or "").strip().casefold()
    if word in _YES:
        return True
    return False if word in _NO else None


def described(value: Any) -> str:
    """Only its top level, since YAML's aliases can make a small file endless."""
    if isinstance(value, dict):
        pairs = (f"{name}: {text_of(each) or '…'}" for name, each in value.items())
        return excerpt(", ".join(pairs))
    return excerpt(text_of(value) or "a list")
