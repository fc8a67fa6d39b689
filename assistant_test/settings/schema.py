"""Every setting, with its type and default."""

import re
from datetime import date, datetime
from itertools import pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationInfo,
    field_validator,
    model_validator,
)


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _clean_tags(tags: list[str]) -> list[str]:
    parts = (part.strip() for tag in tags for part in tag.replace("，", ",").split(","))
    return [part.removeprefix("#").lower() for part in parts if part]


def _entries(value: Any) -> Any:
    """YAML reads an unquoted `never: X` as a mapping."""
    if isinstance(value, dict):
        return [f"{name}: {each}" for name, items in value.items() for each in _entries(items)]
    if isinstance(value, list):
        return [entry for item in value for entry in _entries(item)]
    return [value]


def _argument_list(value: Any) -> Any:
    if isinstance(value, str):
        raise ValueError('write it as a list, such as [python3, run.py, "{message}"]')
    return value


def _alert(value: Any) -> Any:
    if value in ("channel", ["channel"]):  # Obsidian may have made a list of it
        return "channel"
    if value is None:
        return None
    words = value if isinstance(value, list) else []
    if not words or not all(type(word) in (str, int) for word in words):
        raise ValueError(
            f'write `channel`, or a list, such as [bin/send.sh, "700100", "{ALERT_TEXT}"] with '
            "its quotes"
        )
    for option, word in pairwise(map(str, words)):
        if _TAKES_CODE.fullmatch(option) and ALERT_TEXT in word and word != ALERT_TEXT:
            raise ValueError(f"{ALERT_TEXT} would be run as code. Give it as a word of its own")
    return list(map(str, words))


ALERT_TEXT = "{text}"
_TAKES_CODE = re.compile(r"-[a-z]*c|-e|--eval")
Names = Annotated[list[str], BeforeValidator(_listed)]
Tags = Annotated[Names, AfterValidator(_clean_tags)]
Entries = Annotated[list[str], BeforeValidator(_entries)]
Argv = Annotated[list[str], BeforeValidator(_argument_list), Field(min_length=1)]
DEFAULT_BACKEND = "local"
MAX_REPEAT = 100


class Section(BaseModel):
    """A group of settings. Unknown keys are kept, so that the loader can name them."""

    model_config = ConfigDict(
        frozen=True,
        extra="allow",
        defer_build=True,
        alias_generator=lambda name: name.replace("_", "-"),
        validate_by_name=True,
    )


class RouteSetting(Section):
    """A route that is not a skill, and the calls or files by which it is recognised."""

    description: str | None = None
    calls: Names | None = None
    reads: Names | None = None
    writes: Names | None = None


class Adapter(Section):
    """How the local backend answers for one skill."""

    notes: Names | None = None
    script: Argv | None = None
    unsandboxed: bool = False
    tool: str | None = None
    arguments: dict[str, Any] = {}

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if sum(kind is not None for kind in (self.notes, self.script, self.tool)) != 1:
            raise ValueError("give exactly one of notes, script and tool")
        return self


class Command(Section):
    """A program that a `run:` check may name."""

    argv: Argv
    timeout: PositiveFloat = 60
    unsandboxed: bool = False


class Suite(Section):
    """A named choice of cases, with the checks and the pass mark that they share."""

    tags: Tags = []
    sections: Names = []
    skills: Names = []
    ids: Annotated[list[int], BeforeValidator(_listed)] = []
    checks: Entries = []
    threshold: Annotated[float, Field(gt=0, le=1)] | None = None
    strategy: Literal["full", "lint_only", "smoke", "regression"] = "full"


class Settings(Section):
    """All that settings.md can say."""

    backend: str = DEFAULT_BACKEND
    model: str | None = None
    judge_model: str | None = None
    claude: str = "auto"
    router: Literal["auto", "lexical", "semantic"] = "auto"
    project: str | None = None
    folders: Names = []
    now: datetime | None = None
    launch: Literal["terminal", "bot"] = "terminal"
    message: str = "{message}"
    channel: str | None = None
    send: Names = []
    notify: Names = []
    logs: Names = []
    hooks: bool = True
    routes: dict[str, RouteSetting] = {}
    ambient: Names = []
    always: Entries = []
    allow: Names = []
    unsandboxed: Names = []
    server_folders: dict[str, Names] = {}
    leave_out: Tags = []
    adapters: dict[str, Adapter] = {}
    commands: dict[str, Command] = {}
    suites: dict[str, Suite] = {}
    profiles: dict[str, dict[str, Any]] = {}
    jobs: Annotated[int, Field(ge=1, le=64)] = 4
    timeout: PositiveFloat = 180
    max_turns: PositiveInt = 25
    repeat: Annotated[int, Field(ge=1, le=MAX_REPEAT)] = 1
    token_budget: PositiveInt | None = None
    max_cost: PositiveFloat | None = None
    past_limit: bool = False
    recordings: str | None = None
    max_age: NonNegativeFloat = 7
    alert: Annotated[list[str] | Literal["channel"] | None, BeforeValidator(_alert)] = None
    ping: str | None = None
    canary: NonNegativeInt = 5
    strict: bool = False
    confirm: bool = True

    @property
    def today(self) -> date:
        return self.now.date() if self.now else date.today()

    @field_validator("backend")
    @classmethod
    def _is_known(cls, name: str, info: ValidationInfo) -> str:
        """The context is the names of the backends, which this layer cannot import."""
        *others, last = map(repr, info.context or [name])
        if info.context and name not in info.context:
            raise ValueError(f"it should be {', '.join(others)} or {last}")
        return name

    @field_validator("ping")
    @classmethod
    def _is_an_address(cls, address: str | None) -> str | None:
        if address and not address.startswith(("https://", "http://")):
            raise ValueError("it should be an address that starts with https://")
        return address

    @field_validator("message")
    @classmethod
    def _has_placeholder(cls, template: str) -> str:
        if "{message}" not in template:
            raise ValueError('it must hold {message}, as in "[Telegram] {message}"')
        return template
