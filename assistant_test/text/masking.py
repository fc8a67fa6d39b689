"""Recognises secrets: those that the owner is known to have, keys by their shape, and passwords by
the words around them.

Half a secret cannot be recognised, nor can one whose spaces were tidied. So `strings.excerpt` and
`strings.clip` ask here before they cut. They are called from every layer, which is why the owner's
secrets are kept here for the whole process, and are not handed down to each caller.
"""

import json
import re
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from urllib.parse import quote

from assistant_test.data.base import MASK

_known: set[str] = set()
_RANDOM = re.compile(r"(?=.*\d)(?=.*[A-Za-z])(?![^:]*@)\S{12,}")

SECRET_NAME = re.compile(
    r"key|token|secret|passw|_pass$|credential|auth(?!or)|authori[sz]ation|cookie", re.I
)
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
    spans = [*_places_of([MASK, *_known], text), *passwords_in(text), *_keys_in(text)]
    return spans + [found.span() for found in _NAMED_VALUE.finditer(text)]


def holds_a_key(text: str) -> bool:
    """Surely. A setting named like a secret may be a chat's id, and `token=` stands in any link."""
    is_known = any(secret in text and _RANDOM.fullmatch(secret) for secret in tuple(_known))
    return is_known or any(_keys_in(text))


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


def without_keys(text: str) -> str:
    text = _NAMED_VALUE.sub(rf"\1{MASK}", _PRIVATE_KEY.sub(MASK, text))
    # Every shape is one long word, and those are far quicker to find than the shapes.
    return _LONG_WORD.sub(lambda word: _masked_word(word[0]), text)


def _keys_in(text: str) -> Iterator[tuple[int, int]]:
    """Where each private key or service's key stands, with the word that it is a part of."""
    for found in _PRIVATE_KEY.finditer(text):
        yield found.span()
    for word in _LONG_WORD.finditer(text):
        if _masked_word(word[0]) != word[0]:
            yield word.span()


def is_secret_variable(name: str, value: str) -> bool:
    return bool(SECRET_NAME.search(name) or OPAQUE.fullmatch(value)) or without_keys(value) != value


@lru_cache(maxsize=10_000)
def _masked_word(word: str) -> str:
    if _LONG_RUN.search(word):
        for shape in _key_shapes():
            word = shape.sub(MASK, word)
    return word


@cache
def _key_shapes() -> list[re.Pattern[str]]:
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


def passwords_in(text: str) -> Iterator[tuple[int, int]]:
    """Where each starts and ends. Two may overlap."""
    for found in _LINE_OF_A_KEY.finditer(text):
        yield found.span()
    if _HINT.search(text.lower()):
        yield from passwords_in_tables(text)
        for shape in _password_shapes():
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
def _password_shapes() -> tuple[re.Pattern[str], ...]:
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
