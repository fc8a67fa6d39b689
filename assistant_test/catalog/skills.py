"""Finds and reads skills, commands and subagents, and warns of what would surprise an author."""

import os
import re
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Literal

from assistant_test.catalog.frontmatter import Document, split
from assistant_test.catalog.plugins import Plugin
from assistant_test.data.catalog import OWN_SKILLS, Route
from assistant_test.data.problem import Problem
from assistant_test.disk import files
from assistant_test.disk.patch import Patch
from assistant_test.errors import AssistantTestError
from assistant_test.text.strings import with_variables

RouteKind = Literal["skill", "command", "subagent"]
MAX_DESCRIPTION = 1_536
"""Claude Code cuts a skill's entry in its listing here."""
_MAX_FIRST_LINE = 100
_STATED = re.compile(r"(?:^|(?<=\r))description:[ \t]*([^\r\n]*)", re.MULTILINE)
_CUT_AT_HASH = re.compile(r"[^\s\"'|>].*?[ \t](#.*)")
_ENDING = r"\.(?:py|sh|bash|zsh|[cm]?js|ts|rb|pl|ps1)"
_WORD = r"(?:\$\{\w+\}|[$~\w./-])+"
_MENTION = re.compile(
    rf"(?<![$~\w./<>*{{}}:@-])(?P<run>(?:python[\d.]*|bash|sh|zsh|node|bun|tsx|ruby|perl|[Rr]un)"
    rf"(?: +-\S+)* +[`'\"]?)?(?P<path>{_WORD}{_ENDING}|(?:\./)?(?:bin|scripts)/[\w-]+)"
    r"(?![\w/<*{-]|\.\w)",
    re.ASCII,
)
_CHANGE_OF_FOLDER = re.compile(rf"\bcd +['\"]?({_WORD})", re.ASCII)
_NOT_MEANT = re.compile(r"^/(?:tmp|var/tmp)/|(?:^|/)path/to/|^Node\.js$")
SKILL_FILE = "SKILL.md"
FOLDERS: dict[str, RouteKind] = {"skills": "skill", "commands": "command", "agents": "subagent"}
Found = Iterator[Route | Problem]
Label = Callable[[Path], str]
"""How to name a path to the user."""


def discover(bases: list[Path], plugins: list[Plugin], label: Label, patch: Patch) -> Found:
    for base in dict.fromkeys(bases):
        for name, kind in FOLDERS.items():
            yield from _in_place(base / name, kind, label, patch, None)
    for plugin in plugins:
        for name, kind in FOLDERS.items():
            for place in plugin.places(name, name):
                yield from _in_place(place, kind, label, patch, plugin)


def _in_place(
    place: Path, kind: RouteKind, label: Label, patch: Patch, plugin: Plugin | None
) -> Found:
    """What a folder of one kind holds, or a single file is, and what is wrong with it."""
    yield from _dead_link(place, label)
    entries = [place / name for name in patch.names_in(place)]
    if kind == "skill":
        for folder in [place] if plugin and place / SKILL_FILE in entries else entries:
            if not folder.name.startswith(".") and folder.name not in OWN_SKILLS:
                yield from _skill(folder, label, patch, plugin)
        return
    for entry in entries:
        yield from _dead_link(entry, label)
    is_file = patch.source(place).is_file()
    base, names = (place.parent, [place.name]) if is_file else (place, patch.walk(place))
    for relative in names:
        name = relative.removesuffix(".md").replace("/", ":")
        if relative.endswith(".md") and name not in OWN_SKILLS:
            yield from _read(base / relative, name, kind, label, patch, plugin)


def _skill(folder: Path, label: Label, patch: Patch, plugin: Plugin | None) -> Found:
    yield from _dead_link(folder, label)
    names = patch.names_in(folder)
    if SKILL_FILE in names:
        dead = list(_dead_link(folder / SKILL_FILE, label))
        yield from dead or _read(folder / SKILL_FILE, folder.name, "skill", label, patch, plugin)
    elif wrong := next((name for name in names if name.lower() == SKILL_FILE.lower()), None):
        message = f"Claude Code looks for {SKILL_FILE}, in that letter case. Rename this file."
        yield Problem.warning(label(folder / wrong), None, message)


def _dead_link(path: Path, label: Label) -> Iterator[Problem]:
    if path.is_symlink() and not os.path.exists(path):
        message = f"this link to {os.readlink(path)} is dead or loops. Fix or remove it."
        yield Problem.warning(label(path), None, message)


def _read(
    path: Path, name: str, kind: RouteKind, label: Label, patch: Patch, plugin: Plugin | None
) -> Found:
    source = label(path)
    try:
        text = files.read_text(patch.source(path), files.MB, exact=True)
    except AssistantTestError as error:
        yield Problem.error(source, None, str(error))
        return
    document, prefix = split(text), f"{plugin.name}:" if plugin else ""
    stated, named = document.text("description"), document.text("name")
    has_head = text.lstrip("\ufeff \r\n").startswith("---")
    found = _STATED.search(text) if has_head else None
    line = text.count("\n", 0, found.start()) + 1 if found else 1
    if kind == "subagent" and not (named and stated):
        if document.head:
            lack = "Claude Code finds no valid `name` and `description` here, and skips this file."
            yield Problem.warning(source, line, f"{lack} Give both, in double quotes.")
        return
    name = named if kind == "subagent" else name
    description = " - ".join(
        filter(None, [stated or _first_line(document.body), document.text("when_to_use")])
    )
    manual = document.flag("disable-model-invocation")
    route = Route(
        name=prefix + name,
        description=description[:MAX_DESCRIPTION],
        kind=kind,
        source=source,
        path=path,
        body=document.body.strip(),
        fields=document.fields,
        alias=prefix + named if kind == "skill" and named not in ("", name) else None,
        offered=not manual and not document.fields.get("paths"),
        barred="it has `disable-model-invocation`" if manual else None,
        can_be_typed=kind != "subagent" and document.flag("user-invocable", True),
        variables=plugin.variables if plugin else {},
    )
    yield route
    for warning in _surprises(document, route, found[1].strip() if found else None):
        yield Problem.warning(source, line, warning)
    if len(description) > MAX_DESCRIPTION and kind != "subagent":
        cut = f"has {len(description):,} characters, and Claude Code cuts it at {MAX_DESCRIPTION:,}"
        yield Problem.warning(source, line, f"the description {cut}. Shorten it.")


def _surprises(document: Document, route: Route, written: str | None) -> Iterator[str]:
    stated = document.text("description")
    instead = f"Claude Code discards this description, and lists '{route.description}' instead"
    if document.head.strip() and not document.fields:
        lost = instead if written is not None else "Claude Code discards all of this frontmatter"
        yield f"{lost}: it is not valid YAML. Put each value on one line, in double quotes."
    elif written and not document.head:
        yield f"{instead}. The first line has to be ---, and lines have to end in LF or CRLF."
    elif not stated and document.fields.get("description"):
        yield f"{instead}: YAML reads it as a list or a table. Put it in double quotes."
    elif document.head and not document.head.endswith("\n"):
        yield "Claude Code ends the frontmatter at the first ---, even inside a line. Use one dash."
    elif (cut := _CUT_AT_HASH.match(written or "")) and stated and cut[1].strip() not in stated:
        yield f"YAML drops '{cut[1]}' from the description as a comment. Quote it all."
    elif not stated and route.kind == "skill" and route.offered:
        yield "this skill has no description, so its first line stands in. Write one."


def _first_line(body: str) -> str:
    line = " ".join(re.sub(r"^#+\s+", "", body.strip().partition("\n")[0]).split())
    return line if len(line) <= _MAX_FIRST_LINE else f"{line[: _MAX_FIRST_LINE - 3]}..."


def missing_scripts(route: Route, project: Path, vault: Path) -> Iterator[Problem]:
    """The scripts that a skill says to run, and that are not there.

    A bare file name counts only after a program that would run it, and may be anywhere near.
    """
    if route.path is None:
        return
    home = route.path.parent
    places = {"CLAUDE_SKILL_DIR": home, "CLAUDE_PROJECT_DIR": project, "VAULT_PATH": vault}
    variables = {**places, "HOME": Path.home(), **route.variables}

    def filled(word: str) -> str:
        return os.path.expanduser(with_variables(word, variables))

    folders = [".", "bin", "scripts", *map(filled, _CHANGE_OF_FOLDER.findall(route.body))]
    bases = [base / each for base in (home, project, vault, home.parent) for each in folders]
    for word in dict.fromkeys(w for run, w in _MENTION.findall(route.body) if run or "/" in w):
        path = filled(word)
        if "$" in path or _NOT_MEANT.search(word) or shutil.which(path):
            continue
        if not any(os.path.exists(base / path) for base in bases):
            message = f"it mentions the script {word}, which does not exist. Fix the path."
            line = files.read_text(route.path).partition(word)[0].count("\n") + 1
            yield Problem.warning(route.source, line, message)
