"""Cases that are not in the file yet: making them, sifting them, and writing them."""

import re
from collections.abc import Iterable

from assistant_test.authoring.sections import section_for
from assistant_test.cases import cells, editor
from assistant_test.checks.case_spec import read_spec
from assistant_test.data.base import Record
from assistant_test.data.case import Case
from assistant_test.text import excerpt, fold
from assistant_test.workspace.lint import spec_errors
from assistant_test.workspace.workspace import Workspace

_UNWRITABLE = re.compile(r"[\0\ud800-\udfff]")


class Drafts(Record):
    """Cases that are ready to be written to cases.md."""

    cases: list[Case] = []
    dropped: list[str] = []
    """What was left out, and why."""


def draft(
    message: str,
    skill: str,
    *,
    contains: Iterable[str] = (),
    tags: Iterable[str] = (),
    checks: Iterable[str] = (),
    section: str = "",
) -> Case:
    """A case in the form in which it will read back from the table."""
    return Case(
        id=0,
        section=" ".join(_clean(section).split()).strip("# "),
        input=_clean(message).strip(),
        expect_skill=cells.read_skill(_clean(skill)),
        expect_contains=[text for text in map(_clean, contains) if text.strip()],
        tags=cells.read_tags(_clean(",".join(tags))),
        checks_text=[entry for text in checks for entry in cells.read_entries(_clean(text))],
    )


def free_text(text: str) -> str:
    """Prose for a Checks entry, without the marks that would end or quote it."""
    return re.sub(r"[\"`“”]", "'", re.sub(r"[;；]", ",", " ".join(text.split())))


def _clean(text: str) -> str:
    return _UNWRITABLE.sub("\ufffd", re.sub(r"\r\n?", "\n", text))


def faults(case: Case, workspace: Workspace) -> list[str]:
    if not case.input:
        return ["the message is empty."]
    return spec_errors(read_spec(case), workspace.assistant)


def sift(candidates: Iterable[Case], workspace: Workspace, known: Iterable[Case] = ()) -> Drafts:
    """Drop what fails lint, and what the file or an earlier candidate already says."""
    seen = {_identity(case) for case in (*workspace.cases, *known)}
    kept, dropped = [], []
    for case in map(workspace.redactor.record, candidates):
        reasons = faults(case, workspace) or (
            ["it is already there."] if _identity(case) in seen else []
        )
        if reasons:
            dropped.append(f"'{excerpt(case.input, 50)}': {reasons[0]}")
        else:
            seen.add(_identity(case))
            kept.append(case)
    return Drafts(cases=kept, dropped=dropped)


def _identity(case: Case) -> tuple[str, str]:
    """A message has one right route, but may be ruled out for several skills."""
    return fold(case.input).rstrip("?!.。"), case.expect_skill if case.negated else ""


def write(workspace: Workspace, cases: list[Case]) -> list[Case]:
    placed = [
        case.model_copy(update={"section": case.section or section_for(case, workspace)})
        for case in cases
    ]
    return editor.edit(workspace.cases_path, lambda file: editor.append(file, placed))
