"""CLAUDE.md: its files, and the skills that it lists."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from pathlib import Path

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from assistant_test.catalog.claude_config import claude_home
from assistant_test.catalog.frontmatter import split
from assistant_test.disk import files
from assistant_test.disk.patch import Patch
from assistant_test.errors import AssistantTestError

_FILES = ("CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md")
_FILES_FOR_ANY_AGENT = ("AGENTS.md", ".claude/AGENTS.md")
_IMPORT = re.compile(r"(?<!\S)@([\w~./](?:\\ |[^\s`#])*\w)")
_MAX_IMPORT_DEPTH = 4
_CODE = re.compile(r"```.*?```|`[^`\n]*`", re.DOTALL)
_ABOUT_SKILLS = re.compile(r"skill|rout(e|ing)\b|技能|路由", re.IGNORECASE)
_SKILL_COLUMN = re.compile(r"\W*(skills?( name)?|routes?( to)?|技能|路由)\W*", re.IGNORECASE)
_OTHER_COLUMN = re.compile(
    r"\b(model|llm|tier|provider|file|folder|path|hook|tag|field|property|variable)s?\b|模型", re.I
)
"""The first column of a table that lists no skills, though its heading says "routing"."""
_MODEL = re.compile(r"(claude-)?(haiku|sonnet|opus)[\d-]*", re.IGNORECASE)
_NAME = r"/?([a-z0-9][a-z0-9_:-]*[a-z0-9])"
_CELL = re.compile(rf"[*`\[]*{_NAME}(?:[*`\]]+.*|\s+\(.*)?", re.IGNORECASE)
_BULLET = re.compile(rf"[*`]+{_NAME}:?[*`]+\s*[-–—:：→]*\s*(.*)", re.IGNORECASE | re.DOTALL)
_MARKDOWN = MarkdownIt("commonmark").enable("table").disable("inline")


def instruction_files(project: Path, user_folder: Path | None, patch: Patch) -> list[Path]:
    """Those that a conversation starts with, the widest first."""
    folders = [*reversed(project.parents), project]
    own = {claude_home() / "CLAUDE.md", claude_home() / "rules"}

    def existing(names: Iterable[str]) -> list[Path]:
        paths = (folder / name for folder in folders for name in names)
        return [path for path in paths if os.path.exists(patch.source(path)) and path not in own]

    found = existing(_FILES) or existing(_FILES_FOR_ANY_AGENT)
    for rules in [*([user_folder / "rules"] if user_folder else []), *existing([".claude/rules"])]:
        for name in patch.walk(rules):
            if name.endswith(".md"):
                found.append(rules / name)
    return [*([user_folder / "CLAUDE.md"] if user_folder else []), *found]


def read_instructions(
    starts: list[Path], is_closed: Callable[[Path], object], patch: Patch
) -> dict[Path, str]:
    """The instruction files, with the text files that they import by `@path`."""
    found: dict[Path, str] = {}
    pending = [(path, 0) for path in starts]
    for path, depth in pending:
        if path in found or not os.path.isfile(patch.source(path)) or is_closed(path.resolve()):
            continue
        try:
            text = files.read_text(patch.source(path), files.MB)
        except AssistantTestError:
            if path.suffix == ".md":
                raise
            continue  # a picture, which Claude Code passes over too
        if depth == 0 and "rules" in path.parts and split(text).fields.get("paths"):
            continue  # it is loaded only when such a file is read
        found[path] = text
        if depth < _MAX_IMPORT_DEPTH:
            for name in _IMPORT.findall(_CODE.sub("", text)):
                target = path.parent / os.path.expanduser(name.replace("\\ ", " "))
                pending.append((Path(os.path.normpath(target)), depth + 1))
    return found


def listed_skills(text: str) -> Iterator[tuple[str, str]]:
    """Names and descriptions from tables and bullets that are about skills."""
    headings: dict[str, str] = {}
    root = SyntaxTreeNode(_MARKDOWN.parse(text))
    for above, node in pairwise([root, *root.children]):
        if node.type == "heading":
            headings = {tag: title for tag, title in headings.items() if "h1" < tag < node.tag}
            headings[node.tag] = _content(node)
        lead_in = _content(above) if above.type == "paragraph" else ""
        context = [*headings.values(), lead_in if lead_in.endswith((":", "：")) else ""]
        about_skills = any(_ABOUT_SKILLS.search(title) for title in context)
        if node.type == "table":
            yield from _from_table(node, about_skills)
        elif node.type in ("bullet_list", "ordered_list") and about_skills:
            for item in node.children:
                if bullet := _BULLET.fullmatch(_content(item)):
                    yield bullet[1].lower(), " ".join(bullet[2].split())


def _from_table(table: SyntaxTreeNode, about_skills: bool) -> Iterator[tuple[str, str]]:
    header, *rows = (
        [_content(cell) for cell in row.children] for row in table.walk() if row.type == "tr"
    )
    named = [index for index, title in enumerate(header) if _SKILL_COLUMN.fullmatch(title)]
    if not named and (not about_skills or _OTHER_COLUMN.search(header[0])):
        return
    column = named[0] if named else 0
    for row in rows:
        name = _CELL.fullmatch(row.pop(column))
        if name and not _MODEL.fullmatch(name[1]):
            yield name[1].lower(), " ".join(filter(None, row))


def _content(node: SyntaxTreeNode) -> str:
    for child in node.walk():
        if child.type == "inline":
            return child.content
    return ""
