"""The links of a text, and which note a link means."""

import posixpath
import re
from collections.abc import Iterable
from functools import cache
from urllib.parse import parse_qs, unquote

from markdown_it import MarkdownIt

from assistant_test.text.strings import fold

WIKILINK = re.compile(r"\[\[([^\[\]|#\n]*)[^\[\]\n]*\]\]")
"""Group 1 is the note that is linked to, without its heading or label."""
CODE_SPAN = re.compile(r"(`+)[^`\n].*?\1")
_MARKDOWN_LINK = re.compile(r"\]\((?:<([^>\n]+)>|((?:[^()\s]|\([^()\s]*\))+))")
_WEB_ADDRESS = re.compile(r"https?://[!#-;=?-\\^-~]*[A-Za-z0-9/]")
_SCHEME = re.compile(r"[A-Za-z][\w+.-]*:|www\.")
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")


def target_of(text: str) -> str | None:
    """The note that the text links to, if it is one wikilink and nothing else."""
    link = WIKILINK.fullmatch(text.strip().removeprefix("!"))
    return link[1].strip().rstrip("\\") if link else None


def means(link: str, path: str) -> bool:
    """As in Obsidian, a link gives a file's path or any tail of it, with or without `.md`."""
    wanted = _as_path(link)
    return f"/{fold(path)}".endswith((f"/{wanted}", f"/{wanted}.md"))


class LinkIndex:
    """Finds quickly which of many files a link means."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._by_name: dict[str, list[str]] = {}
        for path in paths:
            self._by_name.setdefault(_name_of(fold(path)), []).append(path)

    def find(self, link: str) -> list[str]:
        """Several if it is ambiguous. A whole path wins over a tail, and a note over others."""
        wanted = _as_path(link)
        fitting = [path for path in self._by_name.get(_name_of(wanted), []) if means(link, path)]
        notes = [path for path in fitting if path.endswith(".md")] or fitting
        return [path for path in notes if fold(path) in (wanted, f"{wanted}.md")] or notes


def notes_linked_in(text: str) -> list[str]:
    """What its wikilinks, embeds and markdown links lead to in the vault. Code holds no links."""
    prose = CODE_SPAN.sub("", without_code_blocks(text))
    found = [name.strip().rstrip("\\") for name in WIKILINK.findall(prose)]
    for in_brackets, bare in _MARKDOWN_LINK.findall(prose):
        address = in_brackets or bare
        if address.startswith("obsidian://"):
            query = parse_qs(address.partition("?")[2])
            found += query.get("file") or query.get("path") or []
        elif not _SCHEME.match(address):
            found.append(unquote(address.partition("#")[0]))
    return list(dict.fromkeys(filter(None, found)))


def web_addresses_in(text: str) -> list[str]:
    text = re.sub(r"(?<![\w/.@-])www\.(?=\w+\.)", "https://www.", text, flags=re.ASCII)
    found = (_without_closing_bracket(each) for each in _WEB_ADDRESS.findall(text))
    return list(dict.fromkeys(found))


def without_code_blocks(text: str) -> str:
    """With spaces in their place, so that everything else stays where it is."""
    if not re.search(r"```|~~~|^[> ]*( {4}|\t)", text, re.MULTILINE):
        return text
    lines = _LINE.findall(text)
    for token in _block_parser().parse(text):
        if token.type in ("fence", "code_block") and token.map:
            start, end = token.map
            lines[start:end] = [re.sub(r"[^\r\n]", " ", line) for line in lines[start:end]]
    return "".join(lines)


def _without_closing_bracket(address: str) -> str:
    """That of a markdown link, and whatever follows it."""
    return address if "(" in address else address.partition(")")[0]


def _as_path(link: str) -> str:
    return fold(posixpath.normpath(f"/{link.lstrip('/')}")).lstrip("/")


def _name_of(path: str) -> str:
    return path.rpartition("/")[2].removesuffix(".md")


@cache
def _block_parser() -> MarkdownIt:
    return MarkdownIt("commonmark").disable("inline")
