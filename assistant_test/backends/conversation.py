"""An attempt on a model backend, from the user's side: earlier messages, the message, answers."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from assistant_test.actions.senders import chat_named_in
from assistant_test.actions.tools import on_a_channel
from assistant_test.backends.base import Prompt, with_paths
from assistant_test.catalog.channels import envelope
from assistant_test.data.conversation import PreparedAnswer
from assistant_test.data.reason import Blame, Impact, Reason
from assistant_test.data.trace import Trace
from assistant_test.dryrun.tools.hooks_left_out import hooks_left_out
from assistant_test.dryrun.tools.policy import ToolPolicy
from assistant_test.errors import AttemptError, describe
from assistant_test.replay.traffic import ModelTraffic
from assistant_test.settings.schema import Settings
from assistant_test.text.links import CODE_SPAN, without_code_blocks
from assistant_test.text.patterns import matches_text
from assistant_test.text.strings import excerpt

_PICTURES = (".jpg", ".jpeg", ".png", ".gif", ".webp", ".heic")
_NEW_CONVERSATION = ("/clear", "/new", "/reset")


class Conversation(ABC):
    """Plays the user in one attempt. A backend adds the assistant's side."""

    def __init__(self, prompt: Prompt, policy: ToolPolicy) -> None:
        self.prompt = prompt
        self.policy = policy
        self.log, self.dry_run, self.assistant = policy.log, policy.dry_run, policy.assistant
        self.dry_run.attach(prompt.traffic)
        self._answers = list(prompt.answers)

    @abstractmethod
    async def say(self, message: str) -> str:
        """Give the assistant one message, log its texts, and return the last."""

    @abstractmethod
    async def start_afresh(self) -> None:
        """Begin a new conversation on the same files."""

    async def leave(self) -> None:  # noqa: B027
        """End the last one. What that does is still part of the trace."""

    @property
    def now(self) -> datetime:
        return clock_of(self.assistant.settings, self.prompt.traffic)

    async def hold(self) -> Trace:
        reply, error = "", None
        try:
            async with self.dry_run.clock.running(self.prompt.timeout):
                reply = await self._exchange()
        except (TimeoutError, AttemptError) as failure:
            error = broke_down(failure, self.prompt)
        await self.leave()
        left_out = hooks_left_out(self.assistant, self.dry_run.why_no_commands())
        return self.log.trace(None if self.prompt.routing_only else reply, error, left_out)

    def answer_tool(self, arguments: dict[str, Any]) -> dict[str, str] | None:
        """Answers for an AskUserQuestion call. Without them, the attempt ends."""
        answers, log = {}, self.log
        log.chat.draft(arguments)
        for each in arguments.get("questions") or [arguments]:
            question = str(each.get("question", "") if isinstance(each, dict) else each)
            log.chat.say("assistant", question)
            header = each.get("header", "") if isinstance(each, dict) else ""
            if (answer := self._answer_to([f"{header} {question}"])) is None:
                advice = "went unanswered. Add `answer: TEXT` to Checks"
                self.policy.halt(Blame.CASE, f"the question '{excerpt(question)}' {advice}")
                return None
            answers[question] = answer
        return answers

    def refused(self) -> None:
        self.policy.halt(Blame.MODEL_SERVICE, "the model declined to answer (stop reason: refusal)")

    def ran_out_of_turns(self) -> None:
        turns = self.prompt.max_turns
        text = f"no reply after {turns} turns. Raise `max-turns` if it needs more"
        self.log.note(Reason.of(Impact.FAULT, Blame.SKILL, text))
        self.policy.halted = True

    async def _exchange(self) -> str:
        log, catalog = self.log, self.assistant.catalog
        if self.prompt.is_opening:
            log.begin(self.prompt.message, is_the_case=False)
            log.chat.hear(self.prompt.message, by_channel=False)
            return await self.say(self.prompt.message)
        for message in self.prompt.before:
            log.begin(message, is_the_case=False)
            first_word = message.split()[0].lower()
            if first_word not in _NEW_CONVERSATION or catalog.invoked_by(message):
                await self._turn(message)
            elif not self.policy.done:
                await self.start_afresh()
                log.collect()
                log.chat.hear(message, by_channel=False)
                log.routes.forget_skills()
        log.begin(self.prompt.message, is_the_case=True)
        reply, said = await self._turn(self.prompt.message, self.prompt.attachments)
        while not self.policy.done and self._answers:
            answer = self._answer_to(_questions_in(said))
            if answer is None and self._is_unmet(reply):
                answer = self._answer_to([said])
            if answer is None:
                break
            reply, said = await self._turn(answer)
        log.unanswered = next(reversed(_questions_in(said)), None)
        self._notice_silence()
        return reply

    def _answer_to(self, questions: list[str]) -> str | None:
        """All that are kept for these questions, or else the next for any. Each is given once."""
        keyed: dict[str, PreparedAnswer] = {}
        others = []
        for each in self._answers if questions else ():
            if each.question is None:
                others.append(each)
            elif any(matches_text(f"*{each.question}*", question) for question in questions):
                keyed.setdefault(each.question, each)
        given = list(keyed.values()) or others[:1]
        for each in given:
            self._answers.remove(each)
        return "\n".join(each.text for each in given) or None

    def _is_unmet(self, reply: str) -> bool:
        so_far = self.log.trace(None if self.prompt.routing_only else reply)
        return self.prompt.is_unmet(so_far, self.dry_run)

    async def _turn(self, text: str, attachments: Sequence[Path] = ()) -> tuple[str, str]:
        """The reply, and all that the user was told on the way to it."""
        if self.policy.done:
            return "", ""
        log, assistant = self.log, self.assistant
        paths = list(map(self.dry_run.fs.inside, attachments))
        skill = assistant.catalog.invoked_by(text)
        channel = None if skill or assistant.conditions.is_unattended else assistant.channel
        must_send = bool(channel) or (not skill and assistant.answers_by_sending)
        if channel:
            message, chat = self._in_envelope(channel, text, paths), None
        else:
            message = assistant.wrap(with_paths(text, paths), self.now)
            chat = chat_named_in(message.replace(text, ""))
        log.chat.hear(with_paths(text, paths), by_channel=must_send, chat=chat)
        start = len(log.chat.messages)
        log.reads.attached(message)
        if skill:
            await self.policy.load(skill)
        last_text = await self.say(message)
        log.collect()
        turn = [each for each in log.chat.messages[start:] if each.was_seen]
        sent = [each.text for each in turn if each.by == "send"]
        by_hooks = [each.text for each in turn if each.by == "hook"]
        if not sent and not must_send:
            sent = [last_text]
        # The user gets a hook's message too, but it is not the assistant's answer.
        reply = "\n\n".join(dict.fromkeys([*by_hooks, *sent]))
        unheard = ("hook", "assistant") if must_send else ("hook",)
        return reply, "\n\n".join(each.text for each in turn if each.by not in unheard)

    def _in_envelope(self, channel: str, text: str, paths: list[Path]) -> str:
        picture = next((path for path in paths if path.suffix.lower() in _PICTURES), None)
        others = [path for path in paths if path != picture]
        text = self.assistant.wrap(with_paths(text, others), self.now)
        return envelope(channel, text, self.log.chat.next_message_id(), self.now, picture)

    def _notice_silence(self) -> None:
        """On a channel or behind a bot, an answer that is not sent is not an answer."""
        log = self.log
        if self.prompt.routing_only or self.policy.halted or self.prompt.may_stay_silent:
            return
        start = max(at for at, each in enumerate(log.chat.messages) if each.by == "user")
        asked, *answers = log.chat.messages[start:]
        calls = list(log.calls.values())[asked.after_calls :]
        reacted = any(
            on_a_channel(each.name) == "react" and each.outcome != "refused" for each in calls
        )
        written = [each.text for each in answers if each.by == "assistant"]
        sent = [each for each in answers if each.by in ("send", "hook")]
        if not asked.by_channel or reacted or any(not each.missed for each in sent):
            return
        way = "through the channel" if self.assistant.channel else "by `send`"
        text = f"no answer was sent {way}, so the user saw none"
        if any(each.missed == "elsewhere" for each in sent):
            text += ". What the assistant sent went to another chat, or edited an old message"
        elif written:
            text += f". The assistant only wrote '{excerpt(written[-1])}'"
        log.note(Reason.of(Impact.FAULT, Blame.SKILL, text))


def _questions_in(text: str) -> list[str]:
    """The sentences that end with a question mark. One in an address or in code is none."""
    if "?" not in text and "？" not in text:  # which saves parsing it
        return []
    prose = re.sub(r"://\S*[\w/]", "", CODE_SPAN.sub("", without_code_blocks(text)))
    return [each.strip(" *_>") for each in re.findall(r"[^.!?。！？\n]{0,200}[?？]", prose)]


def broke_down(error: TimeoutError | AttemptError, prompt: Prompt) -> Reason:
    if isinstance(error, AttemptError):
        return Reason.of(
            Impact.ERROR, error.owner, describe(error), is_transient=error.is_transient
        )
    text = f"time ran out after {prompt.timeout:g} s. Raise `timeout` if it needs longer"
    return Reason.of(Impact.ERROR, Blame.SET_UP, text)


def clock_of(settings: Settings, traffic: ModelTraffic) -> datetime:
    """A replay has the time of its recording."""
    return settings.now or traffic.timeline.started


def clock(settings: Settings) -> str:
    """The line that tells the assistant a pinned time."""
    now = settings.now
    return f"It is now {now:%A}, {now.isoformat()}." if now else ""
