from collections.abc import Iterable
from enum import StrEnum
from typing import Self

from assistant_test.model.aspect import Aspect
from assistant_test.model.base import Record
from assistant_test.model.layer import Layer


class Impact(StrEnum):
    """What a reason does to the checks that it bears on."""

    GAP = "gap"
    """They were not observed."""
    DOUBT = "doubt"
    """What was expected and is missing may not be the assistant's fault."""
    OBSTACLE = "obstacle"
    """The attempt cannot count as a pass, as after a refused command."""
    FAULT = "fault"
    """The skill itself broke down, as with a script's exit code."""
    ERROR = "error"
    """The harness, the network or the model service did."""


class Reason(Record):
    """Why an attempt says less than it might, recorded where that happened."""

    impact: Impact
    owner: Layer
    """What would have to be mended."""
    text: str
    """For people. Nothing is ever decided from it."""
    bears_on: list[Aspect] = list(Aspect)

    @classmethod
    def of(
        cls, impact: Impact, owner: Layer, text: str, bears_on: Iterable[Aspect] = Aspect
    ) -> Self:
        return cls(impact=impact, owner=owner, text=text, bears_on=list(bears_on))
