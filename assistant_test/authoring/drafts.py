"""Cases that are not in the file yet: making, sifting, placing and writing them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import PurePosixPath
from typing import Literal

from pydantic import Field

from assistant_test.assistant.assistant import Assistant
from assistant_test.assistant.redaction import map_text
from assistant_test.cases import cells, editor
from assistant_test.cases.sameness import loose_key
from assistant_test.data.base import Record, encodable
from assistant_test.data.case import Case
from assistant_test.data.catalog import DIRECT
from assistant_test.data.usage import Usage
from assistant_test.disk import files
from assistant_test.router.lexical import LexicalIndex
from assistant_test.runner.plan import usage_per_attempt
from assistant_test.text.strings import excerpt, fold
from assistant_test.workspace.lint import spec_errors
from assistant_test.workspace.specs import spec_of
from assistant_test.workspace.workspace import Workspace

IMPORTED = "imported"
UNATTENDED = "unattended"
DELETES_NOTHING = "deletes: nothing"
_UNWRITABLE = re.compile(r"[\0\ud800-\udfff]")


class Draft(Case):
    """A case that is not in the file yet."""

    files: dict[str, str | bytes] = Field(default={}, exclude=True)
    """By their paths below persona/tests. They are written only together with the case."""
    where: str = Field(default="", exclude=True)
    """Its place in the file that it is imported from."""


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
) -> Draft:
    """A case in the form in which it will read back from the table."""
    return Draft(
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


def with_files(
    case: Draft, kind: Literal["fixtures", "given"], name: str, contents: Mapping[str, str | bytes]
) -> Draft:
    """With a folder of its own, and the entry that names it."""
    more = {f"{kind}/{name}/{path}": content for path, content in contents.items()}
    checks = [*case.checks_text, f"{kind}: {name}"]
    return case.model_copy(update={"checks_text": checks, "files": case.files | more})


def substance_of(case: Case) -> list[str]:
    """The expectations that a wrong answer or a missing deed would fail."""
    idle = ("now:", "fixtures:", "given:", DELETES_NOTHING, UNATTENDED)
    return [*case.expect_contains, *(e for e in case.checks_text if not e.startswith(idle))]


def weaknesses(cases: Iterable[Case]) -> list[str]:
    """Which of them no wrong answer could fail."""
    found = []
    for case in cases:
        substance = substance_of(case)
        if all(each.startswith(("reads:", "calls:")) for each in substance):
            what = "where it looks" if substance else "its route"
            found.append(f"'{excerpt(case.input, 50)}' checks only {what}, and not its answer.")
    return found


def cost_of(cases: Iterable[Case], assistant: Assistant) -> Usage:
    """Of one attempt of each, going by the size of the prompt."""
    attempts = (usage_per_attempt(spec_of(each, assistant), assistant, []) for each in cases)
    return sum(attempts, Usage())


def faults(case: Case, workspace: Workspace) -> list[str]:
    if not case.input:
        return ["the message is empty."]
    if isinstance(case, Draft) and case.files:  # they are not written yet, so lint would miss them
        brought = ("given:", "attach:", "fixtures:")
        checks = [each for each in case.checks_text if not each.startswith(brought)]
        case = case.model_copy(update={"checks_text": checks})
    return spec_errors(spec_of(case, workspace.assistant), workspace.assistant)


def sift(
    candidates: Iterable[Case],
    workspace: Workspace,
    known: Iterable[Case] = (),
    *,
    by_checks: bool = False,
) -> Drafts:
    """Drop what fails lint, and what the file or an earlier candidate already says.

    With `by_checks`, a known message is new if it expects more.
    """
    seen: dict[object, list[Case]] = defaultdict(list)
    for case in (*workspace.cases, *known):
        seen[_identity(case)].append(case)
    kept, dropped = [], []
    for candidate in candidates:
        case = without_secrets(candidate, workspace)
        alike = seen[_identity(case)]
        if reasons := faults(case, workspace) or _repeats(case, alike, by_checks=by_checks):
            where = f"{case.where}, " if isinstance(case, Draft) and case.where else ""
            dropped.append(f"{where}'{excerpt(case.input, 50)}': {reasons[0]}")
        else:
            alike.append(case)
            kept.append(case)
    return Drafts(cases=kept, dropped=dropped)


def without_secrets(case: Case, workspace: Workspace) -> Case:
    """It keeps a password, since a case that lost one would expect what it no longer says."""
    hidden = map_text(encodable(case.model_dump()), lambda _, text: workspace.redactor.text(text))
    return case.model_copy(update=hidden)


def _identity(case: Case) -> object:
    """A message has one right route, but may be ruled out for several skills."""
    return loose_key(case), case.expect_skill if case.negated else ""


def _repeats(case: Case, alike: list[Case], *, by_checks: bool) -> list[str]:
    routes = {each.expect_skill for each in alike} - {""}
    if case.expect_skill and routes and case.expect_skill not in routes:
        return [f"it is already there, and expects {min(routes)}."]
    wanted = {case.expect_skill, *case.expect_contains, *case.checks_text} - {""}
    for each in alike:
        if not by_checks or wanted <= {each.expect_skill, *each.expect_contains, *each.checks_text}:
            return ["it is already there."]
    return []


def write(workspace: Workspace, cases: list[Case]) -> list[Case]:
    placed = []
    for case in cases:
        for name, content in case.files.items() if isinstance(case, Draft) else ():
            if not (path := workspace.assistant.tests / name).exists():
                files.write_atomically(path, content)
        section = case.section or section_for(case, workspace)
        placed.append(case.model_copy(update={"section": section}))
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
    documents = {name: " ".join([name, *texts]) for name, texts in contents.items()}
    section, is_similar = _most_similar(draft, documents)
    if is_similar or _TOPIC not in section:
        return section
    stems = (PurePosixPath(note).stem for note in workspace.assistant.notes.matching(["*.md"]))
    topic, is_similar = _most_similar(draft, {e: e for e in stems if _IS_A_TOPIC.fullmatch(e)})
    if is_similar:
        return f"{section.partition(_TOPIC)[0]}{_TOPIC}{_titled(topic)}"
    return next((each for each in contents if _TOPIC not in each), section)


def _most_similar(draft: Case, documents: dict[str, str]) -> tuple[str, bool]:
    """The name of that document, and whether it is similar enough."""
    index = LexicalIndex(list(documents.values()))
    scores = zip(
        documents, index.scores(" ".join([draft.input, *draft.expect_contains])), strict=True
    )
    name, score = max(scores, key=lambda pair: pair[1], default=("", 0.0))
    return name, score >= _SIMILAR


def _title_of(name: str, workspace: Workspace) -> str:
    route = workspace.assistant.catalog.find(name)
    if route and route.kind == "built-in" and name in _TITLES:
        return _TITLES[name]
    return name.upper() if len(name) <= 2 else _titled(name.rpartition(":")[2])


def _titled(name: str) -> str:
    return name.replace("-", " ").replace("_", " ").title()
