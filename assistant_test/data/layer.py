from enum import StrEnum


class Layer(StrEnum):
    """A part of the whole that can own a fault."""

    SET_UP = "set-up"
    CASE = "case"
    FIXTURE = "fixture"
    DESCRIPTION = "description"
    SKILL = "skill"
    NOTE = "note"
    TOOL = "tool"
    MODEL_SERVICE = "model service"
