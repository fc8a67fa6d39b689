"""The globs that users write for paths and for texts."""

import json
import re
import unicodedata
from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase, translate
from functools import lru_cache
from itertools import product
from typing import Any

from assistant_test.text import links

_ANY_FOLDERS = re.compile(r"(?<![^/])(?:\*\*/)+")


def matches_text(pattern: str, value: Any) -> bool:
    """In any letter case. A value that is not text is compared as its JSON."""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    # A glob that was pasted from a web page may have no-break spaces.
    return text == pattern or fnmatchcase(
        *(each.casefold().replace("\N{NO-BREAK SPACE}", " ") for each in (text, pattern))
    )


def matches_path(patterns: Iterable[str], path: str) -> bool:
    """`*` crosses folders, and `**/` stands for any number of whole ones.

    A folder's name matches all that is in it, `.md` may be left out, and a wikilink is its note.
    """
    return path_matcher(patterns)(path)


def path_matcher(patterns: Iterable[str]) -> Callable[[str], bool]:
    """The same, for a great many paths."""
    globs, linked = _compiled(tuple(patterns))

    def matches(path: str) -> bool:
        path = path if path.isascii() else unicodedata.normalize("NFC", path)
        return bool(globs.match(path)) or any(links.means(link, path) for link in linked)

    return matches


def has_wildcard(pattern: str) -> bool:
    return "*" in pattern or "?" in pattern


@lru_cache(maxsize=1_000)
def _compiled(patterns: tuple[str, ...]) -> tuple[re.Pattern[str], list[str]]:
    forms, linked = [], []
    for pattern in patterns:
        if link := links.target_of(pattern):
            linked.append(link)
            continue
        glob = unicodedata.normalize("NFC", pattern).removeprefix("./").rstrip("/")
        forms.append(re.escape(glob) + r"\Z")  # a name may have brackets in it
        for each in _with_folders_spelt_out("*" if glob in (".", "") else glob):
            forms += [translate(each), translate(f"{each}/*"), translate(f"{each}.md")]
    return re.compile("|".join(forms) or "(?!)"), linked


def _with_folders_spelt_out(glob: str) -> list[str]:
    """`a/**/b` as `a/b` and `a/*/b`."""
    first, *rest = _ANY_FOLDERS.split(glob, maxsplit=4)
    choices = product(*((part, f"*/{part}") for part in rest))
    return [first + "".join(choice) for choice in choices]
