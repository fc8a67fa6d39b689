"""The parts that an assistant is made of, and the assistant with some of them taken out."""

import json
import os
import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import reduce
from itertools import pairwise
from pathlib import Path

from markdown_it import MarkdownIt

from assistant_test.assistant.assistant import Assistant
from assistant_test.catalog import frontmatter
from assistant_test.catalog.claude_config import read_object
from assistant_test.catalog.hooks import Hook, without_hook
from assistant_test.data.catalog import Route
from assistant_test.data.experiments import PartKind
from assistant_test.disk import files
from assistant_test.disk.patch import Patch
from assistant_test.errors import AssistantTestError
from assistant_test.text.strings import did_you_mean, fold

START = "(start)"
"""Stands for the heading of the text before the first one."""
_SCRIPT = re.compile(r"[\w./-]+\.(?:py|sh|bash|zsh|[cm]?js|ts|rb|pl)\b|\b(?:bin|scripts)/[\w-]+")


@dataclass(frozen=True)
class MarkdownSection:
    """A heading and its text, with any smaller headings in that."""

    heading: str
    """A repeated one gets a number: `Examples (2)`."""
    lines: range
    is_main: bool
    """The main sections do not overlap. Each has more in it than its heading."""


def sections_in(body: str) -> list[MarkdownSection]:
    """The main ones begin at the largest kind of heading that is there more than once."""
    lines, tokens = body.split("\n"), MarkdownIt("commonmark").disable("inline").parse(body)
    headings: list[tuple[int, int, int, str]] = []
    for token, inline in pairwise(tokens):
        if token.type == "heading_open" and token.map and token.level == 0:
            start, text_start = token.map
            title = " ".join(inline.content.split())
            headings.append((int(token.tag[1]), start, text_start, title))
    levels = Counter(level for level, _, _, _ in headings)
    main = min((level for level in levels if levels[level] > 1), default=max(levels, default=0))
    found, seen = [], Counter[str]()
    for at, (level, start, text_start, title) in enumerate([(0, 0, 0, START), *headings]):
        ends = (line for other, line, _, _ in headings[at:] if other <= max(level, main))
        end = next(ends, len(lines))
        seen[title] += 1
        heading = title if seen[title] == 1 else f"{title} ({seen[title]})"
        has_text = any(map(str.strip, lines[text_start:end]))
        if has_text or level:
            found.append(MarkdownSection(heading, range(start, end), has_text and level <= main))
    return found


@dataclass(frozen=True, eq=False)
class Part:
    """One thing that the assistant is made of."""

    kind: PartKind
    name: str
    text: str = ""
    """What the model is shown of it."""
    with_every_message: str = ""
    """As much of that as it is always shown."""
    path: Path | None = None
    route: str | None = None
    """The skill or the subagent that it is, or belongs to."""
    heading: str | None = None
    lines: range | None = None
    """Of its file's body, if it can be taken out as text."""
    hook: Hook | None = None

    @property
    def can_be_taken_out(self) -> bool:
        return self.lines is not None or self.hook is not None


def parts_of(assistant: Assistant, *, with_subsections: bool = False) -> list[Part]:
    """All but the MCP tools, which only their servers know."""
    parts: list[Part] = []
    for path, text in assistant.instructions.items():
        name, body = assistant.label(path), frontmatter.split(text).body
        sections = _sections(name, path, body, None, with_subsections=with_subsections)
        if body.strip():
            parts += sections or [Part("section", name, body, body, path, lines=_all_lines(body))]
    for route in assistant.catalog:
        if route.path:
            parts += _parts_of_route(route, route.path, with_subsections=with_subsections)
    for hook in assistant.hooks:
        name = f"{hook.event}:{hook.in_short}"
        while name in (each.name for each in parts):
            name += "+"
        parts.append(Part("hook", name, path=hook.path, route=hook.route, hook=hook))
    return [*parts, *_scripts(assistant)]


def _parts_of_route(route: Route, path: Path, *, with_subsections: bool) -> list[Part]:
    body = frontmatter.split(files.read_text(path, files.MB)).body if route.body else ""
    sections = _sections(route.name, path, body, route.name, with_subsections=with_subsections)
    whole = Part(
        "skill" if route.is_skill else "subagent",
        route.name,
        f"{route.description}\n{body}",
        route.description if route.offered else "",
        path,
        route.name,
        lines=_all_lines(body) if body.strip() and not sections else None,
    )
    return [whole, *sections]


def _sections(
    name: str, path: Path, body: str, route: str | None, *, with_subsections: bool
) -> list[Part]:
    """None if the text is all one."""
    lines, found = body.split("\n"), []
    for each in sections_in(body) if path.suffix == ".md" else ():
        if each.is_main or with_subsections:
            text = "\n".join(lines[each.lines.start : each.lines.stop])
            always, title = "" if route else text, f"{name}#{each.heading}"
            found.append(
                Part("section", title, text, always, path, route, each.heading, each.lines)
            )
    has_headings = any(each.heading != START for each in found)
    return found if has_headings and (found[1:] or with_subsections or not route) else []


def _all_lines(body: str) -> range:
    return range(body.count("\n") + 1)


def _scripts(assistant: Assistant) -> Iterator[Part]:
    """Those that the instructions or a skill name. The model is not shown their code."""
    texts = [(text, assistant.project) for text in assistant.instructions.values()]
    texts += [(route.body, route.path.parent) for route in assistant.catalog if route.path]
    found: dict[Path, None] = {}
    for text, folder in texts:
        for word in _SCRIPT.findall(text):
            bases = (folder, assistant.project, assistant.vault)
            paths = (Path(os.path.normpath(base / word.lstrip("/"))) for base in bases)
            found |= dict.fromkeys([path for path in paths if os.path.isfile(path)][:1])
    for path in found:
        yield Part("script", assistant.label(path), path=path)


def part_named(name: str, assistant: Assistant) -> Part:
    """A section such as `CLAUDE.md#Locks` or `kb#Steps`, a hook, or a file that is all one."""
    parts = {fold(each.name): each for each in parts_of(assistant, with_subsections=True)}
    parts |= {fold(each.name): each for each in parts_of(assistant)}
    if (part := parts.get(fold(name))) is None:
        hint = did_you_mean(name, [each.name for each in parts.values()])
        raise AssistantTestError(f"The assistant has no part '{name}'.{hint}")
    return part


def without(parts: Collection[Part], assistant: Assistant, scratch: Path) -> Assistant:
    """No real file changes."""
    paths = dict.fromkeys(each.path for each in parts if each.path)
    contents = {
        path: _rest_of(path, [each for each in parts if each.path == path]) for path in paths
    }
    return assistant.patched(Patch.of(contents, scratch))


def _rest_of(path: Path, parts: list[Part]) -> bytes:
    hooks = [each.hook for each in parts if each.hook]
    if hooks and path.suffix == ".json":
        return json.dumps(reduce(without_hook, hooks, read_object(path)), indent=2).encode()
    text = files.read_text(path, files.MB)
    document = frontmatter.split(text)
    gone = {number for each in parts for number in each.lines or ()}
    lines = (line for number, line in enumerate(document.body.split("\n")) if number not in gone)
    body = "\n".join(lines)
    if hooks:
        fields = reduce(without_hook, hooks, document.fields)
        return replace(document, body=body).with_fields(fields).encode()
    return (text[: len(text) - len(document.body)] + body).encode()
