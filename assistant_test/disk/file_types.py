"""What type a file is, going by its content and never by its name."""

import csv
import io
import json
import re
from collections.abc import Callable
from contextlib import suppress
from xml.etree import ElementTree

import filetype
import yaml

_OTHER_NAMES = {"jpeg": "jpg", "tiff": "tif", "yml": "yaml", "markdown": "md", "text": "txt"}


def _is_table(text: str, delimiter: str) -> bool:
    """A sentence with a comma in it is none."""
    rows = list(filter(None, csv.reader(io.StringIO(text, newline=""), delimiter=delimiter)))
    widths = set(map(len, rows))
    return len(rows) > 1 and len(widths) == 1 and min(widths) > 1


_TEXT_TYPES: dict[str, Callable[[str], object]] = {
    "json": lambda text: [json.loads(text)],
    "csv": lambda text: _is_table(text, ",") or _is_table(text, ";"),
    "tsv": lambda text: _is_table(text, "\t"),
    "svg": lambda text: ElementTree.fromstring(text.strip()).tag.endswith("svg"),
    "xml": lambda text: ElementTree.fromstring(text.strip()).tag,
    "html": lambda text: re.match(r"\s*<(!doctype html|html)\b", text, re.IGNORECASE),
    "ics": lambda text: re.fullmatch(r"\s*BEGIN:VCALENDAR.*END:VCALENDAR\s*", text, re.DOTALL),
    "yaml": lambda text: isinstance(yaml.compose(text), yaml.CollectionNode),
    "txt": str.strip,
    "md": str.strip,
}
KNOWN = sorted({*_TEXT_TYPES, *(each.extension for each in filetype.types)})


def usual_name(name: str) -> str:
    return _OTHER_NAMES.get(name.lower(), name.lower())


def types_of(content: bytes) -> list[str]:
    """All that it could be read as, the most telling first."""
    guessed = filetype.guess_extension(content) if content else None
    found = [guessed] if guessed else []
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError:
        return found
    for name, fits in _TEXT_TYPES.items():
        with suppress(ValueError, SyntaxError, RecursionError, csv.Error, yaml.YAMLError):
            if "\0" not in text and fits(text):
                found.append(name)
    return found
