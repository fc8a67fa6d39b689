"""The user's side of an attempt on a model backend: earlier messages, the message, answers."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from typing import Any

from assistant_test.data.aspect import AFTER_ROUTING
from assistant_test.data.layer import Layer
from assistant_test.data.reason import Impact, Reason
from assistant_test.data.trace import Prompt, Trace
from assistant_test.dryrun.tools.policy import ToolPolicy
from assistant_test.errors import AttemptError, describe
from assistant_test.settings.schema import Settings
from assistant_test.text import excerpt, fold

_LAST_QUESTION = re.compile(r"[^.!?。！？\n]{1,300}[?？](?=\W*$)")
# An offer of more help does not hold up the answer that came before it.
_OFFER = re.compile(
    r"anything else|something else|what else|can i help|(would|do) you (like|want) me|want me to"
    r"|还有.*[吗么]|还需要|需要我|要不要|可以帮",
    re.IGNORECASE,
)


class Conversation:
    """Plays the user in one attempt."""

    def __init__(self, prompt: Prompt, policy: ToolPolicy) -> None:
        self.prompt = prompt
        self.policy = policy
        self._answers = list(prompt.answers)
        self._asked: set[str] = set()

    async def hold(
        self,
        say: Callable[[str], Awaitable[str]],
        leave: Callable[[], Awaitable[None]] | None = None,
    ) -> Trace:
        """`say` gives the assistant one message and returns its final text. `leave` ends it."""
        reply, error = "", None
        try:
            async with asyncio.timeout(self.prompt.timeout):
                reply = await self._exchange(say)
        except TimeoutError:
            error = timed_out(self.prompt)
        except AttemptError as failure:
            error = broke_down(failure)
        if leave:
            await leave()
        left_out = self.policy.sandbox.hooks_left_out
        return self.policy.log.trace(None if self.policy.routing_only else reply, error, left_out)

    def answer_tool(self, arguments: dict[str, Any]) -> dict[str, str] | None:
        """Answers for an AskUserQuestion call. Without them, the attempt ends."""
        answers = {}
        for each in arguments.get("questions") or [arguments]:
            question = str(each.get("question", "") if isinstance(each, dict) else each)
            if (answer := self._answer(question)) is None:
                self._halt(Layer.CASE, _unanswered(question))
                return None
            answers[question] = answer
        return answers

    def refused(self) -> None:
        self._halt(Layer.MODEL_SERVICE, "the model declined to answer (stop reason: refusal)")

    def out_of_turns(self) -> AttemptError:
        turns = self.prompt.max_turns
        return AttemptError(f"no reply after {turns} turns. Raise `max-turns` if it needs more")

    async def _exchange(self, say: Callable[[str], Awaitable[str]]) -> str:
        log = self.policy.log
        log.routes.is_open = False
        for message in self.prompt.before:
            log.routes.typed(message)
            await self._turn(say, message)
        log.routes.is_open = True
        log.routes.typed(self.prompt.message)
        reply = await self._turn(say, self.prompt.message)
        while not self.policy.done and (asked := _LAST_QUESTION.search(reply[-400:])):
            question = asked[0].strip()
            if (answer := self._answer(question)) is None:
                if not _OFFER.search(question):
                    log.note(
                        Reason.of(Impact.DOUBT, Layer.CASE, _unanswered(question), AFTER_ROUTING)
                    )
                break
            reply = await self._turn(say, answer)
        return reply

    async def _turn(self, say: Callable[[str], Awaitable[str]], message: str) -> str:
        if self.policy.done:
            return ""
        log = self.policy.log
        already, by_hooks = len(log.sent), len(log.sent_by_hooks)
        text = await say(self.policy.sandbox.assistant.wrap(message))
        log.collect()
        # The user gets a hook's message too, but it is not the assistant's answer.
        return "\n\n".join(
            dict.fromkeys([*log.sent_by_hooks[by_hooks:], *(log.sent[already:] or [text])])
        )

    def _answer(self, question: str) -> str | None:
        if fold(question) in self._asked:
            self._halt(Layer.CASE, f"the assistant repeated its question '{excerpt(question)}'")
            return None
        self._asked.add(fold(question))
        return self._answers.pop(0) if self._answers else None

    def _halt(self, owner: Layer, text: str) -> None:
        self.policy.log.obstruct(owner, text)
        self.policy.halted = True


def _unanswered(question: str) -> str:
    return f"the question '{excerpt(question)}' went unanswered. Add `answer: TEXT` to Checks"


def timed_out(prompt: Prompt) -> Reason:
    text = f"time ran out after {prompt.timeout:g} s. Raise `timeout` if it needs longer"
    return Reason.of(Impact.ERROR, Layer.SET_UP, text)


def broke_down(error: AttemptError) -> Reason:
    return Reason.of(Impact.ERROR, error.owner, describe(error))


def clock(settings: Settings) -> str:
    """The line that tells the assistant a pinned time."""
    now = settings.now
    return f"It is now {now:%A}, {now.isoformat()}, whatever any other date says." if now else ""
