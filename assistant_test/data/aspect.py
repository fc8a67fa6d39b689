from enum import StrEnum


class Aspect(StrEnum):
    """A part of an attempt that a check looks at."""

    ROUTE = "route"
    REPLY = "reply"
    CALLS = "calls"
    READS = "reads"
    EFFECTS = "effects"
    COST = "cost"


AFTER_ROUTING = tuple(each for each in Aspect if each is not Aspect.ROUTE)
