"""Turns the entries of a file, whatever their keys are called, into drafts."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from assistant_test.authoring.drafts import IMPORTED, Draft, Drafts, draft, free_text
from assistant_test.authoring.importing.assertions import Expectations, is_kind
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
from assistant_test.checks.case_spec import read_spec
from assistant_test.data.case import Case
from assistant_test.data.catalog import Catalog
from assistant_test.disk.files import walk
from assistant_test.text.strings import digest
from assistant_test.workspace.specs import MAX_BYTES, may_be_given

PARTIAL = "partial"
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
_MOST_ATTACHED = 10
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


def drafts_of(entries: list[Entry], about: str | None, catalog: Catalog) -> Drafts:
    """`about` is the skill that the file tests, if it or the user says so."""
    readers, cases, dropped = [], [], []
    for entry in entries:
        try:
            readers.append(_EntryReader(entry, catalog))
        except ValueError as error:
            dropped.append(f"{entry.where} is left out: {error}.")
    positives = (each.routing for each in readers if each.routing.is_taken)
    tested = {name for each in positives for name in each.destinations or [each.subject or ""]}
    if about:
        about = named(about, catalog)
    elif len(tested) == 1:
        about = tested.pop()
    for reader in readers:
        try:
            cases.append(reader.draft(about or None))
            dropped += (f"{reader.entry.where} lacks {each}." for each in reader.found.lost)
        except ValueError as error:
            dropped.append(f"{reader.entry.where} is left out: {error}.")
    return Drafts(cases=cases, dropped=dropped)


class _EntryReader:
    """Raises ValueError, with the reason, for an entry that cannot become a case."""

    def __init__(self, entry: Entry, catalog: Catalog) -> None:
        if not has_message(entry.fields):
            raise ValueError("it has no message, under `prompt`, `query` or the like")
        self.entry = entry
        self.found = Expectations(lost=list(entry.lost))
        self._catalog = catalog
        merged = _flattened(entry.fields)
        for shared in entry.shared:
            merged |= self._taken_from(_flattened(shared), merged)
        self._fields = Fields(merged)
        self.routing = Routing(self._fields, catalog)

    def _taken_from(self, shared: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
        """Shared assertions, files and tags add to the entry's own. Other keys are defaults."""
        taken, spellings = {}, {key_of(name): name for name in own}
        for name, value in shared.items():
            key, is_a_list = key_of(name), isinstance(value, list)
            adds = key in (*_ASSERTIONS, *FILES, "tags") or (is_a_list and is_kind(name))
            has_its_own = key in spellings and key not in MESSAGE
            if has_its_own and adds:
                taken[spellings[key]] = [*listed(value), *listed(own[spellings[key]])]
            elif has_its_own or is_overridden(name, value, own, self._catalog):
                continue
            # Beside the list, `skills` may only say which skills the file has entries for.
            elif key in (*MESSAGE, "skills") or would_only_cast_doubt(name, value, own):
                self.found.lost.append(f"the `{name}` beside its list ({described(value)})")
            else:
                taken[name] = value
        return taken

    def draft(self, about: str | None) -> Draft:
        fields, found = self._fields, self.found
        *before, message = _messages(fields.take(MESSAGE))
        before = [*fields.texts(["before"]), *before]
        outcome = fields.take([*_OUTCOME, "expected"])
        tags, section = fields.texts(["tags"]), fields.text(["section"])
        found.checks += fields.texts(["ourchecks"])
        files = fields.take_all(FILES)
        self._read_expectations()
        skill = self._skill(about)
        # Beside real expectations, or for a skill that is not to be taken, it only describes.
        so_far = read_spec(Case(id=0, expect_contains=found.contains, checks_text=found.checks))
        if not so_far.expectations and self.routing.is_taken is not False:
            for each in listed(outcome):
                found.carry(each)
        given = self._given(files, skill)
        case = draft(
            message,
            skill,
            contains=found.contains,
            checks=dict.fromkeys(found.checks),
            tags=[IMPORTED, *([PARTIAL] if found.lost else []), *tags],
            section=section,
            before=before,
        )
        return case.model_copy(update={"files": given, "where": self.entry.where})

    def _read_expectations(self) -> None:
        fields, found = self._fields, self.found
        for each in fields.take_all(_ASSERTIONS):
            found.carry(each)
        for answer in fields.take_all(_ANSWERS):
            found.add("answer", free_text(text_of(answer) or ""))
        for key, option in _OPTIONS.items():
            if value := fields.text([key]):
                found.add(option, value)
        for name, value in fields.rest().items():
            if is_kind(name):
                found.carry_named(name, value)
            elif key_of(name) not in (*_REMARKS, *MESSAGE) and not name.startswith(("_", "$")):
                found.lost.append(f"its `{name}` ({described(value)})")

    def _skill(self, about: str | None) -> str:
        """What an assertion says of skills goes before what the file is about."""
        routing, found, catalog = self.routing, self.found, self._catalog
        wanted = [named(each, catalog) for each in found.routes]
        avoided = [named(each, catalog) for each in (*found.ruled_out, *routing.ruled_out)]
        is_silent = routing.is_taken is None and routing.destinations is None
        if is_silent and wanted:
            cell = wanted[0]
        elif is_silent and avoided and routing.subject in (None, *avoided):
            cell = f"not {', '.join(avoided)}"
        else:
            cell = routing.cell(about)
        if cell and not catalog.find(cell.split(", ")[0]) and routing.is_taken is False:
            cell = f"not {routing.subject or about}"  # the sibling is not installed here
        stated = cells.read_skill(cell).removeprefix("not ").split(", ")
        for check, skills in (("calls", wanted), ("never", avoided)):
            for skill in skills:
                if skill.casefold() not in stated:
                    found.add(check, f"Skill({skill})")
        return cell

    def _given(self, named_files: list[Any], skill: str) -> dict[str, bytes]:
        """By their paths below persona/tests."""
        own, found = self._catalog.skill(skill), self.found
        bases = [*self.entry.folders, *([own.path.parent] if own and own.path else [])]
        files: dict[str, bytes] = {}
        for name, content in (pair for each in named_files for pair in _named(each)):
            path = Path(os.path.normpath(name.replace("\\", "/")))
            if not name or path.is_absolute() or not may_be_given(path):
                found.lost.append(
                    f"the file '{name}', whose path leads out, or to keys or the tests"
                )
            elif content is not None:
                files[str(path)] = content.encode(errors="replace")
            elif below := _on_disk(path, bases):
                files |= below
            else:  # so that the case is skipped, and does not pass without it
                found.lost.append(f"the file '{name}', which is not beside it, or is too large")
                found.add("needs", name)
        if not files:
            return {}
        stem = re.sub(r"[^a-z0-9]+", "-", skill) or IMPORTED
        folder = f"{stem}-{digest(str(sorted(files.items())))[:6]}"
        found.add("given", folder)
        for name in files if len(files) <= _MOST_ATTACHED else ():
            found.add("attach", name)
        return {f"given/{folder}/{path}": content for path, content in files.items()}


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


def _named(given: Any) -> list[tuple[str, str | None]]:
    if not isinstance(given, dict):
        return [(text_of(given) or described(given), None)]
    fields = Fields(given)
    if name := fields.text(names("path name filename file")):
        content = (fields.peek(each) for each in names("content contents text") if each in fields)
        return [(name, text_of(next(content, None)))]
    return [(str(name), text_of(content)) for name, content in given.items()]


def _on_disk(path: Path, bases: list[Path]) -> dict[str, bytes]:
    """A downloaded file must not reach, through a link, what is outside its folder."""
    for base in (each.resolve() for each in bases if (each / path).exists()):
        top = base / path
        inside = [top] if top.is_file() else [top / name for name in sorted(walk(top))]
        targets = map(Path.resolve, inside)
        is_safe = all(base in e.parents and may_be_given(e.relative_to(base)) for e in targets)
        if is_safe and sum(map(os.path.getsize, inside)) <= MAX_BYTES:
            return {each.relative_to(base).as_posix(): each.read_bytes() for each in inside}
    return {}
