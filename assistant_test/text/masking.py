"""The one place that quoted text passes, before it is cut or changed in any other way.

Half a secret cannot be recognised, nor can one whose spaces were tidied. So `text.excerpt` and
`text.clip` ask here first. They are called from every layer, which is why the owner's secrets are
kept here for the whole process, and are not handed down to each caller.
"""

import json
import re
from collections.abc import Iterable, Iterator
from urllib.parse import quote

from assistant_test.data.base import MASK
from assistant_test.text.key_shapes import has_a_shape_of_key, keys_in, without_keys
from assistant_test.text.password_shapes import passwords_in

_known: set[str] = set()
_RANDOM = re.compile(r"(?=.*\d)(?=.*[A-Za-z])(?![^:]*@)\S{12,}")


def learn(secrets: Iterable[str]) -> None:
    """From now on no quote shows these. Opening a workspace does this."""
    for secret in secrets:
        _known.update(spellings_of(secret), [quote(secret, safe="", errors="replace")])


def spellings_of(secret: str) -> set[str]:
    """A secret may also stand inside JSON text, with its quotes and backslashes escaped."""
    return {secret, json.dumps(secret, ensure_ascii=False)[1:-1]}


def redacted(text: str) -> str:
    """Without known secrets, keys and passwords."""
    text = without_keys(masked(text, _places_of(_known, text)))
    return masked(text, passwords_in(text))


def secrets_in(text: str) -> list[tuple[int, int]]:
    """Where each secret, or its mask, starts and ends."""
    return [*_places_of([MASK, *_known], text), *keys_in(text), *passwords_in(text)]


def holds_a_key(text: str) -> bool:
    """Surely. A setting named like a secret may be a chat's id, and `token=` stands in any link."""
    is_known = any(secret in text and _RANDOM.fullmatch(secret) for secret in tuple(_known))
    return is_known or has_a_shape_of_key(text)


def masked(text: str, spans: Iterable[tuple[int, int]]) -> str:
    """Spans that overlap get one mask."""
    parts: list[str] = []
    done = 0
    for start, end in sorted(spans):
        if start > done or not parts:
            parts += [text[done:start], MASK]
        done = max(done, end)
    return "".join([*parts, text[done:]])


def _places_of(secrets: Iterable[str], text: str) -> Iterator[tuple[int, int]]:
    for secret in tuple(secrets):  # another thread may learn more
        if secret in text:
            yield from (found.span() for found in re.finditer(re.escape(secret), text))
