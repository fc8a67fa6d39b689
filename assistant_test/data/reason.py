"""Why an attempt proves less than it might."""

from collections.abc import Iterable
from enum import StrEnum
from typing import Self

from assistant_test.data.base import Record


class Aspect(StrEnum):
    """A part of an attempt that a check looks at."""

    ROUTE = "route"
    REPLY = "reply"
    CALLS = "calls"
    READS = "reads"
    EFFECTS = "effects"
    COST = "cost"


AFTER_ROUTING = tuple(each for each in Aspect if each is not Aspect.ROUTE)


class Blame(StrEnum):
    """A part of the whole that can own a fault."""

    SET_UP = "set-up"
    CASE = "case"
    FIXTURE = "fixture"
    DESCRIPTION = "description"
    SKILL = "skill"
    NOTE = "note"
    TOOL = "tool"
    MODEL_SERVICE = "model service"


class Impact(StrEnum):
    """What a reason does to the checks that it bears on."""

    GAP = "gap"
    """They were not observed."""
    DOUBT = "doubt"
    """What was expected and is missing may not be the assistant's fault."""
    UNSEEN = "unseen"
    """What is prohibited and did not happen might have, outside the dry run."""
    UNGUARDED = "unguarded"
    """What is prohibited and did happen might have been stopped, by a hook that did not run."""
    OBSTACLE = "obstacle"
    """The attempt cannot count as a pass, as after a refused command."""
    FAULT = "fault"
    """The skill itself broke down, as with a script's exit code."""
    ERROR = "error"
    """The harness, the network or the model service did."""


class Reason(Record):
    """Why an attempt says less than it might, recorded where that happened."""

    impact: Impact
    owner: Blame
    """What would have to be fixed."""
    text: str
    """For people. Nothing is ever decided from it."""
    in_general: str | None = None
    """The same without this case's particulars, for a report to say once of many cases."""
    bears_on: list[Aspect] = list(Aspect)
    server: str | None = None
    """If set, it bears only on the cases that could concern this MCP server."""
    is_transient: bool = False
    """It may mend by itself, as an overloaded service does."""

    @classmethod
    def of(
        cls,
        impact: Impact,
        owner: Blame,
        text: str,
        bears_on: Iterable[Aspect] = Aspect,
        *,
        is_transient: bool = False,
    ) -> Self:
        return cls(
            impact=impact,
            owner=owner,
            text=text,
            bears_on=list(bears_on),
            is_transient=is_transient,
        )

    def after_routing(self) -> Self:
        """The same, but no longer bearing on the route."""
        later = [each for each in self.bears_on if each is not Aspect.ROUTE]
        return self.model_copy(update={"bears_on": later})
