"""A text as its reader sees it: without markup, and with one form of each character."""

import csv
import html
import unicodedata
from functools import cache
from typing import Any

import regex

from assistant_test.values.languages import locale

_TYPOGRAPHY = str.maketrans(
    dict.fromkeys("‘’‚ʼ′", "'")
    | dict.fromkeys("“”„", '"')
    | dict.fromkeys("−‐‑‒–", "-")
    | dict.fromkeys("\u200b\u2060\u00ad\ufeff", "")
)
_ESCAPE = regex.compile(r"\\([!-/:-@\[-`{-~])")
_TAG = regex.compile(r"</?(?:b|i|u|s|em|strong|code|mark)>", regex.IGNORECASE)
_ENTITY = regex.compile(r"&#?\w{2,7};")
_EMPHASIS = regex.compile(
    r"(?|(\*\*|~~|==|\|\||`+)(.{1,500}?)\1"
    r"|(?<!\d)(\*)(?=\S)(.{1,500}?)(?<=\S)\*"
    r"|(?<![a-zA-Z\d])(__?)(?=\S)(.{1,500}?)(?<=\S)\1(?![a-zA-Z\d]))"
)
_LINK = regex.compile(
    r"!?(?|\[\[(?:[^\[\]|\n]*\||[^\[\]\n]*/)?([^\[\]\n]*)\]\]"
    r"|\[([^\[\]\n]*)\]\((?:[^()\n]|\([^()\n]*\))*+\)"
    r"|<a href=[^<>]*>([^<>]*)</a>)"
)
_LIST_NUMBER = regex.compile(r"^[> #]*\(?(\d{1,3})(?:[.)] |、|\.(?=\p{Han}))(?=.)", regex.MULTILINE)
_FOOTNOTE_OR_ROW_NUMBER = regex.compile(
    r"\[\^\d+\]|^\| ?\d+ ?(?=\|)(?<=^\| ?(?:#|No\.|Nr\.|序号) ?\|.*\n(?:\|.*\n){0,200}.*)",
    regex.MULTILINE,
)
_QUOTED_CELL = regex.compile(r'("[^"]*")|,')
_REGIONAL_CHARACTERS = {"著": "着", "妳": "你"}
"""OpenCC converts these only within some words."""


def without_markup(text: str) -> str:
    """With no emphasis or code marks, and with plain quotes and dashes."""
    text = _TAG.sub("", _ESCAPE.sub(r"\1", text))
    text = _ENTITY.sub(lambda found: html.unescape(found[0]), text).translate(_TYPOGRAPHY)
    for _ in range(3):  # marks nest
        text = _EMPHASIS.sub(r"\2", text)
    return text


def without_addresses(text: str) -> str:
    """Each wikilink and markdown link becomes its label, or else the name of its note."""
    return _LINK.sub(r"\1", text)


def without_list_numbers(text: str) -> str:
    """One number with no neighbour may be an answer, as in `42. That is all`, so it stays."""
    text = _FOOTNOTE_OR_ROW_NUMBER.sub("", text)
    known = {int(each) for each in _LIST_NUMBER.findall(text)}

    def replacement(found: "regex.Match[str]") -> str:
        number = int(found[1])
        is_label = number == 1 or known & {number - 1, number + 1}
        return "" if is_label and not _begins_with_month(text, found.end()) else found[0]

    return _LIST_NUMBER.sub(replacement, text)


def _begins_with_month(text: str, start: int) -> bool:
    """`1. März` is a German date, and `1. March 9` is an item."""
    names = "|".join(locale("de").months["format"]["wide"].values())
    return bool(regex.match(rf"(?:{names})\b(?! \d\d?\b)", text, pos=start))


def tidy(text: str) -> str:
    """With plain characters and single spaces. Line ends stay, and CSV cells are set apart."""
    text = regex.sub(r"(?<=\d)，(?=\d)", ", ", text)  # it never separates thousands
    text = regex.sub(r"(?<=\d)\t+(?=\d)", " | ", text)  # two cells
    text = regex.sub(r"(?<=\d)(?=[¼-¾⅐-⅞])", " ", text)
    text = regex.sub(r"(?<=\d)(?=[²³¹⁰-⁹])", "^", text)
    text = unicodedata.normalize("NFKC", text).replace("⁄", "/").replace("\0", "\ufffd")
    lines = [" ".join(line.split()) for line in text.splitlines() if line.strip()]
    return regex.sub(r"([$€£¥])-(?=\d)", r"-\1", "\n".join(_with_cells_apart(lines)))


def _with_cells_apart(lines: list[str]) -> list[str]:
    """A table begins with a comma that neither prose nor a number has, as in `chair,1`."""
    result, width = [], 0
    for line, following in zip(lines, [*lines[1:], ""], strict=False):
        cells = _count_of_cells(line)
        if cells != width:
            bare = regex.sub(r'"[^"]*"', "x", line)
            is_row = regex.search(r"\D,\S|\d,\D|\d[-/]\d+,\d", bare) and ", " not in bare
            # Chinese prose has no space after a comma either.
            is_prose = regex.search(r"\p{Han}", bare) and (
                _count_of_cells(following) != cells or regex.search(r"[。!?]|\d,\d{3}", bare)
            )
            width = cells if is_row and not is_prose else 0
        if width > 1:
            line = _QUOTED_CELL.sub(lambda found: found[1] or ", ", line)
        result.append(line)
    return result


def _count_of_cells(line: str) -> int:
    try:
        return len(next(csv.reader([line])))
    except csv.Error:
        return 0


def simplified(text: str) -> str:
    """With simplified Chinese characters, each in the place of its traditional one."""
    characters = set(regex.findall(r"\p{Han}", text))
    return text.translate({ord(each): _simplified(each) for each in characters})


@cache
def _simplified(character: str) -> str:
    return _REGIONAL_CHARACTERS.get(character) or str(_converter().convert(character))[:1]


@cache
def _converter() -> Any:
    import opencc  # only Chinese needs it

    return opencc.OpenCC("t2s")
