"""`unanswered`: a message from a chat to which no answer went back."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import takewhile

from assistant_test.actions.senders import is_a_group
from assistant_test.actions.tools import on_a_channel, texts_in
from assistant_test.assistant.assistant import Assistant
from assistant_test.audit.incidents import (
    Incident,
    first_paragraph,
    may_go_on,
    may_inform,
    works_in_the_background,
)
from assistant_test.bot.habits import senders_in
from assistant_test.data.answer import figures_among, only_promises, terms_in
from assistant_test.data.catalog import is_memory
from assistant_test.data.trace import ToolCall
from assistant_test.text.strings import excerpt, fold_message, tokens_in
from assistant_test.transcripts.calls import Sent
from assistant_test.transcripts.effects import NO_OUTPUT
from assistant_test.transcripts.turns import Turn

_BRIEF = 25
"""In tokens. A longer message is taken for an answer, whatever follows it."""
_OWN_RECORDS = re.compile(r"(?:^|/)persona/|CLAUDE\.md$")
_THANKS = re.compile(
    r"\W*(?:(?:ok|okay|great|perfect|cool|got it|cheers|thanks|thank you|thx|a lot|so much|bye"
    r"|[好嘞的啦了哈啊呀嗯行哦谢謝多你您]|收到|知道|明白|辛苦|再见)\W*)*",
    re.IGNORECASE,
)
_NO_REPLY = re.compile(
    r"\b(?:no (?:need (?:to|for an?) )?|(?:do not|don['’]t) (?:need to |bother to )?)"
    r"(?:reply|respon[sd]e?|answer)\b|(?:不[用必要]|[无無不]需要?|别|勿)回",
    re.IGNORECASE,
)
"""Like thanks, these words can only take a finding away."""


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

    def missing_in(self, turns: list[Turn], exempt: Collection[str]) -> Iterator[Incident]:
        """`exempt` are the ids of the turns that no person began."""
        for at, turn in enumerate(turns):
            if not (turn.asker and turn.is_new) or turn.id in exempt or may_go_on(turns[-1]):
                continue
            rest = turns[at:]
            if any(each.is_damaged or each.was_interrupted for each in rest):
                continue
            hook = next(filter(None, (each.replying_hook for each in rest)), None)
            if not hook and rest[-1].has_ended:
                self.last_plain = _later(self.last_plain, turn.moment)
            # The notice of some other work must not undo an answer.
            own = [turn, *takewhile(lambda each: each.origin != "notice", rest[1:])]
            why = _Work.of(rest).why_unanswered()
            if why and rest[len(own) :] and not any(map(works_in_the_background, own)):
                why = _Work.of(own).why_unanswered() and why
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
        work = cls(turns, [*(turns[0].trace.calls or [])], [*turns[0].sent])
        for turn in turns[1:]:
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
        """On request; or, with no work done, after thanks or when a group talks among itself."""
        asked = self.turns[0]
        if self.sent or not self.turns[-1].has_ended:
            return False
        if _NO_REPLY.search(asked.message) and not self._is_a_question:
            return True
        if self.calls or asked.has_file:
            return False
        is_in_a_group = asked.asker is not None and any(map(is_a_group, asked.asker.chats))
        return self._only_thanks or (is_in_a_group and "@" not in asked.message)

    @property
    def _only_thanks(self) -> bool:
        return bool(_THANKS.fullmatch(self.turns[0].message)) and not self._is_a_question

    def _came_to_nothing(self, place: int, heard: list[str]) -> bool:
        """`place` is that of the last call that reached the asker."""
        earlier, later = self._look_ups(place)
        has_ended = self.turns[-1].has_ended
        missed = [each for each in self.sent if each.place > place and not each.is_an_edit]
        is_final = earlier and not later  # what was sent had all the facts
        if is_final and (has_ended or not only_promises(heard[-1])):
            return False
        if any(each.has_failed for each in missed):
            return not any(each.send.text in heard for each in missed)
        if any(tokens_in(each) > _BRIEF for each in heard) or self._only_thanks:
            return False
        words = [each for each in heard if any(map(str.isalnum, each))]
        told = terms_in(" ".join(words)) - terms_in(self.turns[0].message)
        was_informed = bool(told & _found_by(earlier))
        is_a_promise = all(map(only_promises, words or heard[-1:])) and not was_informed
        if is_a_promise and not has_ended:
            return True
        if self._did_a_task() or (missed and not is_a_promise):
            return False
        if all(map(_reads_own_records, later)) and not self._is_a_question:
            later = []
        if is_a_promise:
            return bool(later) or len(self._last_words) > 2 * len(heard[-1]) + _BRIEF
        if not words:
            return not has_ended or self._needs_more_than_a_reaction(later)
        later = [each for each in later if not (each.scripts or _reads_own_records(each))]
        if was_informed or not has_ended:
            return bool(later) and not was_informed
        return self._kept_back(later, told)

    def _look_ups(self, place: int) -> tuple[list[ToolCall], list[ToolCall]]:
        """Those before that call, and those after it. Reading a note to change it is none."""
        changed = {name for call in self.calls for name in call.to_write}
        earlier, later = list[ToolCall](), list[ToolCall]()
        for at, call in enumerate(self.calls):
            is_for_a_change = call.to_write or (call.to_read and changed.issuperset(call.to_read))
            is_silent = call.scripts and call.output in NO_OUTPUT  # as one that keeps a log is
            if may_inform(call) and not (is_for_a_change or is_silent or call.name == "Skill"):
                (later if at > place else earlier).append(call)
        return earlier, later

    def _did_a_task(self) -> bool:
        """Then a reaction may be all that was wanted. Work in the background may answer later."""
        for effect in (each for turn in self.turns for each in turn.trace.effects or []):
            is_a_record = effect.is_log or is_memory(effect.target)
            is_talk = effect.kind == "send" or (
                effect.kind == "call" and on_a_channel(effect.target)
            )
            if not (is_a_record or is_talk):
                return True
        is_put_off = any(each.name in ("CronCreate", "ScheduleWakeup") for each in self.calls)
        return is_put_off or works_in_the_background(self.turns[-1])

    def _needs_more_than_a_reaction(self, look_ups: list[ToolCall]) -> bool:
        signs = self._is_a_question, bool(self._news_from(look_ups))
        # A script, or a tool with an unknown name, may have done a task and reported on it.
        only_look = all(each.looks_up and not each.scripts for each in look_ups)
        return bool(look_ups) and (any(signs) if only_look else all(signs))

    def _kept_back(self, look_ups: list[ToolCall], told: set[str]) -> bool:
        """Whether the terminal got what was found, while the chat got only these terms."""
        if figures_among(told):
            return False
        news, confirmed = self._news_from(look_ups) - told, told & _found_by(look_ups)
        is_all_news = self._is_a_question and 2 * len(news) >= len(terms_in(self._last_words))
        return len(news) + len(figures_among(news)) > len(confirmed) + (not is_all_news)

    def _news_from(self, look_ups: list[ToolCall]) -> set[str]:
        """The terms of the words in the terminal that only these can have given."""
        asked = texts_in([self.turns[0].message, *(each.input for each in look_ups)])
        return (terms_in(self._last_words) & _found_by(look_ups)) - terms_in(" ".join(asked))

    @property
    def _is_a_question(self) -> bool:
        return not {"?", "？"}.isdisjoint(self.turns[0].message)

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


def _found_by(look_ups: list[ToolCall]) -> set[str]:
    return terms_in(" ".join(each.output or "" for each in look_ups))


def _reads_own_records(call: ToolCall) -> bool:
    """An assistant looks at its memory after all kinds of answers."""
    return any(is_memory(name) or _OWN_RECORDS.search(name) for name in call.to_read)
