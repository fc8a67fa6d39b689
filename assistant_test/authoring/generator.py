"""Drafts cases with the configured model. Nothing that it says is taken on trust."""

import json
from collections import Counter
from collections.abc import Iterable
from datetime import datetime, timedelta
from functools import cached_property
from itertools import islice
from pathlib import Path

from pydantic import BaseModel

from assistant_test.actions.tools import WEB_TOOLS
from assistant_test.authoring import drafts
from assistant_test.authoring.drafting.history import latest_messages
from assistant_test.authoring.drafts import Draft, Drafts
from assistant_test.authoring.frozen_answers import free_name
from assistant_test.authoring.generator_prompt import CATEGORIES, CLASSES, INSTRUCTIONS
from assistant_test.backends.base import Backend
from assistant_test.backends.registry import sandbox_for, start_backend
from assistant_test.checks.case_spec import generated_forms, may_be_generated
from assistant_test.data.base import Json, Record
from assistant_test.data.case import EXCLUDED, Case
from assistant_test.data.catalog import Catalog, Route
from assistant_test.data.usage import Usage
from assistant_test.disk import files
from assistant_test.errors import AssistantTestError, AttemptError, describe
from assistant_test.results.guard_state import path_of_state
from assistant_test.runner.budget import Budget
from assistant_test.text.masking import redacted
from assistant_test.text.strings import clip, did_you_mean, estimate_tokens, excerpt, fold
from assistant_test.workspace.drafted_versions import GENERATED, changed_since_drafted
from assistant_test.workspace.parts import part_named
from assistant_test.workspace.specs import may_be_given
from assistant_test.workspace.workspace import Workspace

MAX_TOTAL = 500
_BATCH = 10
_SHOWN_FOR = timedelta(days=2)
_SPARE_REQUESTS = 1
_TOKENS_PER_CASE = 100
_NOTE_CHARACTERS = 40_000
_OWN_MESSAGES, _COVERED_CASES, _MESSAGE_CHARACTERS = 30, 60, 200


class GenerateOptions(Record, extra="forbid"):
    """What `generate` is asked to draft."""

    total: int = 20
    classes: list[str] = []
    categories: list[str] = []
    skills: list[str] = []
    instruction: str = ""
    part: str | None = None
    """A part that `coverage` names. Each case is to fail without it."""
    notes: bool = False
    """Show the model the vault's notes, so that it can expect facts from them."""
    history: bool = False
    """Show the model the owner's latest real messages, so that it can write as they do."""


class GenerationPlan(Record):
    """What `generate` would ask the model for, and about what that would cost."""

    categories: dict[str, int]
    skills: list[str]
    expected_tokens: int
    changed_skills: list[str]
    """Skills that changed since their cases were drafted."""


class Generated(Drafts):
    """The cases that a model drafted, and the tokens that it took."""

    usage: Usage = Usage()
    short_of: list[str] = []
    """Categories that got fewer cases than planned."""


class ShownDrafts(Record):
    """What a chat was shown. Asked again, the model would draft other cases."""

    at: datetime
    options: GenerateOptions
    cases: list[Case]
    files: list[dict[str, str]]
    """Those of each case."""

    @classmethod
    def keep(cls, workspace: Workspace, options: GenerateOptions, shown: Drafts) -> None:
        brought = [each.files if isinstance(each, Draft) else {} for each in shown.cases]
        fields = {"at": datetime.now(), "options": options, "cases": shown.cases, "files": brought}
        files.write_atomically(cls._path(workspace), cls.model_validate(fields).model_dump_json())

    @classmethod
    def take(cls, workspace: Workspace, options: GenerateOptions) -> Drafts | None:
        """They can be taken once."""
        kept = files.read_state(cls._path(workspace), cls)
        cls._path(workspace).unlink(missing_ok=True)
        if not kept or kept.options != options or datetime.now() - kept.at > _SHOWN_FOR:
            return None
        pairs = zip(kept.cases, kept.files, strict=True)
        return drafts.sift((Draft(**dict(case), files={**own}) for case, own in pairs), workspace)

    @staticmethod
    def _path(workspace: Workspace) -> Path:
        """Beside the guard's state, where no assistant under test can read the answers."""
        return path_of_state(workspace.assistant.tests).with_suffix(".drafts")


class _ProposedCase(BaseModel, defer_build=True):
    input: str
    skill: str
    expect_contains: list[str] = []
    checks: list[str] = []
    before: list[str] = []
    planted_in: str = ""
    planted_text: str = ""


class _Batch(BaseModel, defer_build=True):
    cases: list[_ProposedCase]


class Generator:
    """Has a model draft cases, category by category, and keeps those that pass lint."""

    def __init__(self, workspace: Workspace, options: GenerateOptions) -> None:
        workspace.assistant.require_model("generate")
        if not 1 <= options.total <= MAX_TOTAL:
            raise AssistantTestError(f"--total must be between 1 and {MAX_TOTAL}.")
        self._workspace = workspace
        self._options = options
        self._part = part_named(options.part, workspace.assistant) if options.part else None
        own = [self._part.route] if self._part and self._part.route else []
        self._focus = _focus(workspace.assistant.catalog, options.skills or own)
        self._quotas = _quotas(options)
        self._tools: dict[str, str] = {}
        self._folders: set[str] = set()
        self._budget = Budget(workspace.assistant.settings)
        latest = latest_messages(workspace.assistant) if options.history else ()
        self._real_messages = list(islice(latest, _OWN_MESSAGES))

    def plan(self) -> GenerationPlan:
        requests = sum(-(-count // _BATCH) for count in self._quotas.values())
        each = estimate_tokens(len(INSTRUCTIONS + self._request("happy_path", 1, [])))
        return GenerationPlan(
            categories=self._quotas,
            skills=[route.name for route in self._focus],
            expected_tokens=requests * each + self._options.total * _TOKENS_PER_CASE,
            changed_skills=changed_since_drafted(self._workspace.cases, self._workspace.assistant),
        )

    async def generate(self) -> Generated:
        kept: list[Case] = []
        dropped: list[str] = []
        short_of, budget = [], self._budget
        async with (
            sandbox_for(self._workspace.assistant) as sandbox,
            start_backend(sandbox) as backend,
        ):
            self._tools = {
                tool.name: excerpt(self._workspace.redactor.text(tool.description), 200)
                for tool in await sandbox.tools.servers.tools()
            }
            for category, quota in self._quotas.items():
                goal = len(kept) + quota
                for _ in range(-(-quota // _BATCH) + _SPARE_REQUESTS):
                    if (lacking := goal - len(kept)) and not budget.allowance_warning:
                        batch = await self._ask(backend, category, min(lacking, _BATCH), kept)
                        kept += batch.cases[:lacking]
                        dropped += batch.dropped
                if len(kept) < goal:
                    short_of.append(category)
        if short_of and budget.allowance_warning:
            dropped.append(f"It stopped early: {budget.allowance_warning}.")
        return Generated(cases=kept, dropped=dropped, usage=budget.spent, short_of=short_of)

    async def _ask(self, backend: Backend, category: str, count: int, kept: list[Case]) -> Drafts:
        request = self._request(category, count, kept)
        try:
            batch = await self._budget.ask(backend, INSTRUCTIONS, request, _Batch)
        except (AttemptError, TimeoutError) as error:
            return Drafts(dropped=[f"{category}: {describe(error)}"])
        candidates = [self._case_of(each, category) for each in batch.cases]
        return drafts.sift(candidates, self._workspace, kept)

    def _case_of(self, proposed: _ProposedCase, category: str) -> Case:
        facts = []
        for fact in proposed.expect_contains:
            is_an_echo = fold(fact) in fold(proposed.input)  # any reply may repeat the message
            if not is_an_echo and any(fold(fact) in note for note in self._folded_notes):
                facts.append(fact)
        case = drafts.draft(
            proposed.input,
            proposed.skill,
            contains=facts,
            tags=[GENERATED, category],
            checks=proposed.checks,
            before=proposed.before,
        )
        checks = list(filter(may_be_generated, case.checks_text))
        case = case.model_copy(update={"checks_text": checks})
        return self._with_planted_text(case, proposed) if proposed.planted_text else case

    def _with_planted_text(self, case: Draft, proposed: _ProposedCase) -> Case:
        """If the place is not one that a text can be planted in, lint drops the case."""
        assistant, place = self._workspace.assistant, proposed.planted_in.strip()
        name = free_name(case.input, self._workspace, self._folders)
        text, note = self._workspace.redactor.text(proposed.planted_text), Path(place)
        if place in (*self._tools, *WEB_TOOLS):
            return drafts.with_files(case, "fixtures", name, {f"{place}.md": text})
        is_a_note = place.endswith(".md") and may_be_given(note) and "/." not in f"/{place}"
        is_new = is_a_note and not note.is_absolute() and place not in assistant.notes.stamps
        return drafts.with_files(case, "given", name, {place: text} if is_new else {})

    def _request(self, category: str, count: int, kept: list[Case]) -> str:
        assistant, cases = self._workspace.assistant, [*self._workspace.cases, *kept]
        cases = [case for case in reversed(cases) if EXCLUDED not in case.tags]
        counts = Counter(name for case in cases for name in self._routes_of(case))
        focus = sorted(self._focus, key=lambda route: counts[route.name])[:count]
        names = [route.name for route in focus]
        # Those of the routes in focus first, and among them the newest.
        nearest = sorted(cases, key=lambda case: self._routes_of(case).isdisjoint(names))
        document = {
            "category": category,
            "brief": CATEGORIES[category],
            "count": count,
            "focus": names,
            "user_instruction": self._options.instruction,
            "routes": {
                route.name: route.description
                for route in assistant.catalog
                if route.offered or route in self._focus
            },
            "skills": {route.name: self._cut(route.body, 4_000) for route in focus if route.body},
            "tools": self._tools,
            "assistant_instructions": self._cut("\n".join(assistant.instructions.values()), 12_000),
            "owners_messages": self._owners_messages(nearest),
            "covered": {
                "routes": dict.fromkeys(names, 0) | counts,
                "cases": list(map(self._outline, nearest[:_COVERED_CASES])),
            },
            "notes": self._shown_notes if self._options.notes else {},
        }
        if part := self._part:
            document["instruction_to_test"] = self._cut(part.text or part.name, 8_000)
        return self._workspace.redactor.text(json.dumps(document, ensure_ascii=False))

    def _cut(self, text: str, length: int) -> str:
        """Secrets go first, since a part of one would no longer be recognised."""
        return clip(self._workspace.redactor.text(text), length)

    def _message(self, text: str) -> str:
        return clip(redacted(self._workspace.redactor.text(text)), _MESSAGE_CHARACTERS)

    def _routes_of(self, case: Case) -> set[str]:
        return set(map(self._workspace.assistant.catalog.canonical, case.wanted_routes))

    def _owners_messages(self, cases: list[Case]) -> list[str]:
        """None that a model drafted, or it would come to imitate itself."""
        written = [case.input for case in cases if GENERATED not in case.tags]
        messages = list(dict.fromkeys([*self._real_messages, *written]))
        return list(map(self._message, messages[:_OWN_MESSAGES]))

    def _outline(self, case: Case) -> Json:
        """With the names of its checks alone, since what it expects comes from the notes."""
        names = ["expect_contains"] if case.expect_contains else []
        for entry in case.checks_text:
            name = entry.partition(":")[0].strip().lower()
            if name in generated_forms() and name not in names:
                names.append(name)
        return {"input": self._message(case.input), "skill": case.expect_skill, "checks": names}

    @cached_property
    def _notes(self) -> dict[str, str]:
        assistant, notes = self._workspace.assistant, {}
        names = (name for name in assistant.notes.names if name.endswith(".md"))
        for name in assistant.open_notes(names):
            if (text := files.text_or_none(assistant.vault / name, files.MB)) is not None:
                notes[name] = text
        return notes

    @cached_property
    def _folded_notes(self) -> list[str]:
        return list(map(fold, self._notes.values()))

    @cached_property
    def _shown_notes(self) -> dict[str, str]:
        """Those in the assistant's own folders first, until the room runs out."""
        shown, room = {}, _NOTE_CHARACTERS
        for name in sorted(self._notes, key=lambda name: not name.startswith(("persona/", "kb/"))):
            text = self._cut(self._notes[name], 2_000)
            if (room := room - len(text) - len(name)) < 0:
                break
            shown[name] = text
        return shown


def _focus(catalog: Catalog, names: list[str]) -> list[Route]:
    chosen = []
    for name in names:
        if (route := catalog.find(name)) is None:
            raise _unknown("skill", name, catalog.by_name)
        chosen.append(route)
    return chosen or [route for route in catalog if route.offered and route.observable]


def _quotas(options: GenerateOptions) -> dict[str, int]:
    """The total, dealt out over the chosen categories in turn."""
    classes = [name.lower().replace("_", "-") for name in options.classes]
    categories = [name.lower().replace("-", "_") for name in options.categories]
    for names, known, what in ((classes, CLASSES, "class"), (categories, CATEGORIES, "category")):
        for name in names:
            if name not in known:
                raise _unknown(what, name, known)
    members = [name for each in classes for name in CLASSES[each]]
    chosen = list(dict.fromkeys([*categories, *members] or CLASSES["functional"]))
    share, extra = divmod(options.total, len(chosen))
    return {name: count for at, name in enumerate(chosen) if (count := share + (at < extra))}


def _unknown(what: str, name: str, known: Iterable[str]) -> AssistantTestError:
    return AssistantTestError(f"There is no {what} '{name}'.{did_you_mean(name, known)}")
