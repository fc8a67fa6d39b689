import re
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict
from pydantic_core import PydanticSerializationError, to_json

Json = dict[str, Any]

MASK = "[redacted]"
"""What stands in saved data where a secret stood."""
_HALF_CHARACTER = re.compile("[\ud800-\udfff]")
_Item = TypeVar("_Item")
_Key = TypeVar("_Key")


class Record(BaseModel):
    """Immutable data that can be saved as JSON."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    def model_dump_json(self, *, indent: int | None = None, **options: Any) -> str:
        try:
            return super().model_dump_json(indent=indent, **options)
        except PydanticSerializationError:
            return to_json(encodable(self.model_dump(**options)), indent=indent).decode()


def encodable(value: Any) -> Any:
    """With � for half an emoji, or for a byte of a file name that is not UTF-8, at any depth."""
    if isinstance(value, dict):
        return {encodable(name): encodable(item) for name, item in value.items()}
    if isinstance(value, list):
        return list(map(encodable, value))
    return _HALF_CHARACTER.sub("�", value) if type(value) is str else value


def grouped(items: Iterable[_Item], key: Callable[[_Item], _Key]) -> dict[_Key, list[_Item]]:
    """The groups, and the items in each, keep their order."""
    groups: dict[_Key, list[_Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups
