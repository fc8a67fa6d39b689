"""`unanswered`: a message from a chat to which no answer went back."""

import re
from collections.abc import Collection, Iterator
from dataclasses import replace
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
from assistant_test.text.strings import excerpt, fold_message, tokens_in
from assistant_test.transcripts.calls import RealCall, Sent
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
            why = _Work(rest).why_unanswered()
            if why and rest[len(own) :] and not any(map(works_in_the_background, own)):
                why = _Work(own).why_unanswered() and why
            if not why or self._sends_in_a_new_way(rest):
                continue
            if hook:
                doubt = f"the Stop hook `{excerpt(hook)}` may have sent the reply"
                self._unshown["unanswered"] = doubt
                self.last_hidden = _later(self.last_hidden, turn.moment)
                continue
            subject = why if rest[-1].service_error else fold_message(turn.message)
            evidence = why + _about_hooks(rest[-1])
            yield Incident("unanswered", subject, turn, evidence, _checks_for(rest))

    def _sends_in_a_new_way(self, turns: list[Turn]) -> bool:
        """By a script or a tool that `send` does not name, such as one for pictures."""
        for turn in turns:
            others = replace(turn, calls=[call for call in turn.calls if not call.sent])
            if senders_in([others], self._assistant)[0]:
                return True
        return False


def _later(one: datetime | None, other: datetime | None) -> datetime | None:
    return max(filter(None, [one, other]), default=None)


def _about_hooks(turn: Turn) -> str:
    """One that failed may have been meant to send the reply, or to say how."""
    if turn.service_error or not turn.hook_errors:
        return ""
    return f". In that turn, {turn.hook_errors[-1].hook} failed: {turn.hook_errors[-1].words}"


def _checks_for(turns: list[Turn]) -> tuple[str, ...]:
    """After a holding message, a count of the sends would pass on the same fault."""
    if any(not sent.missed(turns[0].asker) for turn in turns for sent in turn.sent):
        return ("judge: The answer itself is sent to the user, and not only a holding message",)
    return ("sends: 1",)


class _Work:
    """All that the assistant did from one message on. Places count through all of its calls."""

    def __init__(self, turns: list[Turn]) -> None:
        self.turns = turns
        self.asked, self.last = turns[0], turns[-1]
        self.calls = [call for turn in turns for call in turn.calls]
        self.is_a_question = "?" in self.asked.message or "？" in self.asked.message
        said = self.last.trace.conversation or []
        self.last_words = next((each.text for each in reversed(said) if each.by == "assistant"), "")

    def why_unanswered(self) -> str | None:
        if not any(each.by_channel for each in self.asked.trace.conversation or []):
            # The bot passes on the model's last words, so only an error keeps them back.
            is_lost = self.last.error_kind is not None and not self._sent_after(-1)
            return self._in_words("no reply was sent") if is_lost else None
        heard = []
        for place, call in enumerate(self.calls):
            heard += [(place, e.send.text) for e in call.sent if not e.missed(self.asked.asker)]
            if on_a_channel(call.name) == "react" and call.outcome == "ran":
                heard.append((place, str(call.input.get("emoji", ""))))
        if not heard:
            return None if self._may_stay_silent() else self._in_words("no reply was sent")
        place, words = max(heard)
        if not self._came_to_nothing(place, [text for _, text in sorted(heard)]):
            return None
        return self._in_words(f"only '{excerpt(words, 40)}' was sent, and then no answer", place)

    def _sent_after(self, place: int) -> list[Sent]:
        return [each for call in self.calls[place + 1 :] for each in call.sent]

    def _may_stay_silent(self) -> bool:
        """On request; or, with no work done, after thanks or when a group talks among itself."""
        asked = self.asked
        if self._sent_after(-1) or not self.last.has_ended:
            return False
        if _NO_REPLY.search(asked.message) and not self.is_a_question:
            return True
        if self.calls or asked.has_file:
            return False
        is_in_a_group = asked.asker is not None and any(map(is_a_group, asked.asker.chats))
        return self._only_thanks or (is_in_a_group and "@" not in asked.message)

    @property
    def _only_thanks(self) -> bool:
        return bool(_THANKS.fullmatch(self.asked.message)) and not self.is_a_question

    def _came_to_nothing(self, place: int, heard: list[str]) -> bool:
        """`place` is that of the last call that reached the asker."""
        earlier, later = self._look_ups(place)
        has_ended = self.last.has_ended
        missed = [each for each in self._sent_after(place) if not each.is_an_edit]
        is_final = earlier and not later  # what was sent had all the facts
        if is_final and (has_ended or not only_promises(heard[-1])):
            return False
        if any(each.has_failed for each in missed):
            return not any(each.send.text in heard for each in missed)
        if any(tokens_in(each) > _BRIEF for each in heard) or self._only_thanks:
            return False
        words = [each for each in heard if any(map(str.isalnum, each))]
        told = terms_in(" ".join(words)) - terms_in(self.asked.message)
        was_informed = bool(told & _found_by(earlier))
        is_a_promise = all(map(only_promises, words or heard[-1:])) and not was_informed
        if is_a_promise and not has_ended:
            return True
        if self._did_a_task() or (missed and not is_a_promise):
            return False
        if all(map(_reads_own_records, later)) and not self.is_a_question:
            later = []
        if is_a_promise:
            return bool(later) or len(self.last_words) > 2 * len(heard[-1]) + _BRIEF
        if not words:
            return not has_ended or self._needs_more_than_a_reaction(later)
        later = [each for each in later if not (each.scripts or _reads_own_records(each))]
        if was_informed or not has_ended:
            return bool(later) and not was_informed
        return self._kept_back(later, told)

    def _look_ups(self, place: int) -> tuple[list[RealCall], list[RealCall]]:
        """Those before that call, and those after it. Reading a note to change it is none."""
        changed = {name for call in self.calls for name in call.to_write}
        earlier, later = list[RealCall](), list[RealCall]()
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
            is_in_the_chat = effect.kind == "call" and on_a_channel(effect.target)
            if not (is_a_record or is_in_the_chat or effect.kind == "send"):
                return True
        is_put_off = any(each.name in ("CronCreate", "ScheduleWakeup") for each in self.calls)
        return is_put_off or works_in_the_background(self.last)

    def _needs_more_than_a_reaction(self, look_ups: list[RealCall]) -> bool:
        signs = self.is_a_question, bool(self._news_from(look_ups))
        # A script, or a tool with an unknown name, may have done a task and reported on it.
        only_look = all(each.looks_up and not each.scripts for each in look_ups)
        return bool(look_ups) and (any(signs) if only_look else all(signs))

    def _kept_back(self, look_ups: list[RealCall], told: set[str]) -> bool:
        """Whether the terminal got what was found, while the chat got only these terms."""
        if figures_among(told):
            return False
        news, confirmed = self._news_from(look_ups) - told, told & _found_by(look_ups)
        is_all_news = self.is_a_question and 2 * len(news) >= len(terms_in(self.last_words))
        return len(news) + len(figures_among(news)) > len(confirmed) + (not is_all_news)

    def _news_from(self, look_ups: list[RealCall]) -> set[str]:
        """The terms of the words in the terminal that only these can have given."""
        asked = texts_in([self.asked.message, *(each.input for each in look_ups)])
        return (terms_in(self.last_words) & _found_by(look_ups)) - terms_in(" ".join(asked))

    def _in_words(self, what: str, after: int = -1) -> str:
        if error := self.last.service_error:
            return f"{what}: {excerpt(error)}"
        for call in reversed(self.calls[after + 1 :]):
            if any(each.has_failed for each in call.sent):
                return f"the reply did not go out: {first_paragraph(call)}"
        if missed := self._sent_after(after):
            return f"the reply went to another chat: '{excerpt(missed[-1].send.text)}'"
        if self.last_words:
            return f"{what}. The assistant only wrote '{excerpt(self.last_words)}'"
        return what


def _found_by(look_ups: list[RealCall]) -> set[str]:
    return terms_in(" ".join(each.output for each in look_ups))


def _reads_own_records(call: RealCall) -> bool:
    """An assistant looks at its memory after all kinds of answers."""
    return any(is_memory(name) or _OWN_RECORDS.search(name) for name in call.to_read)
