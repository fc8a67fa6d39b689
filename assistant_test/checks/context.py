"""What a check may ask for, and what it is shown to lint itself. Others do the I/O."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from assistant_test.actions.rules import Rule
from assistant_test.data.conditions import USUAL, Conditions


@dataclass
class LookUpRequest:
    """What is to be looked up in the dry run, once the assistant has finished."""

    files: dict[str, list[str]] = field(default_factory=dict)
    """Paths, each with the texts that it may hold."""
    shapes: list[str] = field(default_factory=list)
    """Paths whose size and type are wanted."""
    inspections: list["InspectionRequest"] = field(default_factory=list)
    commands: list[str] = field(default_factory=list)
    statements: list[str] = field(default_factory=list)
    """For the judge."""
    tools: list[str] = field(default_factory=list)
    """Rules that should each name a tool, and only arguments that it has."""
    links: bool = False
    addresses: bool = False
    facts: list[str] = field(default_factory=list)
    """These alone are looked up before the attempt, which might change them."""
    grounding: bool = False
    conditions: Conditions = USUAL
    """What has to be true of the attempt from its start."""
    allows_silence: bool = False
    """It is right to send nothing, even on a channel."""


class InspectionRequest(NamedTuple):
    """Some files, and the kind of fault to look for in them."""

    kind: Literal["lost lines", "doubled lines", "texts", "broken notes"]
    glob: str = "*"
    texts: tuple[str, ...] = ()

    def __str__(self) -> str:
        return " ".join([self.kind, self.glob, *self.texts])


@dataclass(frozen=True)
class LintContext:
    """The rest of a check's row, and what the settings allow."""

    row: Mapping[str, list[str]]
    """The arguments of each check in it, by name."""
    commands: Collection[str]
    rule_against_call: Callable[[str, dict[str, str]], str | None]
    rule_against_reading: Callable[[str], str | None]
    lack_of_fact: Callable[[str], str | None]
    has_file: Callable[[Rule], bool]
    """Whether the path in a rule's brackets covers anything that exists."""
