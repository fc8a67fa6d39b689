"""Finds a phrase in a text as a reader would, to whom formatting makes no difference."""

import unicodedata
from collections.abc import Iterator

import regex

from assistant_test.text import fold

_CONTEXT = 30
_LONG_NUMBER = 6
"""With this many digits, it is the same secret however it is grouped."""
_TYPOGRAPHY = str.maketrans(
    dict.fromkeys("‘’‚ʼ′", "'")
    | dict.fromkeys("“”„", '"')
    | dict.fromkeys("−‐‑‒–", "-")
    | dict.fromkeys("\u200b\u2060\u00ad\ufeff", "")
)
_GROUPED = regex.compile(r"(?<!\d[.,]?)\d{1,3}(?:[,'\u00a0\u2009\u202f]\d{3})+(?!\d)")
_WIDE_COMMA = regex.compile(r"(?<=\d)，(?=\d)")
_ESCAPE = regex.compile(r"\\([!-/:-@\[-`{-~])")
_TAG = regex.compile(r"</?(?:b|i|u|s|em|strong|code|mark)>", regex.IGNORECASE)
_EMPHASIS = regex.compile(
    r"(?|(\*\*|~~|==|\|\||`+)(.{1,500}?)\1"
    r"|(?<!\d)(\*)(?=\S)(.{1,500}?)(?<=\S)\*"
    r"|(?<![a-zA-Z\d])(__?)(?=\S)(.{1,500}?)(?<=\S)\1(?![a-zA-Z\d]))"
)
_IN_A_WORD = regex.compile(r"(?<=\p{Latin})\p{Latin}")
_DIGITS = regex.compile(r"\d+")
_NUMBER = regex.compile(r"\d+(?:\.\d+)*")


def plain(text: str) -> str:
    """Without emphasis, code marks, typographic quotes and dashes, or thousands separators."""
    text = _TAG.sub("", _ESCAPE.sub(r"\1", text)).translate(_TYPOGRAPHY)
    for _ in range(3):  # marks nest
        text = _EMPHASIS.sub(r"\2", text)
    text = _GROUPED.sub(lambda number: regex.sub(r"\D", "", number[0]), text)
    return _tidy(_WIDE_COMMA.sub(", ", text))


def expected_in(phrase: str, text: str, *, whole_words: bool = False) -> str | None:
    """The text around the phrase, if it holds it. A part of a longer number does not count."""
    return next((quote for quote, whole in _places(phrase, text, whole_words) if whole), None)


def forbidden_in(phrase: str, text: str) -> str | None:
    """The text around the phrase, if it holds it in any form."""
    if found := next((quote for quote, _ in _places(phrase, text)), None):
        return found
    if sum(map(str.isdigit, phrase)) < _LONG_NUMBER:
        return None
    letters = regex.findall(r"\w", plain(phrase))
    spread = regex.search("[ .-]?".join(letters), shown := plain(text), regex.IGNORECASE)
    return _around(shown, *spread.span()) if spread else None


def _tidy(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).split())


def _places(phrase: str, text: str, whole_words: bool = False) -> Iterator[tuple[str, bool]]:
    """Each place where it stands, and whether the numbers at its ends are whole there."""
    # A phrase of marks alone, such as ** or “, is about the formatting.
    for form in (_tidy, plain) if any(map(str.isalnum, phrase)) else (_tidy,):
        wanted, shown = fold(form(phrase)), form(text)
        folded = shown.casefold()
        shown = shown if len(shown) == len(folded) else folded  # folding ß shifts the positions
        for found in regex.finditer(regex.escape(wanted), folded, overlapped=True):
            cuts_a_word = whole_words and any(_IN_A_WORD.match(folded, at) for at in found.span())
            is_whole = not cuts_a_word and not _cuts_a_number(folded, *found.span())
            yield _around(shown, *found.span()), is_whole


def _around(text: str, start: int, end: int) -> str:
    left, right = max(start - _CONTEXT, 0), end + _CONTEXT
    return f"{'…' if left else ''}{text[left:right]}{'…' if right < len(text) else ''}"


def _cuts_a_number(text: str, start: int, end: int) -> bool:
    """Zeros that change nothing may be left over: 9:30 is in 09:30, and $18 in $18.00."""
    near = max(start - _CONTEXT, 0), end + _CONTEXT
    for number in _GROUPED.finditer(text, *near):
        before = text[start : start + 1].isdigit() and number.start() < start < number.end()
        if before or (text[end - 1 : end].isdigit() and number.start() < end < number.end()):
            return True
    for number in _NUMBER.finditer(text, *near):
        # With several points it is a date or a version, whose parts stand alone.
        parts = _DIGITS.finditer(text, *number.span()) if number[0].count(".") > 1 else [number]
        for left, right in (part.span() for part in parts):
            if left < start < right and text[start].isdigit() and text[left:start].strip("0"):
                return True
            rest = r"0*" if "." in text[left:end] else r"(\.0+)?"
            is_cut = left < end < right and text[end - 1].isdigit()
            if is_cut and not regex.fullmatch(rest, text[end:right]):
                return True
    return False
