"""Small operations on text that several layers share."""

import difflib
import hashlib
import unicodedata
from collections.abc import Iterable

import regex

TOKENS_PER_CHARACTER = 0.3
WIKILINK = regex.compile(r"\[\[([^\[\]|#\n]*)[^\[\]\n]*\]\]")
"""Group 1 is the note that is linked to, without its heading or label."""

SPACING_OR_MARKUP = r"[\s*_`~\[\]\\]"
NEAR_MISS_GAP = SPACING_OR_MARKUP + "{0,4}"
"""What may stand between two letters of a near miss."""


def fold(text: str) -> str:
    """The form in which texts are compared: NFKC, case folded, white space collapsed."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def fold_message(text: str) -> str:
    """The form in which two cases' messages count as the same."""
    return fold(text).rstrip("?!.。")


def clip(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def excerpt(text: str, limit: int = 80) -> str:
    return clip(" ".join(text.split()), limit)


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def nearest(word: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    matches = difflib.get_close_matches(word.casefold(), list(known), n=1, cutoff=cutoff)
    return matches[0] if matches else None


def did_you_mean(word: str, known: Iterable[str], cutoff: float = 0.0) -> str:
    """A sentence to append to an error, or nothing if no name is near."""
    match = nearest(word, known, cutoff)
    return f" Did you mean '{match}'?" if match else ""


def estimate_tokens(characters: int) -> int:
    return round(characters * TOKENS_PER_CHARACTER)


def digest(content: str | bytes) -> str:
    data = content.encode(errors="replace") if isinstance(content, str) else content
    return hashlib.sha256(data).hexdigest()[:16]


def diff(before: str, after: str) -> str:
    lines = difflib.unified_diff(before.splitlines(), after.splitlines(), n=1, lineterm="")
    return "\n".join(list(lines)[2:])
