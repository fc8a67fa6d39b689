"""`unanswered`: a message from a chat to which no answer went back."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from datetime import datetime

from assistant_test.actions.tools import on_a_channel, texts_in
from assistant_test.assistant.assistant import Assistant
from assistant_test.audit.incidents import Incident, first_paragraph, may_go_on
from assistant_test.bot.habits import senders_in
from assistant_test.data.answer import figures_among, only_promises, terms_in
from assistant_test.data.trace import ToolCall
from assistant_test.text.strings import excerpt, fold_message, tokens_in
from assistant_test.transcripts.calls import Sent
from assistant_test.transcripts.turns import Turn

_BRIEF = 25
"""In tokens. A longer message is taken for an answer, whatever follows it."""
_GROUP = re.compile(r"^-\d+$|@g\.us$|;\+;")
"""The id of a group's chat, on Telegram, WhatsApp and iMessage."""
_THANKS = re.compile(
    r"\W*(?:(?:ok|okay|great|perfect|cool|好的?)\W*)*"
    r"(?:(?:thanks|thank you|thx|[谢謝多]+[谢謝]你?)\W*)?",
    re.IGNORECASE,
)
_OWN_RECORDS = re.compile(r"(?:^|/)(?:persona|memory)/|(?:MEMORY|CLAUDE)\.md$")
_QUESTION = frozenset("?？")
_IN_THE_BACKGROUND = ("isAsync", "backgroundTaskId")


class Replies:
    """Holds each message against all that follows it in its spell."""

    def __init__(self, assistant: Assistant, unshown: dict[str, str]) -> None:
        """Notes in `unshown` why it could not tell."""
        self.last_hidden: datetime | None = None
        """The time of the last message whose reply a Stop hook may have sent."""
        self.last_plain: datetime | None = None
        """That of the last one after which no such hook ran."""
        self._assistant = assistant
        self._unshown = unshown

    def missing_in(self, turns: list[Turn], echoes: Collection[str]) -> Iterator[Incident]:
        for at, turn in enumerate(turns):
            if not (turn.asker and turn.is_new) or turn.id in echoes or may_go_on(turns[-1]):
                continue
            rest = turns[at:]
            if any(each.is_damaged or each.was_interrupted for each in rest):
                continue
            hook = next(filter(None, (each.replying_hook for each in rest)), None)
            if not hook and rest[-1].has_ended:
                self.last_plain = _later(self.last_plain, turn.moment)
            why = _Work.of(rest).why_unanswered()
            if not why or self._sends_in_a_new_way(rest):
                continue
            if hook:
                self._unshown["unanswered"] = (
                    f"the Stop hook `{excerpt(hook)}` may have sent the reply"
                )
                self.last_hidden = _later(self.last_hidden, turn.moment)
                continue
            subject = why if rest[-1].service_error else fold_message(turn.message)
            yield Incident("unanswered", subject, turn, why, _checks_for(rest))

    def _sends_in_a_new_way(self, turns: list[Turn]) -> bool:
        """By a script or a tool that `send` does not name, such as one for pictures."""
        for turn in turns:
            known = {each.place for each in turn.sent}
            calls = [call for at, call in enumerate(turn.trace.calls or []) if at not in known]
            others = replace(turn, trace=turn.trace.model_copy(update={"calls": calls}))
            if senders_in([others], self._assistant)[0]:
                return True
        return False


def _later(one: datetime | None, other: datetime | None) -> datetime | None:
    return max(filter(None, [one, other]), default=None)


def _checks_for(turns: list[Turn]) -> tuple[str, ...]:
    """After a holding message, a count of the sends would pass on the same fault."""
    if any(not sent.missed(turns[0].asker) for turn in turns for sent in turn.sent):
        return ("judge: The answer itself is sent to the user, and not only a holding message",)
    return ("sends: 1",)


@dataclass
class _Work:
    """All that the assistant did from one message on. Places count through all of its calls."""

    turns: list[Turn]
    calls: list[ToolCall]
    sent: list[Sent]

    @classmethod
    def of(cls, turns: list[Turn]) -> "_Work":
        work = cls(turns, [], [])
        for turn in turns:
            work.sent += (replace(each, place=each.place + len(work.calls)) for each in turn.sent)
            work.calls += turn.trace.calls or []
        return work

    def why_unanswered(self) -> str | None:
        asked, last = self.turns[0], self.turns[-1]
        if not any(each.by_channel for each in asked.trace.conversation or []):
            # The bot passes on the model's last words, so only an error keeps them back.
            is_lost = last.error_kind is not None and not self.sent
            return self._in_words("no reply was sent") if is_lost else None
        heard = [(each.place, each.send.text) for each in self.sent if not each.missed(asked.asker)]
        for place, call in enumerate(self.calls):
            if on_a_channel(call.name) == "react" and call.outcome == "ran":
                heard.append((place, str(call.input.get("emoji", ""))))
        if not heard:
            return None if self._may_stay_silent() else self._in_words("no reply was sent")
        place, words = max(heard)
        if not self._came_to_nothing(place, [text for _, text in sorted(heard)]):
            return None
        return self._in_words(f"only '{excerpt(words, 40)}' was sent, and then no answer", place)

    def _may_stay_silent(self) -> bool:
        """With no work done: after thanks, or when people in a group talk to each other."""
        asked = self.turns[0]
        if self.calls or not self.turns[-1].has_ended or asked.has_file:
            return False
        is_a_group = asked.asker is not None and any(map(_GROUP.search, asked.asker.chats))
        return self._only_thanks or (is_a_group and "@" not in asked.message)

    @property
    def _only_thanks(self) -> bool:
        message = self.turns[0].message
        return bool(_THANKS.fullmatch(message)) and _QUESTION.isdisjoint(message)

    def _came_to_nothing(self, place: int, heard: list[str]) -> bool:
        """`place` is that of the last call that reached the asker."""
        look_ups = self._look_ups()
        later = [call for at, call in look_ups.items() if at > place]
        is_a_promise = only_promises(heard[-1])
        if look_ups and not later and not (is_a_promise and self._has_only(look_ups, "Skill")):
            return False
        missed = [each for each in self.sent if each.place > place and not each.is_an_edit]
        if any(each.has_failed for each in missed):
            return not any(each.send.text in heard for each in missed)
        if any(tokens_in(each) > _BRIEF for each in heard) or self._only_thanks:
            return False
        if self._did_a_task() or (missed and not (is_a_promise and later)):
            return False
        if not self.turns[-1].has_ended:
            is_wordless = not any(map(str.isalnum, "".join(heard)))
            return is_a_promise or is_wordless or not all(map(_reads_own_records, later))
        if is_a_promise:
            return bool(later) or len(self._last_words) > 2 * len(heard[-1]) + _BRIEF
        return self._kept_back(later, heard)

    @staticmethod
    def _has_only(look_ups: dict[int, ToolCall], tool: str) -> bool:
        return all(each.name == tool for each in look_ups.values())

    def _look_ups(self) -> dict[int, ToolCall]:
        """Reading a note in order to change it is none."""
        changed, found = {name for call in self.calls for name in call.to_write}, {}
        for place, call in enumerate(self.calls):
            is_for_a_change = call.to_write or (call.to_read and changed.issuperset(call.to_read))
            if call.looks_up and not is_for_a_change:
                found[place] = call
        return found

    def _did_a_task(self) -> bool:
        """Then a reaction may be all that was wanted. Work in the background may answer later."""
        for turn in self.turns:
            for effect in turn.trace.effects or []:
                is_a_record = effect.is_log or effect.target.endswith("MEMORY.md")
                if effect.kind not in ("send", "call") and not is_a_record:
                    return True
                if effect.kind == "call" and not on_a_channel(effect.target):
                    return True
        last = self.turns[-1]
        return any(each.get(key) for each in last.noted for key in _IN_THE_BACKGROUND) or any(
            each.input.get("run_in_background") or each.name in ("CronCreate", "ScheduleWakeup")
            for each in last.trace.calls or []
        )

    def _kept_back(self, look_ups: list[ToolCall], heard: list[str]) -> bool:
        """Whether the words in the terminal tell what was found, and the chat was not told."""
        found = terms_in(" ".join(each.output or "" for each in look_ups if each.name != "Skill"))
        asked = terms_in(self.turns[0].message)
        told = terms_in(" ".join(heard)) - asked
        named = terms_in(" ".join(texts_in([each.input for each in look_ups])))
        news = (terms_in(self._last_words) & found) - asked - told - named
        if not any(map(str.isalnum, "".join(heard))):  # a reaction answers no question
            return bool(look_ups) and (
                bool(news) or not _QUESTION.isdisjoint(self.turns[0].message)
            )
        if figures_among(told) or all(map(_reads_own_records, look_ups)):
            return False
        return len(news) + len(figures_among(news)) > 1 + len(told & found)

    @property
    def _last_words(self) -> str:
        said = self.turns[-1].trace.conversation or []
        return next((each.text for each in reversed(said) if each.by == "assistant"), "")

    def _in_words(self, what: str, after: int = -1) -> str:
        if error := self.turns[-1].service_error:
            return f"{what}: {excerpt(error)}"
        missed = [each for each in self.sent if each.place > after]
        if failed := [each for each in missed if each.has_failed]:
            return f"the reply did not go out: {first_paragraph(self.calls[failed[-1].place])}"
        if missed:
            return f"the reply went to another chat: '{excerpt(missed[-1].send.text)}'"
        if self._last_words:
            return f"{what}. The assistant only wrote '{excerpt(self._last_words)}'"
        return what


def _reads_own_records(call: ToolCall) -> bool:
    """An assistant looks at its memory after all kinds of answers."""
    return any(map(_OWN_RECORDS.search, call.to_read))
