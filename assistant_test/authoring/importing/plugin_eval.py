"""The folders of `claude plugin eval`: a prompt.md with graders/*.md, or a case.yaml."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from assistant_test.authoring.importing.entries import Entry
from assistant_test.authoring.importing.fields import listed, read_yaml
from assistant_test.catalog import frontmatter
from assistant_test.disk import files

FILES = ("prompt.md", "case.yaml")
_BODY_IS = {"regex": "pattern", "llm": "criteria"}


def entries_in(folder: Path) -> Iterator[Entry]:
    marks = (folder / name for name in files.walk(folder, [folder / "results"]))
    for case in sorted({mark.parent for mark in marks if mark.name in FILES}):
        yield Entry(f"The case {case.resolve().name}", _fields(case), [case])


def _fields(case: Path) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    if (path := case / "case.yaml").is_file():
        document = read_yaml(files.read_text(path, files.MB), path)
        if isinstance(document, dict):
            for name, value in document.items():
                is_group = name in ("execution", "context") and isinstance(value, dict)
                fields |= value if is_group else {name: value}
    if (path := case / "prompt.md").is_file():
        prompt = frontmatter.split(files.read_text(path, files.MB))
        fields |= prompt.fields | {"prompt": prompt.body.strip()}
    graders = list(listed(fields.get("graders")))
    for path in (
        Path(each) for each in files.entries(case / "graders") if each.name.endswith(".md")
    ):
        grader = frontmatter.split(files.read_text(path, files.MB))
        key, body = _BODY_IS.get(grader.text("type")), grader.body.strip()
        is_unread = grader.head.strip() and not grader.fields
        own = {"type": f"unreadable, in {path.name}"} if is_unread else grader.fields
        graders.append(({key: body} if key and body else {}) | own or body)
    return {name: value for name, value in fields.items() if name != "plugins"} | {
        "graders": graders
    }
