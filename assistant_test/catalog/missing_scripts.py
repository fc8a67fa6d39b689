"""Scripts that a skill tells the assistant to run, and that are not there."""

import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from assistant_test.data.catalog import Route
from assistant_test.data.problem import Problem
from assistant_test.disk import files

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


def missing_scripts(route: Route, project: Path, vault: Path) -> Iterator[Problem]:
    """A bare file name counts only after a program that would run it, and may be anywhere near."""
    if route.path is None:
        return
    home = route.path.parent
    places = {"CLAUDE_SKILL_DIR": home, "CLAUDE_PROJECT_DIR": project, "VAULT_PATH": vault}
    variables = {name: str(path) for name, path in places.items()} | {"HOME": str(Path.home())}

    def filled(word: str) -> str:
        known = variables | route.variables
        text = re.sub(r"\$\{?(\w+)\}?", lambda found: known.get(found[1], found[0]), word)
        return os.path.expanduser(text)

    folders = [".", "bin", "scripts", *map(filled, _CHANGE_OF_FOLDER.findall(route.body))]
    bases = [base / each for base in (home, project, vault, home.parent) for each in folders]
    mentions = (
        each for each in _MENTION.finditer(route.body) if each["run"] or "/" in each["path"]
    )
    for word in dict.fromkeys(each["path"] for each in mentions):
        path = filled(word)
        if "$" in path or _NOT_MEANT.search(word) or shutil.which(path):
            continue
        if not any(os.path.exists(base / path) for base in bases):
            message = f"it mentions the script {word}, which does not exist. Fix the path."
            yield Problem.warning(route.source, _line_of(word, route.path), message)


def _line_of(word: str, path: Path) -> int:
    return files.read_text(path).partition(word)[0].count("\n") + 1
