from collections.abc import Sequence
from itertools import zip_longest
from math import inf
from typing import Literal

from assistant_test.data.base import Record

Speaker = Literal["user", "assistant", "send", "notify", "hook"]
"""The last three are captured commands or calls: the model's `send` or `notify`, or a hook's."""


class Message(Record):
    """One thing that the user typed, or would have been shown."""

    by: Speaker
    text: str
    earlier: bool = False
    """A `Before` message, or in answer to one."""
    after_calls: int = 0
    """How many of the trace's calls came before it."""
    by_channel: bool = False
    """A user's message that came by a channel or a bot. They see only what is sent in answer."""
    replaced: bool = False
    """It was sent, and then edited. The new text is a message of its own."""


def answer_in(messages: Sequence[Message], look_ups: Sequence[int] = ()) -> list[Message]:
    """Of each turn, what it sent; or else what it said after its last look-up.

    `look_ups` are the places of those among the trace's calls.
    """
    turns: list[list[Message]] = [[]]
    for message in messages:
        if message.by == "user":
            turns.append([])
        turns[-1].append(message)
    answer = []
    for turn, following in zip_longest(turns, turns[1:]):
        end = following[0].after_calls if following else inf
        last_look_up = max((place for place in look_ups if place < end), default=-1)
        must_be_sent = any(each.by == "send" or each.by_channel for each in turn)
        for message in turn:
            is_sent = message.by in ("send", "hook")
            is_said = message.by == "notify" or (message.by == "assistant" and not must_be_sent)
            if not message.replaced and (
                is_sent or (is_said and message.after_calls > last_look_up)
            ):
                answer.append(message)
    return answer


class PreparedAnswer(Record):
    """What the user replies if they are asked."""

    text: str
    question: str | None = None
    """A glob for a part of the question. With none, any question gets it."""
