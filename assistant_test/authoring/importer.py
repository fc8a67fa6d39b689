"""Reads cases from other tools' files: trigger sets, skill-creator evals, and transcripts."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

from pydantic import AliasChoices, BaseModel, Field, ValidationError

from assistant_test import files
from assistant_test.assistant import Assistant
from assistant_test.authoring.drafts import draft, free_text
from assistant_test.authoring.transcript import read_transcript
from assistant_test.data.case import Case
from assistant_test.data.catalog import DIRECT
from assistant_test.errors import AssistantTestError

M = TypeVar("M", bound=BaseModel)
MAX_BYTES = 64 * files.MB
MAX_CASES = 5_000
TAG = "imported"


class _Trigger(BaseModel, defer_build=True, coerce_numbers_to_str=True):
    query: str
    should_trigger: bool | None = None
    expected_skill: str | None = None


class _Eval(BaseModel, defer_build=True, coerce_numbers_to_str=True):
    prompt: str
    expected_output: str | None = None
    files: list[str] | None = None
    expectations: list[str | dict[str, Any]] | None = Field(
        default=None, validation_alias=AliasChoices("expectations", "assertions")
    )


def read_cases(path: Path, skill: str | None, assistant: Assistant) -> list[Case]:
    if path.suffix.lower() == ".jsonl":
        turns = read_transcript(path, files.read_text(path, MAX_BYTES), assistant)
        wanted = skill and assistant.catalog.canonical(skill)
        cases = [draft(text, route, tags=[TAG]) for text, route in turns if wanted in (None, route)]
    else:
        cases = list(_from_json(files.read_json(path, MAX_BYTES), path, skill, assistant))
    if len(cases) > MAX_CASES:
        raise AssistantTestError(f"{path} is over the limit of {MAX_CASES:,} cases. Split it.")
    return cases


def _from_json(
    document: Any, path: Path, skill: str | None, assistant: Assistant
) -> Iterator[Case]:
    if isinstance(document, list):
        for number, trigger in _entries(document, _Trigger, path):
            yield draft(
                trigger.query, _expected(trigger, skill, f"{path}, entry {number}"), tags=[TAG]
            )
    elif isinstance(document, dict) and isinstance(document.get("evals"), list):
        if not (name := skill or document.get("skill_name")):
            raise AssistantTestError(f"{path} has no skill_name. Give --skill.")
        for _, entry in _entries(document["evals"], _Eval, path):
            yield draft(
                entry.prompt, str(name), tags=[TAG], checks=_checks(entry, str(name), assistant)
            )
    else:
        raise AssistantTestError(
            f"{path} is not a trigger set (a list with `query`), an evals.json (with `evals`), "
            "or a Claude Code transcript (.jsonl)."
        )


def _entries(items: list[Any], shape: type[M], path: Path) -> Iterator[tuple[int, M]]:
    for number, item in enumerate(items[: MAX_CASES + 1], start=1):
        try:
            yield number, shape.model_validate(item)
        except ValidationError as error:
            first = error.errors()[0]
            field = f"`{first['loc'][0]}`" if first["loc"] else "it"
            raise AssistantTestError(
                f"{path}, entry {number}: {field} is missing or of the wrong kind."
            ) from None


def _expected(trigger: _Trigger, skill: str | None, where: str) -> str:
    stated = (trigger.expected_skill or "").strip()
    stated = "" if stated.lower() == "none" else stated
    if trigger.should_trigger is None:
        if "expected_skill" not in trigger.model_fields_set:
            raise AssistantTestError(f"{where}: give it `should_trigger` or `expected_skill`.")
        return stated or DIRECT
    if not (name := stated or skill):
        if not trigger.should_trigger and "expected_skill" in trigger.model_fields_set:
            return DIRECT
        raise AssistantTestError(f"{where} does not say which skill it is about. Give --skill.")
    # A negative may belong to a sibling skill, so it does not mean `direct`.
    return name if trigger.should_trigger or (skill and name != skill) else f"not {name}"


def _checks(entry: _Eval, name: str, assistant: Assistant) -> Iterator[str]:
    for each in entry.expectations or [entry.expected_output or ""]:
        statement = each if isinstance(each, str) else each.get("text") or each.get("description")
        if statement and str(statement).strip():
            yield f"judge: {free_text(str(statement))}"
    skill = assistant.catalog.skill(name)
    for file in entry.files or []:
        path = assistant.label(skill.path.parent / file) if skill and skill.path else file
        yield f'needs: "{path}"'
