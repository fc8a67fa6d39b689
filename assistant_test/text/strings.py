"""Small operations on text that several layers share."""

import difflib
import hashlib
import re
import unicodedata
from collections.abc import Iterable, Mapping

import regex

from assistant_test.text.masking import masked, passwords_in_tables, redacted, secrets_in

TOKENS_PER_CHARACTER = 0.3
_LONGEST_SECRET = 10_000
SPACING_OR_MARKUP = r"[\s*_`~\[\]\\]"
NEAR_MISS_GAP = SPACING_OR_MARKUP + "{0,4}"
"""What may stand between two letters of a near miss."""


def fold(text: str) -> str:
    """The form in which texts are compared: NFKC, case folded, white space collapsed."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def fold_message(text: str) -> str:
    """The form in which two cases' messages count as the same."""
    return fold(text).rstrip("?!.。")


def without_figures(text: str) -> str:
    """The same for two texts that differ only in their numbers."""
    return re.sub(r"\d+", "0", text)


def with_variables(text: str, variables: Mapping[str, object]) -> str:
    """Fill in `$NAME` and `${NAME}`. One that is not known stays as it is."""
    return re.sub(r"\$\{?(\w+)\}?", lambda found: str(variables.get(found[1], found[0])), text)


def clip(text: str, limit: int) -> str:
    """The start of the text, unchanged, since a model may have to read it.

    It cuts before a secret and never inside one, so what is left can still be masked later.
    """
    if len(text) <= limit:
        return text
    end = limit - 1
    for start, stop in sorted(secrets_in(text[: limit + _LONGEST_SECRET]), reverse=True):
        if start < end <= stop:
            end = start
    return text[:end] + "…"


def excerpt(text: str, limit: int = 80) -> str:
    """A short quote on one line, with no secret in it."""
    return clip(" ".join(redacted(text).split()), limit)


def plural(count: int, noun: str) -> str:
    ending = "es" if noun.endswith("sh") else "s"
    return f"{count:,} {noun}{'' if count == 1 else ending}"


def id_list(ids: Iterable[int], most: int | None = 20) -> str:
    labels = [f"#{each}" for each in ids]
    shown = labels[:most]
    more = f" and {len(labels) - len(shown)} more" if shown != labels else ""
    return ", ".join(shown) + more


def nearest(word: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    spelt = {each.casefold(): each for each in known}
    matches = difflib.get_close_matches(word.casefold(), spelt, n=1, cutoff=cutoff)
    return spelt[matches[0]] if matches else None


def did_you_mean(word: str, known: Iterable[str], cutoff: float = 0.0) -> str:
    """A sentence to append to an error, or nothing if no name is near."""
    match = nearest(word, known, cutoff)
    return f" Did you mean '{match}'?" if match else ""


def estimate_tokens(characters: int) -> int:
    return round(characters * TOKENS_PER_CHARACTER)


def tokens_in(text: str) -> int:
    """An estimate, in which a Chinese character is a token of its own."""
    wide = len(regex.findall(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}]", text))
    return wide + estimate_tokens(len(text) - wide)


def digest(content: str | bytes) -> str:
    data = content.encode(errors="replace") if isinstance(content, str) else content
    return hashlib.sha256(data).hexdigest()[:16]


def diff(before: str, after: str) -> str:
    lines = difflib.unified_diff(_lines_to_diff(before), _lines_to_diff(after), n=1, lineterm="")
    return "\n".join(list(lines)[2:])


def _lines_to_diff(text: str) -> list[str]:
    """A diff would show only some lines of a secret that has several, such as a private key,
    and a row of a table without its titles.
    """
    spans = [(start, end) for start, end in secrets_in(text) if "\n" in text[start:end]]
    spans += passwords_in_tables(text)
    return masked(text, spans).splitlines()
