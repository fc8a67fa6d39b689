"""Cases that are not in the file yet: making, sifting, placing and writing them."""

import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import PurePosixPath

from pydantic import Field

from assistant_test.assistant.redaction import map_text
from assistant_test.cases import cells, editor
from assistant_test.cases.sameness import loose_key
from assistant_test.data.base import Record, encodable
from assistant_test.data.case import Case
from assistant_test.data.catalog import DIRECT
from assistant_test.disk import files
from assistant_test.dryrun.tools.fixtures import FOLDER as FIXTURES
from assistant_test.router.lexical import LexicalIndex
from assistant_test.text.strings import excerpt, fold
from assistant_test.workspace.lint import spec_errors
from assistant_test.workspace.specs import spec_of
from assistant_test.workspace.workspace import Workspace

_UNWRITABLE = re.compile(r"[\0\ud800-\udfff]")


class Draft(Case):
    """A case from elsewhere, which may bring files."""

    given: dict[str, bytes] = Field(default={}, exclude=True)
    """By their paths below persona/tests/given."""
    fixtures: dict[str, str] = Field(default={}, exclude=True)
    """By their paths below persona/tests/fixtures."""
    where: str = Field(default="", exclude=True)


class Drafts(Record):
    """Cases that are ready to be written to cases.md."""

    cases: list[Case] = []
    dropped: list[str] = []
    """What was left out, and why."""
    weak: list[str] = []
    """The cases that a wrong answer would not fail."""


def draft(
    message: str,
    skill: str,
    *,
    contains: Iterable[str] = (),
    tags: Iterable[str] = (),
    checks: Iterable[str] = (),
    section: str = "",
    before: Iterable[str] = (),
) -> Case:
    """A case in the form in which it will read back from the table."""
    return Case(
        id=0,
        section=" ".join(_clean(section).split()).strip("# "),
        input=_clean(message).strip(),
        expect_skill=cells.read_skill(_clean(skill)),
        expect_contains=[text for text in map(_clean, contains) if text.strip()],
        tags=cells.read_tags(_clean(",".join(tags))),
        before=[" ".join(text.split()) for text in map(_clean, before) if text.strip()],
        checks_text=[entry for text in checks for entry in cells.read_entries(_clean(text))],
    )


def free_text(text: str) -> str:
    """Prose for a Checks entry, without the marks that would end or quote it."""
    return re.sub(r"[\"`“”]", "'", re.sub(r"[;；]", ",", " ".join(text.split())))


def _clean(text: str) -> str:
    return _UNWRITABLE.sub("\ufffd", re.sub(r"\r\n?", "\n", text))


def with_fixtures(case: Case, name: str, contents: dict[str, str]) -> Draft:
    """The files are written together with the case."""
    fields = dict(case) | {"checks_text": [*case.checks_text, f"fixtures: {name}"]}
    return Draft(
        **fields | {"fixtures": {f"{name}/{file}": each for file, each in contents.items()}}
    )


def faults(case: Case, workspace: Workspace) -> list[str]:
    if not case.input:
        return ["the message is empty."]
    return spec_errors(spec_of(_without_its_files(case), workspace.assistant), workspace.assistant)


def sift(
    candidates: Iterable[Case],
    workspace: Workspace,
    known: Iterable[Case] = (),
    *,
    by_checks: bool = False,
    is_quiet: bool = False,
) -> Drafts:
    """Drop what fails lint, and what the file or an earlier candidate already says.

    With `by_checks`, a known message is new if it expects more. `is_quiet` lists no duplicate.
    """
    seen: dict[object, list[Case]] = defaultdict(list)
    for case in (*workspace.cases, *known):
        seen[_identity(case)].append(case)
    kept, dropped = [], []
    for candidate in candidates:
        case = without_secrets(candidate, workspace)
        reasons = faults(case, workspace)
        repeats = _repeats(case, seen[_identity(case)], by_checks=by_checks)
        if not (reasons or repeats):
            seen[_identity(case)].append(case)
            kept.append(case)
        elif reasons or not is_quiet:
            where = f"{case.where}, " if isinstance(case, Draft) and case.where else ""
            dropped.append(f"{where}'{excerpt(case.input, 50)}': {next(iter(reasons), repeats)}")
    return Drafts(cases=kept, dropped=dropped)


def without_secrets(case: Case, workspace: Workspace) -> Case:
    """It keeps a password, since a case that lost one would expect what it no longer says."""
    cells = {name: getattr(case, name) for name in Case.model_fields}
    hidden = map_text(encodable(cells), lambda _, text: workspace.redactor.text(text))
    return case.model_copy(update=hidden)


def _without_its_files(case: Case) -> Case:
    """They are written only with the case, so lint would miss them."""
    if not (isinstance(case, Draft) and (case.given or case.fixtures)):
        return case
    brought = ("given:", "attach:", "fixtures:")
    kept = [each for each in case.checks_text if not each.startswith(brought)]
    return case.model_copy(update={"checks_text": kept})


def _identity(case: Case) -> object:
    """A message has one right route, but may be ruled out for several skills."""
    return loose_key(case), case.expect_skill if case.negated else ""


def _repeats(case: Case, alike: list[Case], *, by_checks: bool) -> str | None:
    routes = {each.expect_skill for each in alike} - {""}
    if case.expect_skill and routes and case.expect_skill not in routes:
        return f"it is already there, and expects {min(routes)}."
    wanted = {case.expect_skill, *case.expect_contains, *case.checks_text} - {""}
    expected = ({each.expect_skill, *each.expect_contains, *each.checks_text} for each in alike)
    if not any(wanted <= each or not by_checks for each in expected):
        return None
    return "it is already there."


def write(workspace: Workspace, cases: list[Case]) -> list[Case]:
    for case in cases:
        if isinstance(case, Draft):
            for folder, contents in ((files.GIVEN, case.given), (FIXTURES, case.fixtures)):
                for name, content in contents.items():
                    if not (path := workspace.assistant.tests / folder / name).exists():
                        files.write_atomically(path, content)
    placed = [
        case.model_copy(update={"section": case.section or section_for(case, workspace)})
        for case in cases
    ]
    return editor.edit(workspace.cases_path, lambda file: editor.append(file, placed))


_TOPIC = " - "
_SIMILAR = 0.15
_IS_A_TOPIC = re.compile(r"[^\W\d_]+(?:[-_ ][^\W\d_]+)?")
"""A note's name of one or two words. A date, or the title of a clipped page, names no section."""
_TITLES = {DIRECT: "General", "task": "Tasks", "gmail": "Mail", "websearch": "Web search"}


def section_for(draft: Case, workspace: Workspace) -> str:
    """One that holds its skill's cases. Among `KB - Topic` sections, that of its topic."""
    skill = next(iter(draft.routes), DIRECT)
    title = _title_of(skill, workspace)
    contents: dict[str, list[str]] = defaultdict(list)
    for table in workspace.case_file.tables:
        if fold(table.section).partition(_TOPIC)[0] in (fold(title), fold(_titled(skill)), skill):
            contents[table.section] = []
    named = set(contents)
    for case in workspace.cases:
        if case.section in named or (not named and skill in case.wanted_routes):
            contents[case.section] += [case.input, *case.expect_contains]
    if not contents:
        return title
    sections = list(contents)
    best, score = _most_similar(draft, [" ".join([each, *contents[each]]) for each in sections])
    if score >= _SIMILAR or _TOPIC not in sections[best]:
        return sections[best]
    stems = (PurePosixPath(note).stem for note in workspace.assistant.notes.matching(["*.md"]))
    topics = [each for each in stems if _IS_A_TOPIC.fullmatch(each)]
    topic, score = _most_similar(draft, topics)
    if score < _SIMILAR:
        for section in sections:
            if _TOPIC not in section:
                return section
        return sections[best]
    return f"{sections[best].partition(_TOPIC)[0]}{_TOPIC}{_titled(topics[topic])}"


def _most_similar(draft: Case, documents: list[str]) -> tuple[int, float]:
    scores = LexicalIndex(documents).scores(" ".join([draft.input, *draft.expect_contains]))
    return max(enumerate(scores), key=lambda pair: pair[1], default=(0, 0.0))


def _title_of(name: str, workspace: Workspace) -> str:
    route = workspace.assistant.catalog.find(name)
    if route and route.kind == "built-in" and name in _TITLES:
        return _TITLES[name]
    return name.upper() if len(name) <= 2 else _titled(name.rpartition(":")[2])


def _titled(name: str) -> str:
    return name.replace("-", " ").replace("_", " ").title()
