"""Recognises keys and tokens by their shape, or by the name under which they stand."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache

from assistant_test.data.base import MASK

SECRET_NAME = re.compile(r"key|token|secret|passw|_pass$|credential|auth(?!or_)|cookie", re.I)
OPAQUE = re.compile(r"(?=.*\d)[\w+=.:-]{20,}|\w+://[^/\s]*:[^/\s]*@.*")
"""A value that is not a word and no path, or an address with a password."""

_NOT_IN_THE_LIBRARY = (
    r"sk-(?:ant|proj|svcacct|admin|or)-[\w-]{12,}",
    r"(?<![a-z])sk-[A-Za-z0-9]{32,}",
    r"AIza[\w-]{30,}|GOCSPX-[\w-]{20,}|ya29\.[\w.-]{20,}|1//0[\w-]{20,}",  # Google
    r"gh[pousr]_\w{30,}|github_pat_\w{22,}",
    r"(?<!\d)\d{8,12}:[\w-]{34,}",  # Telegram's ids have grown
    r"xox[abprs]-[\w-]{10,}",
)
_TOO_WIDE = {"IPPublicDetector", "ArtifactoryDetector"}
"""These would mask an address, or a passport number that starts with AP."""
_LONG_WORD = re.compile(r"(?<![\w.:/+=@-])[\w.:/+=@-]{20,}", re.ASCII)
_LONG_RUN = re.compile(r"[\w-]{20}|\A(?=.*@)(?>.*?://)(?>.*?:).*@", re.ASCII)
_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----"
    r"(?:.{0,10000}?-----END [A-Z0-9 ]*-----|(?:(?:\\n|[\W\d]){1,12}[A-Za-z0-9+/=]{16,})*)",
    re.DOTALL,
)
_NAMED_VALUE = re.compile(
    r"""((?:[Tt]oken|TOKEN|[Ss]ecret|SECRET|[Kk]ey|KEY)\\?["']? ?[:=] ?\\?["']?|Bearer )"""
    r"(?=[\w.~/+=-]*\d)(?=[\w.~/+=-]*[A-Za-z0-9]{12})[\w.~+=-][\w.~/+=-]{19,}",
    re.ASCII,
)


def without_keys(text: str) -> str:
    text = _NAMED_VALUE.sub(rf"\1{MASK}", _PRIVATE_KEY.sub(MASK, text))
    # Every shape is one long word, and those are far quicker to find than the shapes.
    return _LONG_WORD.sub(lambda word: _masked(word[0]), text)


def keys_in(text: str) -> Iterator[tuple[int, int]]:
    """Where each starts and ends, with the name or the word that it is a part of."""
    for found in (*_PRIVATE_KEY.finditer(text), *_NAMED_VALUE.finditer(text)):
        yield found.span()
    for word in _LONG_WORD.finditer(text):
        if _masked(word[0]) != word[0]:
            yield word.span()


def has_a_shape_of_key(text: str) -> bool:
    """That of some service's, or of a private key."""
    words = _LONG_WORD.findall(text)
    return bool(_PRIVATE_KEY.search(text)) or any(_masked(word) != word for word in words)


def is_secret_variable(name: str, value: str) -> bool:
    return bool(SECRET_NAME.search(name) or OPAQUE.fullmatch(value)) or without_keys(value) != value


@lru_cache(maxsize=10_000)
def _masked(word: str) -> str:
    if _LONG_RUN.search(word):
        for shape in _shapes():
            word = shape.sub(MASK, word)
    return word


@cache
def _shapes() -> list[re.Pattern[str]]:
    from detect_secrets.core.plugins.util import (  # slow to import
        get_mapping_from_secret_type_to_class,
    )

    shapes = [re.compile(each, re.ASCII) for each in _NOT_IN_THE_LIBRARY]
    detectors: dict[str, type] = get_mapping_from_secret_type_to_class()
    for detector in detectors.values():
        if detector.__name__ not in _TOO_WIDE:
            for shape in getattr(detector, "denylist", ()):
                # Some stop where they are sure, and would leave the rest of the key.
                shapes.append(re.compile(rf"(?:{shape.pattern})(?:(?<!@)[\w-]*)?", shape.flags))
    return shapes
