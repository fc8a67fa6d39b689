from typing import Literal

from assistant_test.data.base import Record

Speaker = Literal["user", "assistant", "send", "notify", "hook"]
"""The last three are captured commands or calls: the model's `send` or `notify`, or a hook's."""
Missed = Literal["failed", "elsewhere"]


class Message(Record):
    """One thing that the user typed, or would have been shown."""

    by: Speaker
    text: str
    earlier: bool = False
    """A `Before` message, or in answer to one."""
    after_calls: int = 0
    """How many of the trace's calls came before it."""
    after_results: int | None = None
    """How many had returned when the model wrote it, if that is fewer."""
    by_channel: bool = False
    """A user's message that came by a channel or a bot. They see only what is sent in answer."""
    replaced: bool = False
    """It was sent, and then edited. The new text is a message of its own."""
    missed: Missed | None = None
    """Why a send did not reach the one who asked."""

    def follows(self, place: int) -> bool:
        """Whether it was written in the knowledge of what that call returned."""
        return place < (self.after_calls if self.after_results is None else self.after_results)

    @property
    def was_seen(self) -> bool:
        return not (self.replaced or self.missed)


class PreparedAnswer(Record):
    """What the user replies if they are asked."""

    text: str
    question: str | None = None
    """A glob for a part of the question. With none, any question gets it."""
