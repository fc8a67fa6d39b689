"""Which lines of the note are live text, and which are properties, code or comments."""

import re
from dataclasses import dataclass
from typing import Literal

from markdown_it import MarkdownIt

_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
"""A line as markdown counts them: `str.splitlines` also breaks at U+2028."""
_PREFIX = re.compile(r"\A[\s>\ufeff\u200b]*(?:[-*+]\s+(?=\|))?")
_ROW_START = re.compile(r"[|｜]|\d+\s*[|｜]")
_OPENER = re.compile(r"`[^`]*`|(%%|<!--)")
_CLOSERS = {"%%": "%%", "<!--": "-->"}
_ROW_TAIL = re.compile(r"(?<=[^\\]\|)\s*(?:%%[^|]*|<!--[^|]*|\^[\w-]+\s*)$")
# HTML blocks are off so that a table inside <details> is still seen.
_MARKDOWN = MarkdownIt("commonmark").disable(["inline", "html_block", "reference"])


@dataclass
class Line:
    """One line of cases.md, split so that an edit can put it back byte for byte."""

    number: int
    raw: str
    """As it is in the file, with its line end."""
    prefix: str
    """Indentation and callout marks."""
    text: str
    """What follows the prefix, without comments."""
    kind: Literal["text", "heading", "comment", "code"] = "text"
    level: int = 0
    unclosed: str = ""
    """The mark that this line opens and nothing closes."""

    @property
    def starts_like_row(self) -> bool:
        return bool(_ROW_START.match(self.text))


def read_lines(text: str) -> list[Line]:
    lines = []
    for number, raw in enumerate(_LINE.findall(text), start=1):
        prefix = _PREFIX.findall(raw.rstrip("\r\n"))[0]
        lines.append(Line(number, raw, prefix, raw[len(prefix) :].strip()))
    for line in _properties(lines):
        line.kind = "code"
    _mark_blocks(lines)
    _mark_comments(lines)
    return lines


def _properties(lines: list[Line]) -> list[Line]:
    if lines and lines[0].text == "---":
        for line in lines[1:]:
            if line.starts_like_row:
                break  # the first line was a rule, not the start of properties
            if line.text == "---":
                return lines[: line.number]
    return []


def _mark_blocks(lines: list[Line]) -> None:
    source = "".join(
        "\n" if line.kind == "code" else line.raw.lstrip("\ufeff").rstrip("\r\n") + "\n"
        for line in lines
    )
    tokens = _MARKDOWN.parse(source)
    for index, token in enumerate(tokens):
        start, end = token.map or (0, 0)
        if token.type == "fence":
            for line in lines[start:end]:
                line.kind = "code"
            if end - start < 2 or not lines[end - 1].text.startswith(token.markup):
                lines[start].unclosed = token.markup
        elif token.type == "heading_open":
            title = tokens[index + 1].content
            # A row above `---` parses as an underlined heading.
            if token.markup.startswith("#") or not re.search(r"[|｜\n]", title):
                lines[start].kind, lines[start].level = "heading", int(token.tag[1])
                lines[start].text = title


def _mark_comments(lines: list[Line]) -> None:
    opened: Line | None = None
    mark = ""
    for line in lines:
        if line.kind == "code" and not mark:
            continue
        row, rest = "", line.text
        if line.starts_like_row and not mark:  # inside a cell, `%%` is the user's text
            row = _ROW_TAIL.sub("", line.text)
            rest = line.text[len(row) :]
        visible, still_open = _strip_comments(rest, mark)
        if still_open and not mark:
            opened = line
        mark = still_open
        if line.text and not row + visible:
            line.kind = "comment"
        else:
            line.text = row or visible
    if mark and opened:
        opened.unclosed = mark


def _strip_comments(text: str, mark: str) -> tuple[str, str]:
    """The visible text, and the comment mark that is open at its end."""
    visible = ""
    while text:
        if mark:
            _, closed, text = text.partition(_CLOSERS[mark])
            mark = "" if closed else mark
        elif opener := next((found for found in _OPENER.finditer(text) if found[1]), None):
            visible, mark, text = visible + text[: opener.start()], opener[1], text[opener.end() :]
        else:
            visible, text = visible + text, ""
    return visible.strip(), mark
