"""The syntax inside a table row, in both directions."""

import re

from assistant_test.text.strings import fold

BREAK = r"<br\s*/?>"
PIPE = re.compile(r"(?<!\\)\|")
# As in markdown, a backslash escapes the tag, and two stand for one.
_ESCAPABLE_BREAK = re.compile(rf"(\\*)({BREAK})", re.IGNORECASE)
_BREAK_OR_NEWLINE = re.compile(rf"(\\*)({BREAK}|\n)", re.IGNORECASE)
_ALIVE = re.compile(
    rf"(?!{BREAK})<(?=[a-z/!?%])|!(?=\[)|`(?=``|\s*\$?=)|%(?=%)|&(?=#(?:33|37|38|60|96);)",
    re.IGNORECASE,
)
"""What would start HTML, a template, an embed, a Dataview query or a comment in Obsidian."""
_ENTITY = re.compile(r"&#(33|37|38|60|96);")
_COMMA = re.compile("[,，\n]")
_QUOTED = r'"(?:[^"]|"")*"|`[^`]*`|“[^”]*”'
_LIST_ITEM = re.compile(rf"[^\S\n]*({_QUOTED})[^\S\n]*(?=[,，\n]|\Z)|([^,，\n]+)")
_ENTRY = re.compile(rf"(?:(?<=[\s:：=,])(?:{_QUOTED})|[^;；\n])+")


def split_row(row: str) -> list[str]:
    cells = PIPE.split(row.strip())
    start = 1 if cells[0] == "" else 0
    end = -1 if cells[-1] == "" else None
    return [cell.strip().replace(r"\|", "|") for cell in cells[start:end]]


def read_text(cell: str) -> str:
    def replace(match: re.Match[str]) -> str:
        pairs, escaped = divmod(len(match[1]), 2)
        return "\\" * pairs + (match[2] if escaped else "\n")

    return read_marks(_ESCAPABLE_BREAK.sub(replace, cell))


def write_marks(text: str) -> str:
    """Obsidian shows `&#60;` as `<`, and does not act on it."""
    return _ALIVE.sub(lambda mark: f"&#{ord(mark[0])};", text)


def read_marks(text: str) -> str:
    return _ENTITY.sub(lambda entity: chr(int(entity[1])), text)


def write_text(text: str) -> str:
    def replace(match: re.Match[str]) -> str:
        return match[1] * 2 + ("<br>" if match[2] == "\n" else "\\" + match[2])

    return _BREAK_OR_NEWLINE.sub(replace, write_marks(text)).replace("|", r"\|")


def read_list(cell: str) -> list[str]:
    items = []
    for quoted, bare in _LIST_ITEM.findall(read_text(cell)):
        item = quoted[1:-1] or bare.strip()
        if quoted.startswith('"'):
            item = item.replace('""', '"')
        if item.strip():
            items.append(item)
    return items


def write_list(items: list[str]) -> str:
    return write_text(", ".join(map(_quote_if_needed, items)))


def _quote_if_needed(item: str) -> str:
    if _COMMA.search(item) or item[:1] in '"`“' or item != item.strip():
        return '"' + item.replace('"', '""') + '"'
    return item


def read_tags(cell: str) -> list[str]:
    tags = (tag for item in read_list(cell) for tag in re.split(r"(?:^|\s+)#", item))
    return list(dict.fromkeys(tag.strip().lower() for tag in tags if tag.strip()))


def read_messages(cell: str) -> list[str]:
    return [line.strip() for line in read_text(cell).split("\n") if line.strip()]


def read_entries(cell: str) -> list[str]:
    return [entry.strip() for entry in _ENTRY.findall(read_text(cell)) if entry.strip()]


def read_skill(cell: str) -> str:
    """`Not [[KB]]，/Memory` as `not kb, memory`."""
    names = [fold(name).strip("`* ") for name in _COMMA.split(read_text(cell))]
    negated = names[0].startswith("not ")
    if negated:
        names = [name.removeprefix("not ") for name in names]
    routes = ", ".join(filter(None, map(_bare_name, names)))
    return f"not {routes}" if negated else routes


def _bare_name(name: str) -> str:
    name = name.strip('`*[]"“” ')
    # Obsidian completes a link to a skill as [[skills/kb/SKILL|kb]].
    if link := re.fullmatch(r"(?:.*/)?([^/|]+)/skill(?:\.md)?(?:\|.*)?", name):
        return link[1]
    return name.partition("|")[0].removeprefix("/")
