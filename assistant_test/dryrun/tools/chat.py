"""What is said and sent in an attempt, and whom it reaches."""

from collections.abc import Mapping
from typing import Any

from assistant_test.actions.kinds import Send
from assistant_test.actions.senders import goes_elsewhere, is_a_message
from assistant_test.actions.tools import texts_in
from assistant_test.catalog.channels import CHAT_ID
from assistant_test.data.conversation import Message, Missed, Speaker
from assistant_test.data.trace import Effect, ToolCall
from assistant_test.router.tracker import RouteTracker


class Chat:
    """It follows the attempt's `calls` and `routes`, and adds each send to its `effects`."""

    def __init__(
        self, calls: Mapping[str, ToolCall], routes: RouteTracker, effects: list[Effect]
    ) -> None:
        self.messages: list[Message] = []
        self.drafts: list[str] = []
        self._calls, self._routes, self._effects = calls, routes, effects
        self._asker: str | None = None
        self._count = 0
        self._sent_at: dict[str, int] = {}
        """By its id in the chat, where a sent message is among the messages."""

    def hear(self, text: str, *, by_channel: bool, chat: str | None = None) -> None:
        """The user says something. `chat` is the one that a bot says it comes from."""
        self._asker = chat or self._asker
        place, earlier = len(self._calls), not self._routes.is_open
        self.messages.append(
            Message(by="user", text=text, earlier=earlier, after_calls=place, by_channel=by_channel)
        )

    def say(
        self, by: Speaker, text: str, after_calls: int | None = None, missed: Missed | None = None
    ) -> None:
        place = len(self._calls) if after_calls is None else after_calls
        earlier = not self._routes.is_open
        if text.strip():
            said = Message(by=by, text=text, earlier=earlier, after_calls=place, missed=missed)
            self.messages.append(said)

    def draft(self, arguments: Mapping[str, Any]) -> None:
        self.drafts += texts_in(arguments)

    def send(self, send: Send, detail: str = "", missed: Missed | None = None) -> None:
        if not is_a_message(send):
            self.drafts += filter(None, send.arguments)
            return
        if self._asker and goes_elsewhere(send, self._asker):
            missed = "elsewhere"
        self.say(send.by, send.text, missed=missed)
        self.drafts += (word for word in send.arguments if word and word != send.text)
        self._effects.append(Effect(kind="send", target=send.text, detail=detail))

    def send_by_tool(
        self, send: Send, arguments: Mapping[str, Any], *, edits: bool, on_channel: bool
    ) -> int:
        """Returns the message's id in the chat, by which the assistant can edit it later."""
        number, edited = self.next_message_id(), str(arguments.get("message_id"))
        # An edit of an old message, or of none, shows the asker nothing new.
        is_astray = goes_elsewhere(send, CHAT_ID) or (edits and edited not in self._sent_at)
        if edits and edited in self._sent_at:
            number, place = int(edited), self._sent_at[edited]
            self.messages[place] = self.messages[place].model_copy(update={"replaced": True})
        if send.text.strip() and is_a_message(send):
            self._sent_at[str(number)] = len(self.messages)
        missed: Missed | None = "elsewhere" if on_channel and self._is_asked and is_astray else None
        self.send(send, "an edit of an earlier message" if edits else "", missed)
        self.drafts += (text for text in texts_in(arguments) if text != send.text)
        return number

    def call_ended(self, place: int, first_of_its_step: int, meant: list[Send]) -> None:
        """`meant` are the sends that its words show. If nothing went out, they have failed."""
        texts = [send.text for send in meant if send.by == "send"]
        sent = False
        for at, each in enumerate(self.messages):
            if each.by == "send" and each.after_calls > place:
                sent = True
                if each.text in texts and first_of_its_step < place:
                    self.messages[at] = each.model_copy(update={"after_results": first_of_its_step})
        for text in [] if sent else texts:
            self.say("send", text, missed="failed")

    def next_message_id(self) -> int:
        self._count += 1
        return self._count

    @property
    def _is_asked(self) -> bool:
        """By a channel, and not by a job or at the terminal."""
        return self._asker is None and any(each.by_channel for each in self.messages)
