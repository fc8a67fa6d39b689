"""One case as it is put together, with its files and all that could not be carried into it."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

from assistant_test.authoring.drafts import free_text
from assistant_test.authoring.importing.fields import Fields, described, names, text_of
from assistant_test.cases import cells
from assistant_test.checks import arguments
from assistant_test.checks.case_spec import read_spec
from assistant_test.data.case import Case
from assistant_test.disk import files
from assistant_test.text.strings import excerpt
from assistant_test.workspace.specs import MAX_BYTES, may_be_given


@dataclass
class CaseBuilder:
    """What one entry expects, in our terms."""

    routes: list[str] = field(default_factory=list)
    ruled_out: list[str] = field(default_factory=list)
    contains: list[str] = field(default_factory=list)
    checks: list[str] = field(default_factory=list)
    lost: list[str] = field(default_factory=list)

    @property
    def has_expectations(self) -> bool:
        case = Case(id=0, expect_contains=self.contains, checks_text=self.checks)
        return bool(read_spec(case).expectations)

    def check(self, name: str, argument: str, *, as_typed: bool = False) -> None:
        """Only in a form that reads back as the same text, and that lint accepts."""
        forms = [argument] if as_typed else [argument, f'"{argument}"', f"`{argument}`"]
        if name == "forbid" and re.search("[,，]", argument):  # bare, it would read as a list
            forms.remove(argument)
        for form in forms:
            entry = f"{name}: {form}"
            is_whole = cells.read_entries(f"{entry}; soft") == [entry, "soft"]
            is_valid = is_whole and not read_spec(Case(id=0, checks_text=[entry])).errors
            if is_valid and (as_typed or arguments.text(form) == argument):
                self.checks.append(entry)
                return
        self.lost.append(f"`{name}: {excerpt(argument, 60)}` cannot be written as a check")

    def statement(self, prose: str) -> None:
        if prose.strip():
            self.check("judge", free_text(prose))

    def pattern(self, source: str) -> None:
        """The marks that would end or quote an entry are spelled as escapes."""
        marks = r"(?<!\\)((?:\\\\)*)\\?([;；\"`\n“”])"
        self.check("matches", re.sub(marks, lambda m: f"{m[1]}\\u{ord(m[2]):04x}", source))


def files_of(listed: Iterable[Any], bases: list[Path], into: CaseBuilder) -> dict[str, bytes]:
    """By the path that each is to have in the vault. `bases` are where to look for one."""
    found: dict[str, bytes] = {}
    for name, content in (pair for each in listed for pair in _named(each)):
        path = PurePosixPath(os.path.normpath(name.replace("\\", "/")))
        if not name or path.is_absolute() or not may_be_given(Path(path)):
            into.lost.append(f"the file '{name}', whose path leads out, or to keys or the tests")
        elif content is not None:
            found[str(path)] = content.encode(errors="replace")
        elif below := _on_disk(path, bases):
            found |= below
        else:  # so that the case is skipped, and does not pass without it
            into.lost.append(f"the file '{name}', which is not beside it, or is too large")
            into.check("needs", name)
    return found


def _named(given: Any) -> list[tuple[str, str | None]]:
    if not isinstance(given, dict):
        return [(text_of(given) or described(given), None)]
    fields = Fields(given)
    if name := fields.text(names("path name filename file")):
        content = (fields.peek(each) for each in names("content contents text") if each in fields)
        return [(name, text_of(next(content, None)))]
    return [(str(name), text_of(content)) for name, content in given.items()]


def _on_disk(path: PurePosixPath, bases: list[Path]) -> dict[str, bytes]:
    """A downloaded file must not reach, through a link, what is outside its folder."""
    for base in (each.resolve() for each in bases if (each / path).exists()):
        top = base / path
        if top.is_file():
            inside = [top]
        else:
            inside = [top / name for name in sorted(files.walk(top))]
        safe = []
        for each in inside:
            if base in each.resolve().parents and may_be_given(each.resolve().relative_to(base)):
                safe.append(each)
        if safe == inside and sum(map(os.path.getsize, safe)) <= MAX_BYTES:
            return {each.relative_to(base).as_posix(): each.read_bytes() for each in safe}
    return {}
