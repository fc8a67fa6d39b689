"""The languages whose spellings are known, and which of them a text is in."""

from collections.abc import Iterable
from functools import cache
from typing import TYPE_CHECKING

import regex

if TYPE_CHECKING:
    from babel import Locale

_COMMON_WORDS = {
    "en": "the is are and you your of to it for with has have at",
    "de": "der die das ist sind und du dein deine ihr nicht für mit ein eine den dem hast beträgt",
    "fr": "le la les est sont et vous votre tu ton ta pour avec une du au à de",
    "es": "el la los las es son y tu su para con una del por está de tienes",
    "it": "il la gli è sono tuo tua per con una della di",
    "pt": "é são você seu sua para com uma não em de",
    "nl": "het een je jouw zijn voor met van niet op de",
}
LANGUAGES = (*_COMMON_WORDS, "zh")
LETTER = r"\p{Cased}"
"""A letter of a script that puts spaces between its words."""
UP_TO = "(?:-|~|—|to|through|until|till|bis(?: zum)?|au|à|al?|hasta(?: el)?|到|至)"
"""What stands between the two ends of a range."""
AND = "(?:and|und|et|y|&|和|与|及)"


@cache
def locale(language: str) -> "Locale":
    from babel import Locale  # only a comparison of texts needs it

    return Locale.parse(language)


def language_of(text: str) -> str | None:
    """The one whose common words it uses most. None for a text with too few words to tell."""
    words = set(regex.findall(rf"{LETTER}+", text.lower()))
    scores = {name: len(words & set(common.split())) for name, common in _COMMON_WORDS.items()}
    scores["zh"] = len(regex.findall(r"\p{Han}{2,}", text))
    best = max(scores, key=scores.__getitem__)
    return best if scores[best] else None


def has_decimal_comma(language: str | None) -> bool:
    return str(locale(language or "en").number_symbols["latn"]["decimal"]) == ","


def any_of(words: Iterable[str]) -> str:
    """A pattern that prefers the longest word."""
    longest_first = sorted(words, key=len, reverse=True)
    return f"(?:{'|'.join(map(regex.escape, longest_first))})"


def as_key(name: str) -> str:
    """A name from Babel or from a text, as the tables of names hold it."""
    folded = name.translate(str.maketrans("’İı", "'ii")).casefold()  # as a pattern ignores case
    return " ".join(folded.split()).removesuffix(".")
