"""Recognises a password by the words around it, since it has no shape of its own."""

import re
from collections.abc import Iterator
from functools import cache

from assistant_test.data.base import MASK

_NAME = (
    r"pass(?:word|wd|phrase|code)|(?<=[a-z][_-])(?:pass|pwd)|(?-i:pwd)|secret|token"
    r"|(?:api|access|secret|private)[ _-]?key|(?-i:_KEY)|authorization|密[码碼钥鑰]|口令"
)
PASSWORD_NAME = re.compile(rf"[\w-]*(?:{_NAME})", re.I)
"""For a field of JSON, whose value is apart from its name."""

# Each part also fits text inside JSON, where a quote is \" and a line ends with \n.
_QUOTE = r"""\\?["'`“”‘’「」]"""
_NO_SECRET = "|".join(
    [
        re.escape(MASK) + "|…",
        r"""\$[{(]|(?-i:\$[A-Z_]+)(?![^\s\\"'@/&;)])""",  # a shell's variable
        r"<[\w -]+>",  # a placeholder
        r"""(?:null|true|false)\s*[,}]|[\[{]\s*(?:["\]}{]|$)""",  # JSON that is no text
    ]
)
_QUOTED = rf"""\\?(?P<q>["'`])(?!{_NO_SECRET})(?P<quoted>(?:\\.|[^\n]){{1,500}}?)\\?(?P=q)(?!\w)"""
_LINE_START = r"(?:^|\\[nt]|[\t:])[ >*+-]{0,12}+"
"""Also after a line's number, or the name that `grep` prints."""
_WORD = r"(?:(?!\\n)\S)+"
_LINE = r"(?:(?!\\n).)+"
_CLAUSE = rf"(?:(?!\\n|[,;.!?]?{_QUOTE}[\s,.)}}]|[,;.!?](?:\s|$)| \||[，。；]).)+"
_COLON = r"[*_]{0,2}(?:\\?[\"'])?[ \t]{0,4}(?>::?|：)(?:\*\*|__)?+[ \t]*+"
_SCHEME = r"(?:(?:Basic|Bearer|Bot|Digest|Token) )?+"
_USER_OPTION = r"(?<!\S)(?:-[a-z]{0,4}u ?|--(?:proxy-)?user[ =])"
_USER = r"(?!\d+:)[\w.@$-]*:"
_HINT = re.compile(
    r"pass(?:w|ph|c)|[_-]pass|sshpass|pwd|secret|token\b|key\b|authorization|密|口令|mysql|mariadb"
    r"|cookie|-[a-z]{0,4}u[^:\n]{0,100}:|(?:://|\])[^\s/]{0,300}@"
)
"""Far quicker than the shapes, and most texts have none of it."""
_TABLE = re.compile(r"^(?P<titles>[^|\n]*\|.*)\n.*\|[ :]*-[-| :]*\r?(?P<rows>(?:\n.*\|.*)+)", re.M)
_COLUMN = re.compile(rf"(?:[\w-]+ )?(?:{_NAME})", re.I)
_ROW = re.compile(r".+")
_CELL = re.compile(r"\| *((?:\\\||[^|])*?) *(?=\||$)")
_LINE_OF_A_KEY = re.compile(
    r"(?<![\w+/])(?=[a-zA-Z\d+/]{64,76}(?![\w+/.]))(?=\S*\d)(?=\S*[A-Z])(?=\S*[a-z])[\w+/]+", re.A
)
"""`grep` or `tail` may print a part of a private key, without the line that says what it is."""


def passwords_in(text: str) -> Iterator[tuple[int, int]]:
    """Where each starts and ends. Two may overlap."""
    for found in _LINE_OF_A_KEY.finditer(text):
        yield found.span()
    if _HINT.search(text.lower()):
        yield from passwords_in_tables(text)
        for shape in _shapes():
            for found in shape.finditer(text):
                yield found.span("bare" if found["bare"] else "quoted")


def passwords_in_tables(text: str) -> Iterator[tuple[int, int]]:
    """The cells under a title such as `Password`."""
    for table in _TABLE.finditer(text) if "|" in text else ():
        titles = [each.strip(" *") for each in table["titles"].split("|")[1:]]
        columns = [at for at, title in enumerate(titles) if _COLUMN.fullmatch(title)]
        for row in _ROW.finditer(text, *table.span("rows")) if columns else ():
            cells = list(_CELL.finditer(text, *row.span()))
            yield from (cells[at].span(1) for at in columns if at < len(cells) and cells[at][1])


@cache
def _shapes() -> tuple[re.Pattern[str], ...]:
    """Compiling them would slow every start."""
    return (
        # A passphrase has spaces. On a line of its own, as in a note, it may have commas too.
        _after(rf"{_LINE_START}(?:\w{{1,30}}[ _-]?)??(?:{_NAME}){_COLON}{_SCHEME}", _LINE),
        _after(rf"(?:{_NAME}){_COLON}{_SCHEME}", _CLAUSE),
        _after(rf"(?:{_NAME}){_COLON}\r?\n\s{{0,12}}", r"\S+(?=\s*?$)"),
        _after(rf"(?:{_NAME}) ?=(?!=) ?+|\|\s?(?:{_NAME}) {{0,40}}\| ++", _WORD),
        _after(rf"--[\w-]{{0,30}}?(?:{_NAME}|pass) ++(?!-)|sshpass -p ?+", _WORD),
        _after(r"\b(?:mysql|mariadb)\w* .{0,200}?(?<= )(?-i:-p)", _WORD),
        _after(r"\bCookie: (?=[\w-]+=)", _LINE),
        _after(rf"{_USER_OPTION}{_USER}(?!//)", _WORD),
        _after(rf"{_USER_OPTION}{_QUOTE}{_USER}", r"[^\"'\n]+"),
        # The mask is that of a key's shape, which stops at the first @.
        re.compile(rf'(?:://[^\s/:]{{0,100}}:|{re.escape(MASK)})(?P<bare>[^\s/"]{{1,200}})@'),
    )


def _after(label: str, unquoted: str) -> re.Pattern[str]:
    """A value after the label: in quotes, or else as far as `unquoted` goes."""
    bare = rf"(?!{_QUOTE}(?:[\s.,;:)}}\]$[]|$)|{_NO_SECRET})(?P<bare>{unquoted})"
    return re.compile(rf"(?:{label})(?:{_QUOTED}|{bare})", re.I | re.M)
