"""CLAUDE.md: its files, and the skills that it lists."""

import os
import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from assistant_test import files

_FILES = ("CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md")
_IMPORT = re.compile(r"(?<!\S)@([\w~./][^\s`]*[\w])")
_CODE = re.compile(r"```.*?```|`[^`\n]*`", re.DOTALL)
_ABOUT_SKILLS = re.compile(r"skill|rout(e|ing)\b|技能|路由", re.IGNORECASE)
_SKILL_COLUMN = re.compile(r"\W*(skills?( name)?|routes?( to)?|技能|路由)\W*", re.IGNORECASE)
_NAME = r"/?([a-z0-9][a-z0-9_:-]*[a-z0-9])"
_CELL = re.compile(rf"[*`\[]*{_NAME}(?:[*`\]]+.*|\s+\(.*)?", re.IGNORECASE)
_BULLET = re.compile(rf"[*`]+{_NAME}:?[*`]+\s*[-–—:：→]*\s*(.*)", re.IGNORECASE | re.DOTALL)
_MARKDOWN = MarkdownIt("commonmark").enable("table").disable("inline")


def read_instructions(project: Path, tests: Path) -> dict[Path, str]:
    """The project's instruction files, with the notes that they import by `@path`."""
    rules = project / ".claude/rules"
    pending = [project / name for name in _FILES]
    pending += [rules / name for name in sorted(files.walk(rules))]
    found: dict[Path, str] = {}
    for path in pending:
        wanted = path.suffix == ".md" and path not in found and os.path.isfile(path)
        if wanted and not path.resolve().is_relative_to(tests.resolve()):
            found[path] = files.read_text(path, files.MB)
            for name in _IMPORT.findall(_CODE.sub("", found[path])):
                pending.append(Path(os.path.normpath(path.parent / os.path.expanduser(name))))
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
    if not named and not about_skills:
        return
    column = named[0] if named else 0
    for row in rows:
        if name := _CELL.fullmatch(row.pop(column)):
            yield name[1].lower(), " ".join(filter(None, row))


def _content(node: SyntaxTreeNode) -> str:
    return next((child.content for child in node.walk() if child.type == "inline"), "")
