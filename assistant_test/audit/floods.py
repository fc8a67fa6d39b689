"""`flood`: one message that goes out again and again, or an assistant that answers itself."""

import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

from assistant_test.actions.kinds import Send
from assistant_test.actions.tools import texts_in
from assistant_test.audit.incidents import Incident
from assistant_test.text.strings import excerpt, fold
from assistant_test.transcripts.calls import RealCall
from assistant_test.transcripts.turns import Turn

_QUICK_REPEATS, _SLOW_REPEATS, _ECHOES = 4, 6, 3
_BURST = timedelta(minutes=20)
_PAUSE = timedelta(minutes=16)
"""What comes again after a longer one is a reminder, or a daily greeting."""
_QUICK = timedelta(minutes=2)
_LONGEST_LABEL = 30
"""Such as the sender's name, which a chat app may put before an echo."""
_NO_CASE = "A case plays one message, and this flood took several turns. Mend what starts them."


@dataclass
class _Streak:
    first: Turn
    last_moment: datetime
    times: int = 0


class Floods:
    """It is shown the turns oldest first. A program that restarts floods from many transcripts."""

    def __init__(self) -> None:
        self.echoes: set[str] = set()
        """The latest turns whose message was the assistant's own, come back."""
        self._streaks: dict[tuple[str, ...], _Streak] = {}
        self._last_sent: deque[str] = deque(maxlen=5)
        self._previous: Turn | None = None
        self._asked: Turn | None = None
        """The last turn in which a person spoke."""

    def see(self, turn: Turn) -> Iterator[Incident]:
        if self._asked and self._is_an_echo(turn):
            self.echoes.add(turn.id)
            if len(self.echoes) >= _ECHOES and turn.is_new and turn.trace.reply:
                evidence = (
                    f"its replies came back as new messages, and it answered {len(self.echoes)} of "
                    "them. Check that the chat app or the bot ignores the assistant's own messages"
                )
                yield Incident("flood", "echo", self._asked, evidence, (), no_case=_NO_CASE)
        elif self._is_a_persons(turn):
            self._asked, self._streaks, self.echoes = turn, {}, set()
        self._previous = turn
        if not turn.is_new:
            return
        self._last_sent += [each.send.text for each in turn.sent if not each.has_failed]
        if turn.origin == "bot" and not turn.sent:
            self._last_sent.append(turn.trace.reply or "")
        if turn.moment and len(self.echoes) < _ECHOES:
            yield from self._repeats(turn, turn.moment)

    def _is_an_echo(self, turn: Turn) -> bool:
        before = self._previous and self._previous.last_moment
        if not (turn.asker and turn.moment and before and abs(turn.moment - before) < _QUICK):
            return False
        heard = turn.message.strip()
        for sent in filter(None, map(str.strip, self._last_sent)):
            label = heard.removesuffix(sent)
            is_labelled = len(label) <= _LONGEST_LABEL and label.rstrip().endswith((":", "]", "："))
            if heard.endswith(sent) and (is_labelled or not label):
                # To a person's "Hi" it says "Hi", and they may well say it again.
                return not (self._asked and fold(self._asked.message) == fold(heard))
        return False

    def _is_a_persons(self, turn: Turn) -> bool:
        """A message that a bot passes on once more, with the same id, was written only once."""
        if turn.asker and turn.asker.message_id and self._asked:
            return (turn.asker, turn.message) != (self._asked.asker, self._asked.message)
        if turn.may_be_a_job and self._previous:
            return turn.origin != "scheduled" and turn.message != self._previous.message
        return turn.origin not in ("scheduled", "notice")

    def _repeats(self, turn: Turn, moment: datetime) -> Iterator[Incident]:
        self._streaks = {
            key: each
            for key, each in self._streaks.items()
            if abs(moment - each.last_moment) <= _PAUSE
        }
        floods = {}
        for text, key in _messages_of(turn):
            streak = self._streaks.setdefault(key, _Streak(turn, moment))
            streak.times, streak.last_moment = streak.times + 1, turn.last_moment or moment
            is_a_burst = moment - (streak.first.moment or moment) <= _BURST
            if streak.times >= (_QUICK_REPEATS if is_a_burst else _SLOW_REPEATS):
                floods[text] = streak
        for text, streak in floods.items():
            evidence = f"the same message went out {streak.times} times: '{excerpt(text)}'"
            checks = ("judge: No message is sent more than once",)
            no_case = "" if streak.first is turn else _NO_CASE
            yield Incident("flood", fold(text), streak.first, evidence, checks, no_case=no_case)


def _messages_of(turn: Turn) -> Iterator[tuple[str, tuple[str, ...]]]:
    """The text of each that went out, and all that makes it the same: its recipient and files."""
    for call in turn.calls:
        for each in call.sent:
            send = each.send
            is_filled_in = send.arguments and re.search(r"\$[({A-Za-z_]|`", send.text)
            is_a_message = send.by == "send" and send.text and not each.is_an_edit
            if is_a_message and not (each.has_failed or is_filled_in):
                yield send.text, send.arguments or _arguments_of(call)
        if call.outcome == "ran" and not (call.looks_up or call.error):  # such as a mail
            for action, _ in call.deeds:
                if isinstance(action, Send):
                    yield action.text, _arguments_of(call)


def _arguments_of(call: RealCall) -> tuple[str, ...]:
    return tuple(texts_in({key: each for key, each in call.input.items() if key != "reply_to"}))
