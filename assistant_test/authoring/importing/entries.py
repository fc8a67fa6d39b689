"""Turns the entries of a file, whatever their keys are called, into drafts."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from assistant_test.assistant.assistant import Assistant
from assistant_test.authoring.drafts import Draft, Drafts, draft, free_text
from assistant_test.authoring.importing import assertions
from assistant_test.authoring.importing.case_builder import CaseBuilder, files_of
from assistant_test.authoring.importing.entry_route import (
    Routing,
    is_overridden,
    named,
    would_only_cast_doubt,
)
from assistant_test.authoring.importing.fields import (
    Fields,
    described,
    key_of,
    listed,
    names,
    text_of,
)
from assistant_test.cases import cells
from assistant_test.data.catalog import Catalog
from assistant_test.text.strings import digest

TAG, PARTIAL = "imported", "partial"
MESSAGE = names(
    "query prompt input message question utterance user_message user_input user_prompt user_query"
    " user request task text intent 输入 消息 问题 messages turns"
)
_ASSERTIONS = names(
    "expectations assertions assert checks graders scorers criteria success_criteria rubric"
    " final_assertions expected_behavior expected_behaviors expected_behaviour"
)
_OUTCOME = names("expected_output expected_response expected_answer expected_result ideal")
FILES = names("files input_files attachments fixtures")
_ANSWERS = names("user_replies user_responses replies answers")
_OPTIONS = {"maxturns": "max-turns", "timeoutseconds": "timeout"}
_REMARKS = names(
    "id eval_id name eval_name title description note notes comment comments reason rationale why"
    " category type kind difficulty priority source metadata language lang version schema_version"
    " skill_group weight runs model allowed_tools author license created updated"
)
"""They say nothing of what is right."""


@dataclass(frozen=True)
class Entry:
    """One test of another tool, as an object with its own keys."""

    where: str
    fields: Any
    folders: list[Path] = field(default_factory=list)
    """Where its files may be."""
    lost: list[str] = field(default_factory=list)
    shared: list[dict[Any, Any]] = field(default_factory=list)
    """What its group and its file say of all their entries, the nearest first."""


def has_message(given: Any) -> bool:
    return isinstance(given, dict) and not set(MESSAGE).isdisjoint(map(key_of, given))


def drafts_of(entries: list[Entry], about: str | None, assistant: Assistant) -> Drafts:
    """`about` is the skill that the file tests, if it or the user says so."""
    catalog, read, dropped = assistant.catalog, [], []
    for entry in entries:
        try:
            if not has_message(entry.fields):
                raise ValueError("it has no message, under `prompt`, `query` or the like")
            found = CaseBuilder(lost=list(entry.lost))
            fields = _with_what_is_shared(entry, found, catalog)
            read.append((entry, fields, Routing.read(fields, catalog), found))
        except ValueError as error:
            dropped.append(f"{entry.where} is left out: {error}.")
    positives = (each for _, _, each, _ in read if each.is_taken)
    tested = {name for each in positives for name in each.destinations or [each.subject or ""]}
    if about:
        about = named(about, catalog)
    else:
        about = (tested.pop() or None) if len(tested) == 1 else None
    cases = []
    for entry, fields, routing, found in read:
        try:
            cases.append(_draft(entry, fields, routing, about, found, assistant))
            dropped += (f"{entry.where} lacks {each}." for each in found.lost)
        except ValueError as error:
            dropped.append(f"{entry.where} is left out: {error}.")
    return Drafts(cases=cases, dropped=dropped)


def _with_what_is_shared(entry: Entry, found: CaseBuilder, catalog: Catalog) -> Fields:
    """Shared assertions, files and tags add to the entry's own. Other shared keys are defaults."""
    merged = _flattened(entry.fields)
    for shared in entry.shared:
        own = dict(merged)
        spellings = {key_of(name): name for name in own}
        for name, value in _flattened(shared).items():
            key = key_of(name)
            adds = key in (*_ASSERTIONS, *FILES, "tags") or (
                assertions.is_kind(name) and isinstance(value, list)
            )
            if key in spellings and adds:
                merged[spellings[key]] = [*listed(value), *listed(own[spellings[key]])]
            elif key in spellings.keys() - MESSAGE or is_overridden(name, value, own, catalog):
                continue
            # Beside the list, `skills` may only say which skills the file has entries for.
            elif key in (*MESSAGE, "skills") or would_only_cast_doubt(name, value, own):
                found.lost.append(f"the `{name}` beside its list ({described(value)})")
            else:
                merged[name] = value
    return Fields(merged)


def _flattened(given: dict[Any, Any]) -> dict[str, Any]:
    """`expected: {skill: ..., contains: ...}` says what the same keys would say beside it."""
    own = {}
    for name, value in given.items():
        if key_of(name) in ("expect", "expected") and isinstance(value, dict):
            for inner, item in value.items():
                own["expected_skill" if inner == "skill" else str(inner)] = item
        else:
            own[str(name)] = value
    return own


def _draft(
    entry: Entry,
    fields: Fields,
    routing: Routing,
    about: str | None,
    found: CaseBuilder,
    assistant: Assistant,
) -> Draft:
    *before, message = _messages(fields.take(MESSAGE))
    before = [*filter(None, map(text_of, fields.take_all(["before"]))), *before]
    outcome = fields.take([*_OUTCOME, "expected"])
    tags = list(filter(None, map(text_of, fields.take_all(["tags"]))))
    section = text_of(fields.take(["section"])) or ""
    found.checks += filter(None, map(text_of, fields.take_all(["ourchecks"])))
    brought = fields.take_all(FILES)
    _expectations(fields, found)
    skill = _skill(routing, about, found, assistant)
    # Beside real expectations, or for a skill that is not to be taken, it is only a description.
    if outcome is not None and not found.has_expectations and routing.is_taken is not False:
        for each in listed(outcome):
            assertions.carry(each, found)
    own = assistant.catalog.skill(skill)
    files = files_of(
        brought, [*entry.folders, *([own.path.parent] if own and own.path else [])], found
    )
    if files:
        name = (
            f"{re.sub(r'[^a-z0-9]+', '-', skill) or TAG}-{digest(str(sorted(files.items())))[:6]}"
        )
        found.check("given", name)
        if len(files) <= 10:
            for path in files:
                found.check("attach", path)
        files = {f"{name}/{path}": content for path, content in files.items()}
    tags = [TAG, *([PARTIAL] if found.lost else []), *tags]
    rest: dict[str, Any] = {"tags": tags, "section": section, "before": before}
    case = draft(
        message, skill, contains=found.contains, checks=dict.fromkeys(found.checks), **rest
    )
    return Draft(**dict(case), given=files, where=entry.where)


def _messages(given: Any) -> list[str]:
    """One text, or a conversation of which we take the user's side."""
    texts = []
    for each in listed(given):
        turn = Fields(each if isinstance(each, dict) else {"content": each})
        if turn.take(["role"]) in (None, "user", "human"):
            texts.append(text_of(turn.take(["content", *MESSAGE])))
            if rest := [name for name in turn.rest() if key_of(name) not in _REMARKS]:
                raise ValueError(
                    f"its message comes with `{rest[0]}`, which has no place in a case"
                )
    if not texts or not all(texts):
        raise ValueError("its message is empty, or is not text")
    return list(filter(None, texts))


def _expectations(fields: Fields, found: CaseBuilder) -> None:
    for each in fields.take_all(_ASSERTIONS):
        assertions.carry(each, found)
    for answer in fields.take_all(_ANSWERS):
        found.check("answer", free_text(text_of(answer) or ""))
    for key, option in _OPTIONS.items():
        if value := text_of(fields.take([key])):
            found.check(option, value)
    for name, value in fields.rest().items():
        if assertions.is_kind(name):
            assertions.carry_named(name, value, found)
        elif key_of(name) not in (*_REMARKS, *MESSAGE) and not name.startswith(("_", "$")):
            found.lost.append(f"its `{name}` ({described(value)})")


def _skill(routing: Routing, about: str | None, found: CaseBuilder, assistant: Assistant) -> str:
    """What an assertion says of skills goes before what the file is about."""
    wanted = [named(each, assistant.catalog) for each in found.routes]
    avoided = [named(each, assistant.catalog) for each in (*found.ruled_out, *routing.ruled_out)]
    is_silent = routing.is_taken is None and routing.destinations is None
    if is_silent and wanted:
        cell = wanted[0]
    elif is_silent and avoided and routing.subject in (None, *avoided):
        cell = f"not {', '.join(avoided)}"
    else:
        cell = routing.cell(about)
    if cell and not assistant.catalog.find(cell.split(", ")[0]) and routing.is_taken is False:
        cell = f"not {routing.subject or about}"  # the sibling is not installed here
    stated = cells.read_skill(cell).removeprefix("not ").split(", ")
    for check, skills in (("calls", wanted), ("never", avoided)):
        for skill in skills:
            if skill.casefold() not in stated:
                found.check(check, f"Skill({skill})")
    return cell
