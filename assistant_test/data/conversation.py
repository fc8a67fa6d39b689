from collections.abc import Iterable
from typing import Literal

from assistant_test.data.base import Record

Speaker = Literal["user", "assistant", "send", "notify", "hook"]
"""The last three are captured commands: the model's `send` or `notify`, or a hook's."""


class Message(Record):
    """One thing that the user typed, or would have been shown."""

    by: Speaker
    text: str
    earlier: bool = False
    """A `Before` message, or in answer to one."""
    after_calls: int = 0
    """How many of the trace's calls came before it."""


def answer_in(messages: Iterable[Message]) -> list[Message]:
    """What reaches the user. In a turn with a `send`, the assistant's own text does not."""
    turns: list[list[Message]] = [[]]
    for message in messages:
        if message.by == "user":
            turns.append([])
        else:
            turns[-1].append(message)
    shown = []
    for turn in turns:
        has_send = any(each.by == "send" for each in turn)
        shown += [each for each in turn if not (has_send and each.by == "assistant")]
    return shown
