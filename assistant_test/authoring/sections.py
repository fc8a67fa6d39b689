"""Chooses the section that a new case belongs in."""

from collections import defaultdict
from pathlib import PurePosixPath

from assistant_test.data.case import Case
from assistant_test.data.catalog import DIRECT
from assistant_test.router.lexical import LexicalIndex
from assistant_test.text import fold
from assistant_test.workspace.workspace import Workspace

_TOPIC = " - "
_SIMILAR = 0.15


def section_for(draft: Case, workspace: Workspace) -> str:
    """One that holds its skill's cases. Among `KB - Topic` sections, that of its topic."""
    skill = next(iter(draft.routes), DIRECT)
    title = skill.upper() if len(skill) <= 2 else _titled(skill)
    contents: dict[str, list[str]] = defaultdict(list)
    for table in workspace.case_file.tables:
        if fold(table.section).partition(_TOPIC)[0] in (fold(title), skill):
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
    topics = [
        PurePosixPath(note).stem for note in workspace.assistant.notes.names if note.endswith(".md")
    ]
    topic, score = _most_similar(draft, topics)
    if score < _SIMILAR:
        return next((each for each in sections if _TOPIC not in each), sections[best])
    return f"{sections[best].partition(_TOPIC)[0]}{_TOPIC}{_titled(topics[topic])}"


def _most_similar(draft: Case, documents: list[str]) -> tuple[int, float]:
    scores = LexicalIndex(documents).scores(" ".join([draft.input, *draft.expect_contains]))
    return max(enumerate(scores), key=lambda pair: pair[1], default=(0, 0.0))


def _titled(name: str) -> str:
    return name.replace("-", " ").replace("_", " ").title()
